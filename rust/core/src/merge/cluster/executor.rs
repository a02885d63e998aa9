//! The tasks: routing either side into blocks, and running one partition.

use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, AsArray, Int32Array, LargeBinaryArray, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::{DataType, Field, Fields, Schema};
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use lance::Dataset;

use super::{ClusterJob, Part, Pin};
use crate::align::{Aligner, canonical};
use crate::batch::{BatchStream, concat, stream_of, u64_column, u64_values, unnamed, with_schema};
use crate::call::Call;
use crate::commit::Job;
use crate::error::{Result, error};
use crate::exec::to_datafusion;
use crate::insert::Insert;
use crate::merge::attempt::{Attempt, TargetShare, upsert_counts};
use crate::merge::keys::{HASH, ROW, hash};
use crate::merge::matching::narrow;
use crate::merge::matching::scan::TargetScan;
use crate::merge::plan::Plan;
use crate::merge::read::read;
use crate::source::{LazyInput, Source};
use crate::spill::{Sorter, decode, encode};
use crate::table::{Addresses, TableReader};

/// A block is an Arrow IPC stream followed by one of these bytes.
const SOURCE_BLOCK: u8 = 0;
const TARGET_BLOCK: u8 = 1;

/// Collects rows by partition.
struct Router(Vec<Vec<RecordBatch>>);

