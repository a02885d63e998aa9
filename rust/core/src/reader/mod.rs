//! Reads the target's columns by position, in their working types and regardless of deletions.

mod cuts;
#[cfg(test)]
mod tests;
mod widths;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use futures::{StreamExt, TryStreamExt, stream};

use self::cuts::KnownValues;
use self::widths::ColumnWidths;
use crate::align::{Conversion, Strictness};
use crate::base::{
    BATCH_ROWS, BatchStream, Ids, Lane, Memory, Result, RowAddress, Sortable, Sorted, concat,
    distinct_ascending, error, room_for, unnamed,
};
use crate::storage::{FragmentRead, Sieve, Snapshot};

/// How many fragments one fetch reads at a time, and at the least on an object store.
const FRAGMENTS_AT_ONCE: usize = 8;

/// About what is read of a column to get a few of its values.
const BYTES_PER_COLUMN: usize = 64 << 10;

/// Fewer table rows than this are not worth a lane of their own.
const ROWS_PER_LANE: u64 = 4096;

/// The position that stands for the stable row id in a list of columns.
pub(crate) fn row_id_column(snapshot: &Snapshot) -> usize {
    snapshot.working().len()
}

/// Reads one version of the table, in batches that fit a lane's memory.
pub(crate) struct TargetReader {
    pub(crate) snapshot: Snapshot,
    memory: Memory,
    widths: ColumnWidths,
    known: KnownValues,
}

impl TargetReader {
    pub(crate) fn new(snapshot: Snapshot, memory: Memory) -> Arc<Self> {
        Arc::new(Self {
            widths: ColumnWidths::new(&snapshot),
            known: KnownValues::default(),
            snapshot,
            memory,
        })
    }

    /// An estimate of the bytes in one row of these columns.
    pub(crate) fn width(&self, columns: &[usize]) -> usize {
        self.widths.of(columns)
    }

    /// How many rows of these columns make a batch.
    pub(crate) fn batch_rows(&self, columns: &[usize]) -> usize {
        const WHILE_UNSEEN: usize = 4096;
        let most = if self.widths.are_known(columns) {
            BATCH_ROWS
        } else {
            WHILE_UNSEEN
        };
        (room_for(columns.len(), self.memory.batch()) / self.width(columns)).clamp(1, most)
    }

    /// Streams ranges of a fragment's rows, which must ascend.
    pub(crate) async fn scan(
        self: &Arc<Self>,
        fragment: u32,
        ranges: Vec<Range<u64>>,
        columns: &[usize],
    ) -> Result<BatchStream> {
        if self.large_values(fragment, columns).await.are_uneven() {
            let offsets = ranges.into_iter().flatten();
            let addresses = offsets.map(|offset| RowAddress::new(fragment, offset as u32));
            return Ok(self.fetch_all(addresses.collect(), columns.to_vec()));
        }
        self.sift(fragment, ranges, columns, self.batch_rows(columns), None)
            .await
    }

    /// As [`Self::scan`], in batches of `batch_rows` whatever their size. Text that the `sieve` does not
    /// let through may come as NULL.
    pub(crate) async fn sift(
        self: &Arc<Self>,
        fragment: u32,
        ranges: Vec<Range<u64>>,
        columns: &[usize],
        batch_rows: usize,
        sieve: Option<Arc<dyn Sieve>>,
    ) -> Result<BatchStream> {
        let (mut stored, order) = distinct_ascending(columns);
        let row_ids = stored
            .pop_if(|last| *last == row_id_column(&self.snapshot))
            .is_some();
        let read = FragmentRead {
            fragment,
            ranges,
            columns: stored,
            row_ids,
            batch_rows,
            buffer_bytes: self.memory.file(),
            sieve,
        };
        let (this, columns) = (Arc::clone(self), columns.to_vec());
        let batches = self.snapshot.read(read).await?;
        // Rows that are sized one by one say nothing of the others.
        let is_typical = !self.known.are_uneven(fragment);
        Ok(batches
            .map(move |batch| this.to_working(&batch?.project(&order)?, &columns, is_typical))
            .boxed())
    }

    fn to_working(
        &self,
        batch: &RecordBatch,
        columns: &[usize],
        is_typical: bool,
    ) -> Result<RecordBatch> {
        let arrays = columns.iter().enumerate().map(|(position, &column)| {
            let Some(working) = self.snapshot.working().get(column) else {
                return Ok(Arc::clone(batch.column(position)));
            };
            let conversion = Conversion::new(
                batch.schema_ref().field(position),
                working,
                Strictness::Column,
            )?;
            let array = conversion.apply(batch.column(position))?;
            if is_typical {
                self.widths.observe(column, &array);
            }
            Ok(array)
        });
        unnamed(arrays.collect::<Result<_>>()?, batch.num_rows())
    }

