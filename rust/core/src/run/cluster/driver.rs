//! The driver: runs attempts inside the ordinary retry loop, and sends their rounds to the cluster.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use futures::FutureExt;

use super::blocks::source_rows;
use super::round::{
    Cluster, HeldBlocks, HeldSize, PartitionJob, PartitionResult, Round, RoundContext,
    RoundOutcome, RoundWork,
};
use super::size::ClusterSize;
use super::{ClusterCall, ClusterOperation, Participant};
use crate::base::{Result, RowCounts, bail};
use crate::commit::CallKind;
use crate::expr::now;
use crate::run::report::{ProgressListener, WriteResult};
use crate::run::retry::{Attempt, DryRun, Preparer, commit_with_retries, count_with_retries};
use crate::storage::{Snapshot, UncommittedFiles};

/// How often an attempt may start before the source must stay the same to its end.
const MOST_RUNS: usize = 4;

impl ClusterCall {
    /// Runs the whole call from the driver.
    pub async fn drive(
        mut self,
        (cluster, size): (Arc<dyn Cluster>, ClusterSize),
        listener: Option<Arc<dyn ProgressListener>>,
    ) -> Result<WriteResult> {
        self.call.listener = listener;
        self.run(move |call| {
            let (execution, driver) = (
                Arc::clone(&call.execution),
                Driver::new(call, cluster, size),
            );
            match driver.call.operation {
                ClusterOperation::DryRun(_) => {
                    async move { count_with_retries(&execution, driver).await }.boxed()
                }
                _ => async move { commit_with_retries(&execution, driver).await }.boxed(),
            }
        })
        .await
    }
}

#[derive(Clone)]
pub(super) struct Driver {
    pub(super) call: Arc<Participant>,
    pub(super) size: ClusterSize,
    cluster: Arc<dyn Cluster>,
    /// Set by a round that has failed for this reason.
    source_changed: Arc<AtomicBool>,
}

/// Rounds on one version.
#[derive(Clone)]
pub(super) struct Rounds {
    pub(super) driver: Driver,
    pub(super) base: Snapshot,
    pub(super) context: RoundContext,
}

impl Driver {
    pub(super) fn new(call: Participant, cluster: Arc<dyn Cluster>, size: ClusterSize) -> Self {
        Self {
            call: Arc::new(call),
            size,
            cluster,
            source_changed: Arc::default(),
        }
    }

    pub(super) fn rounds(&self, base: &Snapshot, job: PartitionJob) -> Rounds {
        Rounds {
            driver: self.clone(),
            base: base.clone(),
            context: RoundContext {
                version: base.version(),
                now_micros: now().timestamp_micros(),
                job,
            },
        }
    }

    /// `None` if the work failed because some of the source's rows were no longer the same.
    pub(super) fn unless_changed<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        match self.source_changed.swap(false, Relaxed) {
            true => Ok(None),
            false => outcome.map(Some),
        }
    }

    /// Repeats an attempt until all its rounds have seen the same source rows.
    async fn attempt(&self, base: &Snapshot, job: PartitionJob) -> Result<Attempt> {
        for _ in 0..MOST_RUNS {
            let rounds = self.rounds(base, job);
            let attempt = match self.call.merge() {
                Some(_) => rounds.merge().boxed().await,
                None => rounds.insert().boxed().await,
            };
            if let Some(attempt) = self.unless_changed(attempt)? {
                return Ok(attempt);
            }
            log::warn!(
                "Part of the source changed when it was computed again; repeating the write to {}",
                base.uri()
            );
            self.call.execution.files.remove_all().await;
        }
        bail!(
            Source,
            "parts of the source kept getting lost, and came out differently each time; checkpoint the Dataset first"
        )
    }
}

impl Rounds {
    /// The same rounds for another job, or on another version.
    pub(super) fn with(&self, job: PartitionJob, version: &Snapshot) -> Self {
        Self {
            driver: self.driver.clone(),
            base: version.clone(),
            context: RoundContext {
                version: version.version(),
                ..self.context.with_job(job)
            },
        }
    }

