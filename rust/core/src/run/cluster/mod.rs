//! A merge or an insert whose source lies in many processes, with one commit.
//!
//! The cluster holds the source as blocks, which it delivers unread. The driver learns their size, and
//! then chooses which work to do itself and which to ask for in rounds. Every process runs the ordinary
//! stages, and the driver joins their prepared changes into one.

mod blocks;
mod driver;
mod executor;
mod insert;
mod lookup;
mod merge;
mod narrow;
mod remainder;
mod round;
mod size;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Fields, Schema, SchemaRef};
use chrono::DateTime;
use futures::future::BoxFuture;

pub use self::blocks::to_blocks;
pub use self::round::{Cluster, HeldSize, Round, RoundContext, RoundOutcome};
pub use self::size::ClusterSize;
use super::execution::{Execution, WriteCall};
use crate::base::{Result, bail, check_depth, error, working_field};
use crate::matching::SummaryCache;
use crate::plan::{MergeSpec, Plan};
use crate::source::{LazySource, OpenSource, Source};
use crate::storage::Snapshot;

/// What the driver and all executors know of a call.
pub struct ClusterCall {
    /// Its limits hold for each process or task.
    pub(crate) call: WriteCall,
    /// The source's.
    pub(crate) schema: SchemaRef,
    pub(crate) operation: ClusterOperation,
    pub(crate) summaries: Arc<SummaryCache>,
}

/// What a call on a cluster does.
pub enum ClusterOperation {
    /// Merges the source into the table.
    Merge(MergeSpec),
    /// Counts what that would do.
    DryRun(MergeSpec),
    /// Appends the source's rows.
    Insert,
    /// Replaces the table's rows with the source's.
    Overwrite,
}

/// A call in one process of the cluster.
struct Participant {
    execution: Arc<Execution>,
    /// The source's columns as blocks carry them.
    source: SchemaRef,
    operation: ClusterOperation,
    summaries: Arc<SummaryCache>,
}

/// The types in which blocks carry the columns of a source.
fn carried(source: &Schema) -> Result<SchemaRef> {
    check_depth(source.fields(), "the source")?;
    let fields = source.fields().iter().map(|field| working_field(field));
    Ok(Arc::new(Schema::new(fields.collect::<Fields>())))
}

impl ClusterCall {
    async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce(Participant) -> BoxFuture<'static, Result<T>> + Send,
    ) -> Result<T> {
        let (source, operation, summaries) =
            (carried(&self.schema)?, self.operation, self.summaries);
        let participant = move |execution| Participant {
            execution,
            source,
            operation,
            summaries,
        };
        let start = move |execution| work(participant(execution));
        self.call.execute(start).await
    }
}

impl Participant {
    /// Absent for an insert.
    fn merge(&self) -> Option<&MergeSpec> {
        match &self.operation {
            ClusterOperation::Merge(spec) | ClusterOperation::DryRun(spec) => Some(spec),
            ClusterOperation::Insert | ClusterOperation::Overwrite => None,
        }
    }

    fn spec(&self) -> Result<&MergeSpec> {
        let spec = self.merge();
        let spec = spec.ok_or_else(|| error!(Internal, "an insert has no keys"))?;
        spec.check().map(|()| spec)
    }

    /// The table to plan on. No round writes a column of every fragment, as wider numbers need.
    async fn table(&self, base: &Snapshot) -> Result<Snapshot> {
        let table = self.execution.widen(base, Some(self.source.fields()));
        let table = table.await?;
        if let Some(&column) = table.widened_columns().first() {
            bail!(
                InvalidInput,
                "widenTypes cannot widen '{}' on Spark; widen it by a merge or an insert in one process first",
                table.working()[column].name()
            );
        }
        Ok(table)
    }

    /// Binds the call's merge, or a variant of it, to `base` and the source.
    async fn plan(
        &self,
        spec: MergeSpec,
        base: &Snapshot,
        context: RoundContext,
    ) -> Result<Arc<Plan>> {
        self.plan_for(
            spec,
            self.source.fields(),
            &self.table(base).await?,
            context,
        )
        .await
    }

    async fn plan_for(
        &self,
        spec: MergeSpec,
        source: &Fields,
        table: &Snapshot,
        context: RoundContext,
    ) -> Result<Arc<Plan>> {
        let now = DateTime::from_timestamp_micros(context.now_micros).unwrap_or_default();
        let (planner, settings) = (self.execution.planner(now), &self.execution.settings);
        Plan::new(
            &Arc::new(spec),
            table,
            Some(source),
            settings.extra_columns,
            planner,
        )
        .await
    }

    /// The rows of a `source` have no numbers of their own, since the cluster knows none.
    async fn open(&self, source: Source, base: &Snapshot) -> Result<Arc<OpenSource>> {
        let mut source = LazySource::new(source.into_part(), false);
        self.execution.open(&mut source, base).await
    }
}

/// A source that keeps its schema even if there are no `batches`.
fn source_of(mut batches: Vec<RecordBatch>, schema: &SchemaRef) -> Source {
    if batches.is_empty() {
        batches.push(RecordBatch::new_empty(Arc::clone(schema)));
    }
    Source::batches(batches)
}
