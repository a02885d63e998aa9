//! Says in which zones of a fragment's rows a key may lie.

use arrow::array::ArrayRef;
use roaring::RoaringBitmap;

use crate::base::Result;
use crate::matching::integer_keys::IntegerKeys;
use crate::matching::keys::hash_keys;

const ROWS_PER_BUCKET: usize = 16;
const MOST_ZONE_BITS: u32 = 14;
const LEAST_ROWS_PER_ZONE_BITS: u32 = 6;
const ROWS_PER_ZONE: usize = 256;

/// What is kept of a fragment's keys.
pub(in crate::matching) enum Summary {
    Ascending(ZoneStarts),
    Unordered(Hashed),
}

impl Summary {
    pub(in crate::matching) fn most_bytes(rows: usize) -> usize {
        4 * (rows + rows / ROWS_PER_BUCKET + 2)
    }

    pub(in crate::matching) fn bytes(&self) -> usize {
        match self {
            Self::Ascending(zones) => 8 * zones.starts.capacity(),
            Self::Unordered(hashed) => Self::most_bytes(hashed.entries.len()),
        }
    }

    /// The rows that may have one of some keys, given as hashes and, if they can be, as integers.
    pub(in crate::matching) fn candidates(
        &self,
        hashes: &[u64],
        integers: Option<&[u64]>,
    ) -> RoaringBitmap {
        match (self, integers) {
            (Self::Ascending(zones), Some(integers)) => zones.candidates(integers),
            (Self::Ascending(zones), None) => (0..zones.rows as u32).collect(),
            (Self::Unordered(hashed), _) => hashed.candidates(hashes),
        }
    }
}

/// Takes all of a fragment's keys, in order.
pub(in crate::matching) struct Summarizer {
    hashes: Vec<u64>,
    /// Present while the keys ascend.
    zones: Option<ZoneStarts>,
}

impl Summarizer {
    pub(in crate::matching) fn new(rows: usize) -> Self {
        Self {
            hashes: Vec::with_capacity(rows),
            zones: Some(ZoneStarts {
                starts: Vec::with_capacity(rows.div_ceil(ROWS_PER_ZONE)),
                ..ZoneStarts::default()
            }),
        }
    }

    /// Returns the hashes of these keys.
    pub(in crate::matching) fn add(&mut self, keys: &[ArrayRef], rows: usize) -> Result<&[u64]> {
        self.hashes.extend(hash_keys(keys, rows)?);
        self.zones = self
            .zones
            .take()
            .and_then(|zones| zones.extended(&IntegerKeys::without_nulls(keys)?));
        Ok(&self.hashes[self.hashes.len() - rows..])
    }

    pub(in crate::matching) fn finish(self) -> Summary {
        match self.zones {
            Some(zones) => Summary::Ascending(zones),
            None => Summary::Unordered(Hashed::new(&self.hashes)),
        }
    }
}

/// For ascending keys, the key at which each zone starts, as its distance from the first.
#[derive(Default)]
pub(in crate::matching) struct ZoneStarts {
    first: u64,
    starts: Vec<u64>,
    /// The distance of the last key.
    span: u64,
    rows: usize,
}

impl ZoneStarts {
    /// `None` unless the keys go on ascending.
    fn extended(mut self, integers: &IntegerKeys) -> Option<Self> {
        if !integers.ascends() {
            return None;
        }
        if self.rows == 0 {
            self.first = integers.get(0);
        }
        let distance = |row| integers.get(row).wrapping_sub(self.first);
        let (start, end) = (distance(0), distance(integers.len() - 1));
        if start < self.span || end < start {
            return None;
        }
        let next_zone = self.rows.next_multiple_of(ROWS_PER_ZONE) - self.rows;
        let zones = (next_zone..integers.len()).step_by(ROWS_PER_ZONE);
        self.starts.extend(zones.map(distance));
        (self.span, self.rows) = (end, self.rows + integers.len());
        Some(self)
    }

