//! A batch of rows under decision, with their source and target columns side by side.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch, UInt64Array, make_comparator};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp::distinct;
use arrow::compute::{FilterBuilder, SortOptions};

use super::plan::{Plan, target_columns};
use crate::error::{Result, error};
use crate::expr::{Column, Expression};
use crate::table::TableReader;

#[derive(Clone, Default)]
pub(super) struct Rows {
    /// Each row's ordinal, and the aligned columns. Absent for rows that are only in the target.
    pub(super) source: Option<(UInt64Array, RecordBatch)>,
    /// Absent for rows that are only in the source.
    pub(super) addresses: Option<UInt64Array>,
    /// The target columns that have been read so far.
    pub(super) target: BTreeMap<usize, ArrayRef>,
}

impl Rows {
    pub(super) fn len(&self) -> usize {
        self.ordinals().len().max(self.addresses().len())
    }

    pub(super) fn ordinals(&self) -> &[u64] {
        self.source
            .as_ref()
            .map_or(&[], |(ordinals, _)| ordinals.values())
    }

    pub(super) fn addresses(&self) -> &[u64] {
        self.addresses
            .as_ref()
            .map_or(&[], |addresses| addresses.values())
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
        use arrow::array::AsArray;
        let filter = FilterBuilder::new(mask).optimize().build();
        let numbers = |numbers: &UInt64Array| {
            filter
                .filter(numbers)
                .map(|kept| kept.as_primitive().clone())
        };
        let source = self.source.as_ref().map(|(ordinals, batch)| {
            Result::<_>::Ok((numbers(ordinals)?, filter.filter_record_batch(batch)?))
        });
        let target = self
            .target
            .iter()
            .map(|(column, values)| Ok((*column, filter.filter(values)?)));
        Ok(Self {
            source: source.transpose()?,
            addresses: self.addresses.as_ref().map(numbers).transpose()?,
            target: target.collect::<Result<_>>()?,
        })
    }

    /// Reads those of the target's `columns` that are not here yet.
    pub(super) async fn load(
        &mut self,
        reader: &Arc<TableReader>,
        mut columns: Vec<usize>,
    ) -> Result<()> {
        columns.retain(|column| !self.target.contains_key(column));
        if !columns.is_empty() {
            let values = reader.fetch(self.addresses(), &columns).await?;
            self.target
                .extend(columns.into_iter().zip(values.columns().iter().cloned()));
        }
        Ok(())
    }

    pub(super) fn aligned(&self, position: usize) -> Result<ArrayRef> {
        let found = self
            .source
            .as_ref()
            .map(|(_, batch)| Arc::clone(batch.column(position)));
        found.ok_or_else(|| error!(Internal, "these rows have no source"))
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
        reader: &Arc<TableReader>,
    ) -> Result<Self> {
        self.load(reader, target_columns(condition)).await?;
        let holds = condition.holds(self.inputs(plan, condition)?, self.len())?;
        let taken = self.filter(&holds)?;
        *self = self.filter(&BooleanArray::new(!holds.values(), None))?;
        Ok(taken)
    }
}

/// The rows in which two arrays of one type differ. NULL equals NULL.
pub(super) fn differing(a: &ArrayRef, b: &ArrayRef) -> Result<BooleanBuffer> {
    if !a.data_type().is_nested() {
        return Ok(distinct(a, b)?.into_parts().0);
    }
    let compare = make_comparator(a, b, SortOptions::default())?;
    Ok(BooleanBuffer::collect_bool(a.len(), |row| {
        compare(row, row).is_ne()
    }))
}
