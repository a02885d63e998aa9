//! Reads flat columns of local files without Lance's scheduler.
//!
//! Lance takes several changes of thread for each read, and copies each value twice more than its
//! codec does. That is most of the time of a key scan, and of a fetch of few rows. So the commonest
//! pages, those of single values without NULLs or a dictionary, are located and read here. All others,
//! and any file that looks wrong when it is opened, are left to Lance. This can go when it is as fast.

mod btree;
mod chunks;
#[cfg(test)]
mod tests;
mod values;

use std::collections::VecDeque;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use futures::{StreamExt, TryStreamExt, stream};
use lance::dataset::fragment::FileFragment;
use lance::datatypes::Field;
use tokio::task::spawn_blocking;

pub(super) use self::btree::{read_whole, search_entries};
use self::chunks::FlatColumn;
pub(super) use self::chunks::little_endian;
use self::values::{EncodedRows, is_flat};
use super::read::{FragmentRead, Sieve};
use super::uncommitted::local_path;
use crate::base::{BatchStream, Result, off_worker, with_schema};

/// Each column costs a few reads to open, which Lance spares a wide read by its cache.
const MOST_COLUMNS: usize = 16;

/// What one change of thread brings. It is to be still in the processor's cache when it is decoded.
const BYTES_PER_STEP: usize = 1 << 20;

/// The rows of `read`, or `None` if Lance has to read them.
pub(super) async fn read_directly(
    fragment: &FileFragment,
    projection: &lance::datatypes::Schema,
    read: &FragmentRead,
) -> Result<Option<BatchStream>> {
    let fields = &projection.fields;
    if read.row_ids || !(1..=MOST_COLUMNS).contains(&fields.len()) {
        return Ok(None);
    }
    let places = fields.iter().map(|field| place_of(fragment, field));
    let Some(places) = places.collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let (ranges, batch_rows) = (read.ranges.clone(), read.batch_rows.max(1) as u64);
    let step_bytes = BYTES_PER_STEP.min(read.buffer_bytes / 2).max(1);
    let first = off_worker(move || {
        let columns = places.into_iter().map(|(path, column, kind)| {
            let column = FlatColumn::open(&path, column, kind)?;
            ranges
                .iter()
                .all(|rows| column.is_flat_in(rows))
                .then_some(column)
        });
        let scan = columns.collect::<Option<_>>().map(|columns| DirectScan {
            columns,
            ranges: ranges.into_iter().filter(|rows| !rows.is_empty()).collect(),
            batch_rows,
            step_bytes,
        });
        scan.map(DirectScan::step).transpose()
    });
    let Some((first, scan)) = first.await? else {
        return Ok(None);
    };
    // Each step is read while the one before it is decoded.
    let start = |scan: Option<DirectScan>| scan.map(|scan| spawn_blocking(|| scan.step()));
    let later = stream::try_unfold(start(scan), move |reading| async move {
        let Some(reading) = reading else {
            return Ok(None);
        };
        let (step, scan) = reading.await??;
        Result::<_>::Ok(Some((step, start(scan))))
    });
    let (schema, sieve) = (Arc::new(Schema::from(projection)), read.sieve.clone());
    let batches = stream::iter([Ok(first)]).chain(later).map_ok(move |step| {
        let (schema, sieve) = (Arc::clone(&schema), sieve.clone());
        stream::iter(step).map(move |columns| decode(&schema, &columns, sieve.as_deref()))
    });
    Ok(Some(batches.try_flatten().boxed()))
}

/// The file and the column in it that hold a field, if that is of a flat type.
fn place_of(fragment: &FileFragment, field: &Field) -> Option<(PathBuf, u32, DataType)> {
    let kind = Some(field.data_type()).filter(|kind| is_flat(kind) && !field.is_blob())?;
    let (file, column) = fragment.metadata().files.iter().find_map(|file| {
        let position = file.fields.iter().position(|id| *id == field.id)?;
        Some((file, file.column_indices.get(position)))
    })?;
    let column = u32::try_from(*column.filter(|_| file.base_id.is_none())?).ok()?;
    let path = fragment.dataset().data_dir().join(file.path.as_str());
    Some((local_path(&path), column, kind))
}

/// The columns of one batch, as they lie in their files.
type EncodedBatch = Vec<EncodedRows>;

fn decode(
    schema: &SchemaRef,
    columns: &EncodedBatch,
    sieve: Option<&dyn Sieve>,
) -> Result<RecordBatch> {
    let arrays = columns.iter().map(|column| column.decode(sieve));
    let arrays = arrays.collect::<Result<Vec<_>>>()?;
    let rows = arrays[0].len();
    with_schema(Arc::clone(schema), arrays, rows)
}

struct DirectScan {
    columns: Vec<FlatColumn>,
    /// The rows that are still to be read.
    ranges: VecDeque<Range<u64>>,
    batch_rows: u64,
    step_bytes: usize,
}

impl DirectScan {
    /// Reads some batches, and returns itself unless they are the last. This blocks.
    fn step(mut self) -> Result<(Vec<EncodedBatch>, Option<Self>)> {
        let (mut batches, mut bytes) = (Vec::new(), 0);
        while bytes < self.step_bytes && !self.ranges.is_empty() {
            let ranges = self.next_ranges();
            let columns = self.columns.iter_mut().map(|column| column.read(&ranges));
            let batch = columns.collect::<Result<EncodedBatch>>()?;
            bytes += batch.iter().map(EncodedRows::bytes).sum::<usize>();
            batches.push(batch);
        }
        Ok((batches, (!self.ranges.is_empty()).then_some(self)))
    }

    fn next_ranges(&mut self) -> Vec<Range<u64>> {
        let (mut taken, mut room) = (Vec::new(), self.batch_rows);
        while room > 0
            && let Some(rows) = self.ranges.pop_front()
        {
            let end = rows.end.min(rows.start + room);
            if end < rows.end {
                self.ranges.push_front(end..rows.end);
            }
            room -= end - rows.start;
            taken.push(rows.start..end);
        }
        taken
    }
}
