//! What the Java binding needs beyond the public API. It may change in any release.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::execution::SendableRecordBatchStream;
use tokio_util::sync::CancellationToken;

use super::insert::InsertBuilder;
use super::merge::MergeInsertBuilder;
use super::table::Table;
use crate::base::Result;
pub use crate::base::cores;
pub use crate::expr::Parameters;
pub use crate::plan::MergeSpec;
use crate::run::{self, ProgressListener, WriteCall, scan_changes, scan_table, snapshot_at};
pub use crate::run::{
    Cluster, ClusterCall, ClusterOperation, ClusterSize, HeldSize, PartSpec, Round, RoundContext,
    RoundOutcome, ScanSpec, TablePart, WriteOptions, to_blocks,
};
use crate::source::{BadRowListener, Source};
pub use crate::source::{StreamSupplier, relaxed};

/// They hear of a call as far as its options ask for that.
pub type Listeners = (Arc<dyn ProgressListener>, Arc<dyn BadRowListener>);

fn call(table: &Table, options: WriteOptions, (progress, bad_rows): Listeners) -> WriteCall {
    WriteCall {
        listener: (options.progress == Some(true)).then_some(progress),
        bad_row_listener: Some(bad_rows),
        options,
        ..table.write_call()
    }
}

/// A merge from its whole description.
pub fn merge(
    table: &Table,
    spec: MergeSpec,
    options: WriteOptions,
    listeners: Listeners,
) -> MergeInsertBuilder {
    let mut merge = MergeInsertBuilder::new(table, vec![]);
    (merge.spec, merge.call) = (spec, call(table, options, listeners));
    merge
}

/// An insert from its whole description.
pub fn insert(
    table: &Table,
    overwrite: bool,
    options: WriteOptions,
    listeners: Listeners,
) -> InsertBuilder {
    let call = call(table, options, listeners);
    InsertBuilder { call, overwrite }
}

/// As [`Table::scan`], from its whole description.
pub async fn scan(
    table: &Table,
    spec: ScanSpec,
    version: Option<u64>,
) -> Result<SendableRecordBatchStream> {
    scan_table(&table.stored, spec, version).await
}

/// As [`Table::changes`], from its whole description.
pub async fn changes(
    table: &Table,
    spec: ScanSpec,
    after: u64,
    up_to: u64,
) -> Result<SendableRecordBatchStream> {
    scan_changes(&table.stored, spec, after, up_to).await
}

/// The number and the schema of a version, which is the latest by default.
pub async fn describe(table: &Table, version: Option<u64>) -> Result<(u64, Schema)> {
    let snapshot = snapshot_at(&table.stored, version).await?;
    Ok((snapshot.version(), snapshot.scanned_schema()))
}

/// Cuts some `rows` of a version, or all, into parts for reading these `columns`. A part has at most
/// about `most_bytes`, and fewer if there would not be one for each of the `tasks`.
pub async fn split(
    table: &Table,
    version: Option<u64>,
    (columns, rows): (&[String], Option<&[u8]>),
    (most_bytes, tasks): (u64, u64),
) -> Result<(u64, Vec<TablePart>)> {
    let snapshot = snapshot_at(&table.stored, version).await?;
    let parts = run::split_table(&snapshot, (columns, rows), (most_bytes, tasks))?;
    Ok((snapshot.version(), parts))
}

/// Reads one of those parts.
pub async fn read_part(
    table: &Table,
    version: u64,
    part: PartSpec,
) -> Result<SendableRecordBatchStream> {
    run::read_part(&table.stored.at(version).await?, part).await
}

/// Undoes the creation of a table, unless something has been committed to it since.
pub async fn remove_if_new(table: &Table) -> Result<()> {
    table.stored.remove_if_new().await
}

/// A source whose SQL has these `parameters`.
pub fn with_parameters(mut source: Source, parameters: Parameters) -> Source {
    source.parameters = parameters;
    source
}

/// A call on a cluster, whose source has this `schema`.
pub fn cluster(
    table: &Table,
    schema: SchemaRef,
    operation: ClusterOperation,
    options: WriteOptions,
    cancel: CancellationToken,
) -> ClusterCall {
    let call = WriteCall {
        options,
        cancel,
        ..table.write_call()
    };
    ClusterCall {
        call,
        schema,
        operation,
        summaries: Arc::clone(&table.summaries),
    }
}
