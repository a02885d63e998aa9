//! An insert, bound to the schemas of its table and its source.

use std::sync::Arc;

use arrow::datatypes::Fields;

use crate::align::Aligner;
use crate::base::{ExtraColumns, Result, bail, marks, names};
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
        let fields = source.map(marks::visible).unwrap_or_default();
        let known = names::bind(base.working(), &fields)?;
        let (dropped, stored): (Vec<_>, Vec<_>) = (0..fields.len()).partition(|column| {
            !known.contains(&Some(*column)) && marks::is_optional(&fields[*column], extra_columns)
        });
        let stored = stored.iter().map(|column| Arc::clone(&fields[*column]));
        let snapshot = base.admit(&stored.collect(), extra_columns)?;
        for column in dropped
            .iter()
            .filter(|_| extra_columns == ExtraColumns::Add)
        {
            let name = fields[*column].name();
            log::warn!(
                "inserting into {}: not stored: '{name}'; to store it, end the source with withColumn, from that name to itself",
                base.uri()
            );
        }
        let (mut aligner, mut columns) = (Aligner::default(), Vec::new());
        for (column, bound) in names::bind(snapshot.working(), &fields)?
            .into_iter()
            .enumerate()
        {
            if let Some(bound) = bound {
                let position = aligner.add(&fields, bound, &snapshot.working()[column])?;
                aligner.write_into(position, &snapshot.stored().fields()[column]);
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
