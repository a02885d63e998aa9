//! Reads the table's columns by position, in their working types and regardless of deletions.

use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::DataType;
use futures::{StreamExt, TryStreamExt, stream};
use lance::dataset::fragment::{FileFragment, FragReadConfig};
use lance_core::ROW_ID;
use lance_core::utils::deletion::DeletionVector;
use lance_io::scheduler::{ScanScheduler, SchedulerConfig};
use lance_table::format::{DataFile, Fragment};

use super::damage::{data_file, deletion_file, unreadable};
use super::fragment_of;
use crate::align::{Conversion, Layout, Strictness};
use crate::batch::{BATCH_ROWS, BatchStream, concat, unnamed};
use crate::error::{Error, Result, catching, error};
use crate::memory::Memory;

/// How many fragments one fetch reads at a time.
const FRAGMENTS_AT_ONCE: usize = 8;

/// Local reads are so quick that more would only take memory.
const LOCAL_READ_AHEAD: usize = 4 << 20;

/// The size of a fragment's data files, as far as the manifest records it.
pub(crate) fn fragment_bytes(fragment: &Fragment) -> usize {
    fragment
        .files
        .iter()
        .filter_map(|file| file.file_size_bytes.get())
        .map(|size| size.get() as usize)
        .sum()
}

/// The offsets of a fragment's deleted rows.
pub(crate) async fn deletions_of(fragment: &FileFragment) -> Result<Arc<DeletionVector>> {
    let read = catching(async { Ok(fragment.get_deletion_vector().await?) }).await;
    read.map(Option::unwrap_or_default).map_err(|failure| {
        unreadable(
            fragment.dataset(),
            &deletion_file(fragment.metadata()),
            failure,
        )
    })
}

/// A deleted row may have NULL in a field that has since been made NOT NULL.
pub(super) fn allow_nulls(field: &mut lance::datatypes::Field) {
    field.nullable = true;
    // Arrow itself demands that a map's entries and keys are not nullable.
    let is_map = matches!(field.data_type(), DataType::Map(..));
    for child in &mut field.children {
        if is_map {
            child.children.iter_mut().skip(1).for_each(allow_nulls);
        } else {
            allow_nulls(child);
        }
    }
}

/// The bytes that a value of this type takes, if that is the same for all values.
fn fixed_width(kind: &DataType) -> Option<usize> {
    match kind {
        DataType::Null | DataType::Boolean => Some(1),
        DataType::FixedSizeBinary(width) => Some(*width as usize),
        DataType::FixedSizeList(item, size) => {
            Some(fixed_width(item.data_type())? * *size as usize)
        }
        DataType::Struct(children) => children
            .iter()
            .map(|child| fixed_width(child.data_type()))
            .sum(),
        other => other.primitive_width(),
    }
}

pub(crate) struct TableReader {
    pub(crate) layout: Arc<Layout>,
    memory: Memory,
    /// The bytes per row of the data files, which stands in for columns of variable width.
    stored_width: usize,
    /// The widest rows met in each column, which corrects that guess for data that compresses well.
    seen_widths: Vec<AtomicUsize>,
}

impl TableReader {
    pub(crate) fn new(layout: Arc<Layout>, memory: Memory) -> Arc<Self> {
        let fragments = layout.dataset.fragments();
        let rows: usize = fragments
            .iter()
            .filter_map(|fragment| fragment.physical_rows)
            .sum();
        let stored_width = fragments.iter().map(fragment_bytes).sum::<usize>() / rows.max(1);
        let seen_widths = layout.working.iter().map(|_| AtomicUsize::new(0)).collect();
        Arc::new(Self {
            layout,
            memory,
            stored_width,
            seen_widths,
        })
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.layout.dataset.uri().starts_with("s3:")
    }

    /// The position that stands for the row id in a list of columns.
    pub(crate) fn row_id(&self) -> usize {
        self.layout.working.len()
    }

    pub(crate) fn fragment(&self, id: u32) -> Result<FileFragment> {
        let found = self.layout.dataset.get_fragment(id as usize);
        found.ok_or_else(|| error!(Internal, "the table has no fragment {id}"))
    }

    pub(crate) async fn deletions(&self, fragment: u32) -> Result<Arc<DeletionVector>> {
        deletions_of(&self.fragment(fragment)?).await
    }

    /// An estimate of the bytes in one row of these columns.
    pub(crate) fn width(&self, columns: &[usize]) -> usize {
        let widths: Vec<_> = self
            .layout
            .working
            .iter()
            .map(|field| fixed_width(field.data_type()))
            .collect();
        let variable = self
            .stored_width
            .saturating_sub(widths.iter().flatten().sum());
        let share =
            (variable / widths.iter().filter(|width| width.is_none()).count().max(1)).max(16);
        let width = |&column: &usize| match widths.get(column) {
            Some(Some(fixed)) => *fixed,
            Some(None) => share.max(self.seen_widths[column].load(Relaxed)),
            None => 8,
        };
        columns.iter().map(width).sum::<usize>().max(1)
    }

