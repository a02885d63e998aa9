//! A merge or an insert spread over many processes, with one commit.
//!
//! Both sides are cut by the hash of their keys into blocks, which the cluster delivers unread. Each
//! partition then runs the ordinary stages, and the driver joins their prepared changes into one.

mod blocks;
mod driver;
mod executor;

use std::sync::Arc;

use arrow::datatypes::{Fields, SchemaRef};
use chrono::DateTime;
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};

pub use self::driver::{Cluster, Round, RoundOutcome};
use super::execution::{Execution, WriteCall};
use crate::base::{Result, bail, check_depth, error, working_field};
use crate::commit::PreparedChange;
use crate::plan::{MergeSpec, Plan, Tuning, WriteMode};
use crate::storage::Snapshot;

/// What the driver and all executors know of a call.
pub struct ClusterCall {
    /// Its limits hold for each task.
    pub(crate) call: WriteCall,
    /// The source's.
    pub(crate) schema: SchemaRef,
    pub(crate) operation: ClusterOperation,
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

/// What the tasks of one round must agree on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RoundContext {
    version: u64,
    now_micros: i64,
    last_stage: LastStage,
}

/// The stage after which the partitions of a round stop.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum LastStage {
    Match,
    Decide,
    Write,
}

/// What a partition sends to the driver.
struct PartitionResult {
    change: PreparedChange,
    bytes_spilled: u64,
}

impl PartitionResult {
    fn into_bytes(self) -> Result<Vec<u8>> {
        let mut bytes = self.change.into_bytes()?;
        bytes.extend(self.bytes_spilled.to_le_bytes());
        Ok(bytes)
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let parts = bytes.split_last_chunk();
        let (change, spilled) =
            parts.ok_or_else(|| error!(Internal, "a partition's result is cut short"))?;
        Ok(Self {
            change: PreparedChange::from_bytes(change)?,
            bytes_spilled: u64::from_le_bytes(*spilled),
        })
    }
}

/// A call in one process of the cluster.
struct Participant {
    execution: Arc<Execution>,
    /// The source's columns as blocks carry them.
    source_fields: Fields,
    operation: ClusterOperation,
}

impl ClusterCall {
    async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce(Participant) -> BoxFuture<'static, Result<T>> + Send,
    ) -> Result<T> {
        let Self {
            call,
            schema,
            operation,
        } = self;
        check_depth(schema.fields(), "the source")?;
        let source_fields = schema
            .fields()
            .iter()
            .map(|field| working_field(field))
            .collect();
        call.execute(move |execution| {
            work(Participant {
                execution,
                source_fields,
                operation,
            })
        })
        .await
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

    /// The table to plan on. No round writes a column of a whole fragment, as wider numbers need.
    async fn table(&self, base: &Snapshot) -> Result<Snapshot> {
        let table = self.execution.widen(base, Some(&self.source_fields));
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

    /// The merge as a partition runs it.
    async fn plan(&self, base: &Snapshot, context: RoundContext) -> Result<Arc<Plan>> {
        let spec = self
            .merge()
            .ok_or_else(|| error!(Internal, "an insert has no keys"))?;
        spec.check()?;
        let spec = MergeSpec {
            // It has only some of a fragment's rows, so it cannot rewrite a column.
            write_mode: Some(WriteMode::RewriteRows),
            // It reads its blocks once, so it must be free to spill them.
            spill_for_retry: Some(true),
            tuning: Some(Tuning {
                write_while_matching: Some(false),
                ..spec.tuning()
            }),
            // The driver judges the deletions of all partitions together.
            max_deleted_rows: None,
            ..spec.clone()
        };
        let planner = self
            .execution
            .planner(DateTime::from_timestamp_micros(context.now_micros).unwrap_or_default());
        let extra_columns = self.execution.settings.extra_columns;
        Plan::new(
            &Arc::new(spec),
            &self.table(base).await?,
            Some(&self.source_fields),
            extra_columns,
            planner,
        )
        .await
    }
}
