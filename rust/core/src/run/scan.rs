//! Reads a table for its user.

use datafusion::execution::SendableRecordBatchStream;
use tokio_util::sync::CancellationToken;

use super::options::WriteOptions;
use crate::base::{Result, error, names};
use crate::expr::{Filter, Parameters, Planner, now};
use crate::storage::StoredTable;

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
    let mut snapshot = table.latest().await?;
    if let Some(version) = version.filter(|version| *version != snapshot.version()) {
        let found = snapshot.at(version).await;
        snapshot = found
            .map_err(|cause| error!(InvalidInput, "cannot read version {version}: {cause}"))?;
    }
    let position = |name: &String| names::require(snapshot.working(), name, "the table");
    let columns = columns
        .map(|names| names.iter().map(position).collect::<Result<Vec<_>>>())
        .transpose()?;
    let Some(filter) = filter else {
        return snapshot.scan(columns.as_deref(), None, limit).await;
    };
    let (sql, readable) = (filter, snapshot.filterable_columns());
    let memory = WriteOptions::default().settings()?.memory;
    let planner = Planner::new(memory, now(), CancellationToken::new()).with_parameters(parameters);
    let planned = planner
        .run(move |planner| Filter::new(&sql, &readable, planner))
        .await;
    let filter = planned.map_err(|error| error.during("cannot use the filter"))?;
    let rows = snapshot
        .scan(columns.as_deref(), Some(filter.expr.clone()), limit)
        .await?;
    Ok(filter.watch(rows))
}
