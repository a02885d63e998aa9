//! The column that pandas keeps only in a file's metadata: a named index of evenly spaced integers.
//!
//! `set_index("id")` gives one whenever the ids happen to be 1, 2, 3 and so on.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::{DataType, Field, Schema};
use serde::Deserialize;
use serde_json::Value;

use crate::base::{Result, bail, names};

#[derive(Clone, Deserialize)]
pub(super) struct RangeIndex {
    pub(super) name: String,
    start: i64,
    stop: i64,
    step: i64,
}

impl RangeIndex {
    /// The index that `schema` describes, unless it is one of its columns too.
    pub(super) fn of(schema: &Schema) -> Option<Self> {
        let pandas: Value = serde_json::from_str(schema.metadata().get("pandas")?).ok()?;
        let mut levels = pandas["index_columns"].as_array()?.iter();
        let index = Self::deserialize(levels.find(|level| level["kind"] == "range")?).ok()?;
        matches!(names::find(schema.fields(), &index.name), Ok(None)).then_some(index)
    }

    /// The metadata outlives a filter or a split into files, and then describes other rows.
    pub(super) fn check_length(&self, rows: usize) -> Result<()> {
        let (span, step) = (
            i128::from(self.stop) - i128::from(self.start),
            i128::from(self.step),
        );
        let length = (span + step - step.signum())
            .checked_div(step)
            .map(|length| length.max(0));
        if length != Some(rows as i128) {
            bail!(
                InvalidInput,
                "the column '{}' is kept only as a pandas range index, which does not fit the file's {rows} rows; \
                 write the file after reset_index()",
                self.name
            );
        }
        Ok(())
    }

    pub(super) fn field(&self) -> Field {
        Field::new(&self.name, DataType::Int64, true)
    }

    /// The index of these rows of the file.
    pub(super) fn values(&self, rows: Range<usize>) -> ArrayRef {
        let values = rows.map(|row| self.start.wrapping_add(self.step.wrapping_mul(row as i64)));
        Arc::new(Int64Array::from_iter_values(values))
    }
}