    /// The rows at `addresses`, which may repeat and come in any order, but must not be empty.
    pub(crate) async fn fetch(
        self: &Arc<Self>,
        addresses: &Ids<RowAddress>,
        columns: &[usize],
    ) -> Result<RecordBatch> {
        if columns.is_empty() {
            return unnamed(vec![], addresses.len());
        }
        let mut distinct: Vec<_> = addresses.iter().collect();
        distinct.sort_unstable();
        distinct.dedup();
        let reads = distinct
            .chunk_by(|a, b| a.fragment() == b.fragment())
            .map(|run| async move {
                let ranges = run
                    .chunk_by(|a, b| a.offset() + 1 == b.offset())
                    .map(|rows| {
                        let start = u64::from(rows[0].offset());
                        start..start + rows.len() as u64
                    });
                let batches = self
                    .sift(
                        run[0].fragment(),
                        ranges.collect(),
                        columns,
                        run.len(),
                        None,
                    )
                    .await?;
                batches.try_collect::<Vec<_>>().await
            });
        let reads: Vec<_> = reads.collect();
        let at_once = self.fragments_at_once(columns);
        let batches = stream::iter(reads).buffered(at_once).try_concat().await?;
        let rows = concat(&batches)?.filter(|rows| rows.num_rows() == distinct.len());
        let rows =
            rows.ok_or_else(|| error!(Storage, "a data file has fewer rows than its fragment"))?;
        if addresses.iter().eq(distinct.iter().copied()) {
            return Ok(rows);
        }
        let positions = addresses
            .iter()
            .map(|address| distinct.partition_point(|other| *other < address) as u32);
        Ok(take_record_batch(
            &rows,
            &UInt32Array::from_iter_values(positions),
        )?)
    }

    fn fragments_at_once(&self, columns: &[usize]) -> usize {
        // The other lanes may be fetching too.
        let share = self.snapshot.requests_at_once() / self.memory.lanes;
        let sizes = std::iter::repeat_n(BYTES_PER_COLUMN * columns.len(), share);
        let budget = self.memory.in_flight() / self.memory.lanes;
        self.snapshot
            .files_at_once(sizes, budget, FRAGMENTS_AT_ONCE)
    }

    /// Streams any number of rows, in the order of their `addresses`.
    pub(crate) fn fetch_all(
        self: &Arc<Self>,
        addresses: Vec<RowAddress>,
        columns: Vec<usize>,
    ) -> BatchStream {
        let (this, columns) = (Arc::clone(self), Arc::<[usize]>::from(columns));
        let addresses: Ids<_> = addresses.into_iter().collect();
        let parts = self.fitting(addresses.clone(), &columns, usize::MAX);
        let parts = parts.map_ok(move |part| addresses.slice(part.start, part.len()));
        let batches = parts.and_then(move |part| {
            let (this, columns) = (Arc::clone(&this), Arc::clone(&columns));
            async move { this.fetch(&part, &columns).await }
        });
        batches.boxed()
    }

    /// Runs of positions in `addresses`, each with at most `most_rows`, and so few that their `columns`
    /// can be fetched at once.
    pub(crate) fn fitting(
        self: &Arc<Self>,
        addresses: Ids<RowAddress>,
        columns: &[usize],
        most_rows: usize,
    ) -> Lane<Range<usize>> {
        let start = (Arc::clone(self), addresses, columns.to_vec(), 0);
        let runs = stream::unfold(start, move |(this, addresses, columns, start)| async move {
            let rows = this
                .batch_rows(&columns)
                .min(most_rows)
                .min(addresses.len() - start);
            if rows == 0 {
                return None;
            }
            let cuts = this.cuts(&addresses.slice(start, rows), &columns).await;
            let cuts = cuts
                .into_iter()
                .map(move |cut| Ok(start + cut.start..start + cut.end));
            Some((stream::iter(cuts), (this, addresses, columns, start + rows)))
        });
        runs.flatten().boxed()
    }

    /// Cuts `rows` rows that are `sorted` by address into lanes, so that each fragment is read front
    /// to back and each address lies in one lane. A batch has at most `most_rows`, and so few that
    /// their `columns` can be fetched at once.
    pub(crate) fn lanes_by_address<B: Sortable>(
        self: &Arc<Self>,
        sorted: &Arc<Sorted<B>>,
        rows: u64,
        columns: &[usize],
        most_rows: usize,
    ) -> Vec<Lane<B>> {
        let lanes = ((rows / ROWS_PER_LANE) as usize).clamp(1, self.memory.lanes);
        let lanes = sorted.even_ranges(lanes).into_iter().map(|range| {
            let (this, columns) = (Arc::clone(self), columns.to_vec());
            let batches = sorted
                .stream(range, self.memory.backlog())
                .map_ok(move |batch| {
                    let batch = batch.into_batch();
                    let parts = this.fitting(Ids::of(batch.column(0)), &columns, most_rows);
                    parts.map_ok(move |part| B::from_batch(batch.slice(part.start, part.len())))
                });
            batches.try_flatten().boxed()
        });
        lanes.collect()
    }
}
