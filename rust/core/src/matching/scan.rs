//! Scans the target's keys, and drops the rows that cannot match before the join sees them.

use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take_arrays;
use futures::{StreamExt, TryStreamExt, stream, try_join};

use super::keys::KeyBatch;
use super::prune::{FragmentScan, Prefilter, Summarizer};
use super::scope::in_scope;
use crate::align::canonical;
use crate::base::{AddressSet, Counter, Lane, Memory, Result, RowAddress, lazily, lock};
use crate::plan::Plan;
use crate::reader::TargetReader;

/// Scans that one lane reads at once when it would otherwise mostly wait: for few rows, and at the
/// least on an object store. Large local scans go one by one, which takes less memory.
const SCANS_AT_ONCE: usize = 4;
const FEW_ROWS: u64 = 16 * 1024;

/// The keys of the live ones among `rows` that are in the plan's scope.
pub(crate) fn scan_keys(
    plan: &Arc<Plan>,
    rows: &AddressSet,
    memory: Memory,
    rows_scanned: &Counter,
) -> Lane<KeyBatch<RowAddress>> {
    let reader = TargetReader::new(plan.snapshot.clone(), memory);
    KeyScan::new(
        plan,
        &reader,
        FragmentScan::of_rows(rows),
        None,
        (memory, 1),
        rows_scanned,
    )
    .lane()
}

/// Yields the keys of live rows in scope. Its lanes take their work from one queue.
pub(super) struct KeyScan {
    plan: Arc<Plan>,
    reader: Arc<TargetReader>,
    filter: Option<Prefilter>,
    queue: Mutex<std::vec::IntoIter<FragmentScan>>,
    at_once: usize,
    memory: Memory,
    rows_scanned: Counter,
}

/// How far one fragment's scan has come.
struct ScanPosition {
    scan: FragmentScan,
    /// For each range, the rows in the ranges before it.
    before: Vec<u64>,
    rows_done: u64,
    summarizer: Option<Summarizer>,
}

impl ScanPosition {
    /// The offset of a row of the current batch.
    fn offset(&self, row: u32) -> u32 {
        let row = self.rows_done + u64::from(row);
        let range = self.before.partition_point(|before| *before <= row) - 1;
        (self.scan.ranges[range].start + row - self.before[range]) as u32
    }
}

impl KeyScan {
    /// A scan that is to be read through this many `lanes`.
    pub(super) fn new(
        plan: &Arc<Plan>,
        reader: &Arc<TargetReader>,
        scans: Vec<FragmentScan>,
        filter: Option<Prefilter>,
        (memory, lanes): (Memory, usize),
        rows_scanned: &Counter,
    ) -> Arc<Self> {
        let (table, width) = (&reader.snapshot, reader.width(&plan.keys));
        let mostly_waits = table.is_remote() || scans.iter().all(|scan| scan.rows() < FEW_ROWS);
        let usual = lanes * if mostly_waits { SCANS_AT_ONCE } else { 1 };
        let sizes = scans.iter().map(|scan| scan.bytes(width));
        let at_once = table.files_at_once(sizes, memory.in_flight(), usual);
        Arc::new(Self {
            plan: Arc::clone(plan),
            reader: Arc::clone(reader),
            filter,
            queue: Mutex::new(scans.into_iter()),
            at_once: at_once.div_ceil(lanes),
            memory,
            rows_scanned: rows_scanned.clone(),
        })
    }

    pub(super) fn lane(self: &Arc<Self>) -> Lane<KeyBatch<RowAddress>> {
        let (queued, this) = (Arc::clone(self), Arc::clone(self));
        let scans = stream::iter(std::iter::from_fn(move || lock(&queued.queue).next()));
        scans
            .flat_map_unordered(self.at_once, move |scan| {
                lazily(Arc::clone(&this).open(scan))
            })
            .boxed()
    }

    async fn open(self: Arc<Self>, scan: FragmentScan) -> Result<Lane<KeyBatch<RowAddress>>> {
        let (reader, columns) = (&self.reader, &self.plan.keys);
        let batch_rows = reader.batch_rows(columns).max(self.memory.batch() >> 8);
        let (table, fragment) = (&reader.snapshot, scan.fragment);
        // A summary needs every key.
        let filter = self.filter.as_ref().filter(|_| scan.summary.is_none());
        let sieve = filter.and_then(Prefilter::sieve);
        let batches = reader.sift(fragment, scan.ranges.clone(), columns, batch_rows, sieve);
        // A narrowed scan nearly always finds a row, so its deletion file is fetched meanwhile.
        let batches = if table.is_remote() && scan.rows() < table.rows_in(fragment)? {
            try_join!(batches, table.deleted_rows(fragment))?.0
        } else {
            batches.await?
        };
        let before = scan.ranges.iter().scan(0, |rows, range| {
            Some(std::mem::replace(rows, *rows + range.end - range.start))
        });
        let position = ScanPosition {
            before: before.collect(),
            rows_done: 0,
            summarizer: scan
                .summary
                .as_ref()
                .map(|_| Summarizer::new(scan.rows() as usize)),
            scan,
        };
        let start = (self, batches, position);
        let keys = stream::try_unfold(start, |(this, mut batches, mut position)| async move {
            while let Some(batch) = batches.try_next().await? {
                let keys: Vec<_> = batch.columns().iter().map(canonical).collect();
                let rows = batch.num_rows();
                this.rows_scanned.add(rows);
                let summarizer = position.summarizer.as_mut();
                let hashes = summarizer.map(|own| own.add(&keys, rows)).transpose()?;
                let kept = match (&this.filter, hashes) {
                    (Some(filter), Some(hashes)) => filter.select_hashed(hashes),
                    (Some(filter), None) => filter.select(&keys, rows)?,
                    (None, _) => (0..rows as u32).collect(),
                };
                let candidates = this.candidates(keys, kept, &position).await?;
                position.rows_done += rows as u64;
                if let Some(candidates) = candidates {
                    return Ok(Some((candidates, (this, batches, position))));
                }
            }
            if let Some((slot, summarizer)) = position.scan.summary.zip(position.summarizer) {
                slot.fill(summarizer.finish());
            }
            Ok(None)
        });
        Ok(keys.boxed())
    }

    /// Those of the `kept` rows of a batch that are live and in scope. The prefilter has come first,
    /// so that deletions and the scope are read for few rows.
    async fn candidates(
        &self,
        keys: Vec<ArrayRef>,
        mut kept: Vec<u32>,
        position: &ScanPosition,
    ) -> Result<Option<KeyBatch<RowAddress>>> {
        let fragment = position.scan.fragment;
        if !kept.is_empty() {
            let deleted = self.reader.snapshot.deleted_rows(fragment).await?;
            if !deleted.is_empty() {
                kept.retain(|row| !deleted.contains(position.offset(*row)));
            }
        }
        if kept.is_empty() {
            return Ok(None);
        }
        let addresses = kept
            .iter()
            .map(|row| RowAddress::new(fragment, position.offset(*row)))
            .collect();
        let keys = match kept.len() < keys[0].len() {
            true => take_arrays(&keys, &UInt32Array::from(kept), None)?,
            false => keys,
        };
        let keys = KeyBatch::new(&addresses, keys)?;
        Ok(Some(
            match in_scope(&self.plan, &self.reader, &addresses).await? {
                Some(inside) => keys.filter(&inside)?,
                None => keys,
            },
        ))
    }
}
