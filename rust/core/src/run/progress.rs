//! Counts and times a call, and tells its listener.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::FutureExt;

use super::report::{Phase, Progress, ProgressListener};
use crate::base::{Counter, Result, Tasks, lock};

const REPORT_INTERVAL: Duration = Duration::from_millis(200);

pub(super) struct ProgressTracker {
    pub(super) rows_read: Counter,
    pub(super) rows_written: Counter,
    pub(super) rows_scanned: Counter,
    pub(super) races_lost: Counter,
    listener: Option<Arc<dyn ProgressListener>>,
    tasks: Tasks,
    current: Mutex<CurrentPhase>,
}

struct CurrentPhase {
    phase: Phase,
    since: Instant,
    /// The time in each phase before `since`.
    nanos: BTreeMap<Phase, u64>,
    total_rows: Option<u64>,
}

impl CurrentPhase {
    fn switch_to(&mut self, phase: Phase) {
        let now = Instant::now();
        *self.nanos.entry(self.phase).or_default() += (now - self.since).as_nanos() as u64;
        (self.phase, self.since) = (phase, now);
    }
}

impl ProgressTracker {
    /// Reports to the listener a few times a second, until the tasks stop.
    pub(super) fn start(listener: Option<Arc<dyn ProgressListener>>, tasks: &Tasks) -> Arc<Self> {
        let phases = [
            Phase::Read,
            Phase::Match,
            Phase::Decide,
            Phase::Write,
            Phase::Commit,
        ];
        let tracker = Arc::new(Self {
            rows_read: Counter::default(),
            rows_written: Counter::default(),
            rows_scanned: Counter::default(),
            races_lost: Counter::default(),
            listener,
            tasks: tasks.clone(),
            current: Mutex::new(CurrentPhase {
                phase: Phase::Read,
                since: Instant::now(),
                nanos: phases.map(|phase| (phase, 0)).into(),
                total_rows: None,
            }),
        });
        if tracker.listener.is_some() {
            let tracker = Arc::clone(&tracker);
            drop(tasks.spawn_to_end(async move {
                tracker.tasks.unless_stopped(tracker.keep_reporting()).await
            }));
        }
        tracker
    }

    async fn keep_reporting(&self) -> Result<()> {
        loop {
            tokio::time::sleep(REPORT_INTERVAL).await;
            // The commit's one report comes before its lock is taken, so that no listener holds that.
            if lock(&self.current).phase != Phase::Commit {
                self.report().await;
            }
        }
    }

    /// Starts the counts of an attempt, and its first phase.
    pub(super) async fn start_reading(&self, total_rows: Option<u64>) -> Result<()> {
        self.rows_read.reset();
        self.rows_written.reset();
        lock(&self.current).total_rows = total_rows;
        self.enter(Phase::Read).await
    }

    pub(super) fn end_reading(&self) {
        lock(&self.current).total_rows = Some(self.rows_read.get());
    }

    /// Returns when the listener has been told, and fails if the call has stopped by then.
    pub(super) async fn enter(&self, phase: Phase) -> Result<()> {
        lock(&self.current).switch_to(phase);
        self.tasks.unless_stopped(self.report().map(Ok)).await?;
        self.tasks.check_running()
    }

    async fn report(&self) {
        let Some(listener) = &self.listener else {
            return;
        };
        let progress = {
            let current = lock(&self.current);
            Progress {
                phase: current.phase,
                attempt: self.races_lost.get() + 1,
                rows_read: self.rows_read.get(),
                rows_written: self.rows_written.get(),
                total_rows: current.total_rows,
            }
        };
        listener.report(progress).await;
    }

    /// The time in each phase, when the call has ended.
    pub(super) fn phase_nanos(&self) -> BTreeMap<Phase, u64> {
        let mut current = lock(&self.current);
        current.switch_to(Phase::Commit);
        current.nanos.clone()
    }
}
