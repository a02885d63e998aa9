//! The loop around all stages: prepare a change, commit it, and after a lost race rebase it or run again.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures::FutureExt;

use super::execution::Execution;
use super::report::{Phase, WriteResult};
use crate::base::{Error, ErrorKind, Result, RowCounts, bail};
use crate::commit::{
    CallKind, CommitLabel, CommitLock, ExpectedVersion, KeyLookup, PreparedChange, publish, rebase,
};
use crate::storage::{CommitOutcome, Snapshot};

/// A call keeps the commit lock while it runs again once it has lost this many races, or this much work.
const LOSSES_BEFORE_KEEPING_LOCK: u64 = 3;
const LONG_ATTEMPT: Duration = Duration::from_secs(2);

/// A change, and the source's keys that it was made from.
pub(super) type Attempt = (PreparedChange, Box<dyn KeyLookup>);

/// A merge or an insert, from the source up to the commit.
#[async_trait]
pub(super) trait Preparer: Send {
    /// Whether any other commit may invalidate the work. If not, one lost race uses up no retry.
    fn reads_table(&self) -> bool;

    /// What the table's history is to call it.
    fn kind(&self) -> CallKind;

    /// Reads the source and writes the files, against one version.
    async fn prepare(&mut self, base: &Snapshot) -> Result<Attempt>;

    /// Fails if the source cannot be read for another attempt.
    fn check_replayable(&self) -> Result<()>;
}

/// A merge that can also stop before it writes.
#[async_trait]
pub(super) trait DryRun: Preparer {
    /// The counts of the change that `prepare` would make.
    async fn count(&mut self, base: &Snapshot) -> Result<RowCounts>;
}

/// Prepares and commits a change, until that succeeds, fails, or has lost too many races.
pub(super) async fn commit_with_retries(
    execution: &Execution,
    preparer: impl Preparer,
) -> Result<WriteResult> {
    // The source and the commit lock are let go before any maintenance.
    let result = until_committed(execution, preparer).await?;
    execution.maintain(&result).await;
    Ok(result)
}

async fn until_committed(
    execution: &Execution,
    mut preparer: impl Preparer,
) -> Result<WriteResult> {
    let mut retries = Retries::new(execution, &preparer);
    loop {
        let base = execution
            .unless_stopped(execution.table.latest_writable())
            .await?;
        if let Some(result) = retries.already_applied(&base)? {
            return Ok(result);
        }
        retries.check_expected(&base).await?;
        let started = Instant::now();
        let attempt = execution.unless_stopped(preparer.prepare(&base)).await;
        let work = started.elapsed();
        match retries.unless_gone(&base, attempt).await? {
            Some(attempt) => match retries.commit(attempt, base.clone()).await? {
                AfterCommit::Done(result) => return Ok(result),
                AfterCommit::RunAgain => {}
                AfterCommit::FileGone(failure) => {
                    log::warn!("{failure}");
                    if retries
                        .lost()
                        .and_then(|()| preparer.check_replayable())
                        .is_err()
                    {
                        return Err(failure);
                    }
                }
            },
            None => retries.lost()?,
        }
        preparer.check_replayable()?;
        retries.check_timeout(retries.first_loss)?;
        execution.files.remove_all().await;
        if base.is_remote() {
            // On an object store the lock keeps out only this process's writers. A call that has
            // queued behind them keeps its turn for one run, or most of the queue would lose again.
            let lock = retries.lock.as_mut();
            if !lock.is_some_and(|lock| std::mem::take(&mut lock.waited)) {
                retries.lock = None;
                retries.back_off(started.elapsed()).await?;
            }
        } else if execution.progress.races_lost.get() < LOSSES_BEFORE_KEEPING_LOCK
            && work < LONG_ATTEMPT
        {
            retries.lock = None;
            retries.back_off(Duration::ZERO).await?;
        }
    }
}

