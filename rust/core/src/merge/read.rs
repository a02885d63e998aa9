//! Reads the source: its keys for the match, and its rows for the clauses.
//!
//! Rows are held if they fit in memory. Otherwise they are read a second time, and their keys
//! must come out the same, so that no key is ever paired with another read's values.

use std::sync::Arc;

use arrow::array::{Array, BooleanArray, RecordBatch};
use arrow::buffer::NullBuffer;
use arrow::compute::filter_record_batch;
use futures::channel::mpsc;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::keys::{SourceKeys, canonical_columns, hash};
use super::ordinals::{RowSet, lane_and_row, ordinal};
use super::plan::Plan;
use crate::batch::{BatchStream, detached, gather, rows_within, stream_of, u64_column, unnamed};
use crate::call::{Call, Counter};
use crate::error::{Result, bail};
use crate::source::{Aligned, Input};
use crate::spill::{Extent, Sorter, SpillFile};

/// Passes one lane's rows on to a writer while they are read.
pub(super) struct Tee {
    sender: mpsc::UnboundedSender<(RecordBatch, OwnedSemaphorePermit)>,
    room: Arc<Semaphore>,
    capacity: usize,
}

impl Tee {
    pub(super) fn new(capacity: usize) -> (Self, BatchStream) {
        let capacity = capacity.min(Semaphore::MAX_PERMITS).min(u32::MAX as usize);
        let (sender, receiver) = mpsc::unbounded();
        (
            Self {
                sender,
                room: Arc::new(Semaphore::new(capacity)),
                capacity,
            },
            receiver.map(|(batch, _)| Ok(batch)).boxed(),
        )
    }

    async fn send(&self, batch: RecordBatch, cost: usize) {
        if let Ok(permit) = Arc::clone(&self.room)
            .acquire_many_owned(cost.min(self.capacity) as u32)
            .await
        {
            // A writer that has gone away reports its own failure.
            _ = self.sender.unbounded_send((batch, permit));
        }
    }
}

/// The count of a lane's rows, and a digest of their keys in order.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Tally {
    rows: u64,
    digest: u64,
}

impl Tally {
    fn add(&mut self, plan: &Plan, batch: &RecordBatch, key_hashes: &[u64]) -> Result<()> {
        let all_columns = [plan.source_keys.as_slice(), &plan.latest_by].concat();
        let with_ranks = (!plan.latest_by.is_empty())
            .then(|| hash(&canonical_columns(batch, &all_columns), batch.num_rows()));
        for hash in with_ranks.transpose()?.as_deref().unwrap_or(key_hashes) {
            self.digest = (self.digest.rotate_left(23) ^ hash).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
        self.rows += batch.num_rows() as u64;
        Ok(())
    }
}

#[derive(Default)]
struct Lane {
    tally: Tally,
    held: Vec<RecordBatch>,
    spilled: Vec<Extent>,
}

struct Reading {
    call: Arc<Call>,
    plan: Arc<Plan>,
    keys: Sorter,
    held_bytes: Counter,
    /// Takes the rows that neither fit in memory nor can be read again.
    overflow: Option<Arc<SpillFile>>,
}

impl Reading {
    fn fits(&self) -> bool {
        self.held_bytes.get() <= self.call.settings.memory.payload() as u64
    }

    async fn read_lane(
        self: Arc<Self>,
        number: usize,
        mut input: BoxStream<'static, Result<Aligned>>,
        tee: Option<Tee>,
    ) -> Result<Lane> {
        let mut lane = Lane::default();
        while let Some(Aligned { batch, cost }) = input.try_next().await? {
            self.call.rows_read.add(batch.num_rows());
            self.collect_keys(&batch, ordinal(number, lane.tally.rows), &mut lane.tally)?;
            self.held_bytes.add(cost);
            lane.held.push(batch.clone());
            let fits = self.fits();
            if !fits {
                self.release(&mut lane)?;
            }
            if let Some(tee) = &tee {
                tee.send(batch, if fits { 0 } else { cost }).await;
            }
        }
        Ok(lane)
    }

    fn collect_keys(&self, batch: &RecordBatch, first: u64, tally: &mut Tally) -> Result<()> {
        let (plan, rows) = (&self.plan, batch.num_rows());
        let keys = canonical_columns(batch, &plan.source_keys);
        let hashes = hash(&keys, rows)?;
        tally.add(plan, batch, &hashes)?;
        let complete = keys.iter().fold(None, |complete, key| {
            NullBuffer::union(complete.as_ref(), key.nulls())
        });
        let ordinals = u64_column((first..first + rows as u64).collect::<Vec<_>>());
        // The keys outlive their batch, whose columns may all lie in one buffer.
        let kept = keys
            .into_iter()
            .chain(canonical_columns(batch, &plan.latest_by))
            .map(|column| detached(&column));
        let columns = [u64_column(hashes), ordinals]
            .into_iter()
            .chain(kept)
            .collect();
        let mut keys = unnamed(columns, rows)?;
        if let Some(complete) = complete.filter(|_| !plan.spec.null_keys_match()) {
            keys = filter_record_batch(&keys, &BooleanArray::new(complete.into_inner(), None))?;
        }
        self.keys.push(keys)
    }

