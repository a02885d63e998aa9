//! Passes the source's rows on to the writers while they are still being read for the match.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::channel::mpsc;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Semaphore;

use crate::align::AlignedBatch;
use crate::base::{BatchStream, Counter, Lane, Memory};

/// Returns the `lanes`, and for each a stream of its `columns` that fills as the lane is read. A lane
/// runs ahead of its copy freely while the source is held in memory anyway, and then by a backlog.
pub(crate) fn with_copies(
    lanes: Vec<Lane<AlignedBatch>>,
    columns: &[usize],
    memory: Memory,
) -> (Vec<Lane<AlignedBatch>>, Vec<BatchStream>) {
    let (capacity, read) = (
        memory
            .backlog()
            .min(Semaphore::MAX_PERMITS)
            .min(u32::MAX as usize),
        Counter::default(),
    );
    let pairs = lanes.into_iter().map(|lane| {
        let (sender, copy) = mpsc::unbounded();
        let start = (
            lane,
            sender,
            Arc::new(Semaphore::new(capacity)),
            read.clone(),
        );
        let lane = stream::try_unfold(start, move |(mut lane, sender, room, read)| async move {
            let Some(batch) = lane.try_next().await? else {
                return Ok(None);
            };
            let is_held = read.add(batch.cost) <= memory.source_rows() as u64;
            let cost = if is_held { 0 } else { batch.cost.min(capacity) };
            let permit = Arc::clone(&room).acquire_many_owned(cost as u32).await;
            // A writer that has ended reports its own failure.
            _ = sender.unbounded_send((batch.values.clone(), permit));
            Ok(Some((batch, (lane, sender, room, read))))
        });
        let columns = columns.to_vec();
        let copy = copy.map(move |(batch, _): (RecordBatch, _)| Ok(batch.project(&columns)?));
        (lane.boxed(), copy.boxed())
    });
    pairs.unzip()
}
