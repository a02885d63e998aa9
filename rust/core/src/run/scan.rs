//! Reads a table for its user.

use datafusion::execution::SendableRecordBatchStream;
use tokio_util::sync::CancellationToken;

use super::options::WriteOptions;
use crate::base::{Result, error, names};
use crate::expr::{Filter, Parameters, Planner, now};
use crate::storage::{Snapshot, StoredTable};

/// What a scan reads. By default it is every column and row.
#[derive(Clone, Debug, Default)]
pub struct ScanSpec {
    /// The columns, in this order.
    pub columns: Option<Vec<String>>,
    /// SQL that the rows must pass.
    pub filter: Option<String>,
    /// The values of the filter's `$name`s.
    pub parameters: Parameters,
    /// The most rows, after the filter.
    pub limit: Option<u64>,
}

/// Reads the table, or some columns, the rows that pass an SQL filter, or an earlier version.
pub(crate) async fn scan_table(
    table: &StoredTable,
    ScanSpec {
        columns,
        filter,
        parameters,
        limit,
    }: ScanSpec,
    version: Option<u64>,
) -> Result<SendableRecordBatchStream> {
    let snapshot = snapshot_at(table, version).await?;
    let columns = columns
        .map(|names| positions(&snapshot, &names))
        .transpose()?;
    let Some(sql) = filter else {
        return snapshot.scan(columns.as_deref(), None, limit).await;
    };
    let filter = plan_filter(&snapshot, sql, parameters).await?;
    let rows = snapshot
        .scan(columns.as_deref(), Some(filter.expr.clone()), limit)
        .await?;
    Ok(filter.watch(rows))
}

/// A version that a user has asked for, or else the latest.
pub(crate) async fn snapshot_at(table: &StoredTable, version: Option<u64>) -> Result<Snapshot> {
    let latest = table.latest().await?;
    let Some(version) = version.filter(|version| *version != latest.version()) else {
        return Ok(latest);
    };
    let found = latest.at(version).await;
    found.map_err(|cause| error!(InvalidInput, "cannot read version {version}: {cause}"))
}

pub(super) fn positions(table: &Snapshot, columns: &[String]) -> Result<Vec<usize>> {
    let position = |name: &String| names::require(table.working(), name, "the table");
    columns.iter().map(position).collect()
}

pub(super) async fn plan_filter(
    table: &Snapshot,
    sql: String,
    parameters: Parameters,
) -> Result<Filter> {
    let (readable, memory) = (
        table.filterable_columns(),
        WriteOptions::default().settings()?.memory,
    );
    let planner = Planner::new(memory, now(), CancellationToken::new()).with_parameters(parameters);
    let planned = planner
        .run(move |planner| Filter::new(&sql, &readable, planner))
        .await;
    planned.map_err(|error| error.during("cannot use the filter"))
}