    /// How many rows of these columns make a batch.
    pub(crate) fn batch_rows(&self, columns: &[usize]) -> usize {
        const FIRST_LOOK: usize = 4096;
        let unseen = columns.iter().any(|&column| {
            self.layout
                .working
                .get(column)
                .is_some_and(|field| fixed_width(field.data_type()).is_none())
                && self.seen_widths[column].load(Relaxed) == 0
        });
        (self.memory.batch() / self.width(columns))
            .clamp(1, if unseen { FIRST_LOOK } else { BATCH_ROWS })
    }

    /// Streams ranges of a fragment's rows, which must ascend.
    pub(crate) async fn scan(
        self: &Arc<Self>,
        fragment: u32,
        ranges: Vec<Range<u64>>,
        columns: &[usize],
        batch_rows: usize,
    ) -> Result<BatchStream> {
        let mut stored: Vec<_> = columns
            .iter()
            .copied()
            .filter(|column| *column != self.row_id())
            .collect();
        stored.sort_unstable();
        stored.dedup();
        let store = self.layout.dataset.object_store(None).await?;
        let read_ahead = self.memory.file().min(if store.is_local() {
            LOCAL_READ_AHEAD
        } else {
            usize::MAX
        });
        let config = FragReadConfig::default()
            .with_ignore_deletions(true)
            .with_row_id(columns.contains(&self.row_id()))
            .with_scan_scheduler(ScanScheduler::new(
                store,
                SchedulerConfig::new(read_ahead as u64),
            ));
        let mut projection = self.layout.project(&stored);
        projection.fields.iter_mut().for_each(allow_nulls);
        let fragment = self.fragment(fragment)?;
        let opened = catching(async {
            let reader = fragment.open(&projection, config).await?;
            let batches = reader.read_ranges(ranges.into(), batch_rows as u32).await?;
            Ok((reader, batches.buffered(1)))
        });
        let opened = opened.await;
        let (this, columns) = (Arc::clone(self), columns.to_vec());
        let (reader, batches) = opened.map_err(|e| self.unreadable(&fragment, &stored, e))?;
        let batches = AssertUnwindSafe(batches).catch_unwind().map(move |batch| {
            // The reader owns the scheduler that serves the stream.
            let _ = &reader;
            let failure = match batch {
                Ok(Ok(batch)) => return this.to_working(&batch, &columns),
                Ok(Err(cause)) => Error::from(cause),
                Err(panic) => Error::panicked(panic.as_ref()),
            };
            Err(this.unreadable(&fragment, &stored, failure))
        });
        Ok(batches.boxed())
    }

    /// Names the files that hold `columns`.
    fn unreadable(&self, fragment: &FileFragment, columns: &[usize], failure: Error) -> Error {
        let (ids, files) = (self.layout.field_ids(columns), &fragment.metadata().files);
        let holds_one =
            |file: &&DataFile| ids.is_empty() || file.fields.iter().any(|id| ids.contains(id));
        let names: Vec<_> = files.iter().filter(holds_one).map(data_file).collect();
        unreadable(&self.layout.dataset, &names, failure)
    }

    fn to_working(&self, batch: &RecordBatch, columns: &[usize]) -> Result<RecordBatch> {
        let arrays = columns.iter().map(|&column| {
            let working = self.layout.working.get(column);
            let position = batch
                .schema_ref()
                .index_of(working.map_or(ROW_ID, |field| field.name()))?;
            let Some(working) = working else {
                return Ok(Arc::clone(batch.column(position)));
            };
            let conversion = Conversion::new(
                batch.schema_ref().field(position),
                working,
                Strictness::Column,
            )?;
            let array = conversion.apply(batch.column(position))?;
            // One huge value that was fetched alone says little about the other rows.
            let width = crate::batch::array_bytes(&array).div_ceil(array.len().max(64));
            self.seen_widths[column].fetch_max(width, Relaxed);
            Ok(array)
        });
        unnamed(arrays.collect::<Result<Vec<ArrayRef>>>()?, batch.num_rows())
    }

    /// The rows at `addresses`, which may repeat and come in any order, but must not be empty.
    pub(crate) async fn fetch(
        self: &Arc<Self>,
        addresses: &[u64],
        columns: &[usize],
    ) -> Result<RecordBatch> {
        if columns.is_empty() {
            return unnamed(vec![], addresses.len());
        }
        let mut distinct = addresses.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        let reads: Vec<_> = distinct
            .chunk_by(|a, b| fragment_of(*a) == fragment_of(*b))
            .map(|run| async move {
                let offsets = run.chunk_by(|a, b| a + 1 == *b).map(|rows| {
                    let start = u64::from(rows[0] as u32);
                    start..start + rows.len() as u64
                });
                let batches = self
                    .scan(fragment_of(run[0]), offsets.collect(), columns, run.len())
                    .await?;
                batches.try_collect::<Vec<_>>().await
            })
            .collect();
        let batches = stream::iter(reads)
            .buffered(FRAGMENTS_AT_ONCE)
            .try_concat()
            .await?;
        let rows = concat(&batches)?.filter(|rows| rows.num_rows() == distinct.len());
        let rows =
            rows.ok_or_else(|| error!(Storage, "a data file has fewer rows than its fragment"))?;
        if distinct == addresses {
            return Ok(rows);
        }
        let positions = addresses
            .iter()
            .map(|address| distinct.partition_point(|other| other < address) as u32);
        Ok(take_record_batch(
            &rows,
            &UInt32Array::from_iter_values(positions),
        )?)
    }
}
