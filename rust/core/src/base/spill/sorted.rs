//! The result of a sort, read by ranges of its key.

use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::vec::IntoIter;

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};

use super::in_memory::{InMemory, within};
use super::{Extent, SpillFile};
use crate::base::batch::{batch_bytes, u64_values};
use crate::base::error::Result;
use crate::base::streams::Lane;
use crate::base::tasks::off_worker;

pub(crate) const ALL_KEYS: RangeInclusive<u64> = 0..=u64::MAX;

/// A typed batch whose first column is a `u64` to sort on.
pub(crate) trait Sortable: Send + Sync + 'static {
    fn into_batch(self) -> RecordBatch;

    /// `batch` has some rows of batches that came from [`Self::into_batch`].
    fn from_batch(batch: RecordBatch) -> Self;
}

/// Sorted rows on disk.
pub(super) struct Chunk {
    pub(super) keys: RangeInclusive<u64>,
    pub(super) extent: Extent,
}

/// The rows of a sort: either all in memory or all on disk.
pub(crate) struct Sorted<B> {
    held: Arc<InMemory>,
    file: Arc<SpillFile>,
    /// Ordered by their last key.
    chunks: Vec<Chunk>,
    /// The most bytes in a batch that is gathered from several.
    batch_bytes: usize,
    rows: PhantomData<B>,
}

impl<B: Sortable> Sorted<B> {
    pub(super) fn new(
        held: Vec<RecordBatch>,
        file: Arc<SpillFile>,
        mut chunks: Vec<Chunk>,
        batch_bytes: usize,
    ) -> Self {
        chunks.sort_unstable_by_key(|chunk| *chunk.keys.end());
        Self {
            held: InMemory::new(held),
            file,
            chunks,
            batch_bytes,
            rows: PhantomData,
        }
    }

    pub(crate) fn is_spilled(&self) -> bool {
        !self.chunks.is_empty()
    }

    /// All the rows, in no order, unless they are on disk.
    pub(crate) fn held(&self) -> Option<Vec<B>> {
        let batches = self.held.batches.iter().cloned();
        (!self.is_spilled()).then(|| batches.map(B::from_batch).collect())
    }

    /// Cuts `keys` into consecutive ranges, each with about `bytes` to load from disk.
    pub(crate) fn ranges(
        &self,
        keys: RangeInclusive<u64>,
        bytes: usize,
    ) -> Vec<RangeInclusive<u64>> {
        let (mut ranges, mut start, mut size) = (Vec::new(), *keys.start(), 0);
        for chunk in &self.chunks {
            let last = *chunk.keys.end();
            if last >= start && last < *keys.end() {
                size += chunk.extent.bytes;
                if size >= bytes {
                    ranges.push(start..=last);
                    (start, size) = (last + 1, 0);
                }
            }
        }
        ranges.push(start..=*keys.end());
        ranges
    }

    /// Cuts all keys into at most `count` consecutive ranges with about as many rows each.
    pub(crate) fn even_ranges(&self, count: usize) -> Vec<RangeInclusive<u64>> {
        if self.is_spilled() {
            let total: usize = self.chunks.iter().map(|chunk| chunk.extent.bytes).sum();
            return self.ranges(ALL_KEYS, total / count + 1);
        }
        let rows: usize = self.held.batches.iter().map(RecordBatch::num_rows).sum();
        let mut starts = vec![0];
        starts.extend((1..count).filter_map(|range| self.held.key_at(rows * range / count)));
        starts.dedup();
        let ends = starts.iter().skip(1).map(|next| next - 1).chain([u64::MAX]);
        starts
            .iter()
            .zip(ends)
            .map(|(&start, end)| start..=end)
            .collect()
    }

