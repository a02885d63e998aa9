//! An external sort on a `u64` key, whose result can be read by key range.
//!
//! DataFusion's sort yields one stream, once. The stages here read their rows from several lanes,
//! more than once, and by ranges that another input dictates.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, OnceLock};

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use futures::{StreamExt, stream};

use super::{Extent, SpillFile, SpillSpace};
use crate::batch::{BatchStream, batch_bytes, gather, rows_within, stream_of, u64_values};
use crate::call::lock;
use crate::error::Result;

/// A spilled run is cut into about this many pieces, so that a range reads little beyond its ends.
const PIECES_PER_RUN: usize = 512;

/// Collects batches whose first column is the key. Beyond its budget it writes sorted runs.
pub(crate) struct Sorter {
    budget: usize,
    file: Arc<SpillFile>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    held: Vec<RecordBatch>,
    bytes: usize,
    pieces: Vec<Piece>,
}

/// Part of a sorted run on disk.
struct Piece {
    keys: RangeInclusive<u64>,
    extent: Extent,
}

impl Sorter {
    pub(crate) fn new(space: &SpillSpace, budget: usize) -> Self {
        Self {
            budget,
            file: Arc::new(space.file()),
            state: Mutex::default(),
        }
    }

    pub(crate) fn push(&self, batch: RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        // The lock is held while spilling, so that other lanes cannot fill memory meanwhile.
        let mut state = lock(&self.state);
        state.bytes += batch_bytes(&batch);
        state.held.push(batch);
        if state.bytes > self.budget {
            self.spill(&mut state)
        } else {
            Ok(())
        }
    }

    fn spill(&self, state: &mut State) -> Result<()> {
        let batches = std::mem::take(&mut state.held);
        state.bytes = 0;
        let rows = rows_within(&batches, (self.budget / PIECES_PER_RUN).max(8 << 10));
        for entries in sort(&batches).chunks(rows) {
            let extent = self.file.write(&pick(&batches, entries)?)?;
            state.pieces.push(Piece {
                keys: entries[0].key..=entries[entries.len() - 1].key,
                extent,
            });
        }
        Ok(())
    }

    /// Ends the input. `batch_bytes` caps the batches that are read back.
    pub(crate) fn finish(&self, batch_bytes: usize) -> Result<Arc<Sorted>> {
        let mut state = std::mem::take(&mut *lock(&self.state));
        if !state.pieces.is_empty() {
            self.spill(&mut state)?;
        }
        state.pieces.sort_unstable_by_key(|piece| *piece.keys.end());
        Ok(Arc::new(Sorted {
            batch_bytes,
            held: Arc::new(Run {
                batches: state.held,
                order: OnceLock::new(),
            }),
            file: Arc::clone(&self.file),
            pieces: state.pieces,
        }))
    }
}

#[derive(Clone, Copy)]
struct Entry {
    key: u64,
    batch: u32,
    row: u32,
}

fn sort(batches: &[RecordBatch]) -> Vec<Entry> {
    // Batches often cover ranges that do not overlap. Taken in order, they need no sorting.
    let mut order: Vec<usize> = (0..batches.len()).collect();
    order.sort_by_key(|&batch| u64_values(&batches[batch], 0).first().copied());
    let mut entries = Vec::with_capacity(batches.iter().map(RecordBatch::num_rows).sum());
    for batch in order {
        let keys = u64_values(&batches[batch], 0).iter().zip(0..);
        entries.extend(keys.map(|(&key, row)| Entry {
            key,
            batch: batch as u32,
            row,
        }));
    }
    entries.sort_unstable_by_key(|entry| entry.key);
    entries
}

fn pick(batches: &[RecordBatch], entries: &[Entry]) -> Result<RecordBatch> {
    let picks: Vec<_> = entries
        .iter()
        .map(|entry| (entry.batch as usize, entry.row as usize))
        .collect();
    gather(batches, &picks)
}