    async fn send(&self, work: RoundWork, attachments: Vec<Vec<u8>>) -> Result<RoundOutcome> {
        let round = Round {
            context: self.context,
            work,
            attachments,
        };
        let Driver { call, cluster, .. } = &self.driver;
        let outcome = cluster.run(round).await?;
        call.execution
            .progress
            .rows_scanned
            .add(outcome.rows_scanned);
        self.driver
            .source_changed
            .store(outcome.source_changed, Relaxed);
        Ok(outcome)
    }

    /// Runs a round that writes no file.
    pub(super) async fn ask(
        &self,
        work: RoundWork,
        attachments: Vec<Vec<u8>>,
    ) -> Result<Vec<Vec<u8>>> {
        let (this, tasks) = (self.clone(), &self.driver.call.execution.resources.tasks);
        let outcome = tasks.spawn_to_end(async move { this.send(work, attachments).await });
        let outcome = outcome.await?;
        outcome.failure.map_or(Ok(outcome.chosen), Err)
    }

    /// The source's rows, or its keys, which have this `schema`.
    pub(super) async fn fetch(
        &self,
        blocks: HeldBlocks,
        schema: &SchemaRef,
    ) -> Result<Vec<RecordBatch>> {
        let blocks = self.ask(RoundWork::Fetch { blocks }, Vec::new()).await?;
        blocks
            .iter()
            .map(|block| source_rows(block, schema))
            .collect()
    }

    /// Runs a round of partitions, and takes over the files that they write.
    pub(super) async fn run(
        &self,
        work: RoundWork,
        attachments: Vec<Vec<u8>>,
    ) -> Result<(Vec<PartitionResult>, HeldSize)> {
        let (this, tasks) = (self.clone(), &self.driver.call.execution.resources.tasks);
        // Even a cancelled call must learn of the files that its tasks wrote.
        let finished = tasks.spawn_to_end(async move {
            let outcome = this.send(work, attachments).await?;
            let (execution, unused) = (&this.driver.call.execution, UncommittedFiles::default());
            for result in outcome.discarded {
                let result = PartitionResult::from_bytes(&result)?;
                unused.adopt(&this.base, &result.change.edit).await?;
            }
            unused.remove_all().await;
            let mut results = Vec::new();
            for result in outcome.chosen {
                let result = PartitionResult::from_bytes(&result)?;
                execution
                    .files
                    .adopt(&this.base, &result.change.edit)
                    .await?;
                let spilled = &execution.resources.spill.bytes_written;
                spilled.add(result.bytes_spilled as usize);
                results.push(result);
            }
            outcome.failure.map_or(Ok((results, outcome.held)), Err)
        });
        finished.await
    }

    /// Has the cluster compute the source and hold it.
    pub(super) async fn hold(
        &self,
        key_columns: Vec<usize>,
    ) -> Result<(Vec<PartitionResult>, HeldSize)> {
        let progress = &self.driver.call.execution.progress;
        progress.start_reading(None).await?;
        let (written, held) = self
            .run(RoundWork::Hold { key_columns }, Vec::new())
            .await?;
        let rows = written.iter().map(|result| result.change.counts.source);
        progress
            .rows_read
            .add((held.rows + rows.sum::<u64>()) as usize);
        progress.end_reading();
        Ok((written, held))
    }
}

#[async_trait]
impl Preparer for Driver {
    fn reads_table(&self) -> bool {
        self.call.merge().is_some()
    }

    fn kind(&self) -> CallKind {
        match &self.call.operation {
            ClusterOperation::Merge(spec) | ClusterOperation::DryRun(spec) => {
                CallKind::of_merge(spec)
            }
            ClusterOperation::Insert => CallKind::Insert,
            ClusterOperation::Overwrite => CallKind::Overwrite,
        }
    }

    async fn prepare(&mut self, base: &Snapshot) -> Result<Attempt> {
        let job = match self.call.merge() {
            Some(_) => PartitionJob::Merge,
            None => PartitionJob::Write,
        };
        self.attempt(base, job).await
    }

    fn check_replayable(&self) -> Result<()> {
        Ok(())
    }
}

#[async_trait]
impl DryRun for Driver {
    async fn count(&mut self, base: &Snapshot) -> Result<RowCounts> {
        Ok(self.attempt(base, PartitionJob::Decide).await?.0.counts)
    }
}
