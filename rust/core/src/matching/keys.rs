//! Keys in the form in which both sides are compared.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use datafusion::common::hash_utils::{RandomState, create_hashes};

use super::integer_keys::IntegerKeys;
use crate::align::canonical;
use crate::base::{
    Ids, Ordinal, OrdinalSet, Result, RowId, Sortable, Sorted, u64_column, u64_values,
};

/// The keys of some rows of one side, with each row's id. It sorts by the hash of the key.
#[derive(Clone)]
pub(crate) struct KeyBatch<R> {
    /// The hash, the id, the key columns, and then the ranks.
    batch: RecordBatch,
    id: PhantomData<R>,
}

const KEY: &str = "key";

impl<R: RowId> KeyBatch<R> {
    /// `keys` must be canonical.
    pub(crate) fn new(ids: &Ids<R>, keys: Vec<ArrayRef>) -> Result<Self> {
        Self::with_ranks(ids, keys, vec![])
    }

    /// With the `latestBy` columns, by which one row of each key is chosen, and then the flags of the
    /// plan's inherited columns.
    pub(super) fn with_ranks(
        ids: &Ids<R>,
        keys: Vec<ArrayRef>,
        ranks: Vec<ArrayRef>,
    ) -> Result<Self> {
        let leading = [
            ("hash", u64_column(hash_keys(&keys, ids.len())?)),
            ("id", ids.to_column()),
        ];
        let columns = (leading.into_iter())
            .chain(keys.into_iter().map(|key| (KEY, key)))
            .chain(ranks.into_iter().map(|rank| ("rank", rank)));
        let nullable = columns.map(|(name, values)| (name, values, true));
        Ok(Self::from_batch(RecordBatch::try_from_iter_with_nullable(
            nullable,
        )?))
    }

    pub(crate) fn len(&self) -> usize {
        self.batch.num_rows()
    }

    pub(crate) fn hashes(&self) -> &[u64] {
        u64_values(&self.batch, 0)
    }

    pub(crate) fn ids(&self) -> Ids<R> {
        Ids::of(self.batch.column(1))
    }

    pub(crate) fn keys(&self) -> &[ArrayRef] {
        let fields = self.batch.schema_ref().fields().iter();
        &self.batch.columns()[2..][..fields.filter(|field| field.name() == KEY).count()]
    }

    pub(super) fn ranks(&self) -> &[ArrayRef] {
        &self.batch.columns()[2 + self.keys().len()..]
    }

    pub(super) fn filter(&self, mask: &BooleanArray) -> Result<Self> {
        Ok(Self::from_batch(filter_record_batch(&self.batch, mask)?))
    }

    pub(super) fn retain(&self, is_kept: impl Fn(R) -> bool) -> Result<Self> {
        self.filter(&self.ids().iter().map(|row| Some(is_kept(row))).collect())
    }
}

impl<R: RowId> Sortable for KeyBatch<R> {
    fn into_batch(self) -> RecordBatch {
        self.batch
    }

    fn from_batch(batch: RecordBatch) -> Self {
        Self {
            batch,
            id: PhantomData,
        }
    }
}

/// Some columns of a batch, with one bit pattern for each key value.
pub(super) fn canonical_columns(batch: &RecordBatch, columns: &[usize]) -> Vec<ArrayRef> {
    columns
        .iter()
        .map(|&column| canonical(batch.column(column)))
        .collect()
}

/// Hashes canonical keys. The result is the same in every process of one build, so that the
/// processes of a cluster agree on it.
pub(crate) fn hash_keys(keys: &[ArrayRef], rows: usize) -> Result<Vec<u64>> {
    if let Some(integers) = IntegerKeys::of(keys) {
        let mut hashes = integers.hashes();
        if let Some(nulls) = keys[0].nulls() {
            (!nulls.inner())
                .set_indices()
                .for_each(|row| hashes[row] = 0);
        }
        return Ok(hashes);
    }
    let mut hashes = vec![0; rows];
    create_hashes(
        keys,
        &RandomState::with_seed(0x6c61_6e63_656d_7267),
        &mut hashes,
    )?;
    Ok(hashes)
}

/// The keys of the source rows that can match.
pub(crate) struct SourceKeys {
    pub(super) sorted: Arc<Sorted<KeyBatch<Ordinal>>>,
    /// The rows in each lane of the source, whether they can match or not.
    pub(crate) lane_rows: Vec<u64>,
    /// Rows that gave way to another row of their key.
    pub(crate) dropped: OrdinalSet,
}

impl SourceKeys {
    /// All rows of the source.
    pub(crate) fn rows(&self) -> u64 {
        self.lane_rows.iter().sum()
    }

    /// The keys as integers, in no order. `None` if they are of another kind, or not all in memory.
    pub(super) fn integers(&self) -> Option<Vec<u64>> {
        let mut all = Vec::new();
        for batch in self.sorted.held()? {
            let keys = IntegerKeys::of(batch.keys())?;
            all.extend((0..keys.len()).map(|row| keys.get(row)));
        }
        Some(all)
    }

    /// Some of these keys, without those of dropped rows.
    pub(super) fn without_dropped(
        &self,
        batches: Vec<KeyBatch<Ordinal>>,
    ) -> Result<Vec<KeyBatch<Ordinal>>> {
        if self.dropped.is_empty() {
            return Ok(batches);
        }
        let is_kept = |row| !self.dropped.contains(row);
        batches.iter().map(|batch| batch.retain(is_kept)).collect()
    }
}