/// Puts sorted batches in order as slices, unless they interleave too finely for that to pay.
/// Pairs and updates mostly arrive so, since the table is scanned in order.
fn slices_in_order(batches: &[RecordBatch]) -> Option<Vec<RecordBatch>> {
    const ROWS_PER_SLICE: usize = 512;
    let keys: Vec<_> = batches.iter().map(|batch| u64_values(batch, 0)).collect();
    if !keys.iter().all(|keys| keys.is_sorted()) {
        return None;
    }
    let most = keys.iter().map(|keys| keys.len()).sum::<usize>() / ROWS_PER_SLICE;
    let head =
        |batch: usize, row: usize| keys[batch].get(row).map(|key| Reverse((*key, batch, row)));
    let mut heads: BinaryHeap<_> = (0..batches.len())
        .filter_map(|batch| head(batch, 0))
        .collect();
    let mut slices = Vec::new();
    while let Some(Reverse((_, batch, start))) = heads.pop() {
        let next = heads.peek().map_or(u64::MAX, |Reverse(next)| next.0);
        let end = keys[batch].partition_point(|key| *key <= next);
        slices.push(batches[batch].slice(start, end - start));
        heads.extend(head(batch, end));
        if slices.len() > most {
            return None;
        }
    }
    Some(slices)
}

enum Order {
    Slices(Vec<RecordBatch>),
    Entries(Vec<Entry>),
}

/// Batches in memory, put in order when first read so.
struct Run {
    batches: Vec<RecordBatch>,
    order: OnceLock<Order>,
}

impl Run {
    fn order(&self) -> &Order {
        self.order.get_or_init(|| {
            slices_in_order(&self.batches)
                .map_or_else(|| Order::Entries(sort(&self.batches)), Order::Slices)
        })
    }

    fn key_at(&self, mut rank: usize) -> Option<u64> {
        match self.order() {
            Order::Entries(entries) => entries.get(rank).map(|entry| entry.key),
            Order::Slices(slices) => slices.iter().find_map(|slice| {
                let key = u64_values(slice, 0).get(rank).copied();
                rank = rank.saturating_sub(slice.num_rows());
                key
            }),
        }
    }

    fn stream(self: Arc<Self>, keys: &RangeInclusive<u64>, batch_bytes: usize) -> BatchStream {
        let entries = match self.order() {
            Order::Slices(slices) => {
                return stream_of(
                    slices
                        .iter()
                        .filter_map(|slice| within(slice, keys))
                        .collect(),
                );
            }
            Order::Entries(entries) => entries,
        };
        let start = entries.partition_point(|entry| entry.key < *keys.start());
        let end = entries.partition_point(|entry| entry.key <= *keys.end());
        let rows = rows_within(&self.batches, batch_bytes);
        let batches = (start..end)
            .step_by(rows)
            .filter_map(move |at| match self.order() {
                Order::Entries(entries) => {
                    Some(pick(&self.batches, &entries[at..end.min(at + rows)]))
                }
                Order::Slices(_) => None,
            });
        stream::iter(batches).boxed()
    }
}

/// The rows of a sorted batch that lie within `keys`, if there are any.
fn within(batch: &RecordBatch, keys: &RangeInclusive<u64>) -> Option<RecordBatch> {
    let sorted = u64_values(batch, 0);
    let (start, end) = (
        sorted.partition_point(|key| key < keys.start()),
        sorted.partition_point(|key| key <= keys.end()),
    );
    (start < end).then(|| batch.slice(start, end - start))
}

/// The rows of a [`Sorter`]: either all in memory or all on disk.
pub(crate) struct Sorted {
    batch_bytes: usize,
    held: Arc<Run>,
    file: Arc<SpillFile>,
    /// Ordered by their last key.
    pieces: Vec<Piece>,
}

impl Sorted {
    pub(crate) const ALL: RangeInclusive<u64> = 0..=u64::MAX;

    pub(crate) fn is_spilled(&self) -> bool {
        !self.pieces.is_empty()
    }

    /// All the rows, in no order, unless they are on disk.
    pub(crate) fn held(&self) -> Option<&[RecordBatch]> {
        (!self.is_spilled()).then_some(&self.held.batches)
    }

    /// Cuts `keys` into consecutive ranges, each with about `bytes` to load from disk.
    pub(crate) fn ranges(
        &self,
        keys: RangeInclusive<u64>,
        bytes: usize,
    ) -> Vec<RangeInclusive<u64>> {
        let (mut ranges, mut start, mut size) = (Vec::new(), *keys.start(), 0);
        for piece in &self.pieces {
            let last = *piece.keys.end();
            if last >= start && last < *keys.end() {
                size += piece.extent.bytes;
                if size >= bytes {
                    ranges.push(start..=last);
                    (start, size) = (last + 1, 0);
                }
            }
        }
        ranges.push(start..=*keys.end());
        ranges
    }

