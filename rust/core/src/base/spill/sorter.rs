//! An external sort on a `u64` key, whose result can be read by key range.
//!
//! DataFusion's sort yields one stream, once. The stages here read their rows from several lanes,
//! more than once, and by ranges that another input dictates.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use tokio::task::{JoinHandle, spawn_blocking};

use super::SpillFile;
use super::in_memory::{pick, sorted_rows};
use super::sorted::{Chunk, Sortable, Sorted};
use crate::base::Resources;
use crate::base::batch::{batch_bytes, rows_within};
use crate::base::error::Result;
use crate::base::streams::Lane;

/// A sorted run is stored in about this many chunks, so that a range reads little beyond its ends.
const CHUNKS_PER_RUN: usize = 512;

/// Sorts a whole stream, holding up to `budget` bytes of it in memory.
pub(crate) async fn sort<B: Sortable>(
    mut input: Lane<B>,
    budget: usize,
    resources: Resources,
) -> Result<Arc<Sorted<B>>> {
    let mut sorter = Sorter::new(budget, &resources);
    while let Some(batch) = input.try_next().await? {
        sorter.push(batch).await?;
    }
    sorter.finish().await
}

/// Collects batches. Whenever they outgrow its budget, it writes them as a sorted run, so it
/// holds up to twice the budget meanwhile.
pub(crate) struct Sorter<B> {
    budget: usize,
    batch_bytes: usize,
    file: Arc<SpillFile>,
    held: Vec<RecordBatch>,
    held_bytes: usize,
    chunks: Vec<Chunk>,
    /// The run that is being written while the next one fills.
    writing: Option<JoinHandle<Result<Vec<Chunk>>>>,
    rows: PhantomData<B>,
}

impl<B: Sortable> Sorter<B> {
    pub(crate) fn new(budget: usize, resources: &Resources) -> Self {
        Self {
            budget,
            batch_bytes: resources.memory.batch(),
            file: resources.spill.file(),
            held: Vec::new(),
            held_bytes: 0,
            chunks: Vec::new(),
            writing: None,
            rows: PhantomData,
        }
    }

    pub(crate) async fn push(&mut self, batch: B) -> Result<()> {
        let batch = batch.into_batch();
        if batch.num_rows() > 0 {
            self.held_bytes += batch_bytes(&batch);
            self.held.push(batch);
        }
        if self.held_bytes > self.budget {
            self.spill().await?;
        }
        Ok(())
    }

    pub(crate) async fn finish(mut self) -> Result<Arc<Sorted<B>>> {
        if self.writing.is_some() {
            self.spill().await?;
            self.end_run().await?;
        }
        let sorted = Sorted::new(self.held, self.file, self.chunks, self.batch_bytes);
        Ok(Arc::new(sorted))
    }

    async fn end_run(&mut self) -> Result<()> {
        if let Some(run) = self.writing.take() {
            self.chunks.extend(run.await??);
        }
        Ok(())
    }

    async fn spill(&mut self) -> Result<()> {
        self.end_run().await?;
        let (batches, file) = (std::mem::take(&mut self.held), Arc::clone(&self.file));
        let rows = rows_within(&batches, (self.budget / CHUNKS_PER_RUN).max(8 << 10));
        let run = spawn_blocking(move || {
            let order = sorted_rows(&batches);
            let chunks = order.chunks(rows).map(|chunk| {
                Ok(Chunk {
                    keys: chunk[0].key..=chunk[chunk.len() - 1].key,
                    extent: file.write_blocking(&pick(&batches, chunk)?)?,
                })
            });
            chunks.collect::<Result<Vec<_>>>()
        });
        (self.writing, self.held_bytes) = (Some(run), 0);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use futures::{StreamExt, TryStreamExt, stream};
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::base::batch::{u64_column, u64_values, unnamed};

    struct Numbers(RecordBatch);

    impl Sortable for Numbers {
        fn into_batch(self) -> RecordBatch {
            self.0
        }

        fn from_batch(batch: RecordBatch) -> Self {
            Self(batch)
        }
    }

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
            let mut sorter = Sorter::new(budget, &Resources::for_test(1 << 17, 1));
            let mut expected: Vec<u64> = (0..30_000)
                .map(|_| random.random_range(0..distinct))
                .collect();
            // With few distinct keys, sorted batches interleave coarsely and are served as slices.
            expected.chunks_mut(7_500).for_each(<[u64]>::sort_unstable);
            for keys in expected.chunks(1_500) {
                let batch = unnamed(vec![u64_column(keys.to_vec())], keys.len())?;
                sorter.push(Numbers(batch)).await?;
            }
            let sorted = sorter.finish().await?;
            assert_eq!(sorted.is_spilled(), budget == 20_000);
            let lanes = sorted
                .even_ranges(3)
                .into_iter()
                .map(|range| sorted.stream(range, 30_000));
            let batches: Vec<_> = stream::iter(lanes).flatten().try_collect().await?;
            let actual: Vec<u64> = batches
                .iter()
                .flat_map(|batch| u64_values(&batch.0, 0).to_vec())
                .collect();
            expected.sort_unstable();
            assert_eq!(actual, expected);
        }
        Ok(())
    }

    /// The one thread for blocking work is taken, so a sorter that goes on has used the worker.
    #[test]
    fn spilling_leaves_the_worker_free() {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.max_blocking_threads(1).build().unwrap();
        runtime.block_on(async {
            let (release, held) = std::sync::mpsc::channel::<()>();
            tokio::task::spawn_blocking(move || held.recv());
            let resources = Resources::for_test(1 << 20, 1);
            let mut sorter = Sorter::new(0, &resources);
            let batch = unnamed(vec![u64_column(vec![2, 1])], 2).unwrap();
            sorter.push(Numbers(batch)).await.unwrap();
            let mut finish = Box::pin(sorter.finish());

            assert!(futures::poll!(&mut finish).is_pending());
            assert_eq!(resources.spill.bytes_written.get(), 0);

            drop(release);
            finish.await.unwrap();
            assert!(resources.spill.bytes_written.get() > 0);
        });
    }
}
