//! What the Java binding needs beyond the public API. It may change in any release.

use arrow::datatypes::SchemaRef;
use tokio_util::sync::CancellationToken;

use super::insert::InsertBuilder;
use super::merge::MergeInsertBuilder;
use super::table::Table;
pub use crate::base::cores;
pub use crate::plan::MergeSpec;
use crate::run::WriteCall;
pub use crate::run::{
    Cluster, ClusterCall, ClusterOperation, Round, RoundContext, RoundOutcome, WriteOptions,
};
pub use crate::source::{StreamSupplier, relaxed};

/// A merge from its whole description.
pub fn merge(table: &Table, spec: MergeSpec, options: WriteOptions) -> MergeInsertBuilder {
    let mut merge = MergeInsertBuilder::new(table, vec![]);
    (merge.spec, merge.call.options) = (spec, options);
    merge
}

/// An insert from its whole description.
pub fn insert(table: &Table, overwrite: bool, options: WriteOptions) -> InsertBuilder {
    let mut insert = table.insert();
    (insert.overwrite, insert.call.options) = (overwrite, options);
    insert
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