    /// The rows within `keys`, in no order.
    pub(crate) fn load(&self, keys: &RangeInclusive<u64>) -> Result<Vec<RecordBatch>> {
        let mut batches = self.held.batches.clone();
        if *keys != Self::ALL {
            for batch in &mut batches {
                let within: BooleanArray = u64_values(batch, 0)
                    .iter()
                    .map(|key| Some(keys.contains(key)))
                    .collect();
                *batch = filter_record_batch(batch, &within)?;
            }
        }
        for piece in &self.pieces {
            if piece.keys.start() <= keys.end() && piece.keys.end() >= keys.start() {
                batches.extend(within(&self.file.read(piece.extent)?, keys));
            }
        }
        Ok(batches)
    }

    /// The rows within `keys`, in key order, loading about `bytes` at a time.
    pub(crate) fn stream(self: &Arc<Self>, keys: RangeInclusive<u64>, bytes: usize) -> BatchStream {
        let this = Arc::clone(self);
        let ranges = stream::iter(self.ranges(keys, bytes));
        ranges
            .flat_map(move |range| {
                if !this.is_spilled() {
                    return Arc::clone(&this.held).stream(&range, this.batch_bytes);
                }
                match this.load(&range) {
                    Ok(batches) => Arc::new(Run {
                        batches,
                        order: OnceLock::new(),
                    })
                    .stream(&range, this.batch_bytes),
                    Err(error) => stream::iter([Err(error)]).boxed(),
                }
            })
            .boxed()
    }

    /// Cuts all keys into at most `parts` consecutive ranges with about as many rows each.
    pub(crate) fn even_ranges(&self, parts: usize) -> Vec<RangeInclusive<u64>> {
        if self.is_spilled() {
            let total: usize = self.pieces.iter().map(|piece| piece.extent.bytes).sum();
            return self.ranges(Self::ALL, total / parts + 1);
        }
        let rows: usize = self.held.batches.iter().map(RecordBatch::num_rows).sum();
        let mut starts = vec![0];
        starts.extend((1..parts).filter_map(|part| self.held.key_at(rows * part / parts)));
        starts.dedup();
        let ends = starts.iter().skip(1).map(|next| next - 1).chain([u64::MAX]);
        starts
            .iter()
            .zip(ends)
            .map(|(&start, end)| start..=end)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use futures::TryStreamExt;
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::batch::{u64_column, unnamed};

    #[tokio::test]
    async fn every_row_comes_back_once_and_in_order() -> Result<()> {
        let mut random = rand::rngs::StdRng::seed_from_u64(7);
        for (budget, distinct) in [
            (1 << 30, 10),
            (1 << 30, 5_000),
            (20_000, 50),
            (20_000, u64::MAX),
            (20_000, 1),
        ] {
            let sorter = Sorter::new(
                &SpillSpace::new(std::env::temp_dir(), Default::default()),
                budget,
            );
            let mut expected: Vec<u64> = (0..30_000)
                .map(|_| random.random_range(0..distinct))
                .collect();
            // With few distinct keys, sorted batches interleave coarsely and are served as slices.
            expected.chunks_mut(7_500).for_each(<[u64]>::sort_unstable);
            for keys in expected.chunks(1_500) {
                sorter.push(unnamed(vec![u64_column(keys.to_vec())], keys.len())?)?;
            }
            let sorted = sorter.finish(4096)?;
            assert_eq!(sorted.is_spilled(), budget == 20_000);
            let lanes = sorted
                .even_ranges(3)
                .into_iter()
                .map(|range| sorted.stream(range, 30_000));
            let batches: Vec<_> = stream::iter(lanes).flatten().try_collect().await?;
            let actual: Vec<u64> = batches
                .iter()
                .flat_map(|batch| u64_values(batch, 0).to_vec())
                .collect();
            expected.sort_unstable();
            assert_eq!(actual, expected);
        }
        Ok(())
    }
}
