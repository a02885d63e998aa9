//! Where a table lies, and the options with which it is reached.

use std::collections::HashMap;
use std::sync::Arc;

use lance::dataset::builder::DatasetBuilder;
use lance::session::Session;
use lance_core::cache::LanceCache;
use lance_io::object_store::{
    ObjectStore, ObjectStoreParams, StorageOptionsAccessor, WrappingObjectStore, uri_to_url,
};
use lance_table::io::commit::{CommitHandler, commit_handler_from_url};
use object_store::path::Path;

use super::credentials::{CredentialsSupplier, Renewal};
use super::errors::lance_error;
use crate::base::{Error, ErrorKind, Result, bail, error};

/// How to reach a table, and what to cache of it.
#[derive(Clone)]
#[must_use]
pub struct TableOptions {
    storage_options: HashMap<String, String>,
    credentials: Option<Arc<Renewal>>,
    pub(super) sync_to_disk: bool,
    pub(crate) cache_bytes: usize,
    /// Whether our page writer and text compression are used where they can be.
    pub(crate) own_text_compression: bool,
    pub(crate) auto_maintenance: bool,
    pub(super) stable_row_ids: bool,
    wrapper: Option<Arc<dyn WrappingObjectStore>>,
}

impl Default for TableOptions {
    fn default() -> Self {
        Self {
            storage_options: HashMap::new(),
            credentials: None,
            sync_to_disk: true,
            cache_bytes: 256 << 20,
            own_text_compression: true,
            auto_maintenance: false,
            stable_row_ids: false,
            wrapper: None,
        }
    }
}

impl TableOptions {
    /// Options of the object store, under Lance's keys. File sources use them too.
    pub fn storage_options(self, storage_options: HashMap<String, String>) -> Self {
        Self {
            storage_options,
            ..self
        }
    }

    /// Further options of the object store, which are asked for again before they expire.
    pub fn credentials(self, supplier: Arc<dyn CredentialsSupplier>) -> Self {
        Self {
            credentials: Some(Arc::new(Renewal::new(supplier))),
            ..self
        }
    }

    /// Whether a commit on local disk survives a power loss. The default is true.
    pub fn sync_to_disk(self, sync_to_disk: bool) -> Self {
        Self {
            sync_to_disk,
            ..self
        }
    }

    /// The memory for key summaries, indices and metadata. The default is 256 MiB.
    pub fn cache_bytes(self, bytes: u64) -> Self {
        Self {
            cache_bytes: bytes.try_into().unwrap_or(usize::MAX),
            ..self
        }
    }

    /// Whether text is compressed by this crate's own, faster FSST encoder. If not, Lance's writer
    /// writes all files. Lance reads them either way. The default is true.
    pub fn own_text_compression(self, own_text_compression: bool) -> Self {
        Self {
            own_text_compression,
            ..self
        }
    }

    /// Whether a call that has changed the table goes on to compact it and extend its indices, when
    /// that pays. This removes no version, and its failure fails no call. The default is false.
    pub fn auto_maintenance(self, auto_maintenance: bool) -> Self {
        Self {
            auto_maintenance,
            ..self
        }
    }

    /// Whether a table that is created keeps each row's id through updates and compactions. The
    /// default is false.
    pub fn stable_row_ids(self, stable_row_ids: bool) -> Self {
        Self {
            stable_row_ids,
            ..self
        }
    }

    /// Passes all I/O through `wrapper`, and admits any URI scheme. For tests that inject faults.
    #[cfg(test)]
    pub(super) fn wrap_store(self, wrapper: Arc<dyn WrappingObjectStore>) -> Self {
        Self {
            wrapper: Some(wrapper),
            ..self
        }
    }
}

/// All that is needed to load the table.
pub(super) struct Location {
    pub(super) uri: String,
    pub(super) is_remote: bool,
    pub(super) options: TableOptions,
    pub(super) params: ObjectStoreParams,
    pub(super) session: Arc<Session>,
    /// Pages of B-trees. Local ones are read again as quickly, and are not kept.
    pub(super) index_pages: LanceCache,
    pub(super) handler: Arc<dyn CommitHandler>,
}

