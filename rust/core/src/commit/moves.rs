//! Finds out whether rows have only moved, as in a compaction.

use std::sync::Arc;

use futures::{TryStreamExt, try_join};

use crate::align::canonical;
use crate::base::{AddressSet, Ids, Memory, Result, RowAddress, differing};
use crate::matching::hash_keys;
use crate::reader::TargetReader;

/// What one move takes in memory while the rows are paired.
const BYTES_PER_MOVE: u64 = 64;

/// For some rows of one version, the rows of a later one that they may have become.
pub(super) struct Moves {
    /// Of the earlier version, and of the later one.
    readers: [Arc<TargetReader>; 2],
    /// Old and new addresses, in the order of the old.
    pairs: Vec<(RowAddress, RowAddress)>,
}

impl Moves {
    /// Pairs the `old` rows with the `new` ones by their keys' hashes, and rows of one key in the
    /// order of their addresses. `None` if the hashes differ, or the rows are too many to hold.
    pub(super) async fn pair(
        readers: [Arc<TargetReader>; 2],
        (old, new): (&AddressSet, &AddressSet),
        keys: &[usize],
        memory: Memory,
    ) -> Result<Option<Self>> {
        if old.len() != new.len() || old.len() * BYTES_PER_MOVE > memory.source_rows() as u64 {
            return Ok(None);
        }
        let (old, new) = try_join!(
            by_hash(&readers[0], old, keys),
            by_hash(&readers[1], new, keys)
        )?;
        let both = old.into_iter().zip(new);
        let pairs: Option<Vec<_>> = both
            .map(|(old, new)| (old.0 == new.0).then_some((old.1, new.1)))
            .collect();
        Ok(pairs.map(|mut pairs| {
            pairs.sort_unstable();
            Self { readers, pairs }
        }))
    }

    /// Whether those of the old `rows` that moved have the same values in `columns` afterwards.
    pub(super) async fn keep_values(&self, rows: &AddressSet, columns: &[usize]) -> Result<bool> {
        let [before, after] = &self.readers;
        let pairs = self
            .pairs
            .iter()
            .copied()
            .filter(|(old, _)| rows.contains(*old));
        let (old, new): (Vec<_>, Vec<_>) = pairs.unzip();
        let ids = [old, new].map(Ids::from_iter);
        let mut parts = before.fitting(ids[0].clone(), columns, usize::MAX);
        while let Some(part) = parts.try_next().await? {
            let [old, new] = ids.each_ref().map(|ids| ids.slice(part.start, part.len()));
            let (old, new) = try_join!(before.fetch(&old, columns), after.fetch(&new, columns))?;
            for (old, new) in old.columns().iter().zip(new.columns()) {
                if differing(old, new)?.count_set_bits() > 0 {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// The same `rows` in the later version.
    pub(super) fn apply(&self, rows: &AddressSet) -> AddressSet {
        let (mut old, mut new) = (AddressSet::default(), AddressSet::default());
        for (from, to) in self.pairs.iter().filter(|(from, _)| rows.contains(*from)) {
            old.insert(*from);
            new.insert(*to);
        }
        let mut moved = rows.clone();
        moved.subtract(&old);
        moved.add(&new);
        moved
    }
}

/// The hash of each row's key with the row, in ascending order.
async fn by_hash(
    reader: &Arc<TargetReader>,
    rows: &AddressSet,
    keys: &[usize],
) -> Result<Vec<(u64, RowAddress)>> {
    let mut hashes = Vec::with_capacity(rows.len() as usize);
    let mut batches = reader.fetch_all(rows.iter().collect(), keys.to_vec());
    while let Some(batch) = batches.try_next().await? {
        let keys: Vec<_> = batch.columns().iter().map(canonical).collect();
        hashes.extend(hash_keys(&keys, batch.num_rows())?);
    }
    let mut all: Vec<_> = hashes.into_iter().zip(rows.iter()).collect();
    all.sort_unstable();
    Ok(all)
}