    /// The rows within `keys`, in no order. Those on disk come in parts of about `bytes`.
    pub(crate) fn parts(self: &Arc<Self>, keys: RangeInclusive<u64>, bytes: usize) -> Lane<Vec<B>> {
        let typed = |part: Vec<RecordBatch>| part.into_iter().map(B::from_batch).collect();
        if !self.is_spilled() {
            let held = Arc::clone(&self.held);
            return stream::once(async move { held.filter(&keys).map(typed) }).boxed();
        }
        let (file, extents) = (Arc::clone(&self.file), self.extents(&keys));
        let parts = stream::try_unfold(extents, move |mut extents| {
            let (file, keys) = (Arc::clone(&file), keys.clone());
            off_worker(move || {
                let part = read_within(&file, &mut extents, &keys, bytes)?;
                Ok((!part.is_empty()).then_some((part, extents)))
            })
        });
        parts.map_ok(typed).boxed()
    }

    /// The rows within `keys`, in key order, loading about `bytes` at a time.
    pub(crate) fn stream(self: &Arc<Self>, keys: RangeInclusive<u64>, bytes: usize) -> Lane<B> {
        let this = Arc::clone(self);
        let ranges = stream::iter(self.ranges(keys, bytes)).then(move |range| {
            let this = Arc::clone(&this);
            async move {
                let rows = if this.is_spilled() {
                    InMemory::new(this.read_chunks(range.clone()).await?)
                } else {
                    Arc::clone(&this.held)
                };
                Result::<_>::Ok(rows.stream(&range, this.batch_bytes))
            }
        });
        ranges.try_flatten().map_ok(B::from_batch).boxed()
    }

    async fn read_chunks(&self, keys: RangeInclusive<u64>) -> Result<Vec<RecordBatch>> {
        let (file, mut extents) = (Arc::clone(&self.file), self.extents(&keys));
        off_worker(move || read_within(&file, &mut extents, &keys, usize::MAX)).await
    }

    /// Where the chunks lie that may have some of the `keys`.
    fn extents(&self, keys: &RangeInclusive<u64>) -> IntoIter<Extent> {
        let overlaps =
            |chunk: &&Chunk| chunk.keys.start() <= keys.end() && chunk.keys.end() >= keys.start();
        let chunks = self.chunks.iter().filter(overlaps);
        chunks
            .map(|chunk| chunk.extent)
            .collect::<Vec<_>>()
            .into_iter()
    }
}

/// The rows within `keys` of the next `extents`, up to their end or to about `bytes`.
fn read_within(
    file: &SpillFile,
    extents: &mut IntoIter<Extent>,
    keys: &RangeInclusive<u64>,
    bytes: usize,
) -> Result<Vec<RecordBatch>> {
    let (mut batches, mut held) = (Vec::new(), 0);
    while held < bytes.max(1)
        && let Some(extent) = extents.next()
    {
        if let Some(batch) = within(&file.read_blocking(extent)?, keys) {
            held += batch_bytes(&batch);
            batches.push(batch);
        }
    }
    Ok(batches)
}

/// Reads a sorted stream up to one key at a time.
pub(crate) struct Cursor<B> {
    input: stream::Fuse<Lane<B>>,
    rest: Option<RecordBatch>,
}

impl<B: Sortable> Cursor<B> {
    pub(crate) fn new(input: Lane<B>) -> Self {
        Self {
            input: input.fuse(),
            rest: None,
        }
    }

    /// The next rows whose key is below `end`, if there are any.
    pub(crate) async fn next_below(&mut self, end: u64) -> Result<Option<B>> {
        if self.rest.is_none() {
            self.rest = self.input.try_next().await?.map(B::into_batch);
        }
        let Some(batch) = self.rest.take() else {
            return Ok(None);
        };
        let rows = batch.num_rows();
        let below = u64_values(&batch, 0).partition_point(|key| *key < end);
        self.rest = (below < rows).then(|| batch.slice(below, rows - below));
        Ok((below > 0).then(|| B::from_batch(batch.slice(0, below))))
    }
}
