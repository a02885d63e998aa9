//! Row addresses: a fragment's id in the high half, and the row's offset in the low half.

use std::collections::BTreeMap;

use lance::Dataset;
use lance_table::format::Fragment;
use roaring::RoaringBitmap;

pub(crate) fn address(fragment: u32, offset: u32) -> u64 {
    u64::from(fragment) << 32 | u64::from(offset)
}

pub(crate) fn fragment_of(address: u64) -> u32 {
    (address >> 32) as u32
}

/// A set of rows, as offsets by fragment.
#[derive(Clone, Debug, Default)]
pub(crate) struct Addresses(pub(crate) BTreeMap<u32, RoaringBitmap>);

impl Addresses {
    /// Every row of a version, deleted or not.
    pub(crate) fn all(dataset: &Dataset) -> Self {
        Self(
            dataset
                .fragments()
                .iter()
                .map(|fragment| (fragment.id as u32, Self::offsets(fragment)))
                .collect(),
        )
    }

    pub(crate) fn offsets(fragment: &Fragment) -> RoaringBitmap {
        let mut offsets = RoaringBitmap::new();
        offsets.insert_range(0..fragment.physical_rows.unwrap_or(0) as u32);
        offsets
    }

    pub(crate) fn intersects(&self, other: &Self) -> bool {
        self.0.iter().any(|(fragment, own)| {
            other
                .0
                .get(fragment)
                .is_some_and(|offsets| !own.is_disjoint(offsets))
        })
    }

    pub(crate) fn insert_all(&mut self, addresses: &[u64]) {
        for run in addresses.chunk_by(|a, b| fragment_of(*a) == fragment_of(*b)) {
            self.0
                .entry(fragment_of(run[0]))
                .or_default()
                .extend(run.iter().map(|address| *address as u32));
        }
    }

    pub(crate) fn union(&mut self, other: &Self) {
        for (fragment, offsets) in &other.0 {
            *self.0.entry(*fragment).or_default() |= offsets;
        }
    }

    pub(crate) fn subtract(&mut self, other: &Self) {
        self.0.retain(|fragment, offsets| {
            if let Some(gone) = other.0.get(fragment) {
                *offsets -= gone;
            }
            !offsets.is_empty()
        });
    }

    pub(crate) fn contains(&self, address: u64) -> bool {
        self.0
            .get(&fragment_of(address))
            .is_some_and(|offsets| offsets.contains(address as u32))
    }

    pub(crate) fn len(&self) -> u64 {
        self.0.values().map(RoaringBitmap::len).sum()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.values().all(RoaringBitmap::is_empty)
    }
}
