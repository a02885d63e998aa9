//! The tasks of a round: routing either side into blocks, and running one partition.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Fields, Schema};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use super::blocks::{BlockSide, Router, block_fields, unpack};
use super::{ClusterCall, LastStage, Participant, PartitionResult, RoundContext};
use crate::align::{Aligner, canonical};
use crate::base::{AddressSet, BatchStream, Counter, Result, to_datafusion, with_schema};
use crate::commit::PreparedChange;
use crate::matching::{hash_keys, scan_keys};
use crate::run::insert::Insert;
use crate::run::retry::Preparer;
use crate::run::stages::MergeStages;
use crate::source::{LazySource, Source};
use crate::storage::Snapshot;

impl ClusterCall {
    async fn task<T: Send + 'static, F: Future<Output = Result<T>> + Send>(
        self,
        context: RoundContext,
        work: impl FnOnce(Executor) -> F + Send + 'static,
    ) -> Result<T> {
        self.run(move |call| {
            let task = async move {
                let execution = Arc::clone(&call.execution);
                let base = execution.table.at(context.version).await?;
                execution
                    .unless_stopped(work(Executor {
                        call,
                        base,
                        context,
                    }))
                    .await
            };
            task.boxed()
        })
        .await
    }

    /// Cuts source rows into blocks, keeping their order. The rows are held in memory.
    pub async fn route_source(
        self,
        context: RoundContext,
        source: Source,
        partitions: usize,
    ) -> Result<RecordBatch> {
        self.task(context, move |executor| {
            executor.route_source(source, partitions)
        })
        .await
    }

    /// Cuts the keys of one of a round's scans into blocks, and counts the rows that it read.
    pub async fn route_target(
        self,
        context: RoundContext,
        scan: &[u8],
        partitions: usize,
    ) -> Result<(RecordBatch, u64)> {
        let rows = AddressSet::from_bytes(scan)?;
        self.task(context, move |executor| {
            executor.route_target(rows, partitions)
        })
        .await
    }

    /// Runs one partition, and returns its result for the driver. For a merge, `source` has one binary
    /// column, with the partition's target blocks and then its source blocks in order. For an insert
    /// it has the rows.
    pub async fn run_partition(self, context: RoundContext, source: Source) -> Result<Vec<u8>> {
        self.task(context, move |executor| executor.run_partition(source))
            .await
    }
}

/// One task of a round.
struct Executor {
    call: Participant,
    base: Snapshot,
    context: RoundContext,
}

impl Executor {
    /// All of a source in order, with its columns in the types of `fields`.
    async fn rows(&self, source: Source, fields: &Fields) -> Result<BatchStream> {
        let execution = &self.call.execution;
        let source = execution
            .open(&mut LazySource::new(source.into_part(), false), &self.base)
            .await?;
        let (given, mut aligner) = (source.schema(), Aligner::default());
        for (column, field) in fields.iter().enumerate().take(given.fields().len()) {
            aligner.add(given.fields(), column, field)?;
        }
        let (lanes, _) = source
            .lanes(&Arc::new(aligner), execution.resources.memory)
            .await?;
        Ok(stream::iter(lanes)
            .flatten()
            .map_ok(|aligned| aligned.values)
            .boxed())
    }

    async fn route_source(self, source: Source, partitions: usize) -> Result<RecordBatch> {
        let (plan, mut router) = (
            self.call.plan(&self.base, self.context).await?,
            Router::new(partitions),
        );
        let mut batches = self.rows(source, &self.call.source_fields).await?;
        while let Some(batch) = batches.try_next().await? {
            let keys = plan
                .source_keys
                .iter()
                .map(|&position| Ok(canonical(&plan.aligner.align_one(position, &batch)?)));
            router.add(
                &batch,
                &hash_keys(&keys.collect::<Result<Vec<_>>>()?, batch.num_rows())?,
            )?;
        }
        router.into_blocks(BlockSide::Source)
    }

    async fn route_target(self, rows: AddressSet, partitions: usize) -> Result<(RecordBatch, u64)> {
        let (plan, mut router) = (
            self.call.plan(&self.base, self.context).await?,
            Router::new(partitions),
        );
        let rows_scanned = Counter::default();
        let mut batches = scan_keys(
            &plan,
            &rows,
            self.call.execution.resources.memory,
            &rows_scanned,
        );
        while let Some(keys) = batches.try_next().await? {
            router.add_keys(&keys)?;
        }
        Ok((router.into_blocks(BlockSide::Target)?, rows_scanned.get()))
    }

    async fn run_partition(self, source: Source) -> Result<Vec<u8>> {
        let execution = &self.call.execution;
        let change = if self.call.merge().is_some() {
            self.merge(source).await?
        } else {
            let source = LazySource::new(source.into_part(), false);
            Insert {
                execution: Arc::clone(execution),
                source,
                overwrite: false,
            }
            .prepare(&self.base)
            .await?
            .0
        };
        let result = PartitionResult {
            change,
            bytes_spilled: execution.resources.spill.bytes_written.get(),
        }
        .into_bytes()?;
        // From here on the driver answers for the files.
        execution.files.keep_all();
        Ok(result)
    }

    async fn merge(&self, blocks: Source) -> Result<PreparedChange> {
        let (execution, plan) = (
            &self.call.execution,
            self.call.plan(&self.base, self.context).await?,
        );
        let blocks = self.rows(blocks, &block_fields()).await?;
        let (target, rows) =
            unpack(blocks, !plan.by_source.is_empty(), &execution.resources).await?;
        let schema = Arc::new(Schema::new(self.call.source_fields.clone()));
        let named = Arc::clone(&schema);
        let rows = rows.map(move |batch| {
            let batch = batch?;
            with_schema(
                Arc::clone(&named),
                batch.columns().to_vec(),
                batch.num_rows(),
            )
        });
        let source = Source::one_shot(to_datafusion(schema, rows.boxed())).into_part();
        let source = execution
            .open(&mut LazySource::new(source, false), &self.base)
            .await?;
        let stages = MergeStages::new(execution, plan, source);
        match self.context.last_stage {
            LastStage::Match => stages.look_up(target).await,
            LastStage::Decide => {
                let counts = stages.count(target).await?;
                Ok(PreparedChange {
                    base_version: self.base.version(),
                    counts,
                    ..PreparedChange::default()
                })
            }
            LastStage::Write => Ok(stages.prepare(target).await?.0),
        }
    }
}
