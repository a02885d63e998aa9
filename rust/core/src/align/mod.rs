//! The align stage: casts columns into the types in which they are wanted, without changing a value.

mod conform;
mod missing;
mod scalar;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{FieldRef, Fields};

pub(crate) use self::conform::{Conversion, visible_child};
pub(crate) use self::missing::fill_missing;
pub(crate) use self::scalar::{Strictness, canonical};
use crate::base::{Result, unnamed_schema, with_schema};

/// Source rows with only the columns that a call needs, in their working types. An [`Aligner`] says
/// which position has which column.
#[derive(Clone)]
pub(crate) struct AlignedBatch {
    pub(crate) values: RecordBatch,
    /// The memory that holding on to it costs. Buffers that the caller holds anyway cost nothing.
    pub(crate) cost: usize,
}

/// Converts the source columns that a call needs into their working types.
#[derive(Debug, Default)]
pub(crate) struct Aligner {
    /// The source column behind each output column.
    inputs: Vec<usize>,
    outputs: Vec<FieldRef>,
    conversions: Vec<Arc<Conversion>>,
}

impl Aligner {
    /// Asks for a source column in the type of `to`, and returns its position in aligned batches.
    pub(crate) fn add(&mut self, source: &Fields, column: usize, to: &FieldRef) -> Result<usize> {
        let mut known = self.inputs.iter().zip(&self.outputs);
        if let Some(position) = known.position(|(input, output)| *input == column && output == to) {
            return Ok(position);
        }
        self.conversions.push(Arc::new(Conversion::new(
            &source[column],
            to,
            Strictness::Column,
        )?));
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

    /// The source columns to scan, in the source's order.
    pub(crate) fn projection(&self) -> Vec<usize> {
        let mut columns = self.inputs.clone();
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// One aligned column, from a batch that has all the source's columns.
    pub(crate) fn align_one(&self, position: usize, batch: &RecordBatch) -> Result<ArrayRef> {
        self.conversions[position].apply(batch.column(self.inputs[position]))
    }

    /// Aligns a batch that has the columns of [`Self::projection`].
    pub(crate) fn align(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let projection = self.projection();
        let columns = self
            .inputs
            .iter()
            .zip(&self.conversions)
            .map(|(input, conversion)| {
                conversion.apply(batch.column(projection.partition_point(|column| column < input)))
            });
        let columns = columns.collect::<Result<Vec<ArrayRef>>>()?;
        with_schema(
            unnamed_schema(self.outputs.iter().map(|field| field.data_type())),
            columns,
            batch.num_rows(),
        )
    }
}