impl Router {
    fn add(&mut self, rows: &RecordBatch, hashes: &[u64]) -> Result<()> {
        let mut picks = vec![Vec::new(); self.0.len()];
        for (row, hash) in (0u32..).zip(hashes) {
            // Mixed again, since sorters and filters count on a partition's hashes being spread.
            let mixed = (hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
            picks[((mixed * self.0.len() as u64) >> 32) as usize].push(row);
        }
        for (partition, picks) in self
            .0
            .iter_mut()
            .zip(picks)
            .filter(|(_, picks)| !picks.is_empty())
        {
            partition.push(take_record_batch(rows, &UInt32Array::from(picks))?);
        }
        Ok(())
    }

    /// A row for each partition that has rows: its number, and its block.
    fn into_blocks(self, kind: u8) -> Result<RecordBatch> {
        let (mut partitions, mut blocks) = (Vec::new(), Vec::new());
        for (partition, batches) in (0..).zip(self.0) {
            if let Some(rows) = concat(&batches)? {
                let mut block = encode(&rows)?;
                block.push(kind);
                partitions.push(partition);
                blocks.push(block);
            }
        }
        let fields = vec![
            Field::new("partition", DataType::Int32, false),
            Field::new("block", DataType::LargeBinary, false),
        ];
        let columns: Vec<ArrayRef> = vec![
            Arc::new(Int32Array::from(partitions)),
            Arc::new(LargeBinaryArray::from_iter_values(blocks)),
        ];
        Ok(RecordBatch::try_new(
            Arc::new(Schema::new(fields)),
            columns,
        )?)
    }
}

/// One task's view of the job.
struct Task {
    call: Arc<Call>,
    job: ClusterJob,
    base: Arc<Dataset>,
    pin: Pin,
}

impl ClusterJob {
    async fn task<T: Send + 'static>(
        self,
        pin: Pin,
        work: impl FnOnce(Task) -> BoxFuture<'static, Result<T>> + Send + 'static,
    ) -> Result<T> {
        let (settings, cancel) = (self.options.settings()?, self.cancel.clone());
        Call::run(settings, None, &cancel, move |call| {
            let task = async move {
                let base = self.table.pinned(pin.version).await?;
                call.unless_stopped(work(Task {
                    call: Arc::clone(&call),
                    job: self,
                    base,
                    pin,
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
        pin: Pin,
        source: Source,
        partitions: usize,
    ) -> Result<RecordBatch> {
        self.task(pin, move |task| {
            task.route_source(source, partitions).boxed()
        })
        .await
    }

    /// Cuts the keys of some fragments into blocks, and counts the rows that it read.
    pub async fn route_target(
        self,
        pin: Pin,
        fragments: Vec<u32>,
        partitions: usize,
    ) -> Result<(RecordBatch, u64)> {
        self.task(pin, move |task| {
            task.route_target(fragments, partitions).boxed()
        })
        .await
    }

    /// Runs one partition. For a merge, `source` has one binary column, with the partition's target
    /// blocks and then its source blocks in order. For an insert it has the rows.
    pub async fn run_part(self, pin: Pin, source: Source) -> Result<Part> {
        self.task(pin, move |task| task.run_part(source).boxed())
            .await
    }
}

impl Task {
    async fn plan(&self) -> Result<Arc<Plan>> {
        let spec = self
            .job
            .merge
            .as_ref()
            .ok_or_else(|| error!(Internal, "an insert has no keys to route"))?;
        self.job.plan(&self.call, spec, &self.base, self.pin).await
    }

    /// All of a source in order, with its columns in the types of `fields`.
    async fn rows(&self, source: Source, fields: &Fields) -> Result<BatchStream> {
        let input = source.open(&self.call, &self.job.table, false).await?;
        let mut aligner = Aligner::default();
        for (column, field) in fields
            .iter()
            .enumerate()
            .take(input.schema().fields().len())
        {
            aligner.add(input.schema().fields(), column, field)?;
        }
        let lanes = input.lanes(&self.call, &Arc::new(aligner)).await?;
        Ok(stream::iter(lanes)
            .flatten()
            .map_ok(|aligned| aligned.batch)
            .boxed())
    }

    async fn route_source(self, source: Source, partitions: usize) -> Result<RecordBatch> {
        let (plan, mut router) = (self.plan().await?, Router(vec![vec![]; partitions]));
        let mut batches = self.rows(source, &self.job.source_fields()?).await?;
        while let Some(batch) = batches.try_next().await? {
            let keys = plan.source_keys.iter().map(|&position| {
                plan.aligner
                    .align_one(position, &batch)
                    .map(|key| canonical(&key))
            });
            router.add(
                &batch,
                &hash(&keys.collect::<Result<Vec<_>>>()?, batch.num_rows())?,
            )?;
        }
        router.into_blocks(SOURCE_BLOCK)
    }

    async fn route_target(
        self,
        fragments: Vec<u32>,
        partitions: usize,
    ) -> Result<(RecordBatch, u64)> {
        let (plan, mut router) = (self.plan().await?, Router(vec![vec![]; partitions]));
        let reader = TableReader::new(Arc::clone(&plan.layout), self.call.settings.memory);
        let mut pieces = Vec::new();
        for id in fragments {
            pieces.extend(narrow::whole(reader.fragment(id)?.metadata()));
        }
        let queue = Mutex::new(pieces.into_iter());
        let mut batches = Arc::new(TargetScan {
            call: Arc::clone(&self.call),
            table: self.job.table.clone(),
            plan,
            reader,
            filter: None,
            queue,
        })
        .lane();
        while let Some(keys) = batches.try_next().await? {
            // Hashes are cheaper to compute again than to send.
            router.add(
                &unnamed(keys.columns()[ROW..].to_vec(), keys.num_rows())?,
                u64_values(&keys, HASH),
            )?;
        }
        Ok((
            router.into_blocks(TARGET_BLOCK)?,
            self.call.rows_scanned.get(),
        ))
    }

    async fn run_part(self, source: Source) -> Result<Part> {
        let mut part = if self.job.merge.is_some() {
            self.merge_part(source).await?
        } else {
            self.insert_part(source).await?
        };
        part.bytes_spilled = self.call.spill.bytes_written();
        self.call.files.keep_all();
        Ok(part)
    }

    async fn insert_part(&self, source: Source) -> Result<Part> {
        let input = LazyInput::new(source, false);
        let mut insert = Insert {
            call: Arc::clone(&self.call),
            table: self.job.table.clone(),
            input,
            overwrite: false,
        };
        let (draft, ()) = insert.attempt(&self.base).await?;
        Ok(Part {
            fragments: draft.changes.new_fragments,
            rows: draft.rows,
            ..Part::default()
        })
    }

    async fn merge_part(&self, blocks: Source) -> Result<Part> {
        let (call, table, plan) = (&self.call, &self.job.table, self.plan().await?);
        let (share, rows) = self.unpack(blocks, !plan.by_source.is_empty()).await?;
        let schema = Arc::new(Schema::new(self.job.source_fields()?));
        let named = Arc::clone(&schema);
        let rows = rows.map(move |batch| {
            batch.and_then(|batch| {
                with_schema(
                    Arc::clone(&named),
                    batch.columns().to_vec(),
                    batch.num_rows(),
                )
            })
        });
        let input = Arc::new(
            Source::one_shot(to_datafusion(schema, rows.boxed()))
                .open(call, table, false)
                .await?,
        );
        let reader = TableReader::new(Arc::clone(&plan.layout), call.settings.memory);
        let attempt = Attempt {
            call: Arc::clone(call),
            table: table.clone(),
            plan,
            reader,
            share: Some(share),
            dry_run: self.job.dry_run,
        };
        if self.pin.probe {
            let (keys, rows) = read(
                call,
                &attempt.plan,
                &input,
                input.lanes(call, &attempt.plan.aligner).await?,
                vec![],
            )
            .await?;
            let matches = attempt.find_matches(&keys, &rows, false).await?;
            let repeats = !matches.is_one_to_one();
            let rows = if repeats {
                Default::default()
            } else {
                upsert_counts(&keys, &matches)
            };
            return Ok(Part {
                repeats,
                rows,
                matched: matches.target_rows,
                ..Part::default()
            });
        }
        let (draft, evidence) = attempt.run(&input).await?;
        Ok(Part {
            fragments: draft.changes.new_fragments,
            deletions: draft.changes.deletions,
            repeats: !evidence.matches.is_one_to_one(),
            matched: evidence.matches.target_rows,
            rows: draft.rows,
            bytes_spilled: 0,
        })
    }

    /// Stores the target's blocks, and returns the source's as a stream.
    async fn unpack(&self, blocks: Source, needs_rows: bool) -> Result<(TargetShare, BatchStream)> {
        let columns = self
            .rows(
                blocks,
                &vec![Field::new("block", DataType::LargeBinary, true)].into(),
            )
            .await?;
        let blocks = columns.map_ok(|batch| {
            let blocks = batch.column(0).as_binary::<i64>().clone();
            stream::iter(0..batch.num_rows()).map(move |row| {
                let (kind, rows) = blocks
                    .value(row)
                    .split_last()
                    .ok_or_else(|| error!(Internal, "an empty block"))?;
                Result::<_>::Ok((*kind, decode(rows.into())?))
            })
        });
        let mut blocks = blocks.try_flatten().fuse().boxed();
        let memory = self.call.settings.memory;
        let (keys, mut rows, mut first) = (
            Sorter::new(&self.call.spill, memory.keys()),
            Addresses::default(),
            Vec::new(),
        );
        while let Some((kind, batch)) = blocks.try_next().await? {
            if kind == SOURCE_BLOCK {
                first.push(batch);
                break;
            }
            if needs_rows {
                rows.insert_all(u64_values(&batch, 0));
            }
            let hashes = u64_column(hash(&batch.columns()[1..], batch.num_rows())?);
            keys.push(unnamed(
                [&[hashes], batch.columns()].concat(),
                batch.num_rows(),
            )?)?;
        }
        let rest = blocks.map(|block| match block? {
            (SOURCE_BLOCK, batch) => Ok(batch),
            _ => Err(error!(
                Internal,
                "a block of the target came after one of the source"
            )),
        });
        Ok((
            TargetShare {
                keys: keys.finish(memory.batch())?,
                rows,
            },
            stream_of(first).chain(rest).boxed(),
        ))
    }
}
