//! Drops target rows that cannot match. Every scanned key passes through here.

use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::compute::take_arrays;
use futures::TryStreamExt;

use super::prefixes::KeyPrefixes;
use crate::base::{ALL_KEYS, Memory, Result};
use crate::matching::bloom::HashFilter;
use crate::matching::integer_keys::IntegerKeys;
use crate::matching::keys::{KeyBatch, SourceKeys, hash_keys};
use crate::plan::Plan;
use crate::storage::Sieve;

/// Searching ascending rows for each source key beats testing each row, from this many rows a key.
const ROWS_PER_SEARCH: u64 = 64;

/// Tells most keys that the source lacks from those that it has.
pub(in crate::matching) struct Prefilter {
    hashes: HashFilter,
    /// The source, if it is small enough to be searched for.
    few: Option<Arc<SourceKeys>>,
    /// Its keys, sorted when ascending rows are first met.
    sorted: OnceLock<Option<Vec<u64>>>,
    prefixes: Option<Arc<KeyPrefixes>>,
}

impl Prefilter {
    /// When most rows may match, the filter would drop too few to pay for itself.
    pub(in crate::matching) fn pays(plan: &Plan, source_rows: u64, table_rows: u64) -> bool {
        let forced = plan.spec.tuning().prefilter;
        forced.unwrap_or(source_rows.saturating_mul(2) <= table_rows)
    }

    pub(in crate::matching) async fn new(
        plan: &Plan,
        keys: &Arc<SourceKeys>,
        table_rows: u64,
        memory: Memory,
    ) -> Result<Self> {
        let mut hashes = HashFilter::new(keys.rows() as usize, memory.sort());
        let mut parts = keys.sorted.parts(ALL_KEYS, memory.keys() / 2);
        while let Some(part) = parts.try_next().await? {
            for hash in part.iter().flat_map(KeyBatch::hashes) {
                hashes.insert(*hash);
            }
            tokio::task::yield_now().await;
        }
        let few = keys.rows() <= table_rows / ROWS_PER_SEARCH
            || plan.spec.tuning().prefilter == Some(true);
        Ok(Self {
            hashes,
            few: few.then(|| Arc::clone(keys)),
            sorted: OnceLock::new(),
            prefixes: KeyPrefixes::of(keys, memory).map(Arc::new),
        })
    }

    /// Spares a scan the decoding of keys that the source cannot have.
    pub(in crate::matching) fn sieve(&self) -> Option<Arc<dyn Sieve>> {
        self.prefixes.clone().map(|prefixes| prefixes as _)
    }

    /// As [`Self::select`], for keys whose `hashes` are at hand.
    pub(in crate::matching) fn select_hashed(&self, hashes: &[u64]) -> Vec<u32> {
        self.hashes.select(hashes.iter().copied())
    }

    /// The rows whose key the source may have.
    pub(in crate::matching) fn select(&self, keys: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        if let Some(nulls) = keys[0].nulls().filter(|_| self.prefixes.is_some()) {
            let present: UInt32Array = nulls.valid_indices().map(|row| row as u32).collect();
            let hashes = hash_keys(&take_arrays(keys, &present, None)?, present.len())?;
            let kept = self.hashes.select(hashes.into_iter()).into_iter();
            return Ok(kept.map(|row| present.value(row as usize)).collect());
        }
        let Some(integers) = IntegerKeys::without_nulls(keys) else {
            return Ok(self.hashes.select(hash_keys(keys, rows)?.into_iter()));
        };
        if let Some(source) = &self.few
            && integers.ascends()
            && let Some(wanted) = self.sorted.get_or_init(|| {
                let mut wanted = source.integers()?;
                wanted.sort_unstable();
                wanted.dedup();
                Some(wanted)
            })
        {
            return Ok(integers.find(wanted));
        }
        Ok(integers.select(&self.hashes))
    }
}
