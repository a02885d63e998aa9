//! Casts between scalar types that change no value.

mod decimal;
mod json;
mod time;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::compute::kernels::cmp::distinct;
use arrow::datatypes::{ArrowPrimitiveType, DataType, Float16Type, Float32Type, Float64Type};

pub(super) use self::json::parse_json;
use crate::base::{Result, detached};

/// How far a cast may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Strictness {
    /// A source column: every value stays exactly as it is.
    Column,
    /// The result of an expression, assigned as in SQL: fractions round, and text may spell a time.
    Expression,
}

#[derive(PartialEq)]
enum Family {
    Text,
    Bytes,
    Number,
    Date,
    Time,
    Duration,
    Instant,
    LocalTimestamp,
    Other,
}

fn family(kind: &DataType) -> Family {
    use DataType::*;
    match kind {
        Utf8 | LargeUtf8 | Utf8View => Family::Text,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Family::Bytes,
        Date32 | Date64 => Family::Date,
        Time32(_) | Time64(_) => Family::Time,
        Duration(_) => Family::Duration,
        Timestamp(_, Some(_)) => Family::Instant,
        Timestamp(_, None) => Family::LocalTimestamp,
        _ if kind.is_numeric() => Family::Number,
        _ => Family::Other,
    }
}

pub(super) fn is_text(kind: &DataType) -> bool {
    family(kind) == Family::Text
}

pub(super) fn is_bytes(kind: &DataType) -> bool {
    family(kind) == Family::Bytes
}

/// Whether some values of `from` can be cast to `to`.
pub(crate) fn can_cast(from: &DataType, to: &DataType, strictness: Strictness) -> bool {
    use Family::*;
    let assigned = matches!(
        (family(from), family(to)),
        (Text, Date | Time)
            | (
                Text | Date | Instant | LocalTimestamp,
                Instant | LocalTimestamp
            )
    );
    from == to
        || (family(from) == family(to) && family(to) != Other)
        || (assigned && strictness == Strictness::Expression)
}

/// A cast's result, or the first row whose value it would change.
pub(super) type Checked = std::result::Result<ArrayRef, usize>;

pub(super) fn cast_exactly(
    array: &ArrayRef,
    to: &DataType,
    strictness: Strictness,
) -> Result<Checked> {
    let from = array.data_type();
    if !can_cast(from, to, strictness) {
        let first = (0..array.len()).find(|&row| array.is_valid(row));
        return Ok(first.map_or_else(|| Ok(arrow::array::new_null_array(to, array.len())), Err));
    }
    let result = convert(array, to)?;
    // A cast yields NULL for a value that does not fit.
    if result.null_count() > array.null_count() {
        return Ok(Err((0..array.len())
            .position(|row| result.is_null(row) && array.is_valid(row))
            .unwrap_or(0)));
    }
    let rounds = strictness == Strictness::Expression
        && (from.is_floating() || from.is_decimal() || to.is_floating())
        && !to.is_integer();
    let changed = if is_text(from) && to.is_temporal() {
        time::first_too_precise(array, to)?
    } else if is_text(from) || is_bytes(from) {
        None
    } else if rounds {
        let (before, after) = (
            convert(array, &DataType::Float64)?,
            convert(&result, &DataType::Float64)?,
        );
        let pairs = before
            .as_primitive::<Float64Type>()
            .iter()
            .zip(after.as_primitive::<Float64Type>());
        pairs
            .map(|(a, b)| a.map(f64::is_finite) != b.map(f64::is_finite))
            .position(|overflowed| overflowed)
    } else {
        let back = convert(&result, from)?;
        distinct(&canonical(array), &canonical(&back))?
            .values()
            .set_indices()
            .next()
    };
    Ok(changed.map_or(Ok(result), Err))
}

fn convert(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    use DataType::*;
    Ok(match (array.data_type(), to) {
        // A slice far into a large array has offsets that do not fit, even if its values do.
        (LargeUtf8 | LargeBinary, _) if array.get_buffer_memory_size() > i32::MAX as usize => {
            cast(&detached(array), to)?
        }
        (BinaryView | FixedSizeBinary(_), FixedSizeBinary(_)) => {
            cast(&cast(array, &LargeBinary)?, to)?
        }
        // A date, or a time without a zone, is in UTC whatever zone the column has.
        (Timestamp(_, Some(_)), Timestamp(..)) => cast(array, to)?,
        (Timestamp(unit, Some(_)), _) | (_, Timestamp(unit, Some(_))) => {
            cast(&cast(array, &Timestamp(*unit, Some("+00:00".into())))?, to)?
        }
        (Float16, kind) | (kind, Float16) if !kind.is_floating() => {
            convert(&convert(array, &Float64)?, to)?
        }
        (from, _) if from.is_floating() && to.is_decimal() => decimal::from_float(array, to)?,
        (from, _) if from.is_decimal() && to.is_floating() => decimal::to_float(array, to)?,
        (Timestamp(..), _) | (_, Timestamp(..)) => time::cast_in_utc(array, to)?,
        _ => cast(array, to)?,
    })
}

/// Gives floats that count as equal one bit pattern: both zeros, and all NaNs.
pub(crate) fn canonical(array: &ArrayRef) -> ArrayRef {
    fn floats<T: ArrowPrimitiveType>(array: &ArrayRef, nan: T::Native) -> ArrayRef {
        let zero = T::Native::default();
        Arc::new(
            array
                .as_primitive::<T>()
                .unary::<_, T>(|value| match value.partial_cmp(&zero) {
                    None => nan,
                    Some(std::cmp::Ordering::Equal) => zero,
                    Some(_) => value,
                }),
        )
    }
    match array.data_type() {
        DataType::Float16 => {
            floats::<Float16Type>(array, <Float16Type as ArrowPrimitiveType>::Native::NAN)
        }
        DataType::Float32 => floats::<Float32Type>(array, f32::NAN),
        DataType::Float64 => floats::<Float64Type>(array, f64::NAN),
        _ => Arc::clone(array),
    }
}
