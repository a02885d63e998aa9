//! The driver's plan for an insert.

use std::sync::Arc;

use super::driver::Rounds;
use super::round::{HeldBlocks, RoundWork};
use super::{ClusterOperation, source_of};
use crate::base::Result;
use crate::commit::PreparedChange;
use crate::plan::InsertPlan;
use crate::run::insert::{Insert, NoKeys};
use crate::run::report::Phase;
use crate::run::retry::{Attempt, Preparer};
use crate::source::LazySource;

impl Rounds {
    /// Large partitions write their own files, and small ones share theirs.
    pub(super) async fn insert(&self) -> Result<Attempt> {
        let (call, size) = (&self.driver.call, self.driver.size);
        let (execution, table) = (&call.execution, call.table(&self.base).await?);
        let extra_columns = execution.settings.extra_columns;
        let plan = InsertPlan::new(&table, Some(call.source.fields()), extra_columns)?;
        let overwrite = matches!(call.operation, ClusterOperation::Overwrite);
        let (mut results, held) = self.hold(Vec::new()).await?;
        if results.is_empty() && size.driver_receives(held.bytes) {
            let rows = self.fetch(HeldBlocks::Source, &call.source).await?;
            let mut insert = Insert {
                execution: Arc::clone(execution),
                source: LazySource::new(source_of(rows, &call.source).into_part(), false),
                overwrite,
            };
            return insert.prepare(&self.base).await;
        }
        execution.progress.enter(Phase::Write).await?;
        if held.rows > 0 {
            // Its results include those of the large partitions, each in its place.
            let partitions = size.tasks_for(held.bytes);
            (results, _) = self
                .run(RoundWork::Write { partitions }, Vec::new())
                .await?;
        }
        let empty = PreparedChange::of_insert(&plan.snapshot, Vec::new(), overwrite);
        let mut changes = results.into_iter().map(|result| result.change);
        let change = changes.try_fold(empty, PreparedChange::union)?;
        execution
            .progress
            .rows_written
            .add(change.counts.inserted as usize);
        Ok((change, Box::new(NoKeys)))
    }
}
