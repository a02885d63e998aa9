//! Source rows by their place in the source: a lane, and a row within it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const ROW_BITS: u32 = 40;

/// Ordinals ascend in the source's order, and are known before earlier lanes have been counted.
pub(super) fn ordinal(lane: usize, row: u64) -> u64 {
    (lane as u64) << ROW_BITS | row
}

pub(super) fn lane_and_row(ordinal: u64) -> (usize, u64) {
    (
        (ordinal >> ROW_BITS) as usize,
        ordinal & ((1 << ROW_BITS) - 1),
    )
}

/// A set of source rows that several tasks add to.
pub(super) struct RowSet(Vec<Vec<AtomicU64>>);

impl RowSet {
    pub(super) fn new(lane_rows: &[u64]) -> Self {
        Self(
            lane_rows
                .iter()
                .map(|rows| (0..rows.div_ceil(64)).map(|_| AtomicU64::new(0)).collect())
                .collect(),
        )
    }

    fn bit(&self, ordinal: u64) -> (&AtomicU64, u64) {
        let (lane, row) = lane_and_row(ordinal);
        (&self.0[lane][(row / 64) as usize], 1 << (row % 64))
    }

    pub(super) fn insert_all(&self, ordinals: &[u64]) {
        for (word, bit) in ordinals.iter().map(|ordinal| self.bit(*ordinal)) {
            word.fetch_or(bit, Relaxed);
        }
    }

    pub(super) fn contains(&self, ordinal: u64) -> bool {
        let (word, bit) = self.bit(ordinal);
        word.load(Relaxed) & bit != 0
    }

    pub(super) fn len(&self) -> u64 {
        self.0
            .iter()
            .flatten()
            .map(|word| u64::from(word.load(Relaxed).count_ones()))
            .sum()
    }
}