impl Location {
    pub(super) async fn new(uri: &str, options: TableOptions) -> Result<Self> {
        check_uri(uri, &options, ErrorKind::UnsupportedTable)?;
        let fixed = &options.storage_options;
        let accessor = match &options.credentials {
            Some(renewal) => Some(renewal.accessor(fixed).await?),
            None if fixed.is_empty() => None,
            None => Some(StorageOptionsAccessor::with_static_options(fixed.clone())),
        };
        let params = ObjectStoreParams {
            storage_options_accessor: accessor.map(Arc::new),
            object_store_wrapper: options.wrapper.clone(),
            ..Default::default()
        };
        // The other half of the cache holds key summaries.
        let eighth = options.cache_bytes / 8;
        let is_remote = uri_to_url(&escaped(uri))?.scheme() != "file";
        let (indices, index_pages) = match is_remote {
            true => (eighth, LanceCache::with_capacity(2 * eighth)),
            false => (3 * eighth, LanceCache::no_cache()),
        };
        let session = Arc::new(Session::new(indices, eighth, Arc::default()));
        let handler = commit_handler_from_url(&escaped(uri), &None).await?;
        Ok(Self {
            uri: uri.to_string(),
            is_remote,
            index_pages,
            options,
            params,
            session,
            handler,
        })
    }

    pub(super) fn builder(&self, uri: &str) -> DatasetBuilder {
        DatasetBuilder::from_uri(escaped(uri))
            .with_store_params(self.params.clone())
            .with_session(Arc::clone(&self.session))
    }

    /// The store that holds `uri`, and its path there.
    pub(super) async fn store(&self, uri: &str) -> lance::Result<(Arc<ObjectStore>, Path)> {
        let registry = self.session.store_registry();
        ObjectStore::from_uri_and_params(registry, &escaped(uri), &self.params).await
    }
}

/// A URI and what follows its scheme, or `None` for a local path.
fn as_uri(location: &str) -> Option<(&str, &str)> {
    let uri = location.trim_start_matches(|letter| letter <= ' ');
    let (scheme, rest) = uri.split_once(':')?;
    let in_scheme = |letter: char| letter.is_ascii_alphanumeric() || "+-.".contains(letter);
    let is_scheme = scheme.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && scheme.chars().all(in_scheme);
    is_scheme.then_some((uri, rest))
}

/// A location as Lance must get it.
///
/// Lance parses a URI as a URL, which ends its path at `#` or `?`, drops tabs and trailing spaces,
/// and in a `file:` URL changes `\` and `|`. An escape such as `%20` keeps its meaning.
pub(super) fn escaped(location: &str) -> String {
    let Some((uri, _)) = as_uri(location) else {
        return location.to_string();
    };
    let escape = |letter: char| match letter {
        ..=' ' | '#' | '?' | '\\' | '|' => format!("%{:02X}", u32::from(letter)),
        _ => letter.to_string(),
    };
    uri.chars().map(escape).collect()
}

/// Admits the stores whose commits are known to exclude each other.
pub(super) fn check_uri(uri: &str, options: &TableOptions, refusal: ErrorKind) -> Result<()> {
    if uri.trim().is_empty() {
        bail!(InvalidInput, "a path or URI must not be empty");
    }
    if uri
        .trim_start()
        .contains(|letter: char| letter.is_ascii_control())
    {
        bail!(
            InvalidInput,
            "a path or URI must not hold a control character, such as a tab or a line break"
        );
    }
    let authority = as_uri(uri).and_then(|(_, rest)| rest.strip_prefix("//")?.split('/').next());
    let authority = authority.unwrap_or_default();
    // On Azure it may be `container@account`.
    let scheme = uri.split(':').next().unwrap_or_default().trim_start();
    let is_azure = ["az", "abfss"].contains(&scheme.to_ascii_lowercase().as_str());
    let authority = authority.replacen('@', ".", usize::from(is_azure));
    let is_signed = is_azure && (uri.contains("?sig=") || uri.contains("&sig="));
    if authority.contains(['@', ':']) || is_signed {
        bail!(
            InvalidInput,
            "a URI must hold no credentials or port; pass them as storage options"
        );
    }
    // Lance takes a URI that it cannot parse for a local path.
    if !authority
        .chars()
        .all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
    {
        bail!(
            InvalidInput,
            "a URI's bucket or host may hold only letters, digits, '.', '_' and '-'"
        );
    }
    let url =
        uri_to_url(&escaped(uri)).map_err(|cause| lance_error(ErrorKind::InvalidInput, &cause))?;
    if !["file", "s3", "az", "abfss", "gs"].contains(&url.scheme()) && options.wrapper.is_none() {
        let message = format!(
            "the URI scheme '{}' is not supported; use a local path, file:, s3:, az:, abfss: or gs:",
            url.scheme()
        );
        return Err(Error::new(refusal, message));
    }
    Ok(())
}

pub(super) fn not_found(uri: &str, cause: lance::Error) -> Error {
    match Error::from(cause) {
        error if error.kind() == ErrorKind::TableNotFound => {
            error!(TableNotFound, "there is no Lance table at {uri}")
        }
        error => error.during(format!("cannot open the table at {uri}")),
    }
}
