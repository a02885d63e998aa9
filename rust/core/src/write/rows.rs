//! Writes whole rows into new fragments, keeping their order.

use arrow::array::RecordBatch;
use futures::channel::mpsc;
use futures::future::{BoxFuture, try_join_all};
use futures::stream::FuturesOrdered;
use futures::{StreamExt, TryStreamExt};

use crate::base::{
    BatchStream, Counter, Resources, Result, SMALL_BYTES, SMALL_ROWS, bail, batch_bytes, stream_of,
    u64_values, unfold_to_end,
};
use crate::storage::{FileWriter, NewFragment};

/// What has become of a lane's rows.
pub(crate) enum WrittenLane {
    Fragments(Vec<NewFragment>),
    /// Too few rows for a file of their own, which will share one with their neighbours.
    Pending(Vec<RecordBatch>),
}

/// Takes batches with all the table's columns, in their working types.
#[derive(Clone)]
pub(crate) struct RowWriter {
    pub(super) files: FileWriter,
    pub(super) max_rows_per_file: usize,
    pub(super) rows_written: Counter,
    /// The batches have one more column, with the stable id that each row keeps.
    pub(super) keeps_row_ids: bool,
}

impl RowWriter {
    pub(crate) fn new(files: FileWriter, max_rows_per_file: usize, rows_written: Counter) -> Self {
        Self {
            files,
            max_rows_per_file,
            rows_written,
            keeps_row_ids: false,
        }
    }

    /// Writes the lanes in parallel, and returns the fragments in the lanes' order.
    pub(crate) async fn write(&self, lanes: Vec<BatchStream>) -> Result<Vec<NewFragment>> {
        self.finish(self.start(lanes).await?).await
    }

    /// Writes the lanes that are worth a file. With fewer lanes than writers, each is cut into segments.
    pub(super) async fn start(&self, lanes: Vec<BatchStream>) -> Result<Vec<WrittenLane>> {
        let Resources { memory, tasks, .. } = &self.files.resources;
        let writers = (memory.stream_writers() / lanes.len().max(1)).max(1);
        let lanes = lanes
            .into_iter()
            .map(|lane| tasks.spawn_to_end(self.clone().write_lane(lane, writers)));
        try_join_all(lanes.collect::<Vec<_>>()).await
    }

    /// Writes the pending rows, and returns all fragments in the order of their lanes.
    pub(super) async fn finish(&self, lanes: Vec<WrittenLane>) -> Result<Vec<NewFragment>> {
        let (mut fragments, mut pending) = (Vec::new(), Vec::new());
        for lane in lanes.into_iter().chain([WrittenLane::Fragments(vec![])]) {
            match lane {
                WrittenLane::Pending(batches) => pending.extend(batches),
                WrittenLane::Fragments(written) => {
                    if !pending.is_empty() {
                        fragments.extend(
                            self.spawn_writer(stream_of(std::mem::take(&mut pending)))
                                .await?,
                        );
                    }
                    fragments.extend(written);
                }
            }
        }
        Ok(fragments)
    }

    async fn write_lane(self, lane: BatchStream, writers: usize) -> Result<WrittenLane> {
        let Resources { memory, tasks, .. } = &self.files.resources;
        let small_bytes = SMALL_BYTES.min(memory.backlog());
        let (mut lane, mut head, mut rows, mut bytes) = (lane.fuse(), Vec::new(), 0, 0);
        while rows < SMALL_ROWS && bytes < small_bytes {
            let Some(batch) = tasks.unless_stopped(lane.try_next()).await? else {
                return Ok(WrittenLane::Pending(head));
            };
            if batch.num_rows() > 0 {
                (rows, bytes) = (rows + batch.num_rows(), bytes + batch_bytes(&batch));
                head.push(batch);
            }
        }
        let lane = stream_of(head).chain(lane).boxed();
        let fragments = match writers {
            1 => self.write_files(lane).await,
            _ => self.write_segments(lane, writers).await,
        };
        fragments.map(WrittenLane::Fragments)
    }

    /// Cuts one stream into consecutive segments, each with a writer of its own. The stream runs
    /// ahead of the writers by a segment each. Segments grow, so a long stream makes large files.
    async fn write_segments(
        &self,
        mut lane: BatchStream,
        writers: usize,
    ) -> Result<Vec<NewFragment>> {
        let Resources { memory, tasks, .. } = &self.files.resources;
        let (mut fragments, mut running) = (Vec::new(), FuturesOrdered::new());
        let mut next = tasks.unless_stopped(lane.try_next()).await?;
        for segment in 0.. {
            if next.is_none() {
                break;
            }
            if running.len() == writers {
                fragments.extend(running.try_next().await?.into_iter().flatten());
            }
            let growth = 2 << (segment / writers).min(10);
            let most_rows = (SMALL_ROWS * growth).min(self.max_rows_per_file.max(2 * SMALL_ROWS));
            let most_bytes = (SMALL_BYTES * growth).min(memory.segment());
            let (sender, receiver) = mpsc::unbounded();
            running.push_back(self.spawn_writer(receiver.map(Ok).boxed()));
            let (mut rows, mut bytes) = (0, 0);
            while let Some(batch) = next.take_if(|batch| {
                rows == 0 || rows + batch.num_rows() <= most_rows && bytes < most_bytes
            }) {
                (rows, bytes) = (rows + batch.num_rows(), bytes + batch_bytes(&batch));
                if sender.unbounded_send(batch).is_err() {
                    // The writer has failed, and its task holds the reason.
                    running.try_concat().await?;
                    bail!(Internal, "a writer ended early");
                }
                next = tasks.unless_stopped(lane.try_next()).await?;
            }
        }
        fragments.extend(running.try_concat().await?);
        Ok(fragments)
    }

    fn spawn_writer(&self, rows: BatchStream) -> BoxFuture<'static, Result<Vec<NewFragment>>> {
        self.files
            .resources
            .tasks
            .spawn_to_end(self.clone().write_files(rows))
    }

    async fn write_files(self, input: BatchStream) -> Result<Vec<NewFragment>> {
        let counter = self.rows_written;
        let input = input
            .inspect_ok(move |batch| _ = counter.add(batch.num_rows()))
            .boxed();
        if !self.keeps_row_ids {
            return self.files.write_rows(input, self.max_rows_per_file).await;
        }
        let (rows, end) = unfold_to_end((input, Vec::new()), |(mut input, mut ids)| async move {
            let batch = input.try_next().await?;
            if let Some(batch) = &batch {
                ids.extend_from_slice(u64_values(batch, batch.num_columns() - 1));
            }
            Ok((batch, (input, ids)))
        });
        let mut fragments = self.files.write_rows(rows, self.max_rows_per_file).await?;
        let (_, ids) = end.get().await?;
        let mut rest = ids.as_slice();
        for fragment in &mut fragments {
            let own;
            (own, rest) = rest.split_at(fragment.rows());
            fragment.keep_row_ids(own);
        }
        Ok(fragments)
    }
}
