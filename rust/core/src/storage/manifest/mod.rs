//! One try at making an edit the next version.

mod handler;
mod lineage;
mod new_files;
mod operation;
mod outcome;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use lance::dataset::CommitBuilder;
use lance::dataset::transaction::TransactionBuilder;

pub(super) use self::handler::CheckedCommits;
use self::lineage::Lineage;
pub(super) use self::operation::attach_columns;
use super::deletions::NewDeletionFiles;
use super::edit::Edit;
use super::snapshot::Snapshot;
use super::table::StoredTable;
use super::uncommitted::UncommittedFiles;
use crate::base::{Error, ErrorKind, Result, Tasks};

/// What became of a try.
#[must_use]
pub(crate) enum CommitOutcome {
    /// The edit is in this version.
    Committed(u64),
    /// Another writer has committed since the base version.
    Conflict,
    /// One of the edit's files was removed, so they have to be written again.
    FileGone(Error),
}

impl StoredTable {
    /// Commits `edit` as the version right after `base`, and never as any other. The same version
    /// gets the `metadata` entry. After an error of the kind `CommitStateUnknown` it may exist.
    pub(crate) async fn commit(
        &self,
        base: &Snapshot,
        edit: &Edit,
        metadata: Option<(String, String)>,
        tasks: &Tasks,
    ) -> Result<CommitOutcome> {
        let deletion_files = UncommittedFiles::default();
        let outcome = self
            .try_commit(base, edit, metadata, tasks, &deletion_files)
            .await;
        if !may_have_committed(&outcome) {
            deletion_files.remove_all().await;
        }
        outcome
    }

    async fn try_commit(
        &self,
        base: &Snapshot,
        edit: &Edit,
        metadata: Option<(String, String)>,
        tasks: &Tasks,
        deletion_files: &UncommittedFiles,
    ) -> Result<CommitOutcome> {
        let (version, target) = (
            base.version() + 1,
            base.with_schema(edit.new_schema.as_ref()),
        );
        let (updated, removed, files) = operation::changed_fragments(edit, &target).await?;
        let lineage = Lineage::of(edit, &base.dataset)?;
        let shown = match lineage {
            Some(_) => Arc::new(Lineage::without_ids(&base.dataset)),
            None => Arc::clone(&base.dataset),
        };
        let handler = Arc::new(CheckedCommits {
            lineage,
            deletions: NewDeletionFiles {
                files: Arc::new(files),
                written: deletion_files.clone(),
            },
            version: Some(version),
            metadata: metadata.clone(),
            evolution: edit
                .new_schema
                .clone()
                .map(|schema| (schema.0, updated.clone())),
            ..CheckedCommits::after(base)
        });
        let operation = operation::operation(edit, &target, updated, removed);
        let transaction = TransactionBuilder::new(base.version(), operation)
            .transaction_properties(metadata.map(|entry| Arc::new(HashMap::from([entry]))))
            .build();
        let (id, base) = (transaction.uuid.clone(), &base.dataset);
        tasks.check_running()?;
        let commit = CommitBuilder::new(shown)
            .with_commit_handler(Arc::clone(&handler) as _)
            .with_max_retries(1);
        // As a task, so that even a panic leads to the question of whether the commit happened.
        let committed = tokio::spawn(async move { Ok(commit.execute(transaction).await?) }).await;
        let written = match committed.unwrap_or_else(|cause| Err(Error::from(cause))) {
            Ok(written) => Some(written),
            Err(failure) if handler.attempted.load(Ordering::SeqCst) => {
                outcome::after_failure(self, base, &id, failure).await?
            }
            Err(failure) if handler.lost_file.load(Ordering::SeqCst) => {
                return Ok(CommitOutcome::FileGone(failure));
            }
            Err(failure) => match failure.kind() {
                ErrorKind::CommitConflict => None,
                ErrorKind::CommitStateUnknown => return Err(failure.with_kind(ErrorKind::Storage)),
                _ => return Err(failure),
            },
        };
        let Some(written) = written else {
            return Ok(CommitOutcome::Conflict);
        };
        outcome::confirm(self, base, &self.remember(written).dataset, &id).await?;
        Ok(CommitOutcome::Committed(version))
    }
}

/// Whether the table may refer to the edit's files after this outcome.
pub(crate) fn may_have_committed(outcome: &Result<CommitOutcome>) -> bool {
    match outcome {
        Ok(outcome) => matches!(outcome, CommitOutcome::Committed(_)),
        Err(error) => error.kind() == ErrorKind::CommitStateUnknown,
    }
}
