//! One try at committing changes.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use lance::Dataset;
use lance::dataset::CommitBuilder;
use lance::dataset::transaction::TransactionBuilder;

use super::{Changes, Publisher, marker, outcome};
use crate::align::Layout;
use crate::call::Call;
use crate::error::{Error, ErrorKind, Result};
use crate::table::Table;
use crate::write::NewFiles;

/// What became of a try.
pub(super) enum Published {
    /// The changes are in this version.
    As(u64),
    /// Another writer has committed since `base`.
    Overtaken,
    /// One of the written files was removed, so they have to be written again.
    FileGone(Error),
}

impl Changes {
    /// Commits the version after `base`.
    pub(super) async fn publish(
        &self,
        call: &Call,
        table: &Table,
        layout: &Layout,
        base: &Arc<Dataset>,
    ) -> Result<Published> {
        let deletion_files = NewFiles::default();
        let outcome = self
            .try_publish(call, table, layout, base, &deletion_files)
            .await;
        match &outcome {
            Ok(Published::As(_)) => call.files.keep_all(),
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
    ) -> Result<Published> {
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
        let committed = tokio::spawn(async move { Ok(commit.execute(transaction).await?) }).await;
        let written = match committed.unwrap_or_else(|cause| Err(Error::from(cause))) {
            Ok(written) => Some(written),
            Err(failure) if publisher.attempted.load(Ordering::SeqCst) => {
                outcome::after_failure(table, base, &id, failure).await?
            }
            Err(failure) if publisher.lost_file.load(Ordering::SeqCst) => {
                return Ok(Published::FileGone(failure));
            }
            Err(failure) => match failure.kind() {
                ErrorKind::CommitConflict => None,
                ErrorKind::CommitStateUnknown => return Err(failure.with_kind(ErrorKind::Storage)),
                _ => return Err(failure),
            },
        };
        let Some(written) = written else {
            return Ok(Published::Overtaken);
        };
        outcome::confirm(table, base, &table.remember(written), &id).await?;
        Ok(Published::As(version))
    }
}
