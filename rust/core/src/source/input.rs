//! An opened source, which the stages read in aligned lanes.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::common::stats::Precision;
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::ExecutionPlanProperties;
use futures::{StreamExt, TryStreamExt, stream};

use super::provider::Provider;
use super::{Source, parts};
use crate::align::Aligner;
use crate::batch::{
    BATCH_ROWS, BatchStream, capped, coalesced, detached, even_runs, lazily, with_schema,
};
use crate::call::Call;
use crate::error::{Error, ErrorKind, Result, bail};
use crate::exec::SESSION;
use crate::table::Table;

/// A source that is opened when an attempt first needs it, and then serves all attempts.
pub(crate) struct LazyInput {
    source: Option<Source>,
    input: Option<Arc<Input>>,
    replay: bool,
}

impl LazyInput {
    pub(crate) fn new(source: Source, replay: bool) -> Self {
        Self {
            source: Some(source),
            input: None,
            replay,
        }
    }

    pub(crate) async fn get(&mut self, call: &Call, table: &Table) -> Result<Arc<Input>> {
        if let Some(source) = self.source.take() {
            return Ok(Arc::clone(
                self.input
                    .insert(Arc::new(source.open(call, table, self.replay).await?)),
            ));
        }
        self.check_replayable()?;
        self.input
            .clone()
            .ok_or_else(|| crate::error::error!(Source, "the source could not be opened"))
    }

    pub(crate) fn check_replayable(&self) -> Result<()> {
        if self.input.as_ref().is_some_and(|input| !input.replayable) {
            bail!(
                CommitConflict,
                "another writer changed the table, and a one-shot stream cannot be retried, since its rows were \
                 not kept; pass a list of batches, a reader supplier or files, or for a merge leave spillForRetry on"
            );
        }
        Ok(())
    }
}

/// An opened source.
pub(crate) struct Input {
    pub(crate) name: &'static str,
    pub(crate) provider: Arc<dyn TableProvider>,
    pub(crate) replayable: bool,
    /// The caller holds the batches in memory, so keeping them costs nothing.
    pub(crate) resident: bool,
    /// False for an empty list of batches.
    pub(crate) has_schema: bool,
    pub(super) hint: Precision<usize>,
}

impl From<Provider> for Input {
    fn from(provider: Provider) -> Self {
        Self::new(provider.name, Arc::new(provider))
    }
}

/// An aligned batch, and the memory that holding on to it costs.
pub(crate) struct Aligned {
    pub(crate) batch: RecordBatch,
    pub(crate) cost: usize,
}

impl Input {
    pub(super) fn new(name: &'static str, provider: Arc<dyn TableProvider>) -> Self {
        Self {
            name,
            provider,
            replayable: true,
            resident: false,
            has_schema: true,
            hint: Precision::Absent,
        }
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        self.provider.schema()
    }

    /// The rows and bytes of the source, as far as they are known without reading it.
    pub(crate) async fn size(&self) -> Result<(Precision<usize>, Precision<usize>)> {
        let known = match self.provider.statistics() {
            Some(known) => Arc::new(known),
            None => self
                .provider
                .scan(&*SESSION, None, &[], None)
                .await
                .map_err(source_error)?
                .partition_statistics(None)?,
        };
        Ok((
            if known.num_rows == Precision::Absent {
                self.hint
            } else {
                known.num_rows
            },
            known.total_byte_size,
        ))
    }

    pub(crate) async fn row_count(&self) -> Result<Option<u64>> {
        Ok(self.size().await?.0.get_value().map(|rows| *rows as u64))
    }

    /// Scans and aligns the source. Its order is that of the lanes, one after the other.
    pub(crate) async fn lanes(
        &self,
        call: &Call,
        aligner: &Arc<Aligner>,
    ) -> Result<Vec<stream::BoxStream<'static, Result<Aligned>>>> {
        let plan = self
            .provider
            .scan(&*SESSION, Some(&aligner.projection()), &[], None)
            .await
            .map_err(source_error)?;
        let partitions = (0..plan.output_partitioning().partition_count()).collect();
        let (cap, resident) = (call.settings.memory.batch(), self.resident);
        // Columns that are not read may share a buffer with those that are.
        let detaches = !resident && aligner.projection().len() < self.schema().fields().len();
        let borrowed = if self.resident {
            aligner.shares_buffers()
        } else {
            vec![]
        };
        // A batch that is only passed on costs nothing, and a slice of it would be copied to be written.
        let scale = if resident && borrowed.iter().all(|shared| *shared) {
            4
        } else {
            1
        };
        let lanes = even_runs(partitions, call.settings.parallelism, |_| 1)
            .into_iter()
            .map(|run| {
                let plan = Arc::clone(&plan);
                let batches = stream::iter(run).flat_map(move |partition| {
                    let plan = Arc::clone(&plan);
                    lazily(async move {
                        Ok(checked(
                            plan.execute(partition, SESSION.task_ctx())
                                .map_err(source_error)?,
                            plan.schema(),
                        ))
                    })
                });
                let aligner = Arc::clone(aligner);
                let aligned = capped(batches.boxed(), cap * scale, BATCH_ROWS * scale).and_then(
                    move |batch| {
                        let aligned = aligner.align(&batch).and_then(|batch| {
                            if detaches {
                                with_schema(
                                    batch.schema(),
                                    batch.columns().iter().map(detached).collect(),
                                    batch.num_rows(),
                                )
                            } else {
                                Ok(batch)
                            }
                        });
                        async move {
                            // A source in memory never waits, so this is where a cancel gets its chance.
                            tokio::task::yield_now().await;
                            aligned
                        }
                    },
                );
                let borrowed = borrowed.clone();
                let aligned = if resident {
                    aligned.boxed()
                } else {
                    coalesced(aligned.boxed(), cap)
                };
                aligned
                    .map_ok(move |batch| Aligned::new(batch, &borrowed))
                    .boxed()
            });
        Ok(lanes.collect())
    }
}

impl Aligned {
    fn new(batch: RecordBatch, borrowed: &[bool]) -> Self {
        let owned = batch
            .columns()
            .iter()
            .enumerate()
            .filter(|(i, _)| borrowed.get(*i) != Some(&true));
        Self {
            cost: owned
                .map(|(_, column)| crate::batch::array_bytes(column))
                .sum(),
            batch,
        }
    }
}

pub(super) fn source_error(cause: DataFusionError) -> Error {
    Error::caused_by(ErrorKind::Source, &cause)
}

/// Holds a stream to the schema that its source declared.
pub(super) fn checked(stream: SendableRecordBatchStream, schema: SchemaRef) -> BatchStream {
    stream
        .map(move |batch| parts::same_columns(batch.map_err(source_error)?, &schema))
        .boxed()
}
