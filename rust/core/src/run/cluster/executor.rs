//! The tasks of a round: probing, routing rows into blocks, and running one partition.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::{DataType, Field};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use tokio::io::AsyncWriteExt;

use super::blocks::{BlockKind, Router, remainder_of, source_rows, to_block, unpack};
use super::narrow::key_columns;
use super::remainder::RemainderCuts;
use super::round::{PartitionJob, PartitionResult, RoundContext};
use super::{ClusterCall, Participant, source_of};
use crate::align::{Aligner, canonical};
use crate::base::{AddressSet, BatchStream, Counter, Lane, Result, Sortable, error, to_datafusion};
use crate::commit::PreparedChange;
use crate::matching::{MatchTarget, hash_keys, scan_keys};
use crate::plan::{MergeSpec, Plan, WriteMode};
use crate::reader::TargetReader;
use crate::run::insert::Insert;
use crate::run::retry::Preparer;
use crate::run::stages::MergeStages;
use crate::source::{LazySource, Source};
use crate::storage::Snapshot;
use crate::write::{Remainder, write_remainder};

/// One block for each partition, which is empty if that gets no rows.
type RoutedBlocks = Vec<Vec<u8>>;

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

    /// Finds the rows of a `scan` that have one of the `keys`, and counts the rows that it read.
    pub async fn probe(
        self,
        context: RoundContext,
        keys: Vec<Vec<u8>>,
        scan: &[u8],
    ) -> Result<(Vec<u8>, u64)> {
        let rows = AddressSet::from_bytes(scan)?;
        self.task(context, move |executor| executor.probe(keys, rows))
            .await
    }

    /// Cuts the rows of some source `blocks` by their keys, keeping their order.
    pub async fn route_source(
        self,
        context: RoundContext,
        blocks: Vec<Vec<u8>>,
        partitions: usize,
    ) -> Result<RoutedBlocks> {
        self.task(context, move |executor| {
            executor.route_source(blocks, partitions)
        })
        .await
    }

    /// Cuts the keys of one of a round's scans, and counts the rows that it read.
    pub async fn route_target(
        self,
        context: RoundContext,
        scan: &[u8],
        partitions: usize,
    ) -> Result<(RoutedBlocks, u64)> {
        let rows = AddressSet::from_bytes(scan)?;
        self.task(context, move |executor| {
            executor.route_target(rows, partitions)
        })
        .await
    }

    /// Cuts a `block` that the partition `sender` of a merge has left, as the driver's `cuts` say.
    pub fn route_remainder(block: Vec<u8>, cuts: &[u8], sender: usize) -> Result<RoutedBlocks> {
        let cuts = RemainderCuts::from_bytes(cuts)?;
        let Remainder::Updates(updates) = remainder_of(&block)? else {
            let mut blocks = vec![Vec::new(); cuts.partitions()];
            blocks[cuts.of_rows(sender)] = block;
            return Ok(blocks);
        };
        let (mut router, addresses) = (Router::new(cuts.partitions()), updates.addresses());
        let partitions = addresses.iter().map(|row| cuts.of_update(row));
        router.add(&updates.into_batch(), partitions)?;
        router.into_blocks(BlockKind::Updates)
    }

    /// Runs one partition, and returns its result for the driver. `blocks` has one binary column, with
    /// any of the target first and those of the source in order. A remainder goes to the file `spool`,
    /// each block after its length in four bytes.
    pub async fn run_partition(
        self,
        context: RoundContext,
        blocks: Source,
        spool: Option<PathBuf>,
    ) -> Result<Vec<u8>> {
        self.task(context, move |executor| {
            executor.run_partition(blocks, spool)
        })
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
    /// The merge as a partition runs it.
    async fn plan(&self) -> Result<Arc<Plan>> {
        let spec = self.call.spec()?;
        let spec = MergeSpec {
            write_mode: match self.context.job {
                PartitionJob::MoveRows => Some(WriteMode::RewriteRows),
                PartitionJob::RewriteColumns => Some(WriteMode::RewriteColumns),
                _ => spec.write_mode,
            },
            // It reads its blocks once, so it must be free to spill them.
            spill_for_retry: Some(true),
            // The driver judges the deletions of all partitions together.
            max_deleted_rows: None,
            ..spec.clone()
        };
        self.call.plan(spec, &self.base, self.context).await
    }

    async fn probe(self, keys: Vec<Vec<u8>>, rows: AddressSet) -> Result<(Vec<u8>, u64)> {
        let (call, merge) = (&self.call, self.plan().await?);
        let schema = Arc::new(call.source.project(&key_columns(&merge))?);
        let plan = call.plan_for(
            merge.spec.only_matching(),
            schema.fields(),
            &merge.snapshot,
            self.context,
        );
        let keys = keys.iter().map(|block| source_rows(block, &schema));
        let keys = source_of(keys.collect::<Result<_>>()?, &schema);
        let (plan, keys) = (plan.await?, call.open(keys, &self.base).await?);
        let reader = TargetReader::new(plan.snapshot.clone(), call.execution.resources.memory);
        let stages = MergeStages::new(&call.execution, plan, keys);
        let found = stages.look_up(MatchTarget::Rows(reader, rows)).await?.basis;
        Ok((
            found.unwrap_or_default().matched.target.into_bytes()?,
            call.execution.progress.rows_scanned.get(),
        ))
    }

    async fn route_source(self, blocks: Vec<Vec<u8>>, partitions: usize) -> Result<RoutedBlocks> {
        let (plan, mut router) = (self.plan().await?, Router::new(partitions));
        for block in blocks {
            let rows = source_rows(&block, &self.call.source)?;
            router.add_by_hash(&rows, &source_hashes(&plan, &rows)?)?;
        }
        router.into_blocks(BlockKind::Source)
    }

    async fn route_target(
        self,
        rows: AddressSet,
        partitions: usize,
    ) -> Result<(RoutedBlocks, u64)> {
        let (plan, mut router) = (self.plan().await?, Router::new(partitions));
        let (memory, rows_scanned) = (self.call.execution.resources.memory, Counter::default());
        let mut batches = scan_keys(&plan, &rows, memory, &rows_scanned);
        while let Some(keys) = batches.try_next().await? {
            router.add_keys(&keys)?;
        }
        Ok((router.into_blocks(BlockKind::Target)?, rows_scanned.get()))
    }

    async fn run_partition(self, blocks: Source, spool: Option<PathBuf>) -> Result<Vec<u8>> {
        let (execution, blocks) = (&self.call.execution, self.blocks(blocks).await?);
        let mut result = PartitionResult::default();
        match self.context.job {
            PartitionJob::Write => result.change = self.write(blocks).boxed().await?,
            PartitionJob::MoveRows | PartitionJob::RewriteColumns => {
                let (plan, remainder) = (
                    self.plan().await?,
                    blocks.map(|block| remainder_of(&block?)),
                );
                let writer = execution.row_writer(&plan.snapshot);
                result.change.edit = write_remainder(&plan, remainder.boxed(), writer).await?;
            }
            _ => result = self.merge(blocks, spool).boxed().await?,
        }
        result.change.base_version = self.base.version();
        result.bytes_spilled = execution.resources.spill.bytes_written.get();
        let result = result.into_bytes()?;
        // From here on the driver answers for the files.
        execution.files.keep_all();
        Ok(result)
    }

    /// The values of a source's one binary column, in order.
    async fn blocks(&self, source: Source) -> Result<Lane<Buffer>> {
        let (source, mut aligner) = (
            self.call.open(source, &self.base).await?,
            Aligner::default(),
        );
        let block = Arc::new(Field::new("block", DataType::Binary, true));
        aligner.add(source.schema().fields(), 0, &block)?;
        let memory = self.call.execution.resources.memory;
        let (lanes, _) = source.lanes(&Arc::new(aligner), memory).await?;
        let blocks = stream::iter(lanes).flatten().map_ok(|batch| {
            let (offsets, bytes, _) = batch
                .values
                .column(0)
                .as_binary::<i32>()
                .clone()
                .into_parts();
            let spans = offsets
                .windows(2)
                .map(|ends| (ends[0] as usize, (ends[1] - ends[0]) as usize));
            let blocks = spans.map(|(start, length)| Ok(bytes.slice_with_length(start, length)));
            stream::iter(blocks.collect::<Vec<Result<_>>>())
        });
        Ok(blocks.try_flatten().boxed())
    }

    fn as_source(&self, rows: BatchStream) -> Source {
        Source::one_shot(to_datafusion(Arc::clone(&self.call.source), rows))
    }

    /// Writes the rows of an insert or a plain upsert.
    async fn write(&self, blocks: Lane<Buffer>) -> Result<PreparedChange> {
        let (execution, schema) = (&self.call.execution, Arc::clone(&self.call.source));
        let source = self.as_source(
            blocks
                .map(move |block| source_rows(&block?, &schema))
                .boxed(),
        );
        if self.call.merge().is_none() {
            let mut insert = Insert {
                execution: Arc::clone(execution),
                source: LazySource::new(source.into_part(), false),
                overwrite: false,
            };
            return Ok(insert.prepare(&self.base).await?.0);
        }
        let (plan, source) = (
            self.plan().await?,
            self.call.open(source, &self.base).await?,
        );
        let columns = plan.as_plain_upsert();
        let columns = columns.ok_or_else(|| error!(Internal, "the merge is no plain upsert"))?;
        let (lanes, _) = execution.read(&source, &plan.aligner).await?;
        let rows = stream::iter(lanes).flatten();
        let rows = rows.map(move |rows| Ok(rows?.values.project(&columns)?));
        let written = execution
            .row_writer(&plan.snapshot)
            .write(vec![rows.boxed()])
            .await?;
        Ok(PreparedChange::of_insert(&plan.snapshot, written, false))
    }

    async fn merge(&self, blocks: Lane<Buffer>, spool: Option<PathBuf>) -> Result<PartitionResult> {
        let (execution, plan) = (&self.call.execution, self.plan().await?);
        let lists_rows = !plan.by_source.is_empty();
        let (mut target, rows) =
            unpack(blocks, &self.call.source, lists_rows, &execution.resources).await?;
        if plan.addressed.is_some() {
            target = MatchTarget::Addressed;
        }
        let source = self.call.open(self.as_source(rows), &self.base).await?;
        let (stages, mut result) = (
            MergeStages::new(execution, plan, source),
            PartitionResult::default(),
        );
        match (self.context.job, spool) {
            (PartitionJob::Match, _) => result.change = stages.look_up(target).await?,
            (PartitionJob::Decide, _) => result.change.counts = stages.count(target).await?,
            (_, Some(spool)) => {
                let remainder;
                (result.change, result.updated, remainder) = stages.prepare_part(target).await?;
                result.row_bytes = write_spool(&spool, remainder).await?;
            }
            (_, None) => return Err(error!(Internal, "a remainder has no place to go")),
        }
        Ok(result)
    }
}

