//! What differs between two versions of a table.

use std::collections::BTreeMap;

use roaring::RoaringBitmap;

use crate::base::{AddressSet, Result};
use crate::storage::Snapshot;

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
        let mut vanished = Vec::new();
        for old in earlier.fragments().collect::<Vec<_>>() {
            let id = old.id();
            let deleted = match new.get(&id).filter(|new| new.has_same_data(old)) {
                Some(new) if new.has_same_deletions(old) => Some(RoaringBitmap::new()),
                Some(_) => {
                    let before = earlier.deleted_rows(id).await?.to_bitmap();
                    let after = later.deleted_rows(id).await?.to_bitmap();
                    // A restore can bring deleted rows back.
                    before.is_subset(&after).then(|| after - before)
                }
                None => None,
            };
            if deleted.is_some() {
                new.remove(&id);
            }
            vanished.push((id, deleted.unwrap_or_else(|| old.offsets())));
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
