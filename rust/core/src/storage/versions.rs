//! Loads a table's versions and what they record of their commits, and tells a missing table from a
//! damaged or replaced one.

use std::collections::BTreeMap;
use std::sync::Arc;

use lance::Dataset;
use lance::dataset::transaction::Operation;
use lance_table::format::Fragment;

use super::location::{Location, not_found};
use super::snapshot::Snapshot;
use crate::base::{Error, ErrorKind, Result, bail, catching, error};

pub(super) async fn open(location: &Location, uri: &str) -> Result<Dataset> {
    load(location, uri, location.builder(uri).load()).await
}

/// The latest version of the table of which `seen` is a version.
pub(super) async fn latest(location: &Location, seen: &Dataset) -> Result<Dataset> {
    let checkout = async {
        let mut dataset = seen.clone();
        dataset.checkout_latest().await.map(|()| dataset)
    };
    let dataset = match load(location, &location.uri, checkout).await {
        Err(error) if error.kind() == ErrorKind::TableNotFound => {
            bail!(TableNotFound, "the table at {} is gone", location.uri)
        }
        loaded => loaded?,
    };
    // Lance caches some things by version number, which a table that was written anew uses again.
    let (old, new) = (&seen.manifest, &dataset.manifest);
    if new.version <= old.version && new.timestamp_nanos != old.timestamp_nanos {
        location.session.file_metadata_cache().clear().await;
    }
    Ok(dataset)
}

async fn load(
    location: &Location,
    uri: &str,
    loading: impl Future<Output = lance::Result<Dataset>> + Send,
) -> Result<Dataset> {
    let loaded = catching(Box::pin(async {
        let dataset = loading.await.map_err(|cause| match cause {
            lance::Error::NotFound { .. } => {
                error!(TableNotFound, "there is no Lance table at {uri}")
            }
            cause => not_found(uri, cause),
        })?;
        // A manifest of zeros decodes without an error.
        if dataset.manifest.version != dataset.manifest_location().version {
            bail!(Storage, "it does not hold the version that its name says");
        }
        Ok(dataset)
    }));
    match loaded.await {
        Err(failure)
            if !matches!(
                failure.kind(),
                ErrorKind::TableNotFound | ErrorKind::UnsupportedTable
            ) =>
        {
            Err(name_manifest(location, uri, failure).await)
        }
        loaded => loaded,
    }
}

/// If the store can say which manifest is the latest, that is the file that failed.
async fn name_manifest(location: &Location, uri: &str, failure: Error) -> Error {
    if let Ok((store, root)) = location.store(uri).await
        && let Ok(latest) = location
            .handler
            .resolve_latest_location(&root, &store)
            .await
    {
        let failure = failure.with_kind(ErrorKind::Storage);
        return failure.during(format!("cannot read {}", latest.path));
    }
    failure
}

/// What a version records of the commit that made it.
pub(crate) struct VersionRecord {
    pub(crate) version: u64,
    pub(crate) timestamp_micros: i64,
    pub(crate) operation: &'static str,
    /// Whether the operation is one that changes no row and no column.
    pub(crate) is_maintenance: bool,
    /// The version that a restore brought back.
    pub(crate) restored: Option<u64>,
    pub(crate) properties: BTreeMap<String, String>,
}

impl Snapshot {
    /// The numbers of the versions that no cleanup has removed, in ascending order.
    pub(crate) async fn kept_versions(&self) -> Result<Vec<u64>> {
        let listed = self.dataset.version_refs().await?;
        Ok(listed.iter().map(|listed| listed.version).collect())
    }

    /// Another version, unless a cleanup has removed it.
    pub(crate) async fn if_kept(&self, version: u64) -> Result<Option<Self>> {
        match Box::pin(self.dataset.checkout_version(version)).await {
            Ok(found) => Ok(Some(Self::new(Arc::new(found), &self.location))),
            Err(cause) if is_gone(&cause) => Ok(None),
            Err(cause) => Err(cause.into()),
        }
    }

    /// The record of any version, unless a cleanup has removed that.
    pub(crate) async fn record_of(&self, version: u64) -> Result<Option<VersionRecord>> {
        let read = async { Ok(self.dataset.read_version_transaction(version).await) };
        let (time, transaction) = match catching(Box::pin(read)).await? {
            Ok(found) => (found.timestamp, found.transaction),
            // Either the manifest or only its transaction file.
            Err(cause) if is_gone(&cause) => match self.if_kept(version).await? {
                Some(kept) => (kept.dataset.manifest.timestamp(), None),
                None => return Ok(None),
            },
            Err(cause) => {
                return Err(Error::from(cause).during(format!("cannot read version {version}")));
            }
        };
        let operation = transaction.as_ref().map(|own| &own.operation);
        let properties = transaction
            .iter()
            .flat_map(|own| &own.transaction_properties);
        Ok(Some(VersionRecord {
            version,
            timestamp_micros: time.timestamp_micros(),
            operation: operation_name(operation, version),
            is_maintenance: matches!(
                operation,
                Some(
                    Operation::Rewrite { .. }
                        | Operation::ReserveFragments { .. }
                        | Operation::CreateIndex { .. }
                )
            ),
            restored: match operation {
                Some(Operation::Restore { version }) => Some(*version),
                _ => None,
            },
            properties: properties.flat_map(|own| own.as_ref().clone()).collect(),
        }))
    }

    /// Whether another version has the same columns, and its rows in the same files.
    pub(crate) fn has_same_content(&self, other: &Self) -> bool {
        let (own, other) = (&self.dataset.manifest, &other.dataset.manifest);
        let is_same = |(a, b): (&Fragment, &Fragment)| {
            (&a.files, &a.deletion_file, &a.overlays) == (&b.files, &b.deletion_file, &b.overlays)
        };
        own.schema.fields == other.schema.fields
            && own.fragments.len() == other.fragments.len()
            && own
                .fragments
                .iter()
                .zip(other.fragments.iter())
                .all(is_same)
    }
}

fn is_gone(cause: &lance::Error) -> bool {
    use lance::Error::{DatasetNotFound, VersionNotFound};
    cause.is_not_found() || matches!(cause, DatasetNotFound { .. } | VersionNotFound { .. })
}

/// Lance's own names would mislead: its `Merge` adds columns, and its `Rewrite` compacts.
fn operation_name(operation: Option<&Operation>, version: u64) -> &'static str {
    match operation {
        Some(Operation::Overwrite { .. }) if version == 1 => "CREATE",
        Some(Operation::Overwrite { .. }) => "OVERWRITE",
        Some(Operation::Append { .. }) => "INSERT",
        Some(Operation::Delete { .. }) => "DELETE",
        Some(
            Operation::Update { .. }
            | Operation::DataReplacement { .. }
            | Operation::DataOverlay { .. },
        ) => "UPDATE",
        Some(Operation::Merge { .. } | Operation::Project { .. }) => "ALTER_COLUMNS",
        Some(Operation::Restore { .. }) => "RESTORE",
        Some(Operation::Rewrite { .. }) => "COMPACT",
        Some(Operation::ReserveFragments { .. }) => "RESERVE_FRAGMENTS",
        Some(Operation::CreateIndex { .. }) => "INDEX",
        Some(Operation::UpdateConfig { .. } | Operation::UpdateBases { .. }) => "CONFIGURE",
        Some(Operation::Clone { .. }) => "CLONE",
        _ => "UNKNOWN",
    }
}
