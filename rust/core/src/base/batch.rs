//! Small tools for record batches: sizes, slices and gathers.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, MutableArrayData, NullArray, OffsetSizeTrait, RecordBatch,
    RecordBatchOptions, UInt64Array, make_array, make_comparator,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp::distinct;
use arrow::compute::{SortOptions, concat_batches, interleave};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt64Type};
use arrow::util::display::{ArrayFormatter, FormatOptions};

use super::error::Result;

/// The most rows in a batch between stages.
pub(crate) const BATCH_ROWS: usize = 64 * 1024;

/// The bytes that an array's own rows take once unpacked, however large its buffers are.
pub(crate) fn array_bytes(array: &dyn Array) -> usize {
    fn span<O: OffsetSizeTrait>(offsets: &[O]) -> (usize, usize) {
        let start = offsets[0].as_usize();
        (start, offsets[offsets.len() - 1].as_usize() - start)
    }
    fn child(values: &dyn Array, (start, len): (usize, usize)) -> usize {
        array_bytes(&values.slice(start, len))
    }
    fn viewed(views: &[u128]) -> usize {
        views.iter().map(|view| *view as u32 as usize).sum()
    }
    let rows = array.len();
    match array.data_type() {
        DataType::Null | DataType::Boolean => rows.div_ceil(8),
        DataType::Utf8 => rows * 4 + span(array.as_string::<i32>().value_offsets()).1,
        DataType::LargeUtf8 => rows * 8 + span(array.as_string::<i64>().value_offsets()).1,
        DataType::Binary => rows * 4 + span(array.as_binary::<i32>().value_offsets()).1,
        DataType::LargeBinary => rows * 8 + span(array.as_binary::<i64>().value_offsets()).1,
        DataType::Utf8View => rows * 16 + viewed(array.as_string_view().views()),
        DataType::BinaryView => rows * 16 + viewed(array.as_binary_view().views()),
        DataType::FixedSizeBinary(width) => rows * *width as usize,
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            rows * 4 + child(list.values(), span(list.value_offsets()))
        }
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            rows * 8 + child(list.values(), span(list.value_offsets()))
        }
        DataType::Map(..) => {
            rows * 4
                + child(
                    array.as_map().entries(),
                    span(array.as_map().value_offsets()),
                )
        }
        DataType::FixedSizeList(..) => array_bytes(array.as_fixed_size_list().values()),
        DataType::Struct(_) => array
            .as_struct()
            .columns()
            .iter()
            .map(|c| array_bytes(c))
            .sum(),
        DataType::Dictionary(..) => {
            let values = array.as_any_dictionary().values();
            rows * array_bytes(values).div_ceil(values.len().max(1))
        }
        other => rows * other.primitive_width().unwrap_or(32),
    }
}

pub(crate) fn batch_bytes(batch: &RecordBatch) -> usize {
    batch
        .columns()
        .iter()
        .map(|column| array_bytes(column))
        .sum()
}

/// An array in buffers of its own, if it would otherwise keep much larger ones alive.
pub(crate) fn detached(array: &ArrayRef) -> ArrayRef {
    if array.get_buffer_memory_size() <= array_bytes(array) / 4 * 5 + 4096 {
        return Arc::clone(array);
    }
    copied(array)
}

/// An array in new buffers, which start at its first value.
pub(crate) fn copied(array: &ArrayRef) -> ArrayRef {
    let data = array.to_data();
    let mut copy = MutableArrayData::new(vec![&data], false, data.len());
    copy.extend(0, 0, data.len());
    make_array(copy.freeze())
}

/// The `bytes` for a batch, raised to what its `columns` need. Each array costs time and memory of
/// its own, so batches of a few rows would make the cost grow with the square of the columns.
pub(crate) fn room_for(columns: usize, bytes: usize) -> usize {
    const BYTES_PER_COLUMN: usize = 2 << 10;
    bytes.max(columns.max(1) * BYTES_PER_COLUMN)
}

/// Slices a batch into slices of at most `bytes` and `most_rows`, or of one row.
pub(super) fn split(batch: RecordBatch, bytes: usize, most_rows: usize) -> Vec<RecordBatch> {
    let rows = batch.num_rows();
    let slices = batch_bytes(&batch)
        .div_ceil(room_for(batch.num_columns(), bytes))
        .max(rows.div_ceil(most_rows))
        .min(rows);
    if slices <= 1 {
        return if rows == 0 { vec![] } else { vec![batch] };
    }
    let edge = |slice: usize| (rows as u128 * slice as u128 / slices as u128) as usize;
    (0..slices)
        .flat_map(|i| {
            split(
                batch.slice(edge(i), edge(i + 1) - edge(i)),
                bytes,
                most_rows,
            )
        })
        .collect()
}

