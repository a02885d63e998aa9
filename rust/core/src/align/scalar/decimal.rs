//! Casts between floats and decimals.
//!
//! Arrow scales by a power of ten in floating point, which makes up digits beyond the fifteenth:
//! 1234.56 at scale 18 becomes 1234.559999999999934464. Longer values therefore pass through text.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, LargeStringArray};
use arrow::compute::cast;
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::{DataType, Float64Type};

use crate::base::Result;

/// The greatest power of ten that a double holds exactly.
const MAX_EXACT_SCALE: i8 = 22;

fn scale(kind: &DataType) -> i8 {
    use DataType::*;
    match kind {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            *scale
        }
        _ => 0,
    }
}

/// Which of some doubles have more than 15 digits at a scale.
fn too_long(doubles: &ArrayRef, scale: i8) -> BooleanArray {
    let limit = 10_f64.powi(15 - i32::from(scale));
    BooleanArray::from_unary(doubles.as_primitive::<Float64Type>(), |value| {
        value.abs() >= limit
    })
}

/// A whole float gives its exact value, and any other the shortest decimal that stands for it.
pub(super) fn from_float(floats: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let doubles = cast(floats, &DataType::Float64)?;
    let (scaled, long) = (cast(&doubles, to)?, too_long(&doubles, scale(to)));
    // Arrow parses no text at a negative scale.
    if long.true_count() == 0 || scale(to) < 0 {
        return Ok(scaled);
    }
    let values = doubles.as_primitive::<Float64Type>().values().iter();
    let text = values.zip(&long).map(|(value, long)| {
        (long == Some(true)).then(|| {
            if value.fract() == 0.0 {
                format!("{value:.0}")
            } else {
                value.to_string()
            }
        })
    });
    let parsed = cast(&text.collect::<LargeStringArray>(), to)?;
    Ok(zip(&long, &parsed, &scaled)?)
}

/// The nearest double, in the type `to`.
pub(super) fn to_float(decimals: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let scale = scale(decimals.data_type());
    let mut doubles = cast(decimals, &DataType::Float64)?;
    if !(0..=MAX_EXACT_SCALE).contains(&scale) || too_long(&doubles, scale).true_count() > 0 {
        doubles = cast(&cast(decimals, &DataType::LargeUtf8)?, &DataType::Float64)?;
    }
    Ok(cast(&doubles, to)?)
}