    fn release(&self, lane: &mut Lane) -> Result<()> {
        for batch in lane.held.drain(..) {
            lane.spilled.extend(
                self.overflow
                    .as_ref()
                    .map(|file| file.write(&batch))
                    .transpose()?,
            );
        }
        Ok(())
    }
}

/// Reads all lanes to their end. `tees` is empty, or has one for each lane.
pub(super) async fn read(
    call: &Arc<Call>,
    plan: &Arc<Plan>,
    input: &Arc<Input>,
    lanes: Vec<BoxStream<'static, Result<Aligned>>>,
    tees: Vec<Tee>,
) -> Result<(Arc<SourceKeys>, SourceRows)> {
    let memory = call.settings.memory;
    let spills = !input.replayable && plan.spec.spill_for_retry() && tees.is_empty();
    let reading = Arc::new(Reading {
        call: Arc::clone(call),
        plan: Arc::clone(plan),
        keys: Sorter::new(&call.spill, memory.keys()),
        held_bytes: Counter::default(),
        overflow: spills.then(|| Arc::new(call.spill.file())),
    });
    let mut tees = tees.into_iter();
    let tasks = lanes
        .into_iter()
        .enumerate()
        .map(|(number, lane)| Arc::clone(&reading).read_lane(number, lane, tees.next()));
    let mut lanes = call.in_parallel(tasks).await?;
    call.end_reading();
    let lane_rows: Vec<_> = lanes.iter().map(|lane| lane.tally.rows).collect();
    let keys = SourceKeys {
        store: reading.keys.finish(memory.batch())?,
        dropped: RowSet::new(&lane_rows),
        lane_rows,
    };
    let rows = if reading.fits() {
        SourceRows::Held(Arc::new(HeldRows::new(lanes)))
    } else {
        lanes
            .iter_mut()
            .try_for_each(|lane| reading.release(lane))?;
        match &reading.overflow {
            Some(file) => SourceRows::Spilled(
                Arc::clone(file),
                lanes.into_iter().map(|lane| lane.spilled).collect(),
            ),
            None => SourceRows::Dropped(
                Arc::clone(input),
                lanes.iter().map(|lane| lane.tally).collect(),
            ),
        }
    };
    Ok((Arc::new(keys), rows))
}

/// The source's aligned rows, after the first read.
pub(super) enum SourceRows {
    Held(Arc<HeldRows>),
    Spilled(Arc<SpillFile>, Vec<Vec<Extent>>),
    Dropped(Arc<Input>, Vec<Tally>),
}

impl SourceRows {
    /// The lanes again, with the same keys in the same order.
    pub(super) async fn lanes(&self, call: &Call, plan: &Arc<Plan>) -> Result<Vec<BatchStream>> {
        match self {
            Self::Held(held) => Ok(held
                .lanes
                .iter()
                .map(|(first, starts)| stream_of(held.batches[*first..][..starts.len()].to_vec()))
                .collect()),
            Self::Spilled(file, lanes) => {
                let lanes = lanes.iter().map(|extents| {
                    let file = Arc::clone(file);
                    stream::iter(extents.clone())
                        .map(move |extent| file.read(extent))
                        .boxed()
                });
                Ok(lanes.collect())
            }
            Self::Dropped(input, _) if !input.replayable => bail!(
                ResourceLimit,
                "the merge needs the rows of a one-shot stream that are more than half of memoryLimit and were not kept; \
                 raise memoryLimit, leave spillForRetry and conflictRetries on, or pass a reader supplier or files"
            ),
            Self::Dropped(input, digests) => {
                let lanes = input.lanes(call, &plan.aligner).await?;
                if lanes.len() != digests.len() {
                    return changed();
                }
                Ok(lanes
                    .into_iter()
                    .zip(digests)
                    .map(|(lane, first)| verified(Arc::clone(plan), lane, *first))
                    .collect())
            }
        }
    }
}

fn changed<T>() -> Result<T> {
    bail!(
        Source,
        "the source returned different rows when it was read a second time, which it is when it takes more than half of \
         memoryLimit; return the same rows in the same order, raise memoryLimit, or pass a one-shot reader"
    )
}

fn verified(
    plan: Arc<Plan>,
    lane: BoxStream<'static, Result<Aligned>>,
    first: Tally,
) -> BatchStream {
    let batches = stream::try_unfold(
        (plan, lane, Tally::default()),
        move |(plan, mut lane, mut tally)| async move {
            let Some(Aligned { batch, .. }) = lane.try_next().await? else {
                return if tally == first { Ok(None) } else { changed() };
            };
            tally.add(
                &plan,
                &batch,
                &hash(
                    &canonical_columns(&batch, &plan.source_keys),
                    batch.num_rows(),
                )?,
            )?;
            if tally.rows > first.rows {
                changed()
            } else {
                Ok(Some((batch, (plan, lane, tally))))
            }
        },
    );
    batches.boxed()
}

/// Rows in memory, to be picked by ordinal.
pub(super) struct HeldRows {
    batches: Vec<RecordBatch>,
    /// For each lane, its first batch, and the row at which each of its batches starts.
    lanes: Vec<(usize, Vec<u64>)>,
}

impl HeldRows {
    fn new(read: Vec<Lane>) -> Self {
        let (mut batches, mut lanes) = (Vec::new(), Vec::new());
        for lane in read {
            let starts = lane.held.iter().scan(0, |next, batch| {
                Some(std::mem::replace(next, *next + batch.num_rows() as u64))
            });
            lanes.push((batches.len(), starts.collect()));
            batches.extend(lane.held);
        }
        Self { batches, lanes }
    }

    pub(super) fn rows_within(&self, bytes: usize) -> usize {
        rows_within(&self.batches, bytes)
    }

    pub(super) fn pick(&self, ordinals: &[u64]) -> Result<RecordBatch> {
        let picks = ordinals.iter().map(|ordinal| {
            let (lane, row) = lane_and_row(*ordinal);
            let (first, starts) = &self.lanes[lane];
            let batch = starts.partition_point(|start| *start <= row) - 1;
            (first + batch, (row - starts[batch]) as usize)
        });
        gather(&self.batches, &picks.collect::<Vec<_>>())
    }
}
