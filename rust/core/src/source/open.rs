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

use super::Source;
use super::provider::FnProvider;
use super::same_schema::same_columns;
use crate::align::{AlignedBatch, Aligner};
use crate::base::{
    BATCH_ROWS, BatchStream, Error, ErrorKind, ExtraColumns, Lane, Memory, Resources, Result,
    SESSION, array_bytes, bail, capped, coalesced, detached, error, even_runs, lazily, with_schema,
};
use crate::storage::StoredTable;

/// A source that is opened when an attempt first needs it, and then serves all attempts.
pub(crate) struct LazySource {
    source: Option<Source>,
    opened: Option<Arc<OpenSource>>,
    replay: bool,
}

impl LazySource {
    pub(crate) fn new(source: Source, replay: bool) -> Self {
        Self {
            source: Some(source),
            opened: None,
            replay,
        }
    }

    pub(crate) async fn get(
        &mut self,
        table: &StoredTable,
        extra_columns: ExtraColumns,
        resources: &Resources,
    ) -> Result<Arc<OpenSource>> {
        if let Some(source) = self.source.take() {
            let opened = source
                .open(
                    table,
                    self.replay,
                    extra_columns,
                    resources.memory,
                    &resources.spill,
                )
                .await?;
            return Ok(Arc::clone(self.opened.insert(Arc::new(opened))));
        }
        self.check_replayable()?;
        self.opened
            .clone()
            .ok_or_else(|| error!(Source, "the source could not be opened"))
    }

    /// Fails if the source has been opened, and cannot be scanned again.
    pub(crate) fn check_replayable(&self) -> Result<()> {
        if self
            .opened
            .as_ref()
            .is_some_and(|opened| !opened.replayable)
        {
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
pub(crate) struct OpenSource {
    pub(crate) name: &'static str,
    pub(crate) provider: Arc<dyn TableProvider>,
    pub(crate) replayable: bool,
    /// The caller holds the batches in memory, so keeping them costs nothing.
    pub(crate) resident: bool,
    /// False for an empty list of batches.
    pub(crate) has_schema: bool,
    pub(super) hint: Precision<usize>,
}

impl From<FnProvider> for OpenSource {
    fn from(provider: FnProvider) -> Self {
        Self::new(provider.name, Arc::new(provider))
    }
}

impl OpenSource {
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
        aligner: &Arc<Aligner>,
        memory: Memory,
    ) -> Result<Vec<Lane<AlignedBatch>>> {
        let plan = self
            .provider
            .scan(&*SESSION, Some(&aligner.projection()), &[], None)
            .await
            .map_err(source_error)?;
        let partitions = (0..plan.output_partitioning().partition_count()).collect();
        let (cap, resident) = (memory.batch(), self.resident);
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
        let lanes = even_runs(partitions, memory.lanes, |_| 1)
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
                    .map_ok(move |batch| with_cost(batch, &borrowed))
                    .boxed()
            });
        Ok(lanes.collect())
    }
}

/// `borrowed` tells for each column whether it lies in the caller's buffers.
fn with_cost(values: RecordBatch, borrowed: &[bool]) -> AlignedBatch {
    let columns = values.columns().iter().enumerate();
    let owned = columns.filter(|(position, _)| borrowed.get(*position) != Some(&true));
    AlignedBatch {
        cost: owned.map(|(_, column)| array_bytes(column)).sum(),
        values,
    }
}

pub(super) fn source_error(cause: DataFusionError) -> Error {
    Error::caused_by(ErrorKind::Source, &cause)
}

/// Holds a stream to the schema that its source declared.
pub(super) fn checked(stream: SendableRecordBatchStream, schema: SchemaRef) -> BatchStream {
    stream
        .map(move |batch| same_columns(batch.map_err(source_error)?, &schema))
        .boxed()
}
