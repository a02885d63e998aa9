//! One call while it runs. Only this layer sees all of it; a stage gets the parts that it uses.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt};
use tokio_util::sync::CancellationToken;

use super::auto_maintenance::AutoMaintenance;
use super::options::{Settings, WriteOptions};
use super::progress::ProgressTracker;
use super::report::{ProgressListener, WriteResult};
use crate::align::{AlignedBatch, Aligner};
use crate::base::{Lane, Resources, Result, SpillSpace, Tasks};
use crate::expr::{Planner, now};
use crate::source::{BadRowListener, BadRows, LazySource, Ledger, OpenSource, Opening};
use crate::storage::{FileWriter, Snapshot, StoredTable, UncommittedFiles};
use crate::write::RowWriter;

/// What every call that writes is made with.
#[derive(Clone)]
pub(crate) struct WriteCall {
    pub(crate) table: StoredTable,
    pub(crate) options: WriteOptions,
    pub(crate) listener: Option<Arc<dyn ProgressListener>>,
    pub(crate) bad_row_listener: Option<Arc<dyn BadRowListener>>,
    pub(crate) cancel: CancellationToken,
    pub(crate) maintenance: Option<Arc<AutoMaintenance>>,
}

/// A running call.
pub(super) struct Execution {
    pub(super) table: StoredTable,
    pub(super) settings: Settings,
    pub(super) resources: Resources,
    pub(super) files: UncommittedFiles,
    pub(super) progress: Arc<ProgressTracker>,
    bad_rows: Arc<BadRows>,
    maintenance: Option<Arc<AutoMaintenance>>,
}

impl WriteCall {
    pub(crate) fn new(table: StoredTable) -> Self {
        Self {
            table,
            options: WriteOptions::default(),
            listener: None,
            bad_row_listener: None,
            cancel: CancellationToken::new(),
            maintenance: None,
        }
    }

    /// Runs `work`, then waits for all its tasks and removes the files that no commit took.
    /// That also happens after a panic, and when this future is dropped.
    pub(super) async fn execute<T: Send + 'static>(
        self,
        work: impl FnOnce(Arc<Execution>) -> BoxFuture<'static, Result<T>>,
    ) -> Result<T> {
        let (settings, tasks) = (self.options.settings()?, Tasks::new(&self.cancel));
        let spill = SpillSpace::new(self.options.spill_folder().await?, tasks.stop_token());
        let _stop_on_drop = tasks.stop_token().drop_guard();
        let execution = Arc::new(Execution {
            table: self.table,
            progress: ProgressTracker::start(self.listener, &tasks),
            resources: Resources {
                memory: settings.memory,
                tasks,
                spill,
            },
            bad_rows: Arc::new(BadRows::new(settings.bad_row_limit, self.bad_row_listener)),
            settings,
            files: UncommittedFiles::default(),
            maintenance: self.maintenance,
        });
        let work = tokio::spawn(work(Arc::clone(&execution)));
        let supervised = tokio::spawn(async move {
            let outcome = work.await;
            execution.resources.tasks.end().await;
            execution.files.remove_all().await;
            outcome?
        });
        supervised.await?
    }
}

impl Execution {
    /// Abandons `work` when the call stops.
    pub(super) async fn unless_stopped<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        self.resources.tasks.unless_stopped(work).await
    }

    /// Maintains the table after a call with this `result`, if it is set to. The call has committed,
    /// so neither a failure nor a cancel changes its outcome.
    pub(super) async fn maintain(&self, result: &WriteResult) {
        let has_changed = result.num_files_written > 0 || result.rows.deleted > 0;
        // A nested call must not wait for the commit lock, which the call around it may hold.
        if let Some(maintenance) = &self.maintenance
            && has_changed
            && !self.settings.nested
        {
            let work = maintenance.after_commit(&self.table, result.version);
            _ = self.unless_stopped(work.map(Ok).boxed()).await;
        }
    }

    /// A planner for expressions in which `now()` gives this time.
    pub(super) fn planner(&self, now: DateTime<Utc>) -> Planner {
        Planner::new(
            self.resources.memory,
            now,
            self.resources.tasks.stop_token(),
        )
    }

    /// Opens the source, if it is not open, for a call on `base`.
    pub(super) async fn open(
        &self,
        source: &mut LazySource,
        base: &Snapshot,
    ) -> Result<Arc<OpenSource>> {
        let started = now();
        let opening = Opening {
            table: &self.table,
            base,
            extra_columns: self.settings.extra_columns,
            widen_types: self.settings.widen_types,
            resources: &self.resources,
            bad_rows: &self.bad_rows,
            planner: &|| self.planner(started),
        };
        source.get(&opening).await
    }

    /// The lanes of a first read of `source`, which count as progress.
    pub(super) async fn read(
        &self,
        source: &OpenSource,
        aligner: &Arc<Aligner>,
    ) -> Result<(Vec<Lane<AlignedBatch>>, Arc<Ledger>)> {
        let (lanes, ledger) = source.lanes(aligner, self.resources.memory).await?;
        let lanes = lanes.into_iter().map(|lane| {
            let rows_read = self.progress.rows_read.clone();
            lane.inspect_ok(move |batch| _ = rows_read.add(batch.values.num_rows()))
                .boxed()
        });
        Ok((lanes.collect(), ledger))
    }

    pub(super) fn file_writer(&self, snapshot: &Snapshot) -> FileWriter {
        FileWriter {
            snapshot: snapshot.clone(),
            resources: self.resources.clone(),
            files: self.files.clone(),
        }
    }

    pub(super) fn row_writer(&self, snapshot: &Snapshot) -> RowWriter {
        RowWriter::new(
            self.file_writer(snapshot),
            self.settings.max_rows_per_file,
            self.progress.rows_written.clone(),
        )
    }

    /// The result so far, without the counts that belong to one attempt.
    pub(super) fn result(&self, version: u64) -> WriteResult {
        WriteResult {
            version,
            num_attempts: self.progress.races_lost.get() + 1,
            bytes_spilled: self.resources.spill.bytes_written.get(),
            num_target_rows_scanned: self.progress.rows_scanned.get(),
            phase_nanos: self.progress.phase_nanos(),
            ..WriteResult::default()
        }
    }
}
