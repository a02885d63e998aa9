//! What the driver asks of the cluster, and what comes back.

use async_trait::async_trait;
use prost::Message;
use serde::{Deserialize, Serialize};

use crate::base::{AddressSet, Error, ErrorKind, Result};
use crate::commit::PreparedChange;

/// Runs rounds on the executors.
#[async_trait]
pub trait Cluster: Send + Sync {
    /// Returns when the round's tasks have ended, also after a cancel.
    async fn run(&self, round: Round) -> Result<RoundOutcome>;
}

/// One request of the driver.
#[derive(Serialize)]
pub struct Round {
    pub(super) context: RoundContext,
    #[serde(flatten)]
    pub(super) work: RoundWork,
    /// What the work says of them.
    #[serde(skip)]
    pub attachments: Vec<Vec<u8>>,
}

/// A *scan* is a set of table rows, for one task to read.
#[derive(Serialize)]
#[serde(
    tag = "work",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub(super) enum RoundWork {
    /// Computes the source, and holds it as blocks, beside blocks of these columns alone. An insert's
    /// large partitions are written at once instead, and their results come back.
    Hold { key_columns: Vec<usize> },
    /// Brings held blocks to the driver.
    Fetch { blocks: HeldBlocks },
    /// Finds the rows that have the source's keys. Blocks of those are attached, and then scans.
    Probe { key_blocks: usize },
    /// Writes the source's rows as they are, in even runs that keep their order.
    Write { partitions: usize },
    /// Cuts the source, and the keys of the attached scans, by hash, and runs each partition. It holds
    /// their remainders. The source's cut from an earlier round serves again if `key_types` is the same.
    Merge {
        partitions: usize,
        key_types: String,
    },
    /// Cuts those remainders as the attachment says, and writes them.
    Finish { partitions: usize },
    /// For a merge by address: finds those of the attached rows that its statement would look at.
    Relevant,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum HeldBlocks {
    Source,
    Keys,
    Remainder,
}

/// What the tasks of one round must agree on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RoundContext {
    pub(super) version: u64,
    pub(super) now_micros: i64,
    pub(super) job: PartitionJob,
}

impl RoundContext {
    pub(super) fn with_job(self, job: PartitionJob) -> Self {
        Self { job, ..self }
    }
}

/// What each partition of a round does with its blocks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum PartitionJob {
    /// Stops after the match.
    Match,
    /// Stops before the write.
    Decide,
    /// Runs all stages, and leaves a remainder.
    Merge,
    /// Writes source rows as they are.
    Write,
    /// Writes a remainder, whose updated rows move.
    MoveRows,
    /// Writes a remainder, whose updated rows stay.
    RewriteColumns,
}

/// What a round has left on the executors.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HeldSize {
    /// Of a source.
    pub(super) rows: u64,
    pub(super) bytes: u64,
    /// Absent if the blocks of keys were too large to keep.
    pub(super) key_bytes: Option<u64>,
}

/// What a round brought.
#[derive(Default)]
pub struct RoundOutcome {
    /// What was asked for, in order, or after a failure any results that are known.
    pub chosen: Vec<Vec<u8>>,
    /// The results of tasks that ran twice.
    pub discarded: Vec<Vec<u8>>,
    /// The blocks that it holds.
    pub held: HeldSize,
    /// The table rows whose keys were read.
    pub rows_scanned: usize,
    /// Held blocks were lost, and came out differently when they were computed again.
    pub source_changed: bool,
    /// Why the round failed, if it did.
    pub failure: Option<Error>,
}

/// What a partition sends to the driver.
#[derive(Default)]
pub(super) struct PartitionResult {
    pub(super) change: PreparedChange,
    /// The rows whose updates are in its remainder.
    pub(super) updated: AddressSet,
    /// The size of the whole rows in its remainder.
    pub(super) row_bytes: u64,
    pub(super) bytes_spilled: u64,
}

#[derive(Message)]
struct ResultMessage {
    #[prost(bytes = "vec", tag = "1")]
    change: Vec<u8>,
    /// The rows that are either matched or updated. Most merges have few that are not both.
    #[prost(bytes = "vec", optional, tag = "2")]
    matched_or_updated: Option<Vec<u8>>,
    #[prost(uint64, tag = "3")]
    row_bytes: u64,
    #[prost(uint64, tag = "4")]
    bytes_spilled: u64,
}

fn against_matched(rows: AddressSet, change: &PreparedChange) -> AddressSet {
    match &change.basis {
        Some(basis) => rows.symmetric_difference(&basis.matched.target),
        None => rows,
    }
}

impl PartitionResult {
    pub(super) fn into_bytes(self) -> Result<Vec<u8>> {
        let updated = Some(self.updated).filter(|rows| !rows.is_empty());
        let updated = updated.map(|rows| against_matched(rows, &self.change).into_bytes());
        let message = ResultMessage {
            matched_or_updated: updated.transpose()?,
            change: self.change.into_bytes()?,
            row_bytes: self.row_bytes,
            bytes_spilled: self.bytes_spilled,
        };
        Ok(message.encode_to_vec())
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let message = ResultMessage::decode(bytes);
        let message = message.map_err(|cause| Error::caused_by(ErrorKind::Internal, &cause))?;
        let change = PreparedChange::from_bytes(&message.change)?;
        let updated = match message.matched_or_updated {
            Some(rows) => against_matched(AddressSet::from_bytes(&rows)?, &change),
            None => AddressSet::default(),
        };
        Ok(Self {
            change,
            updated,
            row_bytes: message.row_bytes,
            bytes_spilled: message.bytes_spilled,
        })
    }
}
