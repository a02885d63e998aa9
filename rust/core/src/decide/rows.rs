//! A batch of rows under decision.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::FilterBuilder;

use crate::base::{Ids, Ordinal, Result, RowAddress, error};
use crate::expr::{Column, Expression};
use crate::plan::{Absence, Plan, target_columns};
use crate::reader::TargetReader;

/// Rows for one group of clauses, with their source and target columns side by side.
#[derive(Clone, Default)]
pub(super) struct ClauseBatch {
    /// Each row's ordinal, and the aligned columns. Absent for rows that are only in the target.
    pub(super) source: Option<(Ids<Ordinal>, RecordBatch)>,
    /// Absent for rows that are only in the source.
    pub(super) addresses: Option<Ids<RowAddress>>,
    /// The target columns that have been read so far.
    pub(super) target: BTreeMap<usize, ArrayRef>,
}

impl ClauseBatch {
    pub(super) fn new(
        source: Option<(Ids<Ordinal>, RecordBatch)>,
        addresses: Option<Ids<RowAddress>>,
    ) -> Self {
        Self {
            source,
            addresses,
            target: BTreeMap::new(),
        }
    }

    pub(super) fn len(&self) -> usize {
        let rows = self.ordinals().map(Ids::len);
        rows.or(self.addresses.as_ref().map(Ids::len)).unwrap_or(0)
    }

    pub(super) fn ordinals(&self) -> Option<&Ids<Ordinal>> {
        self.source.as_ref().map(|(ordinals, _)| ordinals)
    }

    pub(super) fn slice(&self, start: usize, count: usize) -> Self {
        let source = self.source.as_ref();
        let target = self.target.iter();
        Self {
            source: source
                .map(|(ordinals, batch)| (ordinals.slice(start, count), batch.slice(start, count))),
            addresses: self.addresses.as_ref().map(|all| all.slice(start, count)),
            target: target
                .map(|(column, values)| (*column, values.slice(start, count)))
                .collect(),
        }
    }

    pub(super) fn filter(&self, mask: &BooleanArray) -> Result<Self> {
        let filter = FilterBuilder::new(mask).optimize().build();
        let source = self.source.as_ref().map(|(ordinals, batch)| {
            Result::<_>::Ok((
                ordinals.filter(&filter)?,
                filter.filter_record_batch(batch)?,
            ))
        });
        let addresses = self.addresses.as_ref().map(|all| all.filter(&filter));
        let target = self
            .target
            .iter()
            .map(|(column, values)| Ok((*column, filter.filter(values)?)));
        Ok(Self {
            source: source.transpose()?,
            addresses: addresses.transpose()?,
            target: target.collect::<Result<_>>()?,
        })
    }

    /// Reads those of the target's `columns` that are not here yet.
    pub(super) async fn load(
        &mut self,
        reader: &Arc<TargetReader>,
        mut columns: Vec<usize>,
    ) -> Result<()> {
        columns.retain(|column| !self.target.contains_key(column));
        if let Some(addresses) = self.addresses.as_ref().filter(|_| !columns.is_empty()) {
            let values = reader.fetch(addresses, &columns).await?;
            self.target
                .extend(columns.into_iter().zip(values.columns().iter().cloned()));
        }
        Ok(())
    }

    pub(super) fn source_keys(&self, plan: &Plan) -> Result<Vec<ArrayRef>> {
        plan.source_keys
            .iter()
            .map(|&position| self.aligned(position))
            .collect()
    }

    pub(super) fn aligned(&self, position: usize) -> Result<ArrayRef> {
        let found = self
            .source
            .as_ref()
            .map(|(_, batch)| Arc::clone(batch.column(position)));
        found.ok_or_else(|| error!(Internal, "these rows have no source"))
    }

    /// Whether any of these rows lacks a value.
    pub(super) fn lacks(&self, absence: &Absence) -> bool {
        let absent = self.aligned(absence.aligned);
        absent.is_ok_and(|absent| absent.as_boolean().true_count() > 0)
    }

    pub(super) fn old(&self, column: usize) -> Result<ArrayRef> {
        self.target
            .get(&column)
            .cloned()
            .ok_or_else(|| error!(Internal, "a target column was not read"))
    }

    pub(super) fn inputs(&self, plan: &Plan, expression: &Expression) -> Result<Vec<ArrayRef>> {
        let inputs = expression.columns.iter().map(|column| match *column {
            Column::Source(column) => self.aligned(
                plan.aligned_at[column]
                    .ok_or_else(|| error!(Internal, "a source column was not read"))?,
            ),
            Column::Target(column) => self.old(column),
        });
        inputs.collect()
    }

    /// Takes out the rows for which `condition` is TRUE.
    pub(super) async fn take_where(
        &mut self,
        condition: &Expression,
        plan: &Plan,
        reader: &Arc<TargetReader>,
    ) -> Result<Self> {
        self.load(reader, target_columns(condition)).await?;
        let holds = condition.holds(self.inputs(plan, condition)?, self.len())?;
        let taken = self.filter(&holds)?;
        *self = self.filter(&BooleanArray::new(!holds.values(), None))?;
        Ok(taken)
    }
}
