//! The casts that bring operands to a common type. Unlike Arrow's, they pair struct children by name
//! at every level, and take a time without a zone to be in UTC.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray, new_null_array};
use arrow::datatypes::{DataType, Fields};
use datafusion::logical_expr::ColumnarValue;

use super::{invalid, time};
use crate::align::visible_child;
use crate::base::{Lists, Result, children, list_item, names};

pub(super) fn recast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    use DataType::*;
    match (array.data_type(), to) {
        (from, _) if from == to => Ok(Arc::clone(array)),
        (Null, _) => Ok(new_null_array(to, array.len())),
        (Struct(given), Struct(wanted)) => {
            let bound: Option<Vec<_>> = names::bind(wanted, given)?.into_iter().collect();
            bound.map_or_else(|| cast(array, to), |from| pick(array, wanted, from))
        }
        (Map(..), Map(entries, _)) => {
            let (maps, pair) = (Lists::of(array)?, children(entries.data_type()));
            let entries = pick(&maps.items, &pair.into(), vec![0, 1])?;
            maps.rebuild(to, entries)
        }
        (from, List(item) | LargeList(item) | FixedSizeList(item, _))
            if list_item(from).is_some() =>
        {
            let lists = Lists::of(array)?;
            if let FixedSizeList(_, size) = to
                && lists.row_of_other_length(*size as usize).is_some()
            {
                return cast(array, to);
            }
            let items = recast(&lists.items, item.data_type())?;
            lists.rebuild(to, items)
        }
        (Timestamp(_, Some(_)), Timestamp(..)) => cast(array, to),
        (_, Timestamp(unit, Some(_))) => {
            cast(&cast(array, &Timestamp(*unit, Some(time::UTC.into())))?, to)
        }
        (Timestamp(..) | Date32 | Date64, &time::INSTANT) => time::instants(array),
        _ => cast(array, to),
    }
}

fn cast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let cast = ColumnarValue::Array(Arc::clone(array)).cast_to(to, None);
    cast.and_then(|cast| cast.into_array(array.len()))
        .map_err(invalid)
}

/// A struct whose children are those of `array` at these positions.
fn pick(array: &ArrayRef, fields: &Fields, positions: Vec<usize>) -> Result<ArrayRef> {
    let columns = fields.iter().zip(positions).map(|(field, position)| {
        recast(
            &visible_child(array.as_struct(), position)?,
            field.data_type(),
        )
    });
    let (columns, nulls) = (columns.collect::<Result<_>>()?, array.nulls().cloned());
    let built = StructArray::try_new_with_length(fields.clone(), columns, nulls, array.len());
    Ok(Arc::new(built.map_err(invalid)?))
}