/// The hashes by which source `rows` are cut. A key that can match nothing gets one from its place, so
/// that many such keys do not fill one partition.
fn source_hashes(plan: &Plan, rows: &RecordBatch) -> Result<Vec<u64>> {
    let keys = plan.source_keys.iter();
    let keys = keys.map(|&position| Ok(canonical(&plan.aligner.align_one(position, rows)?)));
    let keys = keys.collect::<Result<Vec<_>>>()?;
    let mut hashes = hash_keys(&keys, rows.num_rows())?;
    let strict = keys
        .iter()
        .enumerate()
        .filter(|(key, _)| !plan.spec.nulls_match(*key));
    let complete = strict.fold(None, |all, (_, key)| {
        NullBuffer::union(all.as_ref(), key.nulls())
    });
    if let Some(complete) = complete {
        (!complete.inner())
            .set_indices()
            .for_each(|row| hashes[row] = row as u64);
    }
    Ok(hashes)
}

/// Returns the size of the whole rows.
async fn write_spool(path: &Path, mut remainder: Lane<Remainder>) -> Result<u64> {
    let (mut file, mut row_bytes) = (tokio::fs::File::create(path).await?, 0);
    while let Some(part) = remainder.try_next().await? {
        let block = match part {
            Remainder::Rows(rows) => {
                let block = to_block(&rows, BlockKind::Rows)?;
                row_bytes += block.len() as u64;
                block
            }
            Remainder::Updates(updates) => to_block(&updates.into_batch(), BlockKind::Updates)?,
        };
        let length = i32::try_from(block.len());
        let length =
            length.map_err(|_| error!(ResourceLimit, "an updated row is larger than 2 GiB"))?;
        file.write_i32(length).await?;
        file.write_all(&block).await?;
    }
    file.flush().await?;
    Ok(row_bytes)
}
