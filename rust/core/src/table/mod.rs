//! An open table.

mod addresses;
mod features;
mod maintenance;
mod read;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatchIterator;
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::execution::SendableRecordBatchStream;
use lance::Dataset;
use lance::dataset::WriteParams;
use lance::dataset::builder::DatasetBuilder;
use lance::dataset::scanner::Scanner;
use lance::session::Session;
use lance_io::object_store::{
    ObjectStore, ObjectStoreParams, StorageOptionsAccessor, WrappingObjectStore, uri_to_url,
};
use lance_table::io::commit::{CommitHandler, commit_handler_from_url};
use object_store::path::Path;

pub(crate) use self::addresses::{Addresses, address, fragment_of};
pub(crate) use self::read::{TableReader, fragment_bytes};
use crate::align::{Layout, check_depth, check_storable, names, working_field};
use crate::call::lock;
use crate::commit::{Publisher, marker};
use crate::error::{Error, ErrorKind, Result, bail, error};
use crate::merge::SummaryCache;
use crate::{InsertBuilder, MergeInsertBuilder};

/// How to reach a table, and what to cache of it.
#[derive(Clone)]
pub struct TableOptions {
    storage_options: HashMap<String, String>,
    sync_to_disk: bool,
    cache_bytes: usize,
    wrapper: Option<Arc<dyn WrappingObjectStore>>,
}

