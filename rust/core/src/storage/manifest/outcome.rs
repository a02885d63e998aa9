//! Finds out whether a manifest that was sent is part of the table's history.

use std::time::Duration;

use lance::Dataset;

use super::new_files;
use crate::base::{Error, ErrorKind, Result, error};
use crate::storage::snapshot::Snapshot;
use crate::storage::table::StoredTable;

fn unknown(version: u64, id: &str) -> String {
    format!(
        "cannot tell whether version {version} (transaction {id}) was committed; check the table before running again"
    )
}

/// The version after `base` if the transaction `id` wrote it, although the write reported `failure`.
/// `None` if another writer did.
pub(super) async fn after_failure(
    table: &StoredTable,
    base: &Dataset,
    id: &str,
    failure: Error,
) -> Result<Option<Dataset>> {
    let version = base.manifest.version + 1;
    let remote = base.object_store(None).await?.is_cloud();
    // A remote store may repeat a request, and then report a conflict with its own first try.
    if failure.kind() == ErrorKind::CommitConflict && !remote {
        return Ok(None);
    }
    for pause in [0, 50, 250, 1000, 3000] {
        tokio::time::sleep(Duration::from_millis(pause)).await;
        let Ok(Snapshot {
            dataset: latest, ..
        }) = table.latest().await
        else {
            continue;
        };
        if latest.manifest.version >= version {
            if let Ok(written) = latest.checkout_version(version).await
                && let Ok(Some(winner)) = written.read_transaction().await
            {
                return Ok((winner.uuid == id).then_some(written));
            }
        } else if !remote {
            return Err(match failure.kind() {
                ErrorKind::CommitStateUnknown => failure.with_kind(ErrorKind::Storage),
                _ => failure,
            });
        }
    }
    // A remote request that got no answer may still land, so an absent version proves nothing.
    Err(failure
        .with_kind(ErrorKind::CommitStateUnknown)
        .during(unknown(version, id)))
}

/// Fails unless the versions after `written`, if there are any, were built on it. While a manifest is
/// on its way, others can take its number, commit again, and have a cleanup free the number.
pub(super) async fn confirm(
    table: &StoredTable,
    base: &Dataset,
    written: &Dataset,
    id: &str,
) -> Result<()> {
    let version = written.manifest.version;
    // The store has accepted the manifest, which is the best that is known if it now falls silent.
    if !matches!(is_left_out_of_history(table, base, written).await, Ok(true)) {
        return Ok(());
    }
    let cause = error!(
        CommitStateUnknown,
        "a cleanup ran during the commit, and the later versions do not have its files"
    );
    Err(cause.during(unknown(version, id)))
}

/// Whether there are versions after `written`, and they lack what it added.
async fn is_left_out_of_history(
    table: &StoredTable,
    base: &Dataset,
    written: &Dataset,
) -> Result<bool> {
    let (version, latest) = (written.manifest.version, table.latest().await?.dataset);
    if latest.manifest.version <= version {
        return Ok(false);
    }
    let root = base.branch_location().path;
    let own = new_files::added(&written.manifest, Some(&base.manifest), &root);
    let inherits = |later: &Dataset| {
        let theirs = new_files::added(&later.manifest, Some(&base.manifest), &root);
        let mut metadata = written.metadata().iter();
        own.iter().any(|file| theirs.contains(file))
            || metadata.any(|(key, value)| {
                base.metadata().get(key) != Some(value) && later.metadata().get(key) == Some(value)
            })
    };
    if inherits(&latest) {
        return Ok(false);
    }
    // Cleanup takes the oldest versions, so it has freed no number while `base` is there,
    // unless something kept `base` from it.
    let versions = latest.version_refs().await?;
    let mut versions = versions.iter().map(|listed| listed.version);
    if versions.clone().any(|v| v == base.manifest.version) && !is_protected(&latest, base).await? {
        return Ok(false);
    }
    Ok(match versions.find(|listed| *listed > version) {
        Some(next) => !inherits(&latest.checkout_version(next).await?),
        None => false,
    })
}

/// Whether a tag or a branch keeps `base` from any cleanup.
async fn is_protected(latest: &Dataset, base: &Dataset) -> Result<bool> {
    let version = base.manifest.version;
    let (tags, branches) = (latest.tags().list().await?, latest.branches().list().await?);
    Ok(tags.values().any(|tag| tag.version == version)
        || branches.values().any(|own| own.parent_version == version))
}
