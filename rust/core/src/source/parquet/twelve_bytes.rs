//! INT96 and INTERVAL, the two types of twelve bytes.
//!
//! The `parquet` crate drops an interval's months, and lets an INT96 lose digits or wrap around.
//! So it is told that they are plain bytes, which are stored alike, and they are decoded here.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeBinaryArray, Int64Array, IntervalMonthDayNanoArray,
    make_array,
};
use arrow::datatypes::{DataType, IntervalMonthDayNano, TimeUnit};
use datafusion::parquet::basic::{ConvertedType, Type as PhysicalType};
use datafusion::parquet::column::reader::ColumnReaderImpl;
use datafusion::parquet::data_type::Int96Type;
use datafusion::parquet::file::metadata::RowGroupMetaData;
use datafusion::parquet::file::serialized_reader::SerializedPageReader;
use datafusion::parquet::schema::types::{Type, TypePtr};

use crate::base::{Result, children, error};
use crate::source::format::AnyResult;
use crate::source::source_file::SourceFile;

const NANOS_PER_DAY: i128 = 86_400_000_000_000;
/// 1970-01-01, as a Julian day.
const EPOCH_DAY: i128 = 2_440_588;

pub(super) fn is_int96(leaf: &Type) -> bool {
    leaf.get_physical_type() == PhysicalType::INT96
}

pub(super) fn is_interval(leaf: &Type) -> bool {
    leaf.get_basic_info().converted_type() == ConvertedType::INTERVAL
}

/// The same schema, with plain bytes in place of both types.
pub(super) fn as_bytes(node: &TypePtr) -> AnyResult<TypePtr> {
    Ok(match node.as_ref() {
        Type::GroupType { basic_info, fields } => Arc::new(Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(as_bytes).collect::<AnyResult<_>>()?,
        }),
        leaf if is_int96(leaf) || is_interval(leaf) => Arc::new(
            Type::primitive_type_builder(leaf.name(), PhysicalType::FIXED_LEN_BYTE_ARRAY)
                .with_repetition(leaf.get_basic_info().repetition())
                .with_length(12)
                .build()?,
        ),
        _ => Arc::clone(node),
    })
}

/// Decodes the bytes wherever `kind`, at any depth, has a timestamp or an interval in their place.
///
/// The format gives an interval's milliseconds no sign, but Arrow's writers store one.
pub(super) fn decode(array: &ArrayRef, kind: &DataType, signed_millis: bool) -> Result<ArrayRef> {
    if array.data_type() == kind {
        return Ok(Arc::clone(array));
    }
    let data = match (array.as_fixed_size_binary_opt(), kind) {
        (Some(bytes), DataType::Timestamp(unit, _)) => timestamps(bytes, *unit)?.into_data(),
        (Some(bytes), DataType::Interval(_)) => intervals(bytes, signed_millis).into_data(),
        _ => {
            let data = array.to_data();
            let inner = data.child_data().iter().zip(children(kind));
            let inner = inner.map(|(child, field)| {
                Ok(decode(&make_array(child.clone()), field.data_type(), signed_millis)?.to_data())
            });
            let inner = inner.collect::<Result<_>>()?;
            let built = data.into_builder().child_data(inner);
            return Ok(make_array(built.data_type(kind.clone()).build()?));
        }
    };
    Ok(make_array(
        data.into_builder().data_type(kind.clone()).build()?,
    ))
}

/// Whether some value in a chunk of INT96 has a digit beyond the microseconds.
pub(super) fn has_nanoseconds(
    file: &SourceFile,
    group: &RowGroupMetaData,
    leaf: usize,
) -> AnyResult<bool> {
    const STEP: usize = 4096;
    let (chunk, rows) = (group.column(leaf), group.num_rows().try_into()?);
    let pages = SerializedPageReader::new(Arc::new(file.clone()), chunk, rows, None)?;
    let mut reader = ColumnReaderImpl::<Int96Type>::new(chunk.column_descr_ptr(), Box::new(pages));
    loop {
        let (mut defined, mut repeated, mut values) = (vec![], vec![], vec![]);
        let (_, _, levels) =
            reader.read_records(STEP, Some(&mut defined), Some(&mut repeated), &mut values)?;
        if levels == 0 {
            return Ok(false);
        }
        if values
            .iter()
            .any(|value| nanos_of_day(value.data()[0], value.data()[1]) % 1000 != 0)
        {
            return Ok(true);
        }
    }
}

fn word(value: &[u8], index: usize) -> u32 {
    u32::from_le_bytes(std::array::from_fn(|byte| value[4 * index + byte]))
}

fn nanos_of_day(low: u32, high: u32) -> i64 {
    ((u64::from(high) << 32) | u64::from(low)).cast_signed()
}

fn timestamps(bytes: &FixedSizeBinaryArray, unit: TimeUnit) -> Result<Int64Array> {
    let tick: i64 = match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    };
    let per_day = NANOS_PER_DAY / i128::from(tick);
    let ticks = |value: &[u8]| {
        let (nanos, day) = (
            nanos_of_day(word(value, 0), word(value, 1)),
            word(value, 2).cast_signed(),
        );
        let julian = i128::from(day) * per_day + i128::from(nanos / tick);
        let ticks = julian - EPOCH_DAY * per_day;
        // Spark counts Julian microseconds in 64 bits, which wrap around for its last millennia.
        let wrapped = unit == TimeUnit::Microsecond && i64::try_from(julian).is_ok();
        if nanos % tick != 0 {
            Err(error!(
                InvalidInput,
                "an INT96 timestamp has more digits than its file declares"
            ))
        } else if wrapped || i64::try_from(ticks).is_ok() {
            Ok(ticks as i64)
        } else if unit == TimeUnit::Nanosecond {
            Err(error!(
                InvalidInput,
                "its INT96 timestamps have nanoseconds, and one lies outside the years 1677 to 2262; no type holds both"
            ))
        } else {
            Err(error!(InvalidInput, "an INT96 timestamp is out of range"))
        }
    };
    let values = bytes.iter().map(|value| value.map_or(Ok(0), ticks));
    let values = values.collect::<Result<Vec<_>>>()?;
    Ok(Int64Array::new(values.into(), bytes.nulls().cloned()))
}

fn intervals(bytes: &FixedSizeBinaryArray, signed_millis: bool) -> IntervalMonthDayNanoArray {
    IntervalMonthDayNanoArray::from_unary(bytes, |value| {
        let millis = if signed_millis {
            i64::from(word(value, 2).cast_signed())
        } else {
            i64::from(word(value, 2))
        };
        let (months, days) = (word(value, 0).cast_signed(), word(value, 1).cast_signed());
        IntervalMonthDayNano::new(months, days, millis * 1_000_000)
    })
}
