//! Narrows the target through a scalar index on one of the key columns.

use std::sync::Arc;

use roaring::RoaringBitmap;

use crate::base::{AddressSet, Ordinal, Result};
use crate::matching::keys::KeyBatch;
use crate::plan::Plan;
use crate::storage::{EqualityIndex, FragmentInfo, Snapshot};

/// One lookup in an index costs about as much as scanning this many keys.
const ROWS_PER_LOOKUP: u64 = 16 * 1024;

/// An index that is worth using for a merge.
pub(in crate::matching) struct KeyIndex {
    pub(in crate::matching) index: EqualityIndex,
    /// The indexed column's place among the keys.
    key: usize,
    /// The most keys that it serves at less cost than a scan.
    pub(in crate::matching) most_lookups: u64,
}

impl KeyIndex {
    /// An index that serves `lookups` keys at less cost than a scan.
    pub(super) async fn choose(plan: &Plan, lookups: u64) -> Result<Option<Self>> {
        let (table, forced) = (&plan.snapshot, plan.spec.tuning().index);
        if plan.spec.use_index == Some(false) || forced == Some(false) {
            return Ok(None);
        }
        for (key, &column) in plan.keys.iter().enumerate() {
            let Some(index) = table.equality_index(column).await? else {
                continue;
            };
            let covered = table
                .fragments()
                .filter(|own| index.fragments.contains(own.id()));
            let rows: u64 = covered.map(FragmentInfo::rows).sum();
            let most_lookups = rows / ROWS_PER_LOOKUP;
            if rows > 0 && (forced == Some(true) || lookups <= most_lookups) {
                return Ok(Some(Self {
                    index,
                    key,
                    most_lookups,
                }));
            }
        }
        Ok(None)
    }

    /// The rows of `fragments` that have one of the source's values in the indexed column.
    pub(super) async fn candidates(
        &self,
        table: &Snapshot,
        fragments: &RoaringBitmap,
        keys: &[KeyBatch<Ordinal>],
    ) -> Result<AddressSet> {
        let values: Vec<_> = keys
            .iter()
            .map(|batch| Arc::clone(&batch.keys()[self.key]))
            .collect();
        self.index.find(table, fragments, &values).await
    }
}