/// Counts a change on the latest version, and again if a cleanup removes that version meanwhile.
pub(super) async fn count_with_retries(
    execution: &Execution,
    mut merge: impl DryRun,
) -> Result<WriteResult> {
    let mut retries = Retries::new(execution, &merge);
    loop {
        let base = execution
            .unless_stopped(execution.table.latest_writable())
            .await?;
        if let Some(result) = retries.already_applied(&base)? {
            return Ok(result);
        }
        retries.check_expected(&base).await?;
        let counts = execution.unless_stopped(merge.count(&base)).await;
        if let Some(rows) = retries.unless_gone(&base, counts).await? {
            return Ok(WriteResult {
                rows,
                ..execution.result(base.version())
            });
        }
        retries.lost()?;
        merge.check_replayable()?;
        retries.check_timeout(retries.first_loss)?;
    }
}

enum AfterCommit {
    Done(WriteResult),
    RunAgain,
    /// One of the change's files was removed, which is the failure to report if it cannot run again.
    FileGone(Error),
}

/// What a call has used up of its retries.
struct Retries<'a> {
    execution: &'a Execution,
    first_loss: Option<Instant>,
    free_losses: u64,
    /// The losses after which the call has kept its files.
    rebases: u64,
    lock: Option<CommitLock>,
    label: CommitLabel,
    expected: Option<ExpectedVersion>,
}

impl<'a> Retries<'a> {
    fn new(execution: &'a Execution, preparer: &impl Preparer) -> Self {
        let settings = &execution.settings;
        Self {
            execution,
            first_loss: None,
            free_losses: u64::from(!preparer.reads_table()),
            rebases: 0,
            lock: None,
            label: CommitLabel {
                kind: preparer.kind(),
                marker: settings.marker.clone(),
                properties: settings.commit_properties.clone(),
            },
            expected: settings.expected_version.map(ExpectedVersion::new),
        }
    }

    /// Publishes a change, and rebases it after each lost race.
    async fn commit(
        &mut self,
        (mut change, keys): Attempt,
        mut base: Snapshot,
    ) -> Result<AfterCommit> {
        let execution = self.execution;
        let Execution {
            table,
            settings,
            resources,
            files,
            ..
        } = execution;
        let mut is_behind = false;
        if self.needs_commit(&change, &base) {
            execution.progress.enter(Phase::Commit).await?;
            is_behind = self.acquire_lock(&base).await?;
        }
        // Rebases have a timeout of their own, so that a long second attempt still gets them.
        let mut rebasing_since = None;
        while self.needs_commit(&change, &base) {
            let started = Instant::now();
            if !std::mem::take(&mut is_behind) {
                let with = (files, &resources.tasks);
                let outcome = publish(table, &base, &change, &self.label, with).await;
                match self.unless_gone(&base, outcome).await? {
                    Some(CommitOutcome::Committed(version)) => {
                        log::info!(
                            "committed version {version} of {}: {:?}",
                            base.uri(),
                            change.counts
                        );
                        return Ok(self.done(&change, version));
                    }
                    Some(CommitOutcome::FileGone(failure)) => {
                        return Ok(AfterCommit::FileGone(failure));
                    }
                    Some(CommitOutcome::Conflict) | None => {}
                }
            }
            // A second loss with the lock held means that some writers do not use the lock.
            // On an object store none of other processes does, and a pause that grew would let
            // every newer call go first.
            if rebasing_since.is_some() && base.is_remote() {
                self.pause(started.elapsed()).await?;
            } else if rebasing_since.is_some() {
                self.back_off(started.elapsed()).await?;
            }
            let later = execution.unless_stopped(table.latest_writable()).await?;
            let counted = self.lost();
            if let Some(result) = self.already_applied(&later)? {
                return Ok(AfterCommit::Done(result));
            }
            self.check_expected(&later).await?;
            if settings.counts_rebases {
                counted.clone()?;
            }
            self.check_timeout(Some(*rebasing_since.get_or_insert_with(Instant::now)))?;
            let rebased = rebase(change, (&base, &later), keys.as_ref(), resources.memory);
            let rebased = self
                .unless_gone(&base, execution.unless_stopped(rebased).await)
                .await?
                .flatten();
            log::info!(
                "another writer moved {} to version {}; files kept: {}",
                base.uri(),
                later.version(),
                rebased.is_some()
            );
            let Some(rebased) = rebased else {
                return counted.map(|()| AfterCommit::RunAgain);
            };
            self.rebases += 1;
            (change, base) = (rebased, later);
        }
        Ok(self.done(&change, base.version()))
    }

