//! Puts batches in memory in the order of their first column.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use futures::{StreamExt, stream};

use super::sorted::ALL_KEYS;
use crate::base::batch::{gather_column, rows_within, u64_column, u64_values, with_schema};
use crate::base::error::Result;
use crate::base::streams::{BatchStream, stream_of};

/// A row's key, and where the row is.
#[derive(Clone, Copy, Default)]
pub(super) struct KeyedRow {
    pub(super) key: u64,
    batch: u32,
    row: u32,
}

/// Rows are first dealt into this many ranges of keys, each of which then sorts within the cache.
const BUCKET_BITS: u32 = 11;

pub(super) fn sorted_rows(batches: &[RecordBatch]) -> Vec<KeyedRow> {
    // Batches often cover ranges that do not overlap. Taken in order, they need no sorting.
    let mut order: Vec<usize> = (0..batches.len()).collect();
    order.sort_by_key(|&batch| u64_values(&batches[batch], 0).first().copied());
    let keys = || batches.iter().flat_map(|batch| u64_values(batch, 0));
    let (least, greatest) = keys().fold((u64::MAX, 0), |(least, greatest), key| {
        (least.min(*key), greatest.max(*key))
    });
    let shift = (64 - BUCKET_BITS).saturating_sub(greatest.wrapping_sub(least).leading_zeros());
    let bucket = |key: u64| ((key - least) >> shift) as usize;
    // Each first holds its bucket's size, then its start, and moves to its end as the bucket fills.
    let (mut next, mut rows) = (vec![0; 1 << BUCKET_BITS], 0);
    keys().for_each(|key| next[bucket(*key)] += 1);
    for start in &mut next {
        (*start, rows) = (rows, rows + *start);
    }
    let mut sorted = vec![KeyedRow::default(); rows];
    for batch in order {
        for (&key, row) in u64_values(&batches[batch], 0).iter().zip(0..) {
            let (place, batch) = (&mut next[bucket(key)], batch as u32);
            sorted[*place] = KeyedRow { key, batch, row };
            *place += 1;
        }
    }
    let mut start = 0;
    for end in next {
        sorted[start..end].sort_unstable_by_key(|row| row.key);
        start = end;
    }
    sorted
}

pub(super) fn pick(batches: &[RecordBatch], sorted: &[KeyedRow]) -> Result<RecordBatch> {
    let picks: Vec<_> = sorted
        .iter()
        .map(|row| (row.batch as usize, row.row as usize))
        .collect();
    let keys = u64_column(sorted.iter().map(|row| row.key).collect::<Vec<_>>());
    let others = (1..batches[0].num_columns()).map(|column| gather_column(batches, column, &picks));
    let columns = std::iter::once(Ok(keys)).chain(others);
    with_schema(
        batches[0].schema(),
        columns.collect::<Result<_>>()?,
        picks.len(),
    )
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
    Rows(Vec<KeyedRow>),
}

/// Batches in memory, put in order when first read so.
pub(super) struct InMemory {
    pub(super) batches: Vec<RecordBatch>,
    order: OnceLock<Order>,
}

impl InMemory {
    pub(super) fn new(batches: Vec<RecordBatch>) -> Arc<Self> {
        Arc::new(Self {
            batches,
            order: OnceLock::new(),
        })
    }

    /// The rows within `keys`, in no order.
    pub(super) fn filter(&self, keys: &RangeInclusive<u64>) -> Result<Vec<RecordBatch>> {
        if *keys == ALL_KEYS {
            return Ok(self.batches.clone());
        }
        let filtered = self.batches.iter().map(|batch| {
            let inside = u64_values(batch, 0)
                .iter()
                .map(|key| Some(keys.contains(key)));
            Ok(filter_record_batch(
                batch,
                &inside.collect::<BooleanArray>(),
            )?)
        });
        filtered.collect()
    }

    fn order(&self) -> &Order {
        self.order.get_or_init(|| {
            slices_in_order(&self.batches)
                .map_or_else(|| Order::Rows(sorted_rows(&self.batches)), Order::Slices)
        })
    }

    pub(super) fn key_at(&self, mut rank: usize) -> Option<u64> {
        match self.order() {
            Order::Rows(sorted) => sorted.get(rank).map(|row| row.key),
            Order::Slices(slices) => slices.iter().find_map(|slice| {
                let key = u64_values(slice, 0).get(rank).copied();
                rank = rank.saturating_sub(slice.num_rows());
                key
            }),
        }
    }

    /// The rows within `keys`, in key order.
    pub(super) fn stream(
        self: Arc<Self>,
        keys: &RangeInclusive<u64>,
        batch_bytes: usize,
    ) -> BatchStream {
        let sorted = match self.order() {
            Order::Slices(slices) => {
                return stream_of(
                    slices
                        .iter()
                        .filter_map(|slice| within(slice, keys))
                        .collect(),
                );
            }
            Order::Rows(sorted) => sorted,
        };
        let start = sorted.partition_point(|row| row.key < *keys.start());
        let end = sorted.partition_point(|row| row.key <= *keys.end());
        let rows = rows_within(&self.batches, batch_bytes);
        let batches = (start..end)
            .step_by(rows)
            .filter_map(move |at| match self.order() {
                Order::Rows(sorted) => Some(pick(&self.batches, &sorted[at..end.min(at + rows)])),
                Order::Slices(_) => None,
            });
        stream::iter(batches).boxed()
    }
}

/// The rows of a sorted batch that lie within `keys`, if there are any.
pub(super) fn within(batch: &RecordBatch, keys: &RangeInclusive<u64>) -> Option<RecordBatch> {
    let sorted = u64_values(batch, 0);
    let (start, end) = (
        sorted.partition_point(|key| key < keys.start()),
        sorted.partition_point(|key| key <= keys.end()),
    );
    (start < end).then(|| batch.slice(start, end - start))
}
