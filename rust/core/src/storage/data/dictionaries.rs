//! Dictionaries with indices of 8 or 16 bits, such as pandas gives a categorical column.
//!
//! Lance joins dictionaries when it makes a page from batches, and again when it reads across pages.
//! The join keeps some values twice, so it can overflow even if all of them would fit, and the
//! column is then unreadable. So all batches of a file share one dictionary, and a file has so few
//! pages that theirs fit side by side. This can go when the join keeps each value once.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array, make_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, SchemaRef};
use arrow::row::{RowConverter, Rows, SortField};
use hashbrown::HashMap;

use crate::base::{Result, bail};
use crate::storage::storable::dictionary_capacity;
use crate::storage::stored::to_stored_with;

/// The values that one field has had so far. They keep their indices as more arrive.
struct Dictionary {
    converter: RowConverter,
    distinct: Rows,
    indices: HashMap<Box<[u8]>, u32>,
    /// `distinct` as an array, whose buffers stay the same until a value is added.
    values: Option<ArrayRef>,
    capacity: usize,
    /// What Lance counts towards the field's pages in the current file.
    file_bytes: usize,
}

impl Dictionary {
    fn new(values: &DataType, capacity: usize) -> Result<Self> {
        let converter = RowConverter::new(vec![SortField::new(values.clone())])?;
        Ok(Self {
            distinct: converter.empty_rows(0, 0),
            converter,
            indices: HashMap::new(),
            values: None,
            capacity,
            file_bytes: 0,
        })
    }

    /// The index of each value, which is added if it is new.
    fn indices_of(&mut self, array: &ArrayRef) -> Result<UInt32Array> {
        let rows = self.converter.convert_columns(&[Arc::clone(array)])?;
        let nulls = array.logical_nulls();
        let indices = rows.iter().enumerate().map(|(position, row)| {
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(position)) {
                return 0;
            }
            if let Some(index) = self.indices.get(row.data()) {
                return *index;
            }
            let index = self.indices.len() as u32;
            self.indices.insert(row.data().into(), index);
            self.distinct.push(row);
            self.values = None;
            index
        });
        let indices = indices.collect();
        Ok(UInt32Array::new(indices, nulls))
    }

    fn encode(&mut self, array: &ArrayRef, kind: &DataType, path: &str) -> Result<ArrayRef> {
        let DataType::Dictionary(index_type, _) = kind else {
            bail!(Internal, "{kind} is not a dictionary");
        };
        let indices = self.indices_of(array)?;
        if self.indices.len() > self.capacity {
            bail!(
                InvalidInput,
                "column '{path}' is {kind}, whose indices allow {} different values in a file, and these rows have more; \
                 give it wider indices or a plain type with Lance's alter_columns",
                self.capacity
            );
        }
        let values = match self.values.take() {
            Some(values) => values,
            None => self.converter.convert_rows(&self.distinct)?.remove(0),
        };
        let encoded = cast(&indices, index_type)?
            .into_data()
            .into_builder()
            .data_type(kind.clone())
            .child_data(vec![self.values.insert(values).to_data()]);
        let encoded = make_array(encoded.build()?);
        self.file_bytes += encoded.get_array_memory_size();
        Ok(encoded)
    }
}

/// The small dictionaries of some columns, in the order of their fields.
pub(super) struct Dictionaries {
    schema: SchemaRef,
    fields: Vec<Dictionary>,
}

impl Dictionaries {
    pub(super) fn new(schema: SchemaRef) -> Self {
        let fields = Vec::new();
        Self { schema, fields }
    }

    /// Turns rows from their working types into the stored ones.
    pub(super) fn encode(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut next = 0;
        to_stored_with(batch.columns(), &self.schema, &mut |array, kind, path| {
            let Some(capacity) = dictionary_capacity(kind) else {
                return Ok(None);
            };
            if next == self.fields.len() {
                self.fields
                    .push(Dictionary::new(array.data_type(), capacity)?);
            }
            next += 1;
            self.fields[next - 1].encode(array, kind, path).map(Some)
        })
    }

    pub(super) fn values(&self) -> usize {
        self.fields.iter().map(|field| field.indices.len()).sum()
    }

    /// Corrects the count for `batches` that were encoded before all values were known.
    pub(super) fn count_values_again(&mut self, batches: usize) {
        for field in &mut self.fields {
            let values = field.values.as_ref();
            field.file_bytes += batches * values.map_or(0, Array::get_array_memory_size);
        }
    }

    pub(super) fn start_file(&mut self) {
        self.fields
            .iter_mut()
            .for_each(|field| field.file_bytes = 0);
    }

    /// The size of page from which on the file's pages can be read together.
    pub(super) fn least_page_bytes(&self) -> usize {
        let least = self.fields.iter().map(|field| {
            let pages = (field.capacity / (field.indices.len() + 1)).max(1);
            field.file_bytes.div_ceil(pages)
        });
        least.max().unwrap_or(0)
    }
}
