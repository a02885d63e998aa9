//! A merge or an insert spread over many processes, with one commit.
//!
//! Both sides are cut by the hash of their keys into blocks, which the cluster delivers unread. Each
//! partition then runs the ordinary stages, and returns its files and deleted rows as a [`Part`].

mod driver;
mod executor;
mod part;

use std::sync::Arc;

use arrow::datatypes::{Fields, SchemaRef};
use chrono::DateTime;
use lance::Dataset;
use serde::{Deserialize, Serialize};

pub use self::driver::{Cluster, Round, RoundOutcome};
pub use self::part::Part;
use super::plan::Plan;
use super::spec::{MergeSpec, WriteMode};
use crate::align::{check_depth, working_field};
use crate::call::Call;
use crate::error::Result;
use crate::options::WriteOptions;
use crate::table::Table;

/// What the driver and all executors know of the call.
pub struct ClusterJob {
    /// The table.
    pub table: Table,
    /// The source's schema.
    pub schema: SchemaRef,
    /// The merge, or none for an insert.
    pub merge: Option<MergeSpec>,
    /// The options, whose limits hold for each task.
    pub options: WriteOptions,
    /// Whether a merge only counts.
    pub dry_run: bool,
    /// Whether an insert replaces the table's rows.
    pub overwrite: bool,
    /// Stops the call.
    pub cancel: tokio_util::sync::CancellationToken,
}

/// What the tasks of one round must agree on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Pin {
    version: u64,
    now_micros: i64,
    /// The round only matches, to check earlier parts against a later version.
    probe: bool,
}

impl ClusterJob {
    /// The source's columns as blocks carry them.
    fn source_fields(&self) -> Result<Fields> {
        check_depth(self.schema.fields(), "the source")?;
        Ok(self
            .schema
            .fields()
            .iter()
            .map(|field| working_field(field))
            .collect())
    }

    async fn plan(
        &self,
        call: &Call,
        spec: &MergeSpec,
        base: &Arc<Dataset>,
        pin: Pin,
    ) -> Result<Arc<Plan>> {
        spec.check()?;
        // A partition has only some of a fragment's rows, so it cannot rewrite a column. It reads
        // its blocks once, so it must be free to spill them.
        let tuning = super::spec::Tuning {
            write_while_matching: Some(false),
            ..spec.tuning()
        };
        let spec = MergeSpec {
            write_mode: Some(WriteMode::RewriteRows),
            spill_for_retry: Some(true),
            tuning: Some(tuning),
            ..spec.clone()
        };
        let now = DateTime::from_timestamp_micros(pin.now_micros).unwrap_or_default();
        let source = self.source_fields()?;
        let plan = Plan::new(call, &Arc::new(spec), base, Some(&source), now).await?;
        Ok(Arc::new(plan))
    }
}
