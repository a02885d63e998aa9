//! Counts of rows and bytes.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

/// A running total that clones add to, for progress and statistics. No result depends on one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Counter(Arc<AtomicU64>);

impl Counter {
    /// Returns the new total.
    pub(crate) fn add(&self, amount: usize) -> u64 {
        self.0.fetch_add(amount as u64, Relaxed) + amount as u64
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub(crate) fn reset(&self) {
        self.0.store(0, Relaxed);
    }
}

/// The rows that a call changed, and what became of the source's rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RowCounts {
    /// New rows.
    #[serde(rename = "numInsertedRows")]
    pub inserted: u64,
    /// Table rows that were updated.
    #[serde(rename = "numUpdatedRows")]
    pub updated: u64,
    /// Table rows that were deleted.
    #[serde(rename = "numDeletedRows")]
    pub deleted: u64,
    /// Rows in the source.
    #[serde(rename = "numSourceRows")]
    pub source: u64,
    /// Source rows that changed nothing.
    #[serde(rename = "numSkippedRows")]
    pub skipped: u64,
    /// Source rows dropped for another row of their key.
    #[serde(rename = "numDuplicateRows")]
    pub duplicate: u64,
    /// Source rows left out for a value that cannot be stored.
    #[serde(rename = "numBadRows")]
    pub bad: u64,
}

impl RowCounts {
    /// The counts of two disjoint parts of a source together.
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            inserted: self.inserted + other.inserted,
            updated: self.updated + other.updated,
            deleted: self.deleted + other.deleted,
            source: self.source + other.source,
            skipped: self.skipped + other.skipped,
            duplicate: self.duplicate + other.duplicate,
            bad: self.bad + other.bad,
        }
    }

    /// The counts of a plain upsert, in which `matched` source rows each found one table row.
    pub(crate) fn of_upsert(source: u64, duplicate: u64, matched: u64) -> Self {
        Self {
            source,
            duplicate,
            updated: matched,
            inserted: source - duplicate - matched,
            ..Self::default()
        }
    }
}