impl Default for TableOptions {
    fn default() -> Self {
        Self {
            storage_options: HashMap::new(),
            sync_to_disk: true,
            cache_bytes: 256 << 20,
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

    /// Whether a commit on local disk survives a power loss. The default is true.
    pub fn sync_to_disk(self, sync_to_disk: bool) -> Self {
        Self {
            sync_to_disk,
            ..self
        }
    }

    /// The memory for key summaries, indices and metadata. The default is 256 MiB.
    pub fn cache_bytes(self, cache_bytes: usize) -> Self {
        Self {
            cache_bytes,
            ..self
        }
    }

    /// Passes all I/O through `wrapper`, and admits any URI scheme. For tests that inject faults.
    #[cfg(test)]
    pub(crate) fn wrap_store(self, wrapper: Arc<dyn WrappingObjectStore>) -> Self {
        Self {
            wrapper: Some(wrapper),
            ..self
        }
    }
}

/// A Lance table. Every call starts from its latest version. Clones share their caches.
#[derive(Clone)]
pub struct Table(Arc<Shared>);

struct Shared {
    location: Location,
    last_seen: Mutex<Arc<Dataset>>,
    summaries: SummaryCache,
}

/// All that is needed to load the table.
struct Location {
    uri: String,
    options: TableOptions,
    params: ObjectStoreParams,
    session: Arc<Session>,
    handler: Arc<dyn CommitHandler>,
}

impl Location {
    async fn new(uri: &str, options: TableOptions) -> Result<Self> {
        check_uri(uri, &options, ErrorKind::UnsupportedTable)?;
        let given = (!options.storage_options.is_empty()).then(|| options.storage_options.clone());
        let params = ObjectStoreParams {
            storage_options_accessor: given
                .map(|given| Arc::new(StorageOptionsAccessor::with_static_options(given))),
            object_store_wrapper: options.wrapper.clone(),
            ..Default::default()
        };
        // The other half of the cache holds key summaries.
        let eighth = options.cache_bytes / 8;
        let session = Arc::new(Session::new(3 * eighth, eighth, Arc::default()));
        let handler = commit_handler_from_url(uri, &None).await?;
        Ok(Self {
            uri: uri.to_string(),
            options,
            params,
            session,
            handler,
        })
    }

    fn builder(&self, uri: &str) -> DatasetBuilder {
        DatasetBuilder::from_uri(uri)
            .with_store_params(self.params.clone())
            .with_session(Arc::clone(&self.session))
    }

    fn into_table(self, dataset: Dataset) -> Table {
        let summaries = SummaryCache::new(self.options.cache_bytes / 2);
        Table(Arc::new(Shared {
            location: self,
            last_seen: Mutex::new(Arc::new(dataset)),
            summaries,
        }))
    }
}

/// Admits the stores whose commits are known to exclude each other.
fn check_uri(uri: &str, options: &TableOptions, refusal: ErrorKind) -> Result<()> {
    if uri.trim().is_empty() {
        bail!(InvalidInput, "a path or URI must not be empty");
    }
    let authority = uri
        .split_once("://")
        .and_then(|(_, rest)| rest.split('/').next());
    if authority
        .is_some_and(|authority| authority.contains(['@', ':']) && !uri.starts_with("file:"))
    {
        bail!(
            InvalidInput,
            "a URI must hold no credentials or port; pass them as storage options"
        );
    }
    let url = uri_to_url(uri).map_err(|cause| Error::caused_by(ErrorKind::InvalidInput, &cause))?;
    if !["file", "s3"].contains(&url.scheme()) && options.wrapper.is_none() {
        let message = format!(
            "the URI scheme '{}' is not supported; use a local path, file: or s3:",
            url.scheme()
        );
        return Err(Error::new(refusal, message));
    }
    Ok(())
}

fn not_found(uri: &str, cause: lance::Error) -> Error {
    match Error::from(cause) {
        error if error.kind() == ErrorKind::TableNotFound => {
            error!(TableNotFound, "there is no Lance table at {uri}")
        }
        error => error.during(format!("cannot open the table at {uri}")),
    }
}

impl Table {
    /// Opens the table at a path, or at a `file:` or `s3:` URI.
    pub async fn open(uri: &str, options: TableOptions) -> Result<Self> {
        let location = Location::new(uri, options).await?;
        let dataset = location
            .builder(uri)
            .load()
            .await
            .map_err(|cause| not_found(uri, cause))?;
        Ok(location.into_table(dataset))
    }

    /// Creates an empty table, unless there is one.
    pub async fn create(uri: &str, schema: SchemaRef, options: TableOptions) -> Result<Self> {
        check_depth(schema.fields(), "the schema")?;
        if schema.fields().is_empty() {
            bail!(InvalidInput, "a table needs at least one column");
        }
        schema
            .fields()
            .iter()
            .try_for_each(|field| check_storable(&working_field(field)))?;
        let location = Location::new(uri, options).await?;
        let publisher = Publisher {
            version: Some(1),
            ..Publisher::new(&location.handler, location.options.sync_to_disk, None)
        };
        let params = WriteParams {
            store_params: Some(location.params.clone()),
            session: Some(Arc::clone(&location.session)),
            commit_handler: Some(Arc::new(publisher)),
            ..Default::default()
        };
        match Dataset::write(RecordBatchIterator::new([], schema), uri, Some(params)).await {
            Ok(_) => {}
            Err(
                lance::Error::DatasetAlreadyExists { .. } | lance::Error::CommitConflict { .. },
            ) => {
                bail!(
                    InvalidInput,
                    "a table already exists at {uri}; open it instead"
                )
            }
            Err(cause) => {
                return Err(Error::from(cause).during(format!("cannot create a table at {uri}")));
            }
        }
        let dataset = location.builder(uri).load().await?;
        Ok(location.into_table(dataset))
    }

    /// Starts a merge on the given key columns.
    pub fn merge_insert(
        &self,
        keys: impl IntoIterator<Item = impl Into<String>>,
    ) -> MergeInsertBuilder {
        MergeInsertBuilder::new(self.clone(), keys.into_iter().map(Into::into).collect())
    }

    /// Starts an insert.
    pub fn insert(&self) -> InsertBuilder {
        InsertBuilder::new(self.clone())
    }

    /// The latest version's number.
    pub async fn version(&self) -> Result<u64> {
        Ok(self.latest().await?.manifest.version)
    }

    /// The latest version's schema, as a scan returns it.
    pub async fn schema(&self) -> Result<Schema> {
        let stored = Schema::from(self.latest().await?.schema());
        let fields = stored
            .fields()
            .iter()
            .map(|field| lance_arrow::json::lance_json_to_arrow_json(field));
        Ok(Schema::new_with_metadata(
            fields.collect::<Vec<_>>(),
            stored.metadata,
        ))
    }

    /// The rows in the latest version.
    pub async fn count_rows(&self) -> Result<u64> {
        Ok(self.latest().await?.count_rows(None).await? as u64)
    }

    /// The greatest version that was committed for `app_id` with `idempotent`.
    pub async fn last_committed(&self, app_id: &str) -> Result<Option<i64>> {
        marker::last_committed(&*self.latest().await?, app_id)
    }

    /// Reads the table, or some columns, the rows that pass an SQL filter, or an earlier version.
    pub async fn scan(
        &self,
        columns: Option<&[String]>,
        filter: Option<&str>,
        version: Option<u64>,
    ) -> Result<SendableRecordBatchStream> {
        let mut dataset = self.latest().await?;
        if let Some(version) = version.filter(|version| *version != dataset.manifest.version) {
            let found = dataset.checkout_version(version).await;
            dataset = Arc::new(found.map_err(|cause| {
                error!(
                    InvalidInput,
                    "cannot read version {version}: {}",
                    Error::from(cause)
                )
            })?);
        }
        let mut scanner = dataset.scan();
        scanner
            .io_buffer_size(64 << 20)
            .blob_handling(lance_core::datatypes::BlobHandling::AllBinary);
        if let Some(columns) = columns {
            let layout = Layout::new(Arc::clone(&dataset));
            let found = columns
                .iter()
                .map(|name| names::require(&layout.working, name, "the table"));
            select_columns(&mut scanner, &dataset, &found.collect::<Result<Vec<_>>>()?)?;
        }
        let Some(filter) = filter else {
            return Ok(scanner.try_into_stream().await?.into());
        };
        crate::expr::check_limits(filter)?;
        let invalid = |cause| {
            Error::caused_by(ErrorKind::InvalidInput, &cause).during("cannot use the filter")
        };
        scanner
            .filter(filter)
            .map_err(invalid)?
            .get_expr_filter()
            .map_err(invalid)?;
        Ok(scanner.try_into_stream().await?.into())
    }

    pub(crate) async fn latest(&self) -> Result<Arc<Dataset>> {
        let mut dataset = Dataset::clone(&lock(&self.0.last_seen));
        dataset
            .checkout_latest()
            .await
            .map_err(|cause| match cause {
                lance::Error::NotFound { .. } => error!(
                    TableNotFound,
                    "the table at {} is gone", self.0.location.uri
                ),
                cause => not_found(&self.0.location.uri, cause),
            })?;
        Ok(self.remember(dataset))
    }

    /// The latest version, unless it has a feature that cannot be written safely.
    pub(crate) async fn latest_writable(&self) -> Result<Arc<Dataset>> {
        let dataset = self.latest().await?;
        features::check_writable(&dataset).await?;
        Ok(dataset)
    }

    pub(crate) async fn pinned(&self, version: u64) -> Result<Arc<Dataset>> {
        let seen = Arc::clone(&lock(&self.0.last_seen));
        if seen.manifest.version == version {
            return Ok(seen);
        }
        let found = seen.checkout_version(version).await;
        Ok(self.remember(found.map_err(|cause| Error::caused_by(ErrorKind::Storage, &cause))?))
    }

    pub(crate) fn remember(&self, dataset: Dataset) -> Arc<Dataset> {
        let dataset = Arc::new(dataset);
        *lock(&self.0.last_seen) = Arc::clone(&dataset);
        dataset
    }

    pub(crate) fn summaries(&self) -> &SummaryCache {
        &self.0.summaries
    }

    pub(crate) fn syncs(&self) -> bool {
        self.0.location.options.sync_to_disk
    }

    /// A commit handler for the version after `base`.
    pub(crate) fn publisher(&self, base: &Dataset) -> Publisher {
        Publisher::new(
            &self.0.location.handler,
            self.syncs(),
            Some(Arc::clone(&base.manifest)),
        )
    }

    /// The store of a source, reached with this table's options.
    pub(crate) async fn store_for(&self, uri: &str) -> Result<(Arc<ObjectStore>, Path)> {
        let location = &self.0.location;
        check_uri(uri, &location.options, ErrorKind::InvalidInput)?;
        let found = ObjectStore::from_uri_and_params(
            location.session.store_registry(),
            uri,
            &location.params,
        )
        .await;
        found.map_err(|cause| {
            Error::caused_by(ErrorKind::Source, &cause).during(format!("cannot read {uri}"))
        })
    }

    pub(crate) async fn open_other(&self, uri: &str) -> Result<Dataset> {
        self.0
            .location
            .builder(uri)
            .load()
            .await
            .map_err(|cause| not_found(uri, cause))
    }
}

/// Projects a scan on top-level columns, whatever characters their names hold.
pub(crate) fn select_columns(
    scanner: &mut Scanner,
    dataset: &Dataset,
    columns: &[usize],
) -> Result<()> {
    let fields = &dataset.schema().fields;
    if !columns.iter().copied().eq(0..fields.len()) {
        let names = columns.iter().map(|&column| &fields[column].name);
        let quoted: Vec<_> = names
            .map(|name| (name, format!("`{}`", name.replace('`', "``"))))
            .collect();
        scanner.project_with_transform(&quoted)?;
    }
    Ok(())
}
