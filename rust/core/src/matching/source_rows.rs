//! The source's rows after the first read.
//!
//! Rows that were not kept are read a second time. Their keys must then come out the same, so that
//! no key is ever paired with another read's values.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};

use super::keys::{canonical_columns, hash_keys};
use super::pairs::PairOrder;
use crate::align::AlignedBatch;
use crate::base::{
    BatchStream, Extent, Ids, Lane, Memory, Ordinal, Result, SpillFile, bail, gather, only_columns,
    rows_within, stream_of,
};
use crate::plan::Plan;
use crate::source::OpenSource;

/// The source's aligned rows, lane by lane.
pub(crate) enum SourceRows {
    Held(Arc<HeldRows>),
    Spilled(Arc<SpillFile>, Vec<Vec<Extent>>),
    Discarded(Arc<OpenSource>, Vec<KeyDigest>),
}

impl SourceRows {
    /// Rows in memory can be picked in any order. Others have to meet their pairs as they stream past.
    pub(crate) fn pair_order(&self) -> PairOrder {
        match self {
            Self::Held(_) => PairOrder::ByAddress,
            _ => PairOrder::ByOrdinal,
        }
    }

    /// The lanes again, with the same keys in the same order.
    pub(crate) async fn lanes(&self, plan: &Arc<Plan>, memory: Memory) -> Result<Vec<BatchStream>> {
        match self {
            Self::Held(held) => Ok(held
                .lanes
                .iter()
                .map(|lane| stream_of(held.batches[lane.batches.clone()].to_vec()))
                .collect()),
            Self::Spilled(file, lanes) => Ok(lanes
                .iter()
                .map(|extents| Arc::clone(file).stream(extents.clone()))
                .collect()),
            Self::Discarded(source, _) if !source.replayable => bail!(
                ResourceLimit,
                "the merge needs the rows of a one-shot stream that are more than half of memoryLimit and were not kept; \
                 raise memoryLimit, leave spillForRetry and conflictRetries on, or pass a reader supplier or files"
            ),
            Self::Discarded(source, digests) => {
                let lanes = source.lanes(&plan.aligner, memory).await?;
                if lanes.len() != digests.len() {
                    return changed();
                }
                let lanes = lanes.into_iter().zip(digests);
                Ok(lanes
                    .map(|(lane, first)| verified(Arc::clone(plan), lane, *first))
                    .collect())
            }
        }
    }
}

/// The count of a lane's rows, and a hash of their keys and ranks in order.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct KeyDigest {
    pub(super) rows: u64,
    hash: u64,
}

impl KeyDigest {
    /// The digest with one more aligned batch, whose keys have these hashes.
    pub(super) fn after(
        self,
        plan: &Plan,
        batch: &RecordBatch,
        key_hashes: &[u64],
    ) -> Result<Self> {
        let all_columns = [plan.source_keys.as_slice(), &plan.latest_by].concat();
        let with_ranks = (!plan.latest_by.is_empty())
            .then(|| hash_keys(&canonical_columns(batch, &all_columns), batch.num_rows()))
            .transpose()?;
        let hashes = with_ranks.as_deref().unwrap_or(key_hashes).iter();
        Ok(Self {
            rows: self.rows + batch.num_rows() as u64,
            hash: hashes.fold(self.hash, |all, own| {
                (all.rotate_left(23) ^ own).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            }),
        })
    }
}

fn changed<T>() -> Result<T> {
    bail!(
        Source,
        "the source returned different rows when it was read a second time, which it is when it takes more than half of \
         memoryLimit; return the same rows in the same order, raise memoryLimit, or pass a one-shot reader"
    )
}

/// Passes a lane on, and fails by its end unless it has the digest of the `first` read.
fn verified(plan: Arc<Plan>, lane: Lane<AlignedBatch>, first: KeyDigest) -> BatchStream {
    let start = (plan, lane, KeyDigest::default());
    let batches = stream::try_unfold(start, move |(plan, mut lane, digest)| async move {
        let Some(AlignedBatch { values, .. }) = lane.try_next().await? else {
            return if digest == first { Ok(None) } else { changed() };
        };
        let hashes = hash_keys(
            &canonical_columns(&values, &plan.source_keys),
            values.num_rows(),
        )?;
        let digest = digest.after(&plan, &values, &hashes)?;
        if digest.rows > first.rows {
            return changed();
        }
        Ok(Some((values, (plan, lane, digest))))
    });
    batches.boxed()
}

/// Rows in memory, to be picked by ordinal.
pub(crate) struct HeldRows {
    batches: Vec<RecordBatch>,
    lanes: Vec<HeldLane>,
}

/// Where the rows of one lane lie among the batches.
#[derive(Clone)]
struct HeldLane {
    batches: Range<usize>,
    /// The row at which each of its batches starts, and then its end.
    starts: Vec<u64>,
    /// Which of them has the first of every [`ROWS_PER_MARK`] rows.
    marks: Vec<u32>,
}

const ROWS_PER_MARK: u64 = 256;

impl HeldRows {
    pub(super) fn new(read: impl Iterator<Item = Vec<RecordBatch>>) -> Arc<Self> {
        let (mut batches, mut lanes) = (Vec::new(), Vec::new());
        for lane in read {
            let (mut starts, mut marks, mut end) = (vec![0], Vec::new(), 0);
            for (batch, number) in lane.iter().zip(0..) {
                end += batch.num_rows() as u64;
                starts.push(end);
                marks.resize(end.div_ceil(ROWS_PER_MARK) as usize, number);
            }
            lanes.push(HeldLane {
                batches: batches.len()..batches.len() + lane.len(),
                starts,
                marks,
            });
            batches.extend(lane);
        }
        Arc::new(Self { batches, lanes })
    }

    /// The same rows, with values in only these ascending `columns`.
    pub(crate) fn only(&self, columns: &[usize]) -> Result<Arc<Self>> {
        let batches = self
            .batches
            .iter()
            .map(|batch| only_columns(batch, columns));
        Ok(Arc::new(Self {
            batches: batches.collect::<Result<_>>()?,
            lanes: self.lanes.clone(),
        }))
    }

    /// How many of the rows fit in `bytes`, whichever are picked.
    pub(crate) fn rows_within(&self, bytes: usize) -> usize {
        rows_within(&self.batches, bytes)
    }

    pub(crate) fn pick(&self, ordinals: &Ids<Ordinal>) -> Result<RecordBatch> {
        let picks = ordinals.iter().map(|ordinal| {
            let (lane, row) = (&self.lanes[ordinal.lane()], ordinal.row());
            let mut batch = lane.marks[(row / ROWS_PER_MARK) as usize] as usize;
            while lane.starts[batch + 1] <= row {
                batch += 1;
            }
            (
                lane.batches.start + batch,
                (row - lane.starts[batch]) as usize,
            )
        });
        gather(&self.batches, &picks.collect::<Vec<_>>())
    }
}
