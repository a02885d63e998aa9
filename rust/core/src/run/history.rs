//! Lists a table's versions, brings one of them back, and removes old ones.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use serde::Serialize;

use crate::base::{Error, ErrorKind, Result, bail, error};
use crate::commit::CommitLock;
use crate::storage::{CommitOutcome, OPERATION_PROPERTY, StoredTable, VersionRecord};

/// Each is held whole while it is read.
const MANIFESTS_AT_ONCE: usize = 16;

/// How long a restore tries against other writers.
const RESTORE_TIMEOUT: Duration = Duration::from_secs(30);

/// How long a restore and a cleanup wait for each other.
const CLEANUP_PATIENCE: Duration = Duration::from_secs(600);

/// One version of a table, and what made it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Commit {
    /// The version's number.
    pub version: u64,
    /// When it was committed, in microseconds since 1970 by its writer's clock.
    pub timestamp_micros: i64,
    /// Such as `MERGE`, `INSERT` or `COMPACT`; `docs/history.md` lists them.
    pub operation: String,
    /// Those that its writer gave it. The names of this library's start with `lance-merge.`.
    pub properties: BTreeMap<String, String>,
}

impl From<VersionRecord> for Commit {
    fn from(record: VersionRecord) -> Self {
        let mut properties = record.properties;
        let own = properties.get(OPERATION_PROPERTY).cloned();
        if let Some(version) = record.restored {
            properties.insert("lance-merge.restored".into(), version.to_string());
        }
        Self {
            version: record.version,
            timestamp_micros: record.timestamp_micros,
            operation: own.unwrap_or_else(|| record.operation.to_string()),
            properties,
        }
    }
}

/// The versions that no cleanup has removed, newest first.
pub(crate) async fn history(table: &StoredTable) -> Result<Vec<Commit>> {
    let latest = table.latest().await?;
    let versions = latest.kept_versions().await?.into_iter().rev();
    let records = versions.map(|version| latest.record_of(version).boxed());
    let records = stream::iter(records.collect::<Vec<_>>()).buffered(MANIFESTS_AT_ONCE);
    let records: Vec<_> = records.try_collect().await?;
    Ok(records.into_iter().flatten().map(Commit::from).collect())
}

/// Commits a version that equals an earlier one, and returns its number.
pub(crate) async fn restore(table: &StoredTable, version: u64) -> Result<u64> {
    let latest = table.latest_writable().await?;
    if version == 0 || version > latest.version() {
        bail!(
            InvalidInput,
            "cannot restore version {version}: the table's versions run from 1 to {}",
            latest.version()
        );
    }
    let _no_cleanup = CommitLock::on_old_versions(&latest, CLEANUP_PATIENCE).await?;
    let (mut commit_lock, mut first_loss) = (None, None);
    loop {
        let base = table.latest_writable().await?;
        let failure = match table.restore(&base, version).boxed().await {
            Ok(CommitOutcome::Committed(new)) => return Ok(new),
            Ok(CommitOutcome::Conflict) => None,
            Err(unknown) if unknown.kind() == ErrorKind::CommitStateUnknown => return Err(unknown),
            Ok(CommitOutcome::FileGone(failure)) | Err(failure) => Some(failure),
        };
        if let Some(failure) = failure {
            return Err(name_cause(table, version, failure).await);
        }
        if commit_lock.is_none() {
            commit_lock = Some(CommitLock::acquire(&base, RESTORE_TIMEOUT).await?);
        } else if first_loss.get_or_insert_with(Instant::now).elapsed() >= RESTORE_TIMEOUT {
            bail!(
                CommitConflict,
                "cannot restore version {version}: other writers have kept committing first"
            );
        } else {
            tokio::time::sleep(Duration::from_millis(rand::random_range(1..100))).await;
        }
    }
}

async fn name_cause(table: &StoredTable, version: u64, failure: Error) -> Error {
    match table.still_has(version).await {
        Ok(false) => error!(
            InvalidInput,
            "cannot restore version {version}: a cleanup has removed it"
        ),
        _ => failure.during(format!("cannot restore version {version}")),
    }
}

/// Removes the versions older than `age`. It must not take the files that a restore brings back.
pub(crate) async fn cleanup(table: &StoredTable, age: Duration) -> Result<()> {
    let _no_restore = CommitLock::on_old_versions(&table.latest().await?, CLEANUP_PATIENCE).await?;
    table.cleanup(age).await
}
