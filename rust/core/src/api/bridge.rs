//! What the Java binding needs beyond the public API. It may change in any release.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::execution::SendableRecordBatchStream;
use tokio_util::sync::CancellationToken;

use super::insert::InsertBuilder;
use super::merge::MergeInsertBuilder;
use super::table::Table;
use crate::base::Result;
pub use crate::base::cores;
pub use crate::expr::Parameters;
pub use crate::plan::MergeSpec;
pub use crate::run::{
    Cluster, ClusterCall, ClusterOperation, Round, RoundContext, RoundOutcome, ScanSpec,
    WriteOptions,
};
use crate::run::{ProgressListener, WriteCall, scan_changes, scan_table};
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
    }
}
