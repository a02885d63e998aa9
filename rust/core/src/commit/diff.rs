//! What differs between two versions of a table.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream, try_join};
use roaring::RoaringBitmap;

use crate::base::{AddressSet, Result};
use crate::storage::{FragmentInfo, Snapshot};

/// A row that was updated or compacted has both vanished and appeared. Rows of fragments that were
/// added or removed are listed whether they are deleted or not.
pub(crate) struct VersionDiff {
    /// Rows of the later version that are new, or may have new values.
    pub(crate) appeared: AddressSet,
    /// Rows of the earlier version that are gone, or may have new values.
    pub(crate) vanished: AddressSet,
}

impl VersionDiff {
    /// Reads no data file, and only the deletion files that differ.
    pub(crate) async fn between(earlier: &Snapshot, later: &Snapshot) -> Result<Self> {
        let mut new: BTreeMap<_, _> = later
            .fragments()
            .map(|fragment| (fragment.id(), fragment))
            .collect();
        // Only fragments that need a read take a place among those in flight.
        let (mut vanished, mut reads) = (Vec::new(), Vec::new());
        for old in earlier.fragments() {
            match new.get(&old.id()).filter(|new| new.has_same_data(old)) {
                Some(same) if same.has_same_deletions(old) => _ = new.remove(&old.id()),
                Some(_) => reads.push(deleted_since(earlier, later, old)),
                None => vanished.push((old.id(), old.offsets())),
            }
        }
        let mut reads = stream::iter(reads).buffer_unordered(later.requests_at_once());
        while let Some((old, deleted)) = reads.try_next().await? {
            if deleted.is_some() {
                new.remove(&old.id());
            }
            vanished.push((old.id(), deleted.unwrap_or_else(|| old.offsets())));
        }
        Ok(Self {
            appeared: new
                .into_iter()
                .map(|(id, fragment)| (id, fragment.offsets()))
                .collect(),
            vanished: vanished.into_iter().collect(),
        })
    }
}

/// The rows that a fragment of both versions has lost. `None` if it has also regained some, as it
/// can in a restore.
async fn deleted_since<'a>(
    earlier: &Snapshot,
    later: &Snapshot,
    fragment: FragmentInfo<'a>,
) -> Result<(FragmentInfo<'a>, Option<RoaringBitmap>)> {
    let id = fragment.id();
    let (before, after) = try_join!(earlier.deleted_rows(id), later.deleted_rows(id))?;
    let (before, after) = (before.to_bitmap(), after.to_bitmap());
    Ok((fragment, before.is_subset(&after).then(|| after - before)))
}
