//! One try at committing changes, and finding out whether it worked.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use lance::Dataset;
use lance::dataset::CommitBuilder;
use lance::dataset::transaction::TransactionBuilder;

use super::{Changes, Publisher, marker};
use crate::align::Layout;
use crate::call::Call;
use crate::error::{Error, ErrorKind, Result, error};
use crate::table::Table;
use crate::write::NewFiles;

impl Changes {
    /// Commits the version after `layout`'s, or returns `None` if another writer has.
    pub(super) async fn publish(
        &self,
        call: &Call,
        table: &Table,
        layout: &Layout,
        base: &Arc<Dataset>,
    ) -> Result<Option<u64>> {
        let deletion_files = NewFiles::default();
        let outcome = self
            .try_publish(call, table, layout, base, &deletion_files)
            .await;
        match &outcome {
            Ok(Some(_)) => call.files.keep_all(),
            Err(error) if error.kind() == ErrorKind::CommitStateUnknown => call.files.keep_all(),
            _ => deletion_files.remove_all().await,
        }
        outcome
    }

    async fn try_publish(
        &self,
        call: &Call,
        table: &Table,
        layout: &Layout,
        base: &Arc<Dataset>,
        deletion_files: &NewFiles,
    ) -> Result<Option<u64>> {
        let version = base.manifest.version + 1;
        let (updated, removed) = self.changed_fragments(layout, base, deletion_files).await?;
        let marker = call
            .settings
            .marker
            .as_ref()
            .map(|marker| (marker::key(&marker.app_id), marker.version.to_string()));
        let publisher = Arc::new(Publisher {
            version: Some(version),
            metadata: marker.clone(),
            evolution: layout
                .evolved
                .then(|| (layout.dataset.schema().clone(), updated.clone())),
            ..table.publisher(base)
        });
        let transaction = TransactionBuilder::new(
            base.manifest.version,
            self.operation(layout, updated, removed),
        )
        .transaction_properties(marker.map(|marker| Arc::new(HashMap::from([marker]))))
        .build();
        let id = transaction.uuid.clone();
        if call.stop.is_cancelled() {
            return Err(Error::cancelled());
        }
        let commit = CommitBuilder::new(Arc::clone(base))
            .with_commit_handler(Arc::clone(&publisher) as _)
            .with_max_retries(1);
        // As a task, so that even a panic leads to the question of whether the commit happened.
        let failure = match tokio::spawn(async move { commit.execute(transaction).await }).await {
            Ok(Ok(dataset)) => return Ok(Some(table.remember(dataset).manifest.version)),
            Ok(Err(cause)) => Error::from(cause),
            Err(cause) => Error::from(cause),
        };
        if publisher.attempted.load(Ordering::SeqCst) {
            return find_outcome(table, base, &id, failure).await;
        }
        match failure.kind() {
            ErrorKind::CommitConflict => Ok(None),
            ErrorKind::CommitStateUnknown => {
                Err(Error::new(ErrorKind::Storage, failure.to_string()))
            }
            _ => Err(failure),
        }
    }
}

/// Finds out who wrote the version after `base`, when writing its manifest reported a failure.
async fn find_outcome(
    table: &Table,
    base: &Dataset,
    id: &str,
    failure: Error,
) -> Result<Option<u64>> {
    let version = base.manifest.version + 1;
    let remote = base.object_store(None).await?.is_cloud();
    // A remote store may repeat a request, and then report a conflict with its own first try.
    if failure.kind() == ErrorKind::CommitConflict && !remote {
        return Ok(None);
    }
    for pause in [0, 50, 250, 1000, 3000] {
        tokio::time::sleep(Duration::from_millis(pause)).await;
        let Ok(latest) = table.latest().await else {
            continue;
        };
        if latest.manifest.version >= version {
            if let Ok(Some(winner)) = latest.read_transaction_by_version(version).await {
                return Ok((winner.uuid == id).then_some(version));
            }
        } else if !remote {
            let kind = if failure.kind() == ErrorKind::CommitStateUnknown {
                ErrorKind::Storage
            } else {
                failure.kind()
            };
            return Err(Error::new(kind, failure.to_string()));
        }
    }
    // A remote request that got no answer may still land, so an absent version proves nothing.
    Err(error!(
        CommitStateUnknown,
        "cannot tell whether version {version} (transaction {id}) was committed; check the table before running again: {failure}"
    ))
}
