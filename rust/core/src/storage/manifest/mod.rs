//! One try at making an edit, or an earlier version, the next version.

mod handler;
mod lineage;
mod new_files;
mod operation;
mod outcome;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use lance::Dataset;
use lance::dataset::CommitBuilder;
use lance::dataset::transaction::{Operation, Transaction, TransactionBuilder};

pub(super) use self::handler::CheckedCommits;
use self::lineage::Lineage;
pub(super) use self::operation::attach_columns;
use super::deletions::NewDeletionFiles;
use super::edit::Edit;
use super::snapshot::Snapshot;
use super::table::StoredTable;
use super::uncommitted::UncommittedFiles;
use super::widening::Widening;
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

/// The transaction property that names the call of ours which made a version.
pub(crate) const OPERATION_PROPERTY: &str = "lance-merge.operation";

/// What a version gets besides its rows.
#[derive(Default)]
pub(crate) struct Annotations {
    /// Entries of the table's metadata, which later versions inherit. One without a value is removed.
    pub(crate) metadata: Vec<(String, Option<String>)>,
    /// Those of the transaction, which belong to this version alone.
    pub(crate) properties: HashMap<String, String>,
}

impl StoredTable {
    /// Commits `edit` as the version right after `base`, and never as any other. After an error of
    /// the kind `CommitStateUnknown` that version may exist.
    pub(crate) async fn commit(
        &self,
        base: &Snapshot,
        edit: &Edit,
        annotations: Annotations,
        tasks: &Tasks,
    ) -> Result<CommitOutcome> {
        let deletion_files = UncommittedFiles::default();
        let outcome = self
            .try_commit(base, edit, annotations, tasks, &deletion_files)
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
        annotations: Annotations,
        tasks: &Tasks,
        deletion_files: &UncommittedFiles,
    ) -> Result<CommitOutcome> {
        let target = base.with_schema(edit.new_schema.as_ref());
        let (updated, removed, files) = operation::changed_fragments(edit, &target).await?;
        let mut handler = CheckedCommits {
            lineage: Lineage::of(edit, &base.dataset)?,
            deletions: NewDeletionFiles {
                files: Arc::new(files),
                written: deletion_files.clone(),
            },
            metadata: annotations.metadata,
            evolution: edit
                .new_schema
                .clone()
                .map(|new| (new.schema, updated.clone())),
            ..CheckedCommits::after(base)
        };
        let operation = operation::operation(edit, &target, updated, removed);
        let transaction = TransactionBuilder::new(base.version(), operation)
            .transaction_properties(Some(Arc::new(annotations.properties)))
            .build();
        let mut shown = Arc::clone(&base.dataset);
        if let Some(widening) = edit.widening() {
            let old = base.listed_indices().await?;
            handler.old_indices = Some(old.iter().map(|index| index.uuid).collect());
            handler.widening = Some(widening.amendment(edit, &target, &transaction));
            shown = Arc::clone(&target.dataset);
            let manifest = Arc::make_mut(&mut Arc::make_mut(&mut shown).manifest);
            manifest.index_section = base.dataset.manifest.index_section;
        }
        if handler.lineage.is_some() {
            shown = Arc::new(Lineage::without_ids(&shown));
        }
        tasks.check_running()?;
        self.publish(base, (shown, transaction), handler, edit.widening())
            .await
    }

    /// Commits a copy of an earlier `version` as the one right after `base`. Lance keeps the counters
    /// of fragments and of stable row ids from going back, so no id ever names two things.
    pub(crate) async fn restore(&self, base: &Snapshot, version: u64) -> Result<CommitOutcome> {
        let restored = base.at(version).await?;
        let handler = CheckedCommits {
            restored: Some(restored.dataset.manifest_location().path.clone()),
            ..CheckedCommits::for_maintenance(base).await?
        };
        let transaction = Transaction::new(base.version(), Operation::Restore { version }, None);
        let shown = Arc::clone(&base.dataset);
        self.publish(base, (shown, transaction), handler, None)
            .await
    }

    /// Has Lance apply the `transaction` to `shown`, which stands for `base`.
    async fn publish(
        &self,
        base: &Snapshot,
        (shown, transaction): (Arc<Dataset>, Transaction),
        mut handler: CheckedCommits,
        widening: Option<&Widening>,
    ) -> Result<CommitOutcome> {
        let version = base.version() + 1;
        handler.version = Some(version);
        let (id, base, handler) = (transaction.uuid.clone(), &base.dataset, Arc::new(handler));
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
        let written = match widening {
            // Its caches have the indices and the transaction as they were before our handler.
            Some(widening) => {
                widening.remove_unused(&written).await;
                Arc::new(written)
            }
            None => self.remember(written).dataset,
        };
        outcome::confirm(self, base, &written, &id).await?;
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
