//! Writes whole rows into new fragments, keeping their order.

use std::sync::{Arc, Mutex};

use arrow::array::{RecordBatch, new_null_array};
use futures::channel::mpsc;
use futures::future::try_join_all;
use futures::stream::FuturesOrdered;
use futures::{StreamExt, TryStreamExt, stream};

use lance_table::format::{Fragment, RowIdMeta};
use lance_table::rowids::{RowIdSequence, write_row_ids};

use super::data::write_data;
use crate::align::{Layout, to_stored};
use crate::batch::{BatchStream, array_bytes, batch_bytes, stream_of, u64_values, unnamed};
use crate::call::{Call, lock};
use crate::error::Result;

/// A lane with fewer rows and bytes than this shares a file with its neighbours.
pub(crate) const SMALL_ROWS: usize = 64 * 1024;
pub(crate) const SMALL_BYTES: usize = 8 << 20;

/// The outcome of a lane.
pub(crate) enum Written {
    Fragments(Vec<Fragment>),
    /// Too few rows for a file of their own.
    Pending(Vec<RecordBatch>),
}

/// Takes batches with all the table's columns, in their working types.
#[derive(Clone)]
pub(crate) struct RowWriter {
    pub(crate) call: Arc<Call>,
    pub(crate) layout: Arc<Layout>,
    pub(crate) sync: bool,
    /// Only checks the rows.
    pub(crate) dry_run: bool,
    /// The batches have one more column, with the stable id that each row keeps.
    pub(crate) keeps_row_ids: bool,
}

impl RowWriter {
    /// Fills in NULL for the table's columns that are not among a stream's `columns`.
    pub(crate) fn widen(&self, input: BatchStream, columns: Vec<usize>) -> BatchStream {
        let fields = self.layout.working.clone();
        let positions: Arc<[_]> = (0..fields.len())
            .map(|column| columns.iter().position(|c| *c == column))
            .collect();
        let missing = fields
            .iter()
            .zip(positions.iter())
            .filter(|(_, position)| position.is_none());
        let null_width: usize = missing
            .map(|(field, _)| array_bytes(&new_null_array(field.data_type(), 1)))
            .sum();
        let step = (self.call.settings.memory.batch() / null_width.max(1)).max(1);
        let widened = input.map_ok(move |batch| {
            let (fields, positions) = (fields.clone(), Arc::clone(&positions));
            stream::iter((0..batch.num_rows()).step_by(step)).map(move |start| {
                let rows = step.min(batch.num_rows() - start);
                let columns = fields
                    .iter()
                    .zip(positions.iter())
                    .map(|(field, position)| match position {
                        Some(position) => batch.column(*position).slice(start, rows),
                        None => new_null_array(field.data_type(), rows),
                    });
                unnamed(columns.collect(), rows)
            })
        });
        widened.try_flatten().boxed()
    }

    /// Starts writing the lanes in parallel. With fewer lanes than writers, each lane fans out.
    pub(crate) fn start(
        &self,
        lanes: Vec<BatchStream>,
    ) -> impl Future<Output = Result<Vec<Written>>> + use<> {
        let writers = (self.call.settings.memory.stream_writers() / lanes.len().max(1)).max(1);
        let tasks = lanes.into_iter().map(|lane| {
            self.call
                .spawn_to_end(self.clone().write_lane(lane, writers))
        });
        try_join_all(tasks.collect::<Vec<_>>())
    }

    /// Writes the pending rows, and returns all fragments in the order of their lanes.
    pub(crate) async fn finish(&self, lanes: Vec<Written>) -> Result<Vec<Fragment>> {
        let (mut fragments, mut pending) = (Vec::new(), Vec::new());
        for lane in lanes.into_iter().chain([Written::Fragments(vec![])]) {
            match lane {
                Written::Pending(batches) => pending.extend(batches),
                Written::Fragments(written) => {
                    if !pending.is_empty() {
                        let rows = stream_of(std::mem::take(&mut pending));
                        fragments.extend(
                            self.call
                                .spawn_to_end(self.clone().write_files(rows))
                                .await?,
                        );
                    }
                    fragments.extend(written);
                }
            }
        }
        Ok(fragments)
    }

