//! Summaries of the keys in data files, so that a small merge reads only where its keys may be.
//!
//! Data files never change, so a summary stays true whatever is committed later.

use std::sync::{Arc, Mutex};

use hashbrown::{HashMap, HashSet};
use lance_table::format::Fragment;
use roaring::RoaringBitmap;

use crate::call::lock;

const ROWS_PER_BUCKET: usize = 16;
const MOST_ZONE_BITS: u32 = 14;
const LEAST_ROWS_PER_ZONE_BITS: u32 = 6;
/// What an entry costs besides its summary.
const ENTRY_BYTES: usize = 200;

/// For each key column, its field id and the file that holds it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct SummaryKey(Vec<(i32, String)>);

impl SummaryKey {
    /// `None` if a key column has no file in the fragment, and reads as NULL.
    pub(super) fn of(fragment: &Fragment, field_ids: &[i32]) -> Option<Self> {
        let files = field_ids.iter().map(|id| {
            Some((
                *id,
                fragment
                    .files
                    .iter()
                    .find(|file| file.fields.contains(id))?
                    .path
                    .clone(),
            ))
        });
        files.collect::<Option<_>>().map(Self)
    }
}

/// Maps the hash of a key to the zones of rows that may hold it, in a little over four bytes a row.
///
/// The hash's top bits choose a bucket. Each entry of the bucket packs its low bits with a zone.
pub(super) struct Summary {
    starts: Vec<u32>,
    entries: Vec<u32>,
    zone_bits: u32,
    zone_shift: u32,
}

impl Summary {
    pub(super) fn bytes_for(rows: usize) -> usize {
        4 * (rows + rows / ROWS_PER_BUCKET + 2)
    }

    /// `hashes` are those of all a fragment's rows, in order.
    pub(super) fn new(hashes: &[u64]) -> Self {
        let row_bits = hashes.len().next_power_of_two().trailing_zeros();
        let zone_shift = row_bits
            .saturating_sub(MOST_ZONE_BITS)
            .max(LEAST_ROWS_PER_ZONE_BITS);
        let starts = vec![0; hashes.len() / ROWS_PER_BUCKET + 2];
        let mut summary = Self {
            starts,
            entries: vec![0; hashes.len()],
            zone_bits: row_bits.saturating_sub(zone_shift),
            zone_shift,
        };
        for hash in hashes {
            let bucket = summary.bucket(*hash);
            summary.starts[bucket] += 1;
        }
        // Each start first holds its bucket's end, and moves down as the bucket fills.
        let mut end = 0;
        for start in &mut summary.starts {
            end += *start;
            *start = end;
        }
        for (row, hash) in hashes.iter().enumerate() {
            let bucket = summary.bucket(*hash);
            summary.starts[bucket] -= 1;
            summary.entries[summary.starts[bucket] as usize] =
                (*hash as u32) << summary.zone_bits | row as u32 >> zone_shift;
        }
        summary
    }

    fn bucket(&self, hash: u64) -> usize {
        (((hash >> 32) * (self.starts.len() as u64 - 1)) >> 32) as usize
    }

    /// The rows that may have one of these hashes.
    pub(super) fn candidates(&self, hashes: &[u64]) -> RoaringBitmap {
        let (mut rows, zone_mask) = (RoaringBitmap::new(), (1u32 << self.zone_bits) - 1);
        for hash in hashes {
            let (bucket, wanted) = (self.bucket(*hash), (*hash as u32) << self.zone_bits);
            for entry in
                &self.entries[self.starts[bucket] as usize..self.starts[bucket + 1] as usize]
            {
                if entry & !zone_mask == wanted {
                    let first = (entry & zone_mask) << self.zone_shift;
                    rows.insert_range(
                        first
                            ..=(first | ((1 << self.zone_shift) - 1))
                                .min(self.entries.len() as u32 - 1),
                    );
                }
            }
        }
        rows
    }
}

/// What the cache knows of a fragment's keys.
pub(super) enum Lookup {
    Ready(Arc<Summary>),
    /// They were scanned before, and there is room for their summary.
    WorthBuilding,
    Unknown,
}

/// The summaries of one open table.
///
/// When it is full it admits no more, rather than evicting: every merge visits all fragments, so
/// evicting the least recent would rebuild them all each time.
pub(crate) struct SummaryCache {
    capacity: usize,
    entries: Mutex<HashMap<SummaryKey, Option<Arc<Summary>>>>,
}

impl SummaryCache {
    pub(crate) fn new(capacity: usize) -> Self {
        Self {
            capacity,
            entries: Mutex::default(),
        }
    }

    fn used(entries: &HashMap<SummaryKey, Option<Arc<Summary>>>) -> usize {
        entries.len() * ENTRY_BYTES
            + entries
                .values()
                .flatten()
                .map(|summary| Summary::bytes_for(summary.entries.len()))
                .sum::<usize>()
    }

    pub(super) fn has_any(&self, mut keys: impl Iterator<Item = SummaryKey>) -> bool {
        let entries = lock(&self.entries);
        keys.any(|key| entries.get(&key).is_some_and(Option::is_some))
    }

    /// Looks up all fragments of a version, with their rows. Forgets files that the version no
    /// longer has, and notes the new ones, so that a one-off merge builds nothing.
    pub(super) fn look_up(
        &self,
        fragments: &[(SummaryKey, usize)],
        build_at_once: bool,
    ) -> Vec<Lookup> {
        let live: HashSet<&str> = fragments
            .iter()
            .flat_map(|(key, _)| &key.0)
            .map(|(_, file)| file.as_str())
            .collect();
        let mut entries = lock(&self.entries);
        entries.retain(|key, _| key.0.iter().all(|(_, file)| live.contains(file.as_str())));
        let mut room = self.capacity.saturating_sub(Self::used(&entries));
        let mut reserve = |bytes| room.checked_sub(bytes).map(|left| room = left).is_some();
        let lookups = fragments.iter().map(|(key, rows)| {
            let known = entries.get(key).cloned();
            if known.is_none() && reserve(ENTRY_BYTES) {
                entries.insert(key.clone(), None);
            }
            match known {
                Some(Some(summary)) => Lookup::Ready(summary),
                _ if (known.is_some() || build_at_once) && reserve(Summary::bytes_for(*rows)) => {
                    Lookup::WorthBuilding
                }
                _ => Lookup::Unknown,
            }
        });
        lookups.collect()
    }

    pub(super) fn insert(&self, key: SummaryKey, summary: Summary) {
        let mut entries = lock(&self.entries);
        // Merges that run at once may have counted on the same room.
        if Self::used(&entries) + Summary::bytes_for(summary.entries.len()) <= self.capacity {
            entries.insert(key, Some(Arc::new(summary)));
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn every_row_is_a_candidate_for_its_hash_and_few_others_are() {
        let mut random = rand::rngs::StdRng::seed_from_u64(3);
        for rows in [1, 63, 64, 65, 5_000, 1_100_000] {
            let hashes: Vec<u64> = (0..rows).map(|_| random.random()).collect();
            let summary = Summary::new(&hashes);
            for row in (0..rows).step_by(rows / 50 + 1).chain([rows - 1]) {
                let candidates = summary.candidates(&hashes[row..=row]);
                assert!(candidates.contains(row as u32));
                assert!(candidates.len() <= 256 && candidates.max() < Some(rows as u32));
            }
        }
    }
}
