//! An insert, bound to the schemas of its table and its source.

use std::sync::Arc;

use arrow::datatypes::Fields;

use crate::align::Aligner;
use crate::base::{ExtraColumns, Result, bail, names};
use crate::storage::Snapshot;

pub(crate) struct InsertPlan {
    /// The version that the plan is for, with the columns that the insert adds.
    pub(crate) snapshot: Snapshot,
    pub(crate) aligner: Arc<Aligner>,
    /// The table's column that each aligned one fills.
    pub(crate) columns: Vec<usize>,
}

impl InsertPlan {
    /// Without the `source`'s columns, the source has no rows.
    pub(crate) fn new(
        base: &Snapshot,
        source: Option<&Fields>,
        extra_columns: ExtraColumns,
    ) -> Result<Self> {
        let fields = source.cloned().unwrap_or_default();
        let snapshot = base.admit(&fields, extra_columns)?;
        let (mut aligner, mut columns) = (Aligner::default(), Vec::new());
        for (column, bound) in names::bind(snapshot.working(), &fields)?
            .into_iter()
            .enumerate()
        {
            if let Some(bound) = bound {
                aligner.add(&fields, bound, &snapshot.working()[column])?;
                columns.push(column);
            }
        }
        if columns.is_empty() && source.is_some() {
            bail!(InvalidInput, "the source has none of the table's columns");
        }
        Ok(Self {
            snapshot,
            aligner: Arc::new(aligner),
            columns,
        })
    }
}
