//! The align stage: casts columns into the types in which they are wanted, without changing a value.

mod conform;
mod missing;
mod scalar;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{FieldRef, Fields};

pub(crate) use self::conform::{Conversion, UUID, visible_child};
pub(crate) use self::missing::fill_missing;
pub(crate) use self::scalar::{Strictness, can_cast, canonical};
use crate::base::{Result, marks};
use crate::storage::check_not_null;

/// Source rows with only the columns that a call needs, in their working types. An [`Aligner`] says
/// which position has which column.
#[derive(Clone)]
pub(crate) struct AlignedBatch {
    pub(crate) values: RecordBatch,
    /// The memory that holding on to it costs. Buffers that the caller holds anyway cost nothing.
    pub(crate) cost: usize,
}

/// Converts the source columns that a call needs into their working types.
#[derive(Clone, Debug, Default)]
pub(crate) struct Aligner {
    /// The source column behind each output column.
    inputs: Vec<usize>,
    outputs: Vec<FieldRef>,
    conversions: Vec<Arc<Conversion>>,
    /// By position, the stored columns whose NOT NULL every row must meet, since all are written.
    written: BTreeMap<usize, FieldRef>,
    /// The positions of a merge's keys.
    pub(crate) keys: Vec<usize>,
    /// Whether the merge acts on the table rows whose key the source lacks.
    pub(crate) acts_by_source: bool,
}

impl Aligner {
    /// Asks for a source column in the type of `to`, and returns its position in aligned batches.
    pub(crate) fn add(&mut self, source: &Fields, column: usize, to: &FieldRef) -> Result<usize> {
        let mut known = self.inputs.iter().zip(&self.outputs);
        if let Some(position) = known.position(|(input, output)| *input == column && output == to) {
            return Ok(position);
        }
        let strictness = match marks::has(&source[column], marks::COMPUTED) {
            true => Strictness::Expression,
            false => Strictness::Column,
        };
        let conversion = Conversion::new(&source[column], to, strictness)?;
        self.conversions.push(Arc::new(conversion));
        self.inputs.push(column);
        self.outputs.push(Arc::clone(to));
        Ok(self.inputs.len() - 1)
    }

    pub(crate) fn conversion(&self, position: usize) -> &Arc<Conversion> {
        &self.conversions[position]
    }

    /// For each aligned column, whether it still lies in the source's buffers.
    pub(crate) fn shares_buffers(&self) -> Vec<bool> {
        self.conversions
            .iter()
            .map(|conversion| conversion.shares_buffers())
            .collect()
    }

    /// Notes that the aligned column at `position` is written as it is, into a `stored` one.
    pub(crate) fn write_into(&mut self, position: usize, stored: &FieldRef) {
        self.written.insert(position, Arc::clone(stored));
    }

    /// The source column behind each aligned one.
    pub(crate) fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    pub(crate) fn name(&self, position: usize) -> &str {
        self.outputs[position].name()
    }

    /// One aligned column, from the values of its source column.
    pub(crate) fn convert(&self, position: usize, values: &ArrayRef) -> Result<ArrayRef> {
        let values = self.conversions[position].apply(values)?;
        if let Some(stored) = self.written.get(&position) {
            check_not_null(&values, stored)?;
        }
        Ok(values)
    }

    /// One aligned column, from a batch that has all the source's columns.
    pub(crate) fn align_one(&self, position: usize, batch: &RecordBatch) -> Result<ArrayRef> {
        self.convert(position, batch.column(self.inputs[position]))
    }
}