/// How many rows of these batches fit in `bytes`, going by the batch with the widest rows.
pub(crate) fn rows_within<'a>(
    batches: impl IntoIterator<Item = &'a RecordBatch>,
    bytes: usize,
) -> usize {
    let fitting = batches.into_iter().map(|batch| {
        let width = batch_bytes(batch) / batch.num_rows().max(1);
        room_for(batch.num_columns(), bytes) / width.max(1)
    });
    fitting.min().unwrap_or(bytes).clamp(1, BATCH_ROWS)
}

/// Picks `(batch, row)` pairs from batches with one schema. There must be at least one batch.
pub(crate) fn gather(batches: &[RecordBatch], picks: &[(usize, usize)]) -> Result<RecordBatch> {
    let columns = (0..batches[0].num_columns()).map(|column| gather_column(batches, column, picks));
    with_schema(
        batches[0].schema(),
        columns.collect::<Result<_>>()?,
        picks.len(),
    )
}

pub(super) fn gather_column(
    batches: &[RecordBatch],
    column: usize,
    picks: &[(usize, usize)],
) -> Result<ArrayRef> {
    if batches[0].column(column).data_type().is_null() {
        return Ok(Arc::new(NullArray::new(picks.len())));
    }
    let arrays = batches.iter().map(|batch| batch.column(column).as_ref());
    Ok(interleave(&arrays.collect::<Vec<_>>(), picks)?)
}

pub(crate) fn with_schema(
    schema: SchemaRef,
    columns: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(
        schema, columns, &options,
    )?)
}

/// A batch of working values, whose columns are known by position.
pub(crate) fn unnamed(columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    with_schema(
        unnamed_schema(columns.iter().map(|column| column.data_type())),
        columns,
        rows,
    )
}

/// The same rows with columns of the type Null, which cost nothing, in place of all but the
/// ascending `kept`.
pub(crate) fn only_columns(batch: &RecordBatch, kept: &[usize]) -> Result<RecordBatch> {
    let columns = batch.columns().iter().enumerate();
    let columns = columns.map(|(position, values)| match kept.binary_search(&position) {
        Ok(_) => Arc::clone(values),
        Err(_) => Arc::new(NullArray::new(values.len())),
    });
    unnamed(columns.collect(), batch.num_rows())
}

fn unnamed_schema<'a>(types: impl Iterator<Item = &'a DataType>) -> SchemaRef {
    let fields = types
        .enumerate()
        .map(|(i, kind)| Field::new(format!("c{i}"), kind.clone(), true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

pub(crate) fn u64_column(values: impl Into<UInt64Array>) -> ArrayRef {
    Arc::new(values.into())
}

pub(crate) fn u64_values(batch: &RecordBatch, column: usize) -> &[u64] {
    batch.column(column).as_primitive::<UInt64Type>().values()
}

/// One value, for a message.
pub(crate) fn show(array: &dyn Array, row: usize) -> String {
    const LONGEST: usize = 120;
    let value = array.slice(row, 1);
    let text = ArrayFormatter::try_new(&value, &FormatOptions::new().with_null("NULL"))
        .and_then(|formatter| formatter.value(0).try_to_string())
        .unwrap_or_else(|error| format!("({error})"));
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

/// Cuts a sequence into at most `count` runs of about equal weight, keeping its order.
pub(crate) fn even_runs<T>(
    items: Vec<T>,
    count: usize,
    weight: impl Fn(&T) -> usize,
) -> Vec<Vec<T>> {
    let total: u128 = items.iter().map(|item| weight(item).max(1) as u128).sum();
    let mut runs: Vec<Vec<T>> = (0..count).map(|_| Vec::new()).collect();
    let mut before = 0;
    for item in items {
        let own = weight(&item).max(1) as u128;
        runs[((before + own / 2) * count as u128 / total) as usize].push(item);
        before += own;
    }
    runs.retain(|run| !run.is_empty());
    runs
}

pub(crate) fn concat(batches: &[RecordBatch]) -> Result<Option<RecordBatch>> {
    Ok(match batches {
        [] => None,
        [only] => Some(only.clone()),
        [first, ..] => Some(concat_batches(first.schema_ref(), batches)?),
    })
}

/// The rows in which two arrays of one type differ. NULL equals NULL.
pub(crate) fn differing(a: &ArrayRef, b: &ArrayRef) -> Result<BooleanBuffer> {
    if !a.data_type().is_nested() {
        return Ok(distinct(a, b)?.into_parts().0);
    }
    let compare = make_comparator(a, b, SortOptions::default())?;
    Ok(BooleanBuffer::collect_bool(a.len(), |row| {
        compare(row, row).is_ne()
    }))
}

/// The distinct columns of a projection in ascending order, and the projection of those that restores it.
pub(crate) fn distinct_ascending(wanted: &[usize]) -> (Vec<usize>, Vec<usize>) {
    let mut columns = wanted.to_vec();
    columns.sort_unstable();
    columns.dedup();
    let position = |column| columns.partition_point(|other| other < column);
    let order = wanted.iter().map(position).collect();
    (columns, order)
}
