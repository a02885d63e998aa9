//! The commit stage, and the retry loop around all stages.
//!
//! A call commits only on top of the version that it was checked against, so concurrent calls give
//! the result of some serial order.

mod changes;
pub(crate) mod marker;
mod publisher;
mod turn;

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use lance::Dataset;

pub(crate) use self::changes::Changes;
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
        let mut base = call.unless_stopped(table.latest_writable()).await?;
        if let Some(result) = race.already_applied(&base)? {
            return Ok(result);
        }
        let started = Instant::now();
        let (mut draft, mut evidence) = match call.unless_stopped(job.attempt(&base)).await {
            Ok(attempt) => attempt,
            // A cleanup may have removed the version, with its files, while it was being read.
            Err(error) if error.kind() == ErrorKind::Storage && is_gone(table, &base).await => {
                race.lost()?;
                job.check_replayable()?;
                call.files.remove_all().await;
                continue;
            }
            Err(error) => return Err(error),
        };
        let work = started.elapsed();
        if !race.needs_commit(&draft, &base) {
            return Ok(race.result(&draft, base.manifest.version));
        }
        call.enter(Phase::Commit).await?;
        let mut lost_in_turn = false;
        let mut stale = race.take_turn(&base).await?;
        loop {
            if !stale
                && let Some(version) = draft
                    .changes
                    .publish(call, table, &draft.layout, &base)
                    .await?
            {
                log::debug!(
                    "committed version {version} of {}: {:?}",
                    base.uri(),
                    draft.rows
                );
                return Ok(race.result(&draft, version));
            }
            stale = false;
            // A call that loses even in its turn has rivals that take no turns.
            if std::mem::replace(&mut lost_in_turn, true) {
                race.back_off().await?;
            }
            let later = call.unless_stopped(table.latest_writable()).await?;
            let counted = race.lost();
            if let Some(result) = race.already_applied(&later)? {
                return Ok(result);
            }
            counted?;
            let repaired = match call
                .unless_stopped(job.repair(&mut draft, &mut evidence, &base, &later))
                .await
            {
                Err(error) if error.kind() == ErrorKind::Storage && is_gone(table, &base).await => {
                    false
                }
                repaired => repaired?,
            };
            log::debug!(
                "lost version {} of {} to another writer; files kept: {repaired}",
                base.manifest.version + 1,
                base.uri()
            );
            if !repaired {
                break;
            }
            base = later;
            if !race.needs_commit(&draft, &base) {
                return Ok(race.result(&draft, base.manifest.version));
            }
        }
        job.check_replayable()?;
        drop((draft, evidence));
        call.files.remove_all().await;
        if call.races_lost.get() < LOSSES_BEFORE_KEEPING_TURN && work < LONG_ATTEMPT {
            race.turn = None;
            race.back_off().await?;
        }
    }
}

async fn is_gone(table: &Table, base: &Dataset) -> bool {
    let Ok(latest) = table.latest().await else {
        return false;
    };
    let versions = latest.versions().await;
    versions.is_ok_and(|versions| {
        versions
            .iter()
            .all(|version| version.version != base.manifest.version)
    })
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
        if losses > 0
            && self.first_loss.get_or_insert_with(Instant::now).elapsed() >= settings.retry_timeout
        {
            bail!(
                CommitConflict,
                "another writer committed first, and retryTimeout ({:?}) is used up; run again, or raise it",
                settings.retry_timeout
            );
        }
        Ok(())
    }

    /// Waits for a random time, whose bound doubles with each loss.
    async fn back_off(&self) -> Result<()> {
        let longest = 2_000u64 << self.call.races_lost.get().min(8);
        let pause = tokio::time::sleep(Duration::from_micros(rand::random_range(0..longest)));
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
