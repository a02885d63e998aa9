//! Clears what lies under NULLs.
//!
//! A kernel such as `nullif` only marks a value, and a Parquet reader leaves other rows' values in
//! the gaps. A data file stores those bytes, although no reader shows them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray, new_null_array};
use arrow::compute::interleave;
use arrow::datatypes::DataType;

use super::error::Result;
use super::lists::Lists;

/// The same values, with nothing but zeros under a NULL at any depth.
pub(crate) fn scrubbed(values: &ArrayRef) -> Result<ArrayRef> {
    use DataType::{FixedSizeList, LargeList, List, Map, Struct};
    let values: ArrayRef = match values.data_type() {
        kind @ (List(_) | LargeList(_) | FixedSizeList(..) | Map(..)) => {
            let lists = Lists::of(values)?;
            let items = scrubbed(&lists.items)?;
            return lists.rebuild(kind, items);
        }
        Struct(fields) => {
            let children = values.as_struct().columns().iter().map(scrubbed);
            Arc::new(StructArray::try_new_with_length(
                fields.clone(),
                children.collect::<Result<_>>()?,
                values.nulls().cloned(),
                values.len(),
            )?)
        }
        _ => Arc::clone(values),
    };
    if values.null_count() == 0 {
        return Ok(values);
    }
    let null = new_null_array(values.data_type(), 1);
    let pick = |row| {
        if values.is_null(row) {
            (1, 0)
        } else {
            (0, row)
        }
    };
    let picks: Vec<_> = (0..values.len()).map(pick).collect();
    Ok(interleave(&[values.as_ref(), null.as_ref()], &picks)?)
}