    fn candidates(&self, integers: &[u64]) -> RoaringBitmap {
        let mut rows = RoaringBitmap::new();
        let distances = integers.iter().map(|key| key.wrapping_sub(self.first));
        for distance in distances.filter(|distance| *distance <= self.span) {
            // A key that starts a zone may end the one before it too.
            let before = self.starts.partition_point(|start| *start < distance);
            let end = self.starts.partition_point(|start| *start <= distance);
            let (start, end) = (
                before.saturating_sub(1) * ROWS_PER_ZONE,
                self.rows.min(end * ROWS_PER_ZONE),
            );
            rows.insert_range(start as u32..end as u32);
        }
        rows
    }
}

/// Maps the hash of a key to the zones of rows that may hold it, in a little over four bytes a row.
///
/// The hash's top bits choose a bucket. Each entry of the bucket packs its low bits with a zone.
pub(in crate::matching) struct Hashed {
    starts: Vec<u32>,
    entries: Vec<u32>,
    zone_bits: u32,
    zone_shift: u32,
}

impl Hashed {
    /// `hashes` are those of all a fragment's rows, in order.
    fn new(hashes: &[u64]) -> Self {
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
    fn candidates(&self, hashes: &[u64]) -> RoaringBitmap {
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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::Int64Array;
    use rand::{Rng, SeedableRng};

    use super::*;

    fn column(keys: &[i64]) -> [ArrayRef; 1] {
        [Arc::new(Int64Array::from(keys.to_vec()))]
    }

    fn summarize(keys: &[i64]) -> Summary {
        let mut summarizer = Summarizer::new(keys.len());
        for batch in keys.chunks(1000) {
            summarizer.add(&column(batch), batch.len()).unwrap();
        }
        summarizer.finish()
    }

    fn candidates(summary: &Summary, key: i64) -> RoaringBitmap {
        summary.candidates(&hash_keys(&column(&[key]), 1).unwrap(), Some(&[key as u64]))
    }

    #[test]
    fn every_row_is_a_candidate_for_its_key_and_few_others_are() {
        let mut random = rand::rngs::StdRng::seed_from_u64(3);
        for rows in [1, 63, 64, 65, 256, 257, 5_000, 1_100_000] {
            let unordered: Vec<i64> = (0..rows).map(|_| random.random()).collect();
            let ascending: Vec<i64> = (0..rows as i64).map(|row| row / 3 * 2 - 100).collect();
            for keys in [unordered, ascending] {
                let summary = summarize(&keys);
                let edges = [255, 256, 257, rows - 1].map(|row| row.min(rows - 1));
                for row in (0..rows).step_by(rows / 50 + 1).chain(edges) {
                    let found = candidates(&summary, keys[row]);
                    assert!(found.contains(row as u32));
                    assert!(found.len() <= 512 && found.max() < Some(rows as u32));
                }
            }
        }
    }

    #[test]
    fn only_keys_that_ascend_throughout_get_a_small_summary() {
        let keys: Vec<i64> = (0..10_000).collect();
        let summary = summarize(&keys);
        assert!(summary.bytes() < 400);
        assert!(candidates(&summary, -1).is_empty() && candidates(&summary, 10_000).is_empty());

        // Each batch ascends. The second starts too low, or runs on past the first key.
        for second in [500, -500] {
            let keys: Vec<i64> = (0..1000).chain(second..second + 1000).collect();
            let summary = summarize(&keys);
            for (row, key) in keys.iter().enumerate() {
                assert!(candidates(&summary, *key).contains(row as u32));
            }
        }
    }

    #[test]
    fn a_key_that_fills_several_zones_is_found_in_all() {
        let keys: Vec<i64> = (0..3000).map(|row| (row + 900) / 1000).collect();
        let found = candidates(&summarize(&keys), 1);
        assert!(found.contains_range(100..1100));
    }
}
