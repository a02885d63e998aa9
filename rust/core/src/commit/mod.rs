//! The commit stage, and the retry loop around all stages.
//!
//! A call commits only on top of the version that it was checked against, so concurrent calls give
//! the result of some serial order.

mod changes;
pub(crate) mod marker;
mod new_files;
mod outcome;
mod publish;
mod publisher;
mod turn;

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use lance::Dataset;

pub(crate) use self::changes::Changes;
use self::publish::Published;
pub(crate) use self::publisher::Publisher;
pub(crate) use self::turn::Turn;
use crate::align::Layout;
use crate::call::Call;
use crate::error::{ErrorKind, Result, bail};
use crate::report::{Phase, RowCounts, WriteResult};
use crate::table::Table;

/// A call keeps its turn while it runs again once it has lost this many races, or this much work.
const LOSSES_BEFORE_KEEPING_TURN: u64 = 3;
const LONG_ATTEMPT: Duration = Duration::from_secs(2);

/// A merge or an insert, from the source up to the commit.
#[async_trait]
pub(crate) trait Job: Send {
    /// What the job remembers of an attempt in order to repair it.
    type Evidence: Send;

    /// Whether any other commit may invalidate the work. If not, one lost race uses up no retry.
    fn reads_table(&self) -> bool;

    /// Reads the source and writes the files, against one version.
    async fn attempt(&mut self, base: &Arc<Dataset>) -> Result<(Draft, Self::Evidence)>;

    /// Brings a draft from `base` up to `later` without the source, or returns false.
    async fn repair(
        &mut self,
        draft: &mut Draft,
        evidence: &mut Self::Evidence,
        base: &Dataset,
        later: &Arc<Dataset>,
    ) -> Result<bool>;

    /// Fails if there can be no other attempt.
    fn check_replayable(&self) -> Result<()>;
}

/// The uncommitted outcome of an attempt.
pub(crate) struct Draft {
    pub(crate) layout: Arc<Layout>,
    pub(crate) changes: Changes,
    pub(crate) rows: RowCounts,
    pub(crate) dry_run: bool,
}

impl Draft {
    /// Whether data files written for `base` fit `later`.
    pub(crate) fn same_format(&self, base: &Dataset, later: &Dataset) -> bool {
        let (base, later) = (&base.manifest, &later.manifest);
        // Added columns took the field ids that were free in `base`.
        let can_evolve = base.schema.metadata == later.schema.metadata
            && base.max_field_id() >= later.max_field_id();
        base.schema == later.schema
            && base.data_storage_format == later.data_storage_format
            && base.uses_stable_row_ids() == later.uses_stable_row_ids()
            && (can_evolve || !self.layout.evolved)
    }
}

/// Runs a job until it commits, fails, or has lost too many races.
pub(crate) async fn run<J: Job>(call: &Call, table: &Table, mut job: J) -> Result<WriteResult> {
    let mut race = Race {
        call,
        table,
        first_loss: None,
        free_losses: u64::from(!job.reads_table()),
        turn: None,
    };
    loop {
        let base = call.unless_stopped(table.latest_writable()).await?;
        if let Some(result) = race.already_applied(&base)? {
            return Ok(result);
        }
        // Writers in other processes know nothing of a turn on an object store.
        let (started, remote) = (Instant::now(), base.object_store(None).await?.is_cloud());
        let attempt = call.unless_stopped(job.attempt(&base)).await;
        let work = started.elapsed();
        match race.unless_gone(&base, attempt).await? {
            Some((draft, evidence)) => {
                if let Some(result) = race.commit(&mut job, draft, evidence, base).await? {
                    return Ok(result);
                }
            }
            None => race.lost()?,
        }
        job.check_replayable()?;
        race.check_timeout(race.first_loss)?;
        call.files.remove_all().await;
        if remote || (call.races_lost.get() < LOSSES_BEFORE_KEEPING_TURN && work < LONG_ATTEMPT) {
            race.turn = None;
            race.back_off(if remote {
                started.elapsed()
            } else {
                Duration::ZERO
            })
            .await?;
        }
    }
}

/// One call's standing against the other writers.
struct Race<'a> {
    call: &'a Call,
    table: &'a Table,
    first_loss: Option<Instant>,
    free_losses: u64,
    turn: Option<Turn>,
}

