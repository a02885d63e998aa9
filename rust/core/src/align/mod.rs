//! The align stage: binds source columns to the table's by name, and casts without loss.

mod conform;
mod extras;
mod lists;
pub(crate) mod names;
mod scalar;
mod storable;
mod stored;
mod types;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{FieldRef, Fields, Schema, SchemaRef};
use lance::Dataset;

pub(crate) use self::conform::{Conversion, visible_child};
pub(crate) use self::lists::Lists;
pub(crate) use self::scalar::{ANY_ZONE, Strictness, canonical};
pub(crate) use self::storable::{
    check_column_name, check_storable, dictionary_capacity, has_boolean_in_struct,
    has_list_in_struct, has_not_null, has_packed_struct, has_small_dictionary, is_unusual,
};
pub(crate) use self::stored::{to_stored, to_stored_with};
pub(crate) use self::types::{check_depth, children, is_json, list_item, type_name, working_field};
use crate::batch::{unnamed_schema, with_schema};
use crate::error::Result;
use crate::options::Extras;

/// A version of the table, with its columns in stored and in working types.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub(crate) dataset: Arc<Dataset>,
    pub(crate) stored: SchemaRef,
    pub(crate) working: Fields,
    /// Whether `dataset` shows columns that only the commit will add.
    pub(crate) evolved: bool,
}

impl Layout {
    pub(crate) fn new(dataset: Arc<Dataset>) -> Self {
        let stored = Arc::new(Schema::from(dataset.schema()));
        let working = stored
            .fields()
            .iter()
            .map(|field| working_field(field))
            .collect();
        Self {
            dataset,
            stored,
            working,
            evolved: false,
        }
    }

    /// The layout once the source's columns are in the table, as far as `policy` lets them in.
    pub(crate) fn admit(self, source: &Fields, policy: Extras) -> Result<Self> {
        let dataset = extras::admit(&self.dataset, self.stored.fields(), source, policy)?;
        Ok(if Arc::ptr_eq(&dataset, &self.dataset) {
            self
        } else {
            Self {
                evolved: true,
                ..Self::new(dataset)
            }
        })
    }

    /// The same columns, with the rows of a later version that has not changed the schema.
    pub(crate) fn at(&self, later: &Dataset) -> Self {
        let mut dataset = later.clone();
        if self.evolved {
            Arc::make_mut(&mut dataset.manifest).schema = self.dataset.schema().clone();
        }
        Self {
            dataset: Arc::new(dataset),
            stored: Arc::clone(&self.stored),
            working: self.working.clone(),
            evolved: self.evolved,
        }
    }

    /// Lance's schema of some columns, in the order given.
    pub(crate) fn project(&self, columns: &[usize]) -> lance::datatypes::Schema {
        let schema = self.dataset.schema();
        let fields = columns
            .iter()
            .map(|&column| schema.fields[column].clone())
            .collect();
        lance::datatypes::Schema {
            fields,
            metadata: Default::default(),
        }
    }

    /// The ids of some columns and of all the fields inside them.
    pub(crate) fn field_ids(&self, columns: &[usize]) -> Vec<i32> {
        self.project(columns).field_ids()
    }

    pub(crate) fn has_blob(&self, column: usize) -> bool {
        self.project(&[column])
            .fields_pre_order()
            .any(|field| field.is_blob())
    }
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