    /// `None` if the work failed because a cleanup removed `base`, with its files, meanwhile.
    async fn unless_gone<T>(&self, base: &Snapshot, outcome: Result<T>) -> Result<Option<T>> {
        if outcome
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::Storage)
            && let Ok(false) = self.execution.table.still_has(base.version()).await
        {
            return Ok(None);
        }
        outcome.map(Some)
    }

    fn already_applied(&self, table: &Snapshot) -> Result<Option<WriteResult>> {
        let applied = self
            .execution
            .settings
            .marker
            .as_ref()
            .map_or(Ok(false), |marker| marker.is_applied(table))?;
        Ok(applied.then(|| WriteResult {
            already_applied: true,
            ..self.execution.result(table.version())
        }))
    }

    /// A batch that is already applied has changed the table itself, so that is asked first.
    async fn check_expected(&mut self, table: &Snapshot) -> Result<()> {
        let Some(expected) = &mut self.expected else {
            return Ok(());
        };
        let check = expected.check(table).boxed();
        self.execution.unless_stopped(check).await
    }

    fn needs_commit(&self, change: &PreparedChange, base: &Snapshot) -> bool {
        !change.edit.is_empty(base) || self.execution.settings.marker.is_some()
    }

    /// Returns whether the table is known to have moved past `base` meanwhile.
    async fn acquire_lock(&mut self, base: &Snapshot) -> Result<bool> {
        let Execution {
            table, settings, ..
        } = self.execution;
        if self.lock.is_some() || settings.nested {
            return Ok(false);
        }
        let acquired = self
            .execution
            .unless_stopped(CommitLock::acquire(base, settings.retry_timeout));
        Ok(self.lock.insert(acquired.await?).waited
            && table.latest().await?.version() != base.version())
    }

    /// Counts a lost race, and fails if it was the last one allowed.
    fn lost(&mut self) -> Result<()> {
        let Execution {
            settings, progress, ..
        } = self.execution;
        let free = match settings.counts_rebases {
            true => self.free_losses,
            false => self.free_losses.max(self.rebases),
        };
        if progress.races_lost.add(1).saturating_sub(free) > settings.conflict_retries {
            bail!(
                CommitConflict,
                "another writer committed first, and conflictRetries ({}) is used up; run again, or raise it",
                settings.conflict_retries
            );
        }
        self.first_loss.get_or_insert_with(Instant::now);
        Ok(())
    }

    fn check_timeout(&self, since: Option<Instant>) -> Result<()> {
        let Execution {
            settings, progress, ..
        } = self.execution;
        if progress.races_lost.get() > self.free_losses
            && since.is_some_and(|since| since.elapsed() >= settings.retry_timeout)
        {
            bail!(
                CommitConflict,
                "another writer committed first, and retryTimeout ({:?}) is used up; run again, or raise it",
                settings.retry_timeout
            );
        }
        Ok(())
    }

    /// Waits for a random time. Its bound starts at the time that was just `lost`, which is about
    /// how long the other writers need for a commit, and doubles with each loss.
    async fn back_off(&self, lost: Duration) -> Result<()> {
        let losses = self.execution.progress.races_lost.get();
        self.pause(lost.max(Duration::from_millis(2)) * (1 << losses.min(8)))
            .await
    }

    /// Waits for a random time up to `bound`, and for no great part of the timeout.
    async fn pause(&self, bound: Duration) -> Result<()> {
        let longest = bound
            .min(self.execution.settings.retry_timeout / 6)
            .min(Duration::from_secs(10));
        let pause = tokio::time::sleep(longest.mul_f64(rand::random()));
        self.execution.unless_stopped(pause.map(Ok)).await
    }

    fn done(&self, change: &PreparedChange, version: u64) -> AfterCommit {
        AfterCommit::Done(WriteResult {
            rows: change.counts,
            num_files_written: change.edit.file_sizes().count() as u64,
            bytes_written: change.edit.file_sizes().sum(),
            ..self.execution.result(version)
        })
    }
}
