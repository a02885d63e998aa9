//! Gives the batches of one file the columns of its source.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ListBuilder, RecordBatch, StringBuilder, UInt32Array, UInt64Array, make_array,
    new_null_array,
};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Fields, SchemaRef};

use super::listing::Listed;
use super::partitions::value_of;
use super::range_index::RangeIndex;
use super::same_schema::{relabel, same_shape};
use crate::align::{Conversion, Strictness};
use crate::base::{Result, leniently, marks, names, with_schema, working_field};

/// The columns that a file source has beyond those of its files.
pub(super) fn hidden_fields() -> [Field; 2] {
    let kinds = [
        (marks::FAULTS, DataType::new_list(DataType::Utf8, true)),
        (marks::POSITION, DataType::UInt64),
    ];
    kinds.map(|(mark, kind)| marks::with(&Field::new(mark, kind, true), mark, ""))
}

/// Where a column's values come from.
enum Supply {
    /// A column of the file, and its way into the source's type if it has another.
    Stored(usize, Option<Conversion>),
    Index(Arc<RangeIndex>, Conversion),
    /// One value for all rows.
    Folder(ArrayRef),
    Nothing,
    Faults,
    Position,
}

pub(super) struct FileLayout {
    schema: SchemaRef,
    supplies: Vec<Supply>,
    /// The file's columns to read, in ascending order.
    pub(super) columns: Vec<usize>,
}

impl FileLayout {
    /// For the `wanted` columns of a `source`, from a file with these `stored` ones.
    pub(super) fn new(
        (source, wanted): (&SchemaRef, &[usize]),
        (file, stored): (&Listed, &Fields),
        index: Option<&Arc<RangeIndex>>,
    ) -> Result<Self> {
        let bound = names::bind(source.fields(), stored)?;
        let supplies = wanted.iter().map(|&column| {
            let field = source.field(column);
            let from = |own: &Field| Conversion::new(own, field, Strictness::Column);
            let index = index.filter(|own| names::same_letters(&own.name, field.name()));
            Ok(match (bound[column], index) {
                _ if marks::has(field, marks::FAULTS) => Supply::Faults,
                _ if marks::has(field, marks::POSITION) => Supply::Position,
                (Some(own), _) if same_shape(stored[own].data_type(), field.data_type()) => {
                    Supply::Stored(own, None)
                }
                (Some(own), _) => Supply::Stored(own, Some(from(&stored[own])?)),
                (None, Some(index)) => Supply::Index(Arc::clone(index), from(&index.field())?),
                (None, None) => match value_of(file, &working_field(field))? {
                    Some(value) => Supply::Folder(arrow::compute::cast(&value, field.data_type())?),
                    None => Supply::Nothing,
                },
            })
        });
        let mut columns: Vec<_> = wanted.iter().filter_map(|column| bound[*column]).collect();
        columns.sort_unstable();
        Ok(Self {
            schema: Arc::new(source.project(wanted)?),
            supplies: supplies.collect::<Result<_>>()?,
            columns,
        })
    }

    /// For a batch of [`Self::columns`] that starts at these rows of its file and of the source.
    pub(super) fn apply(&self, batch: &RecordBatch, first: (usize, u64)) -> Result<RecordBatch> {
        let (rows, mut columns) = (batch.num_rows(), Vec::new());
        let mut faults = BTreeMap::<_, Vec<_>>::new();
        for (supply, field) in self.supplies.iter().zip(self.schema.fields()) {
            let stored = |own| batch.column(self.columns.partition_point(|column| column < own));
            columns.push(match supply {
                Supply::Stored(own, None) if stored(own).data_type() == field.data_type() => {
                    Arc::clone(stored(own))
                }
                Supply::Stored(own, None) => {
                    make_array(relabel(stored(own).to_data(), field.data_type())?)
                }
                Supply::Stored(own, Some(conversion)) => {
                    let given = std::slice::from_ref(stored(own));
                    let (values, unfit) =
                        leniently(given, rows, |own, _| conversion.apply(&own[0]))?;
                    for (row, fault) in unfit {
                        let texts = [field.name().clone(), fault.to_string()];
                        faults.entry(row).or_default().extend(texts.map(Some));
                    }
                    values
                }
                Supply::Index(index, conversion) => {
                    conversion.apply(&index.values(first.0..first.0 + rows))?
                }
                Supply::Folder(value) => take(value, &UInt32Array::from_value(0, rows), None)?,
                Supply::Faults if !faults.is_empty() => {
                    let mut lists = ListBuilder::new(StringBuilder::new());
                    lists.extend((0..rows).map(|row| faults.remove(&row)));
                    Arc::new(lists.finish())
                }
                Supply::Nothing | Supply::Faults => new_null_array(field.data_type(), rows),
                Supply::Position => Arc::new(UInt64Array::from_iter_values(
                    first.1..first.1 + rows as u64,
                )),
            });
        }
        with_schema(Arc::clone(&self.schema), columns, rows)
    }
}
