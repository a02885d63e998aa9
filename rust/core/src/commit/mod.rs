//! The commit stage: makes a prepared change the table's next version, or carries it over to a later
//! version if another writer came first.
//!
//! A change is committed only on the version that it was checked against, so concurrent calls give
//! the result of some serial order.

mod change;
mod diff;
mod expected;
mod label;
mod lock;
mod marker;
mod moves;
mod rebase;
#[cfg(test)]
mod tests;
mod wire;

pub(crate) use self::change::PreparedChange;
pub(crate) use self::expected::ExpectedVersion;
pub(crate) use self::label::{CallKind, CommitLabel, check_properties};
pub(crate) use self::lock::CommitLock;
pub(crate) use self::marker::{Marker, last_committed, last_state};
pub(crate) use self::rebase::{KeyLookup, rebase};
use crate::base::{Result, Tasks};
use crate::storage::{CommitOutcome, Snapshot, StoredTable, UncommittedFiles, may_have_committed};

/// Tries once to commit `change` as the version right after `base`. `files` are the change's.
/// They are given up to the table if it has, or may have, taken them.
pub(crate) async fn publish(
    table: &StoredTable,
    base: &Snapshot,
    change: &PreparedChange,
    label: &CommitLabel,
    (files, tasks): (&UncommittedFiles, &Tasks),
) -> Result<CommitOutcome> {
    change.check_base(base.version())?;
    let annotations = label.annotations(base, change).await?;
    let outcome = table.commit(base, &change.edit, annotations, tasks).await;
    if may_have_committed(&outcome) {
        files.keep_all();
    }
    outcome
}
