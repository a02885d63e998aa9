//! An opened source, which the stages read in aligned lanes.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::common::stats::Precision;
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::{StreamExt, TryStreamExt, stream};

use super::bad_rows::BadRows;
use super::intake::{Intake, positions_slot};
use super::ledger::{Ledger, Numbering};
use super::provider::{FnProvider, Origin};
use super::same_schema::same_columns;
use super::steps::{SourceStep, Steps};
use super::{Opening, Source};
use crate::align::{AlignedBatch, Aligner};
use crate::base::{
    BATCH_ROWS, BatchStream, Error, ErrorKind, ExtraColumns, Lane, Memory, Result, SESSION,
    array_bytes, bail, capped, coalesced, detached, error, even_runs, lazily, with_schema,
};
use crate::expr::Parameters;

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

    /// Has the source go through a merge's `steps` after its own, unless it is open already.
    pub(crate) fn end_with(&mut self, steps: Vec<SourceStep>, parameters: &Parameters) {
        if let Some(source) = &mut self.source {
            source.merge_steps = (steps, parameters.clone());
        }
    }

    pub(crate) async fn get(&mut self, opening: &Opening<'_>) -> Result<Arc<OpenSource>> {
        if let Some(source) = self.source.take() {
            let opened = source.open(self.replay, opening).await?;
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
    /// Two scans can be expected to give the rows in one order.
    pub(crate) keeps_order: bool,
    pub(super) hint: Precision<usize>,
    pub(super) steps: Arc<Steps>,
    pub(super) origin: Option<Origin>,
    pub(super) is_part: bool,
    pub(super) bad_rows: Arc<BadRows>,
    pub(super) extra_columns: ExtraColumns,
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
            steps: Arc::new(Steps::new(provider.schema().fields())),
            provider,
            replayable: true,
            resident: false,
            has_schema: true,
            keeps_order: true,
            hint: Precision::Absent,
            origin: None,
            is_part: false,
            bad_rows: Arc::default(),
            extra_columns: ExtraColumns::Refuse,
        }
    }

    /// The columns after the source's steps, and then those that tell where a value is absent.
    pub(crate) fn schema(&self) -> SchemaRef {
        Arc::clone(&self.steps.schema)
    }

    /// What the provider is told of the source's filters.
    pub(crate) fn pushed_filters(&self) -> Result<Vec<Expr>> {
        let all: Vec<_> = self.steps.pushed.iter().collect();
        let support = self
            .provider
            .supports_filters_pushdown(&all)
            .map_err(source_error)?;
        let used = all.into_iter().zip(support);
        let used = used.filter(|(_, support)| *support != TableProviderFilterPushDown::Unsupported);
        Ok(used.map(|(filter, _)| filter.clone()).collect())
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
        let rows = match known.num_rows {
            Precision::Absent => self.hint,
            rows if self.steps.has_filter() => rows.to_inexact(),
            rows => rows,
        };
        Ok((rows, known.total_byte_size))
    }

    pub(crate) async fn row_count(&self) -> Result<Option<u64>> {
        Ok(self.size().await?.0.get_value().map(|rows| *rows as u64))
    }

    /// Scans and aligns the source. Its order is that of the lanes, one after the other.
    pub(crate) async fn lanes(
        &self,
        aligner: &Arc<Aligner>,
        memory: Memory,
    ) -> Result<(Vec<Lane<AlignedBatch>>, Arc<Ledger>)> {
        let (columns, filters) = (
            Intake::needs(&self.steps, aligner).0,
            self.pushed_filters()?,
        );
        let plan = self
            .provider
            .scan(&*SESSION, Some(&columns), &filters, None);
        let plan = plan.await.map_err(source_error)?;
        let ledger = self.ledger(plan.as_ref(), aligner, memory);
        let intake = Arc::new(Intake::new(
            &self.steps,
            aligner,
            ledger,
            self.extra_columns,
        ));
        let is_plain = self.steps.steps.is_empty();
        let (cap, resident) = (memory.batch(), self.resident && is_plain);
        // Columns that are not read may share a buffer with those that are.
        let read: BTreeSet<_> = aligner.inputs().iter().collect();
        let detaches = !resident && (!is_plain || read.len() < self.schema().fields().len());
        let borrowed = if resident {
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
        // Computed values may be far wider than what they come from.
        let most_rows = match is_plain {
            true => BATCH_ROWS * scale,
            false => (cap / 512).clamp(64, BATCH_ROWS),
        };
        let lanes = intake.ledger.lanes.iter().map(|run| {
            let parts = run.iter().map(|&partition| {
                let plan = Arc::clone(&plan);
                let batches = lazily(async move {
                    let batches = plan.execute(partition, SESSION.task_ctx());
                    Ok(checked(batches.map_err(source_error)?, plan.schema()))
                });
                taken_in(
                    Arc::clone(&intake),
                    partition,
                    capped(batches, cap * scale, most_rows),
                )
            });
            let aligned = stream::iter(parts.collect::<Vec<_>>()).flatten();
            let aligned = aligned.map(move |batch| match batch? {
                batch if detaches => {
                    let columns = batch.columns().iter().map(detached).collect();
                    with_schema(batch.schema(), columns, batch.num_rows())
                }
                batch => Ok(batch),
            });
            let aligned = match (resident, is_plain) {
                (true, _) => aligned.boxed(),
                (_, true) => coalesced(aligned.boxed(), cap),
                _ => coalesced(capped(aligned.boxed(), cap, BATCH_ROWS), cap),
            };
            let borrowed = borrowed.clone();
            aligned
                .map_ok(move |batch| with_cost(batch, &borrowed))
                .boxed()
        });
        Ok((lanes.collect(), Arc::clone(&intake.ledger)))
    }

    fn ledger(&self, plan: &dyn ExecutionPlan, aligner: &Aligner, memory: Memory) -> Ledger {
        let partitions = plan.output_partitioning().partition_count();
        let numbering = match positions_slot(&self.steps) {
            _ if self.is_part => Numbering::None,
            Some(_) => Numbering::Given,
            None => Numbering::Counted,
        };
        let spared_by = aligner.keys.iter().filter(|_| aligner.acts_by_source);
        let ledger = Ledger::new(
            &self.bad_rows,
            (numbering, self.origin.clone()),
            even_runs((0..partitions).collect(), memory.lanes, |_| 1),
            spared_by
                .map(|key| aligner.name(*key).to_string())
                .collect(),
        );
        for partition in (0..partitions).filter(|_| self.resident) {
            let known = plan.partition_statistics(Some(partition));
            if let Ok(Precision::Exact(rows)) = known.map(|known| known.num_rows) {
                ledger.count(partition, rows as u64);
            }
        }
        ledger
    }
}

/// The good rows of one `partition`, aligned.
fn taken_in(intake: Arc<Intake>, partition: usize, batches: BatchStream) -> BatchStream {
    let start = (intake, batches, 0);
    let aligned = stream::try_unfold(start, move |(intake, mut batches, mut before)| async move {
        while let Some(batch) = batches.try_next().await? {
            let rows = batch.num_rows() as u64;
            let aligned = intake.take(partition, before, batch).await?;
            before += rows;
            // A source in memory never waits, so this is where a cancel gets its chance.
            tokio::task::yield_now().await;
            if aligned.num_rows() > 0 {
                return Ok(Some((aligned, (intake, batches, before))));
            }
        }
        intake.ledger.count(partition, before);
        Ok(None)
    });
    aligned.boxed()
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
