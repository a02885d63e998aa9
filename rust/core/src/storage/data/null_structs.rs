//! Structs with a list or a map inside them.
//!
//! Lance fails to read across two pages of a file if such a struct is NULL somewhere in one of them
//! and nowhere in the other. So either all batches of a file are alike in that, or it has one page.
//! This can go when Lance reads such files.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{filter, is_not_null};
use arrow::datatypes::DataType;

use crate::base::{Lists, Result};
use crate::storage::storable::has_list_in_struct;

/// For each such struct of a batch, in the order of the fields, whether it has a NULL.
#[derive(Clone, PartialEq)]
pub(super) struct NullStructs(Vec<bool>);

impl NullStructs {
    pub(super) fn of(batch: &RecordBatch) -> Result<Self> {
        let mut found = Self(Vec::new());
        batch.columns().iter().try_for_each(|c| found.add(c))?;
        Ok(found)
    }

    fn add(&mut self, array: &ArrayRef) -> Result<()> {
        if !has_list_in_struct(array.data_type()) {
            return Ok(());
        }
        let DataType::Struct(fields) = array.data_type() else {
            return self.add(&Lists::of(array)?.items);
        };
        self.0.push(array.null_count() > 0);
        for (field, child) in fields.iter().zip(array.as_struct().columns()) {
            if has_list_in_struct(field.data_type()) {
                self.add(&filter(child, &is_not_null(array)?)?)?;
            }
        }
        Ok(())
    }
}
