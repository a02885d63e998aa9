//! The state that all stages of one call share: settings, tasks, counters and written files.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::error::{Error, Result};
use crate::options::Settings;
use crate::report::{Phase, Progress, ProgressListener, WriteResult};
use crate::spill::SpillSpace;
use crate::write::NewFiles;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

/// Locks a mutex whose data stays usable after a panic, which fails the call anyway.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn add(&self, amount: usize) -> u64 {
        self.0.fetch_add(amount as u64, Relaxed) + amount as u64
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    fn reset(&self) {
        self.0.store(0, Relaxed);
    }
}

struct Clock {
    phase: Phase,
    since: Instant,
    nanos: BTreeMap<Phase, u64>,
    total_rows: Option<u64>,
}

impl Clock {
    fn switch_to(&mut self, phase: Phase) {
        let now = Instant::now();
        *self.nanos.entry(self.phase).or_default() += (now - self.since).as_nanos() as u64;
        (self.phase, self.since) = (phase, now);
    }
}

pub(crate) struct Call {
    pub(crate) settings: Settings,
    pub(crate) spill: SpillSpace,
    pub(crate) files: NewFiles,
    pub(crate) rows_read: Counter,
    pub(crate) rows_written: Counter,
    pub(crate) rows_scanned: Counter,
    pub(crate) races_lost: Counter,
    /// Cancelled by the caller, or when the call has ended.
    pub(crate) stop: CancellationToken,
    tasks: TaskTracker,
    listener: Option<Arc<dyn ProgressListener>>,
    clock: Mutex<Clock>,
}

impl Call {
    /// Runs `work`, then waits for all its tasks and removes the files that no commit took.
    /// That also happens after a panic, and when this future is dropped.
    pub(crate) async fn run<T: Send + 'static>(
        settings: Settings,
        listener: Option<Arc<dyn ProgressListener>>,
        cancel: &CancellationToken,
        work: impl FnOnce(Arc<Call>) -> BoxFuture<'static, Result<T>>,
    ) -> Result<T> {
        let phases = [
            Phase::Read,
            Phase::Match,
            Phase::Decide,
            Phase::Write,
            Phase::Commit,
        ];
        let stop = cancel.child_token();
        let call = Arc::new(Self {
            spill: SpillSpace::new(settings.temp_directory.clone(), stop.clone()),
            settings,
            files: NewFiles::default(),
            rows_read: Counter::default(),
            rows_written: Counter::default(),
            rows_scanned: Counter::default(),
            races_lost: Counter::default(),
            stop,
            tasks: TaskTracker::new(),
            listener,
            clock: Mutex::new(Clock {
                phase: Phase::Read,
                since: Instant::now(),
                nanos: phases.map(|phase| (phase, 0)).into(),
                total_rows: None,
            }),
        });
        let _stop_on_drop = call.stop.clone().drop_guard();
        call.start_ticker();
        let work = tokio::spawn(work(Arc::clone(&call)));
        let supervised = tokio::spawn(async move {
            let outcome = work.await;
            call.stop.cancel();
            call.tasks.close();
            call.tasks.wait().await;
            call.files.remove_all().await;
            outcome?
        });
        supervised.await?
    }

    /// Abandons `work` when the call stops.
    pub(crate) async fn unless_stopped<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        until(self.stop.clone(), work).await
    }

    /// Starts a task that is abandoned when the call stops or its handle is dropped.
    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> BoxFuture<'static, Result<T>> {
        let stop = self.stop.child_token();
        let task = self.spawn_to_end(until(stop.clone(), work));
        let guard = stop.drop_guard();
        task.inspect(move |_| drop(guard)).boxed()
    }

    /// Starts a task that is never abandoned, because it must account for the files it writes.
    pub(crate) fn spawn_to_end<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> BoxFuture<'static, Result<T>> {
        self.tasks.spawn(work).map(|joined| joined?).boxed()
    }

    /// Runs each future as a task, and fails as soon as one does.
    pub(crate) fn in_parallel<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        lanes: impl IntoIterator<Item = F>,
    ) -> BoxFuture<'static, Result<Vec<T>>> {
        let tasks: Vec<_> = lanes.into_iter().map(|lane| self.spawn(lane)).collect();
        try_join_all(tasks).boxed()
    }

    /// Starts the counts of an attempt that reads the source.
    pub(crate) fn start_reading(&self, total_rows: Option<u64>) {
        self.rows_read.reset();
        self.rows_written.reset();
        lock(&self.clock).total_rows = total_rows;
    }

    pub(crate) fn end_reading(&self) {
        lock(&self.clock).total_rows = Some(self.rows_read.get());
    }

    pub(crate) async fn enter(&self, phase: Phase) -> Result<()> {
        lock(&self.clock).switch_to(phase);
        self.unless_stopped(self.report().map(Ok)).await?;
        if self.stop.is_cancelled() {
            Err(Error::cancelled())
        } else {
            Ok(())
        }
    }

    async fn report(&self) {
        let Some(listener) = &self.listener else {
            return;
        };
        let progress = {
            let clock = lock(&self.clock);
            Progress {
                phase: clock.phase,
                attempt: self.races_lost.get() + 1,
                rows_read: self.rows_read.get(),
                rows_written: self.rows_written.get(),
                total_rows: clock.total_rows,
            }
        };
        listener.report(progress).await;
    }

    fn start_ticker(self: &Arc<Self>) {
        if self.listener.is_some() {
            let call = Arc::clone(self);
            self.tasks
                .spawn(self.stop.clone().run_until_cancelled_owned(async move {
                    loop {
                        tokio::time::sleep(PROGRESS_INTERVAL).await;
                        // The commit's one report comes before the call takes its turn to commit.
                        if lock(&call.clock).phase != Phase::Commit {
                            call.report().await;
                        }
                    }
                }));
        }
    }

    /// The result so far, without the counts that belong to one attempt.
    pub(crate) fn result(&self, version: u64) -> WriteResult {
        let mut clock = lock(&self.clock);
        clock.switch_to(Phase::Commit);
        WriteResult {
            version,
            num_attempts: self.races_lost.get() + 1,
            bytes_spilled: self.spill.bytes_written(),
            num_target_rows_scanned: self.rows_scanned.get(),
            phase_nanos: clock.nanos.clone(),
            ..WriteResult::default()
        }
    }
}

async fn until<T>(stop: CancellationToken, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        biased;
        () = stop.cancelled() => Err(Error::cancelled()),
        outcome = work => outcome,
    }
}
