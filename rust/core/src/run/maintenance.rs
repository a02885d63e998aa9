//! Lance's maintenance, retried beside running merges.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use futures::{FutureExt, StreamExt};

use super::execution::WriteCall;
use crate::base::{ErrorKind, Result, catching, scrubbed, with_schema};
use crate::commit::CommitLock;
use crate::reader::TargetReader;
use crate::storage::{CompactionGoal, Leftovers, Snapshot, StoredTable, Upkeep};

const ATTEMPTS: usize = 5;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub(crate) enum Maintenance {
    Compact(Upkeep),
    OptimizeIndices(Upkeep),
    /// For merges on these key columns.
    CreateIndex(Vec<String>),
    /// Leaves deleted and overwritten values only in the files of earlier versions.
    PurgeDeleted,
}

impl Maintenance {
    pub(crate) async fn run(self, table: &StoredTable) -> Result<()> {
        let (mut commit_lock, mut attempt) = (None, 1);
        loop {
            let base = table.latest_writable().await?;
            let work = match &self {
                Self::Compact(upkeep) => {
                    compact(table, &base, CompactionGoal::Upkeep(*upkeep)).boxed()
                }
                Self::OptimizeIndices(upkeep) => table.optimize_indices(&base, *upkeep).boxed(),
                Self::CreateIndex(keys) => table.index_keys(&base, keys).boxed(),
                Self::PurgeDeleted => purge(table, &base, commit_lock.is_some()).boxed(),
            };
            match catching(work).await {
                Err(error) if error.kind() == ErrorKind::CommitConflict && attempt < ATTEMPTS => {
                    attempt += 1
                }
                Err(error) => return Err(base.name_damaged_file(error).await),
                Ok(()) => return Ok(()),
            }
            // Merges that keep touching the same fragments would win every time, so they now wait.
            if commit_lock.is_none() {
                commit_lock = Some(CommitLock::acquire(&base, LONGEST_WAIT).await?);
            }
        }
    }
}

/// Each step commits on its own, and leaves a table whose indices answer rightly.
async fn purge(table: &StoredTable, base: &Snapshot, has_lock: bool) -> Result<()> {
    base.check_purgeable().await?;
    let leftovers = Leftovers::find(table, base).await?;
    compact(table, base, CompactionGoal::Erasure).await?;
    table
        .rebuild_indices(&table.latest_writable().await?)
        .await?;
    let _commit_lock = match has_lock {
        true => CommitLock::default(),
        false => CommitLock::acquire(base, LONGEST_WAIT).await?,
    };
    leftovers.remove(table).await
}

async fn compact(table: &StoredTable, base: &Snapshot, goal: CompactionGoal) -> Result<()> {
    let compaction = Arc::new(table.plan_compaction(base, goal).await?);
    let planned = Arc::clone(&compaction);
    // As a call, so that a failure removes the files of all its tasks.
    let rewritten = WriteCall::new(table.clone()).execute(move |execution| {
        async move {
            let reader = TargetReader::new(planned.snapshot.clone(), execution.resources.memory);
            let read = move |rows, columns| {
                let batches = reader.fetch_all(rows, columns);
                match goal {
                    CompactionGoal::Erasure => batches.map(|batch| scrub(&batch?)).boxed(),
                    CompactionGoal::Upkeep(_) => batches,
                }
            };
            let writer = execution.file_writer(&planned.snapshot);
            let compacted = execution
                .unless_stopped(planned.rewrite(&writer, &read))
                .await?;
            execution.files.keep_all();
            Ok(compacted)
        }
        .boxed()
    });
    compaction.commit(rewritten.await?).await
}

fn scrub(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns = batch.columns().iter().map(scrubbed);
    with_schema(
        batch.schema(),
        columns.collect::<Result<_>>()?,
        batch.num_rows(),
    )
}
