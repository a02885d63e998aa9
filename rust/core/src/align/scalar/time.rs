//! Casts into dates, times and timestamps.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{Array, ArrayRef, AsArray, make_array};
use arrow::compute::cast;
use arrow::compute::kernels::cast_utils::string_to_datetime;
use arrow::datatypes::{DataType, TimeUnit};
use chrono::NaiveTime;

use crate::base::Result;

/// Takes a value without a zone as UTC, where Arrow would take it in the other type's zone.
pub(super) fn cast_in_utc(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let plain = relabel(array, &without_zone(array.data_type()))?;
    relabel(&cast(&plain, &without_zone(to))?, to)
}

fn without_zone(kind: &DataType) -> DataType {
    match kind {
        DataType::Timestamp(unit, _) => DataType::Timestamp(*unit, None),
        other => other.clone(),
    }
}

fn relabel(array: &ArrayRef, kind: &DataType) -> Result<ArrayRef> {
    if array.data_type() == kind {
        return Ok(Arc::clone(array));
    }
    let data = array.to_data().into_builder().data_type(kind.clone());
    Ok(make_array(data.build()?))
}

/// The first text that spells more than `to` holds. Arrow's parsers drop the rest.
pub(super) fn first_too_precise(text: &ArrayRef, to: &DataType) -> Result<Option<usize>> {
    use DataType::{Time32, Time64, Timestamp};
    let (digits, is_date) = match to {
        Time32(unit) | Time64(unit) | Timestamp(unit, _) => (fraction_digits(*unit), false),
        _ => (0, true),
    };
    let utc: Tz = "+00:00".parse()?;
    let has_time =
        |value| string_to_datetime(&utc, value).is_ok_and(|at| at.time() != NaiveTime::MIN);
    let text = cast(text, &DataType::LargeUtf8)?;
    let mut values = text.as_string::<i64>().iter();
    Ok(values.position(|value| {
        value
            .is_some_and(|value| has_fraction_beyond(value, digits) || (is_date && has_time(value)))
    }))
}

fn fraction_digits(unit: TimeUnit) -> usize {
    match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    }
}

fn has_fraction_beyond(value: &str, digits: usize) -> bool {
    value.split_once('.').is_some_and(|(_, fraction)| {
        let fraction = fraction.bytes().take_while(u8::is_ascii_digit);
        fraction.skip(digits).any(|digit| digit != b'0')
    })
}
