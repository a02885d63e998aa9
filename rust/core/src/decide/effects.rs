//! What the decisions amount to, lane by lane and in all.

use roaring::RoaringTreemap;

use super::rows::ClauseBatch;
use crate::base::{AddressSet, Memory, Result, RowCounts, RowId};
use crate::matching::{MatchedRows, SourceKeys, duplicate_key};
use crate::plan::{DuplicateKeys, Plan, RepeatedMatches};

/// The table rows that a merge changes, and its counts.
pub(crate) struct Effects {
    pub(crate) updated: AddressSet,
    pub(crate) deleted: AddressSet,
    pub(crate) counts: RowCounts,
}

/// The effects of one lane. Source rows are listed only where a count would not do.
#[derive(Clone, Default)]
pub(super) struct LaneEffects {
    inserted: u64,
    updated: AddressSet,
    deleted: AddressSet,
    /// How often a source row changed the table.
    changes: u64,
    /// Those rows, if one may have done so twice.
    changing: Option<RoaringTreemap>,
    /// The source rows that reached a clause which writes or deletes, if two must not share a key
    /// and some do.
    acting: Option<RoaringTreemap>,
    /// The matched table rows that such a clause reached, if source rows may share a key until then.
    claimed: Option<AddressSet>,
}

impl LaneEffects {
    /// The effects of a lane that has decided nothing yet.
    pub(super) async fn blank(
        plan: &Plan,
        keys: &SourceKeys,
        matched: &MatchedRows,
        memory: Memory,
    ) -> Result<Self> {
        let spec = &plan.spec;
        if spec.repeated_matches == Some(RepeatedMatches::Refuse)
            && matched.pairs > matched.target.len()
        {
            let is_matched = |row| matched.source.contains(row);
            if let Some(refusal) = keys.find_duplicate(plan, is_matched, memory).await? {
                return Err(refusal);
            }
        }
        // Two source rows with one key would have matched the same table row.
        let all_differ =
            plan.on.is_none() && matched.source.len() == keys.rows() && matched.is_one_to_one();
        let repeats = spec.refuses_duplicates()
            && !all_differ
            && keys.find_duplicate(plan, |_| true, memory).await?.is_some();
        let allows_new = spec.duplicate_keys() == DuplicateKeys::AllowNew
            && !spec.drops_duplicates()
            && spec.repeated_matches.is_none();
        Ok(Self {
            changing: (matched.pairs > matched.source.len()).then(RoaringTreemap::new),
            acting: repeats.then(RoaringTreemap::new),
            claimed: (allows_new && matched.pairs > matched.target.len()).then(AddressSet::default),
            ..Self::default()
        })
    }

    /// Notes that a clause writes or deletes for these rows, and fails if it is the second for one.
    pub(super) fn act(&mut self, plan: &Plan, rows: &ClauseBatch) -> Result<()> {
        let Some(ordinals) = rows.ordinals() else {
            return Ok(());
        };
        if let Some(acting) = &mut self.acting {
            acting.extend(ordinals.iter().map(RowId::bits));
        }
        if let (Some(claimed), Some(addresses)) = (&mut self.claimed, &rows.addresses)
            && let Some(row) = addresses
                .iter()
                .position(|address| !claimed.insert(address))
        {
            return Err(duplicate_key(plan, &rows.source_keys(plan)?, row));
        }
        Ok(())
    }

    pub(super) fn delete(&mut self, rows: &ClauseBatch) {
        self.change(rows);
        rows.addresses
            .iter()
            .for_each(|addresses| self.deleted.insert_all(addresses));
    }

    /// Notes rows that are updated or, without an address, inserted.
    pub(super) fn write(&mut self, rows: &ClauseBatch) {
        self.change(rows);
        match &rows.addresses {
            Some(addresses) => self.updated.insert_all(addresses),
            None => self.inserted += rows.len() as u64,
        }
    }

    fn change(&mut self, rows: &ClauseBatch) {
        if let Some(ordinals) = rows.ordinals() {
            self.changes += ordinals.len() as u64;
            if let Some(changing) = &mut self.changing {
                changing.extend(ordinals.iter().map(RowId::bits));
            }
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.inserted += other.inserted;
        self.changes += other.changes;
        self.updated.add(&other.updated);
        self.deleted.add(&other.deleted);
        for (own, other) in [
            (&mut self.changing, other.changing),
            (&mut self.acting, other.acting),
        ] {
            if let (Some(own), Some(other)) = (own, other) {
                *own |= other;
            }
        }
    }

    /// The effects of the merge, if these are all lanes'. Fails if two rows with one key have acted.
    pub(super) async fn finish(
        self,
        plan: &Plan,
        keys: &SourceKeys,
        memory: Memory,
    ) -> Result<Effects> {
        if let Some(acting) = &self.acting
            && let Some(refusal) = keys
                .find_duplicate(plan, |row| acting.contains(row.bits()), memory)
                .await?
        {
            return Err(refusal);
        }
        let (source, duplicate) = (keys.rows(), keys.dropped.len());
        let changing = self.changing.map_or(self.changes, |rows| rows.len());
        let counts = RowCounts {
            inserted: self.inserted,
            updated: self.updated.len(),
            deleted: self.deleted.len(),
            source,
            skipped: source - duplicate - changing,
            duplicate,
            bad: 0,
        };
        Ok(Effects {
            updated: self.updated,
            deleted: self.deleted,
            counts,
        })
    }
}
