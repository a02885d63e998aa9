//! The first read of the source, which takes out its keys and keeps its rows if they fit.

use std::sync::Arc;

use arrow::array::{Array, BooleanArray, RecordBatch};
use arrow::buffer::NullBuffer;
use futures::{StreamExt, TryStreamExt};

use super::held_rows::HeldRows;
use super::keys::{KeyBatch, SourceKeys, canonical_columns};
use super::source_rows::{KeyDigest, SourceRows};
use crate::align::AlignedBatch;
use crate::base::{Extent, Lane, Ordinal, OrdinalSet, Resources, Result, Sorter, detached};
use crate::plan::Plan;
use crate::source::OpenSource;

/// What becomes of the source's rows if they do not fit in memory.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Overflow {
    /// They go to a temp file.
    Spill,
    /// They are let go, and the source is read again if they are needed.
    Discard,
}

/// One batch of the source, with its keys.
struct KeyedBatch {
    lane: usize,
    rows: AlignedBatch,
    keys: KeyBatch<Ordinal>,
    /// Of the lane, up to the end of this batch.
    digest: KeyDigest,
}

/// What has been read of one lane.
#[derive(Clone, Default)]
struct ReadLane {
    digest: KeyDigest,
    held: Vec<RecordBatch>,
    spilled: Vec<Extent>,
}

/// Reads all `lanes` of `source` to their end.
pub(crate) async fn read_source(
    plan: &Arc<Plan>,
    source: &Arc<OpenSource>,
    lanes: Vec<Lane<AlignedBatch>>,
    overflow: Overflow,
    resources: &Resources,
) -> Result<(SourceKeys, SourceRows)> {
    let (memory, file) = (resources.memory, resources.spill.file());
    let mut read = vec![ReadLane::default(); lanes.len()];
    let lanes = lanes.into_iter().enumerate();
    let mut batches = resources.tasks.interleave(
        lanes
            .map(|(number, lane)| with_keys(plan, number, lane))
            .collect(),
    );
    let (mut keys, mut bytes) = (Sorter::new(memory.keys(), resources), 0);
    while let Some(batch) = batches.try_next().await? {
        keys.push(batch.keys).await?;
        bytes += batch.rows.cost;
        read[batch.lane].digest = batch.digest;
        read[batch.lane].held.push(batch.rows.values);
        for lane in read.iter_mut().filter(|_| bytes > memory.source_rows()) {
            for values in std::mem::take(&mut lane.held) {
                if overflow == Overflow::Spill {
                    lane.spilled.push(file.write(values).await?);
                }
            }
        }
    }
    let lane_rows: Vec<_> = read.iter().map(|lane| lane.digest.rows).collect();
    let keys = SourceKeys {
        sorted: keys.finish().await?,
        dropped: OrdinalSet::new(&lane_rows),
        lane_rows,
    };
    let read = read.into_iter();
    let rows = match overflow {
        _ if bytes <= memory.source_rows() => {
            SourceRows::Held(HeldRows::new(read.map(|lane| lane.held)))
        }
        Overflow::Spill => SourceRows::Spilled(file, read.map(|lane| lane.spilled).collect()),
        Overflow::Discard => {
            SourceRows::Discarded(Arc::clone(source), read.map(|lane| lane.digest).collect())
        }
    };
    Ok((keys, rows))
}

fn with_keys(plan: &Arc<Plan>, number: usize, lane: Lane<AlignedBatch>) -> Lane<KeyedBatch> {
    let (plan, mut digest) = (Arc::clone(plan), KeyDigest::default());
    let flags = plan.inherited.iter().map(|column| column.absent);
    let ranks: Vec<_> = plan.latest_by.iter().copied().chain(flags).collect();
    let batches = lane.map(move |rows| {
        let rows = rows?;
        let positions = digest.rows..digest.rows + rows.values.num_rows() as u64;
        // The keys outlive their batch, whose columns may all lie in one buffer.
        let own = |columns| {
            canonical_columns(&rows.values, columns)
                .iter()
                .map(detached)
                .collect()
        };
        let mut keys = KeyBatch::with_ranks(
            &positions.map(|row| Ordinal::new(number, row)).collect(),
            own(&plan.source_keys),
            own(&ranks),
        )?;
        digest = digest.after(&plan, &rows.values, keys.hashes())?;
        let strict = keys.keys().iter().enumerate();
        let strict = strict.filter(|(key, _)| !plan.spec.nulls_match(*key));
        let complete = strict.fold(None, |complete, (_, key)| {
            NullBuffer::union(complete.as_ref(), key.nulls())
        });
        if let Some(complete) = complete {
            keys = keys.filter(&BooleanArray::new(complete.into_inner(), None))?;
        }
        Ok(KeyedBatch {
            lane: number,
            rows,
            keys,
            digest,
        })
    });
    batches.boxed()
}
