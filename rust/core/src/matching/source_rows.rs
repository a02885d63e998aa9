//! The source's rows after the first read.
//!
//! Rows that were not kept are read a second time. Their keys must then come out the same, so that
//! no key is ever paired with another read's values.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};

use super::held_rows::HeldRows;
use super::inheritance::Inheritance;
use super::keys::{canonical_columns, hash_keys};
use super::pairs::PairOrder;
use crate::align::AlignedBatch;
use crate::base::{BatchStream, Extent, Lane, Memory, Result, SpillFile, bail};
use crate::plan::Plan;
use crate::source::OpenSource;

/// The source's aligned rows, lane by lane.
pub(crate) enum SourceRows {
    Held(Arc<HeldRows>),
    Spilled(Arc<SpillFile>, Vec<Vec<Extent>>),
    Discarded(Arc<OpenSource>, Vec<KeyDigest>),
    /// Some rows have values of other rows of their key.
    Completed(Box<SourceRows>, Vec<Inheritance>),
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
            Self::Completed(rows, all) => {
                let lanes = Box::pin(rows.lanes(plan, memory)).await?.into_iter();
                let lanes = lanes.enumerate().map(|(number, lane)| {
                    (all.iter()).fold(lane, |lane, own| own.apply(number, lane, memory))
                });
                Ok(lanes.collect())
            }
            Self::Held(held) => Ok(held.lanes()),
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
                let (lanes, _) = source.lanes(&plan.aligner, memory).await?;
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
