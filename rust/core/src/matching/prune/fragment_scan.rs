//! The unit in which the target's rows are read.

use std::ops::Range;

use roaring::RoaringBitmap;

use super::summaries::SummarySlot;
use crate::base::AddressSet;
use crate::storage::FragmentInfo;

/// The most rows in one scan of a fragment, so that lanes end together.
const SCAN_ROWS: u64 = 512 * 1024;

/// Rows of one fragment whose keys are to be read.
pub(in crate::matching) struct FragmentScan {
    pub(in crate::matching) fragment: u32,
    pub(in crate::matching) ranges: Vec<Range<u64>>,
    /// Present if the scan has all the fragment's rows, and is to leave a summary of them.
    pub(in crate::matching) summary: Option<SummarySlot>,
}

impl FragmentScan {
    pub(in crate::matching) fn of_rows(rows: &AddressSet) -> Vec<Self> {
        rows.fragments()
            .flat_map(|(id, offsets)| Self::of_offsets(id, offsets))
            .collect()
    }

    pub(in crate::matching) fn of_fragment(fragment: FragmentInfo<'_>) -> Vec<Self> {
        Self::of_offsets(fragment.id(), &fragment.offsets())
    }

    pub(super) fn of_offsets(fragment: u32, offsets: &RoaringBitmap) -> Vec<Self> {
        let (mut scans, mut room, mut offsets) = (Vec::<Self>::new(), 0, offsets.iter());
        while let Some(run) = offsets.next_range() {
            let (mut start, end) = (u64::from(*run.start()), u64::from(*run.end()) + 1);
            while start < end {
                if room == 0 {
                    scans.push(Self {
                        fragment,
                        ranges: Vec::new(),
                        summary: None,
                    });
                    room = SCAN_ROWS;
                }
                let (rows, last) = (room.min(end - start), scans.len() - 1);
                scans[last].ranges.push(start..start + rows);
                (start, room) = (start + rows, room - rows);
            }
        }
        scans
    }

    pub(in crate::matching) fn rows(&self) -> u64 {
        self.ranges
            .iter()
            .map(|range| range.end - range.start)
            .sum()
    }

    pub(in crate::matching) fn offsets(&self) -> RoaringBitmap {
        let mut offsets = RoaringBitmap::new();
        for range in &self.ranges {
            offsets.insert_range(range.start as u32..range.end as u32);
        }
        offsets
    }

    /// What the scan may hold of rows of this `width`, as they are stored and decoded.
    pub(in crate::matching) fn bytes(&self, width: usize) -> usize {
        2 * self.rows() as usize * width
    }

    /// Leaves out what lies before the first of the `wanted` rows of its fragment, and after the last.
    pub(in crate::matching) fn around(mut self, wanted: &AddressSet) -> Option<Self> {
        let offsets = wanted.in_fragment(self.fragment)?;
        let (start, end) = (u64::from(offsets.min()?), u64::from(offsets.max()?) + 1);
        if self.summary.is_none() {
            self.ranges.retain_mut(|range| {
                *range = range.start.max(start)..range.end.min(end);
                !range.is_empty()
            });
        }
        (!self.ranges.is_empty()).then_some(self)
    }
}
