//! Finds the rows that one version changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{FieldRef, Fields};
use futures::{StreamExt, TryStreamExt, stream, try_join};
use roaring::RoaringBitmap;

use super::pairs::{AddressPairs, RowIdentity, pair};
use super::version::{VersionReader, in_batches};
use crate::base::{ALL_KEYS, AddressSet, Resources, Result, sort};
use crate::storage::changes::{CommitEffect, CommitRecord};
use crate::storage::{FragmentInfo, Snapshot};

/// Of a version's predecessor, and of the version.
pub(super) type BothVersions<'a> = [&'a Arc<VersionReader>; 2];

/// The first two are rows of the earlier version, and the others of the later one.
#[derive(Default)]
pub(super) struct ChangedRows {
    pub(super) deleted: AddressSet,
    pub(super) preimages: AddressSet,
    pub(super) postimages: AddressSet,
    pub(super) inserted: AddressSet,
}

impl ChangedRows {
    /// Reads only from the fragments that differ. Rows are compared in these `columns`.
    pub(super) async fn between(
        versions: BothVersions<'_>,
        record: &CommitRecord,
        columns: &Fields,
        resources: &Resources,
    ) -> Result<Self> {
        let mut rows = Self::default();
        if record.effect == CommitEffect::Compaction {
            return Ok(rows);
        }
        let [earlier, later] = versions.map(|reader| reader.snapshot());
        let has_other_columns = !earlier.has_same_fields(later);
        let differing = fragment_pairs(earlier, later, record.effect).into_iter();
        let differing = differing.filter(|both| match *both {
            [Some(old), Some(new)] => {
                has_other_columns || !old.has_same_data(new) || !old.has_same_deletions(new)
            }
            _ => true,
        });
        let reads = differing.map(|[old, new]| async move {
            let live = try_join!(live_rows(earlier, old), live_rows(later, new))?;
            Result::<_>::Ok(([old, new], live))
        });
        let reads = stream::iter(reads.collect::<Vec<_>>()).buffered(later.requests_at_once());
        let mut reads = reads.boxed();
        while let Some((both, (before, after))) = reads.try_next().await? {
            let Some(id) = both[0].or(both[1]).map(FragmentInfo::id) else {
                continue;
            };
            let set = |offsets: RoaringBitmap| AddressSet::from_iter([(id, offsets)]);
            rows.deleted.add(&set(&before - &after));
            rows.inserted.add(&set(&after - &before));
            let [Some(old), Some(new)] = both else {
                continue;
            };
            let updated = match record.in_place.get(&id) {
                Some(recorded) => set(before & after & recorded),
                None => {
                    let is_rewritten = |column: &&FieldRef| {
                        earlier.places_of(column.name(), old) != later.places_of(column.name(), new)
                    };
                    let rewritten: Vec<_> = columns.iter().filter(is_rewritten).cloned().collect();
                    with_other_values(versions, set(before & after), &rewritten).await?
                }
            };
            rows.preimages.add(&updated);
            rows.postimages.add(&updated);
        }
        rows.find_moves(versions, record, columns, resources)
            .await?;
        Ok(rows)
    }

    /// Takes the rows that have moved out of the deleted and the inserted ones.
    async fn find_moves(
        &mut self,
        versions: BothVersions<'_>,
        record: &CommitRecord,
        columns: &Fields,
        resources: &Resources,
    ) -> Result<()> {
        if self.deleted.is_empty()
            || self.inserted.is_empty()
            || record.effect == CommitEffect::Overwrite
        {
            return Ok(());
        }
        let is_edit = record.effect == CommitEffect::Edit;
        // Our own commit has its counts, which often leave no choice.
        match record.counts {
            [_, Some(updated), _] if updated == self.preimages.len() => return Ok(()),
            [Some(0), _, Some(0)] => {
                self.preimages.add(&std::mem::take(&mut self.deleted));
                self.postimages.add(&std::mem::take(&mut self.inserted));
                return Ok(());
            }
            _ => {}
        }
        let [earlier, later] = versions.map(|reader| reader.snapshot());
        let identity = if earlier.has_stable_row_ids() && later.has_stable_row_ids() {
            RowIdentity::StableId
        } else if !is_edit {
            RowIdentity::of_values(columns)
        } else if !record.keys.is_empty() {
            let keys = record
                .keys
                .iter()
                .map(|&key| Arc::clone(&later.working()[key]));
            RowIdentity::Values(keys.collect())
        } else {
            return Ok(());
        };
        let sides = [self.deleted.clone(), self.inserted.clone()];
        let pairs = pair(versions, sides, &identity, resources).await?;
        let sorted = sort(pairs, resources.memory.sort(), resources.clone()).await?;
        let mut pairs = sorted.stream(ALL_KEYS, resources.memory.backlog());
        let (mut left, mut arrived) = (AddressSet::default(), AddressSet::default());
        while let Some(mut moved) = pairs.try_next().await? {
            let [old, new] = moved.sides();
            left.insert_all(&old);
            arrived.insert_all(&new);
            // A restore also undoes compactions, whose rows have not changed.
            if !is_edit {
                moved = moved.differing(versions, columns).await?;
            }
            let [old, new] = moved.sides();
            self.preimages.insert_all(&old);
            self.postimages.insert_all(&new);
        }
        self.deleted.subtract(&left);
        self.inserted.subtract(&arrived);
        Ok(())
    }
}

/// Each fragment of either version, beside the one of the other version that has the same rows.
fn fragment_pairs<'a>(
    earlier: &'a Snapshot,
    later: &'a Snapshot,
    effect: CommitEffect,
) -> Vec<[Option<FragmentInfo<'a>>; 2]> {
    let mut added: BTreeMap<_, _> = later.fragments().map(|new| (new.id(), new)).collect();
    let mut pairs = Vec::new();
    for old in earlier.fragments() {
        // An older Lance uses a fragment's id again after an overwrite or a restore.
        let same = added.get(&old.id()).copied().filter(|new| {
            new.rows() == old.rows() && (effect == CommitEffect::Edit || new.shares_a_file(old))
        });
        if same.is_some() {
            added.remove(&old.id());
        }
        pairs.push([Some(old), same]);
    }
    pairs.extend(added.into_values().map(|new| [None, Some(new)]));
    pairs
}

async fn live_rows(
    version: &Snapshot,
    fragment: Option<FragmentInfo<'_>>,
) -> Result<RoaringBitmap> {
    let Some(fragment) = fragment else {
        return Ok(RoaringBitmap::new());
    };
    Ok(fragment.offsets() - version.deleted_rows(fragment.id()).await?.to_bitmap())
}

/// Those of the `rows`, which both versions have, that differ in one of the `columns`.
async fn with_other_values(
    versions: BothVersions<'_>,
    rows: AddressSet,
    columns: &[FieldRef],
) -> Result<AddressSet> {
    let mut found = AddressSet::default();
    if columns.is_empty() {
        return Ok(found);
    }
    let mut batches = in_batches(rows);
    while let Some(rows) = batches.try_next().await? {
        let pairs = AddressPairs::new(&rows, &rows)?;
        let [differing, _] = pairs.differing(versions, columns).await?.sides();
        found.insert_all(&differing);
    }
    Ok(found)
}
