//! Drops target rows that cannot match. Every scanned key passes through here.

use std::sync::{Arc, OnceLock};

use arrow::array::ArrayRef;

use crate::batch::u64_values;
use crate::error::Result;
use crate::memory::Memory;
use crate::merge::bloom::HashFilter;
use crate::merge::keys::{HASH, SourceKeys, hash};
use crate::merge::plan::Plan;
use crate::merge::words::Words;
use crate::spill::Sorted;

/// Searching ascending rows for each source key beats testing each row, from this many rows a key.
const ROWS_PER_SEARCH: u64 = 64;

pub(in crate::merge) struct Prefilter {
    hashes: HashFilter,
    /// The source, if it is small enough to be searched for.
    few: Option<(Arc<Plan>, Arc<SourceKeys>)>,
    /// Its keys, sorted when ascending rows are first met.
    sorted: OnceLock<Option<Vec<u64>>>,
}

impl Prefilter {
    /// When most rows may match, the filter would drop too few to pay for itself.
    pub(super) fn pays(plan: &Plan, source_rows: u64, table_rows: u64) -> bool {
        let forced = plan.spec.tuning().prefilter;
        forced.unwrap_or(source_rows.saturating_mul(2) <= table_rows)
    }

    pub(super) async fn new(
        plan: &Arc<Plan>,
        keys: &Arc<SourceKeys>,
        table_rows: u64,
        memory: Memory,
    ) -> Result<Self> {
        let mut hashes = HashFilter::new(keys.rows() as usize, memory.sort());
        for range in keys.store.ranges(Sorted::ALL, memory.keys() / 2) {
            for batch in keys.store.load(&range)? {
                for hash in u64_values(&batch, HASH) {
                    hashes.insert(*hash);
                }
            }
            tokio::task::yield_now().await;
        }
        let few = keys.rows() <= table_rows / ROWS_PER_SEARCH
            || plan.spec.tuning().prefilter == Some(true);
        Ok(Self {
            hashes,
            few: few.then(|| (Arc::clone(plan), Arc::clone(keys))),
            sorted: OnceLock::new(),
        })
    }

    /// The rows whose key the source may have.
    pub(super) fn select(&self, keys: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        let Some(words) = Words::without_nulls(keys) else {
            return Ok(self.hashes.select(hash(keys, rows)?.into_iter()));
        };
        if let Some((plan, source)) = &self.few
            && words.ascends()
            && let Some(wanted) = self.sorted.get_or_init(|| {
                let mut wanted = source.words(plan)?;
                wanted.sort_unstable();
                wanted.dedup();
                Some(wanted)
            })
        {
            return Ok(words.find(wanted));
        }
        Ok(words.select(&self.hashes))
    }
}