impl Race<'_> {
    /// Publishes a draft, and repairs it after each lost race. `None` asks for another attempt.
    async fn commit<J: Job>(
        &mut self,
        job: &mut J,
        mut draft: Draft,
        mut evidence: J::Evidence,
        mut base: Arc<Dataset>,
    ) -> Result<Option<WriteResult>> {
        let (call, table) = (self.call, self.table);
        let mut stale = false;
        if self.needs_commit(&draft, &base) {
            call.enter(Phase::Commit).await?;
            stale = self.take_turn(&base).await?;
        }
        // Repairs have a clock of their own, so that a long second attempt still gets them.
        let mut repairing_since = None;
        while self.needs_commit(&draft, &base) {
            let started = Instant::now();
            if !std::mem::take(&mut stale) {
                let published = draft
                    .changes
                    .publish(call, table, &draft.layout, &base)
                    .await;
                match self.unless_gone(&base, published).await? {
                    Some(Published::As(version)) => {
                        log::info!(
                            "committed version {version} of {}: {:?}",
                            base.uri(),
                            draft.rows
                        );
                        return Ok(Some(self.result(&draft, version)));
                    }
                    Some(Published::FileGone(failure)) => {
                        log::warn!("{failure}");
                        let can_retry = self.lost().is_ok() && job.check_replayable().is_ok();
                        return if can_retry { Ok(None) } else { Err(failure) };
                    }
                    Some(Published::Overtaken) | None => {}
                }
            }
            // A call that loses again in its turn has rivals that take no turns.
            if repairing_since.is_some() {
                self.back_off(started.elapsed()).await?;
            }
            let later = call.unless_stopped(table.latest_writable()).await?;
            let counted = self.lost();
            if let Some(result) = self.already_applied(&later)? {
                return Ok(Some(result));
            }
            counted?;
            self.check_timeout(Some(*repairing_since.get_or_insert_with(Instant::now)))?;
            let repaired = call
                .unless_stopped(job.repair(&mut draft, &mut evidence, &base, &later))
                .await;
            let repaired = self.unless_gone(&base, repaired).await? == Some(true);
            log::info!(
                "another writer moved {} to version {}; files kept: {repaired}",
                base.uri(),
                later.manifest.version
            );
            if !repaired {
                return Ok(None);
            }
            base = later;
        }
        Ok(Some(self.result(&draft, base.manifest.version)))
    }

    /// `None` if the work failed because a cleanup removed `base`, with its files, meanwhile.
    async fn unless_gone<T>(&self, base: &Dataset, outcome: Result<T>) -> Result<Option<T>> {
        if outcome
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::Storage)
            && let Ok(latest) = self.table.latest().await
            && let Ok(versions) = latest.version_refs().await
            && versions
                .iter()
                .all(|version| version.version != base.manifest.version)
        {
            return Ok(None);
        }
        outcome.map(Some)
    }

    fn already_applied(&self, dataset: &Dataset) -> Result<Option<WriteResult>> {
        let applied = marker::is_applied(dataset, self.call.settings.marker.as_ref())?;
        Ok(applied.then(|| WriteResult {
            already_applied: true,
            ..self.call.result(dataset.manifest.version)
        }))
    }

    fn needs_commit(&self, draft: &Draft, base: &Dataset) -> bool {
        !draft.dry_run && (!draft.changes.is_empty(base) || self.call.settings.marker.is_some())
    }

    /// Returns whether the table is known to have moved past `base` meanwhile.
    async fn take_turn(&mut self, base: &Dataset) -> Result<bool> {
        let settings = &self.call.settings;
        if self.turn.is_some() || settings.nested {
            return Ok(false);
        }
        let turn = self.turn.insert(
            self.call
                .unless_stopped(Turn::take(base, settings.retry_timeout))
                .await?,
        );
        Ok(turn.waited && self.table.version().await? != base.manifest.version)
    }

    /// Counts a lost race, and fails if it was the last one allowed.
    fn lost(&mut self) -> Result<()> {
        let settings = &self.call.settings;
        let losses = self.call.races_lost.add(1).saturating_sub(self.free_losses);
        if losses > settings.conflict_retries {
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
        let settings = &self.call.settings;
        if self.call.races_lost.get() > self.free_losses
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

    /// Waits for a random time. Its bound starts at the time that was just `lost`, which is how long
    /// a rival is open to a race, and doubles with each loss, up to a part of the timeout.
    async fn back_off(&self, lost: Duration) -> Result<()> {
        let doubled = lost.max(Duration::from_millis(2)) * (1 << self.call.races_lost.get().min(8));
        let longest = doubled
            .min(self.call.settings.retry_timeout / 6)
            .min(Duration::from_secs(10));
        let pause = tokio::time::sleep(longest.mul_f64(rand::random()));
        self.call
            .unless_stopped(futures::FutureExt::map(pause, Ok))
            .await
    }

    fn result(&self, draft: &Draft, version: u64) -> WriteResult {
        let sizes = draft
            .changes
            .data_files()
            .map(|file| file.file_size_bytes.get().map_or(0, |size| size.get()));
        WriteResult {
            rows: draft.rows,
            num_files_written: draft.changes.data_files().count() as u64,
            bytes_written: sizes.sum(),
            ..self.call.result(version)
        }
    }
}
