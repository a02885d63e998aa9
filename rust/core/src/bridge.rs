//! What the Java binding needs beyond the public API. It may change in any release.

pub use crate::merge::MergeSpec;
pub use crate::merge::cluster::{Cluster, ClusterJob, Part, Pin, Round, RoundOutcome};
pub use crate::options::WriteOptions;
pub use crate::source::{StreamSupplier, relaxed};
use crate::{InsertBuilder, MergeInsertBuilder, Table};

/// A merge from its whole description.
pub fn merge(table: Table, spec: MergeSpec, options: WriteOptions) -> MergeInsertBuilder {
    MergeInsertBuilder {
        spec,
        options,
        ..MergeInsertBuilder::new(table, vec![])
    }
}

/// An insert from its whole description.
pub fn insert(table: Table, overwrite: bool, options: WriteOptions) -> InsertBuilder {
    InsertBuilder {
        overwrite,
        options,
        ..InsertBuilder::new(table)
    }
}
