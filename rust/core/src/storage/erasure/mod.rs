//! Finds the places in which a table keeps values that were deleted or overwritten.
//!
//! They are data files, indices, the files of failed writes, the predicate that Lance records for a
//! delete, and the versions that tags and branches keep. Deletion files and a fragment reuse index
//! hold only positions.

mod leftovers;
mod reindex;

use std::collections::HashSet;
use std::sync::Arc;

use lance::dataset::CommitBuilder;
use lance::dataset::transaction::{Operation, Transaction};
use lance_table::format::Fragment;
use lance_table::system_index::is_system_index;

pub(crate) use self::leftovers::Leftovers;

use super::manifest::CheckedCommits;
use super::snapshot::Snapshot;
use super::storable::has_dictionary;
use crate::base::{Result, bail};

/// The id that Lance gives a field whose values have moved to another file. Lower ones are those of
/// hidden columns.
const TOMBSTONE: i32 = -2;

impl Snapshot {
    /// The fragments whose files may hold a value that this version does not show.
    pub(super) fn with_dead_values(&self) -> impl Iterator<Item = &Fragment> {
        let live: HashSet<_> = self.dataset.schema().field_ids().into_iter().collect();
        // Lance stores a batch's whole dictionary in each file that gets one of its rows.
        let all = self.stored().fields().iter().any(|own| has_dictionary(own));
        self.dataset.fragments().iter().filter(move |fragment| {
            let mut fields = fragment.files.iter().flat_map(|file| file.fields.iter());
            all || fragment.deletion_file.is_some()
                || fields.any(|id| *id >= TOMBSTONE && !live.contains(id))
        })
    }

    /// Whether this version's record of its commit has the text of a predicate.
    async fn quotes_values(&self) -> Result<bool> {
        let recorded = self.transaction().await?.map(|own| own.operation);
        Ok(matches!(recorded, Some(Operation::Delete { .. })))
    }

    /// Refuses a table that would keep deleted values through a purge and a cleanup.
    pub(crate) async fn check_purgeable(&self) -> Result<()> {
        let mut files = self.dataset.fragments().iter().flat_map(|own| &own.files);
        if files.any(|file| file.base_id.is_some()) {
            bail!(
                UnsupportedTable,
                "the table has data files outside its folder, as a shallow clone or a branch does, which no cleanup of it removes; copy it into a table of its own"
            );
        }
        let mut keepers = Vec::new();
        for (name, tag) in self.dataset.tags().list().await? {
            if tag.branch.is_some() || self.at(tag.version).await?.has_more_than(self).await? {
                keepers.push(format!("the tag '{name}'"));
            }
        }
        // A branch has files and versions of its own, which are out of a purge's reach.
        let branches = self.dataset.list_branches().await?;
        keepers.extend(branches.keys().map(|name| format!("the branch '{name}'")));
        keepers.sort();
        if !keepers.is_empty() {
            bail!(
                InvalidInput,
                "deleted values may stay in the files of {}; remove each with Lance, and purge again",
                keepers.join(" and ")
            );
        }
        reindex::check_possible(self).await
    }

    /// Whether this version may hold a value that a purge of `latest` would drop.
    async fn has_more_than(&self, latest: &Self) -> Result<bool> {
        let rewritten: HashSet<_> = latest.with_dead_values().map(|own| own.id).collect();
        let fragments = latest.dataset.fragments().iter();
        let kept = fragments.filter(|fragment| !rewritten.contains(&fragment.id));
        let kept: HashSet<_> = kept.flat_map(|own| &own.files).map(|f| &f.path).collect();
        let mut files = self.dataset.fragments().iter().flat_map(|own| &own.files);
        if files.any(|file| !kept.contains(&file.path)) {
            return Ok(true);
        }
        let indices = self.listed_indices().await?;
        Ok(!indices.iter().all(is_system_index) || self.quotes_values().await?)
    }
}

/// Commits the version right after `base`, or none.
async fn commit_after(base: &Snapshot, operation: Operation) -> Result<()> {
    let handler = CheckedCommits {
        version: Some(base.version() + 1),
        ..CheckedCommits::after(base)
    };
    CommitBuilder::new(Arc::clone(&base.dataset))
        .with_commit_handler(Arc::new(handler))
        .with_max_retries(1)
        .execute(Transaction::new(base.version(), operation, None))
        .await?;
    Ok(())
}
