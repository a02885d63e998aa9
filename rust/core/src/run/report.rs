//! What a call tells its caller: progress while it runs, and counts at the end.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use serde::Serialize;

use crate::base::RowCounts;

/// A stage of a call. Stages that overlap count as the earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Phase {
    /// Reading the source.
    Read,
    /// Finding the source's keys in the table.
    Match,
    /// Evaluating the clauses.
    Decide,
    /// Writing data files.
    Write,
    /// Publishing the new version.
    Commit,
}

/// How far a call has come in its current attempt.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Progress {
    /// The current stage.
    pub phase: Phase,
    /// One more than the commit races lost so far.
    pub attempt: u64,
    /// Source rows read.
    pub rows_read: u64,
    /// Rows handed to data files.
    pub rows_written: u64,
    /// The source's rows, if known.
    pub total_rows: Option<u64>,
}

/// Receives progress at the start of each phase, and a few times a second in between.
#[async_trait]
pub trait ProgressListener: Send + Sync {
    /// A phase does not start until its report returns.
    async fn report(&self, progress: Progress);
}

/// The outcome of a merge or an insert.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WriteResult {
    /// The version that was committed, or the one that was read if nothing changed.
    pub version: u64,
    /// The row counts.
    #[serde(flatten)]
    pub rows: RowCounts,
    /// One more than the commit races lost.
    pub num_attempts: u64,
    /// Data files added to the table.
    pub num_files_written: u64,
    /// The size of those files.
    pub bytes_written: u64,
    /// Bytes written to temp files.
    pub bytes_spilled: u64,
    /// Table rows whose key was read, in all attempts.
    pub num_target_rows_scanned: u64,
    /// Whether the idempotency marker showed that the table already holds this batch.
    pub already_applied: bool,
    pub(crate) phase_nanos: BTreeMap<Phase, u64>,
}

impl WriteResult {
    /// The time spent in a phase, in all attempts.
    pub fn duration(&self, phase: Phase) -> Duration {
        Duration::from_nanos(self.phase_nanos.get(&phase).copied().unwrap_or(0))
    }
}
