//! Narrows the target through a scalar index on one of the key columns.

use std::sync::Arc;

use roaring::RoaringBitmap;

use super::cost::Columns;
use crate::base::{AddressSet, Ordinal, Result};
use crate::matching::keys::KeyBatch;
use crate::plan::Plan;
use crate::reader::TargetReader;
use crate::storage::{EqualityIndex, Snapshot};

/// An index that is worth using for a merge.
pub(in crate::matching) struct KeyIndex {
    pub(in crate::matching) index: EqualityIndex,
    /// The indexed column's place among the keys.
    key: usize,
    /// The most keys that it serves at less cost than a scan.
    pub(in crate::matching) most_lookups: u64,
}

impl KeyIndex {
    /// The index that serves `lookups` keys at the least cost, if that is below a scan's.
    pub(super) async fn choose(
        plan: &Plan,
        reader: &TargetReader,
        lookups: u64,
    ) -> Result<Option<Self>> {
        let (table, mut best) = (&plan.snapshot, None);
        let Some(forced) = index_use(plan) else {
            return Ok(None);
        };
        for (key, &column) in plan.keys.iter().enumerate() {
            let Some(index) = table.equality_index(column).await? else {
                continue;
            };
            let covered = |id| index.fragments.contains(id);
            let keys = Columns::new(table, reader.width(&plan.keys), covered);
            let width = reader.width(&[column]);
            let most = |shared| keys.most_keys(|count| keys.through_index(count, width, shared));
            // A whole key is mostly unique, but a part of one may be a tenant's id or a line's number.
            let shared = match plan.keys.len() > 1 && (forced || lookups <= most(1)) {
                true => index.sample(table).await?.rows_per_value,
                false => 1,
            };
            let most_lookups = most(shared);
            // An index on few of the fragments leaves the others to be scanned.
            let rank = (index.rows * 2 > table.physical_rows(), u64::MAX - shared);
            let is_better = best.as_ref().is_none_or(|(other, _)| rank > *other);
            if is_better && (forced || lookups <= most_lookups) {
                let chosen = Self {
                    index,
                    key,
                    most_lookups,
                };
                best = Some((rank, chosen));
            }
        }
        Ok(best.map(|(_, chosen)| chosen))
    }

    /// Rows of `fragments`, among them all that have one of the source's values in the indexed column.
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

/// `None` if the merge may use no index, and else whether it is to use one whatever the cost.
pub(super) fn index_use(plan: &Plan) -> Option<bool> {
    let forced = plan.spec.tuning().index;
    (plan.spec.use_index != Some(false) && forced != Some(false)).then_some(forced == Some(true))
}