    async fn write_lane(self, lane: BatchStream, writers: usize) -> Result<Written> {
        let small_bytes = SMALL_BYTES.min(self.call.settings.memory.backlog());
        let (mut lane, mut head, mut rows, mut bytes) = (lane.fuse(), Vec::new(), 0, 0);
        while rows < SMALL_ROWS && bytes < small_bytes || self.dry_run {
            let Some(batch) = self.call.unless_stopped(lane.try_next()).await? else {
                return Ok(Written::Pending(head));
            };
            if self.dry_run {
                to_stored(batch.columns(), &self.layout.stored)?;
            } else if batch.num_rows() > 0 {
                (rows, bytes) = (rows + batch.num_rows(), bytes + batch_bytes(&batch));
                head.push(batch);
            }
        }
        let lane = stream_of(head).chain(lane).boxed();
        let fragments = if writers == 1 {
            self.write_files(lane).await
        } else {
            self.fan_out(lane, writers).await
        };
        fragments.map(Written::Fragments)
    }

    /// Cuts one stream into consecutive segments, each with a writer of its own. The stream runs
    /// ahead of the writers by a segment each. Segments grow, so a long stream makes large files.
    async fn fan_out(&self, mut lane: BatchStream, writers: usize) -> Result<Vec<Fragment>> {
        let settings = &self.call.settings;
        let (mut fragments, mut running) = (Vec::new(), FuturesOrdered::new());
        let mut next = self.call.unless_stopped(lane.try_next()).await?;
        for segment in 0.. {
            if next.is_none() {
                break;
            }
            if running.len() == writers {
                fragments.extend(running.try_next().await?.into_iter().flatten());
            }
            let growth = 2 << (segment / writers).min(10);
            let most_rows =
                (SMALL_ROWS * growth).min(settings.max_rows_per_file.max(2 * SMALL_ROWS));
            let most_bytes = (SMALL_BYTES * growth).min(settings.memory.segment());
            let (sender, receiver) = mpsc::unbounded();
            running.push_back(
                self.call
                    .spawn_to_end(self.clone().write_files(receiver.map(Ok).boxed())),
            );
            let (mut rows, mut bytes) = (0, 0);
            while let Some(batch) = next.take_if(|batch| {
                rows == 0 || rows + batch.num_rows() <= most_rows && bytes < most_bytes
            }) {
                (rows, bytes) = (rows + batch.num_rows(), bytes + batch_bytes(&batch));
                if sender.unbounded_send(batch).is_err() {
                    // The writer has failed, and its task holds the reason.
                    running.try_concat().await?;
                    return Err(crate::error::error!(Internal, "a writer ended early"));
                }
                next = self.call.unless_stopped(lane.try_next()).await?;
            }
        }
        fragments.extend(running.try_concat().await?);
        Ok(fragments)
    }

    async fn write_files(self, input: BatchStream) -> Result<Vec<Fragment>> {
        let Self { call, layout, .. } = &self;
        let row_ids = Arc::new(Mutex::new(Vec::new()));
        let (counted, collected, keeps_row_ids) =
            (Arc::clone(call), Arc::clone(&row_ids), self.keeps_row_ids);
        let input = input.inspect_ok(move |batch| {
            counted.rows_written.add(batch.num_rows());
            if keeps_row_ids {
                lock(&collected).extend_from_slice(u64_values(batch, batch.num_columns() - 1));
            }
        });
        let columns: Vec<_> = (0..layout.working.len()).collect();
        let mut fragments = write_data(
            call,
            layout,
            &columns,
            input.boxed(),
            Some(call.settings.max_rows_per_file),
            self.sync,
        )
        .await?;
        if keeps_row_ids {
            let row_ids = lock(&row_ids);
            let mut rest = row_ids.as_slice();
            for fragment in &mut fragments {
                let own;
                (own, rest) = rest.split_at(fragment.physical_rows.unwrap_or(0));
                fragment.row_id_meta = Some(RowIdMeta::Inline(
                    write_row_ids(&RowIdSequence::from(own)).into(),
                ));
            }
        }
        Ok(fragments)
    }
}
