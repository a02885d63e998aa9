//! Sets of rows of the table, and of the source.

use std::collections::BTreeMap;

use roaring::RoaringBitmap;

use super::row_ids::{Ids, Ordinal, RowAddress};

/// Rows of the table, as offsets by fragment. It lists no fragment without a row.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct AddressSet(BTreeMap<u32, RoaringBitmap>);

impl AddressSet {
    /// The fragments in ascending order, each with its offsets.
    pub(crate) fn fragments(&self) -> impl Iterator<Item = (u32, &RoaringBitmap)> {
        self.0.iter().map(|(id, offsets)| (*id, offsets))
    }

    pub(crate) fn into_fragments(self) -> impl Iterator<Item = (u32, RoaringBitmap)> {
        self.0.into_iter()
    }

    pub(crate) fn in_fragment(&self, fragment: u32) -> Option<&RoaringBitmap> {
        self.0.get(&fragment)
    }

    /// The rows in ascending order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = RowAddress> + '_ {
        self.fragments().flat_map(|(id, offsets)| {
            offsets
                .iter()
                .map(move |offset| RowAddress::new(id, offset))
        })
    }

    pub(crate) fn contains(&self, address: RowAddress) -> bool {
        self.in_fragment(address.fragment())
            .is_some_and(|offsets| offsets.contains(address.offset()))
    }

    pub(crate) fn len(&self) -> u64 {
        self.0.values().map(RoaringBitmap::len).sum()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether the row was not there yet.
    pub(crate) fn insert(&mut self, address: RowAddress) -> bool {
        self.0
            .entry(address.fragment())
            .or_default()
            .insert(address.offset())
    }

    pub(crate) fn insert_all(&mut self, addresses: &Ids<RowAddress>) {
        for run in addresses.runs(|a, b| a.fragment() == b.fragment()) {
            let offsets = self
                .0
                .entry(addresses.get(run.start).fragment())
                .or_default();
            let (first, count) = (addresses.get(run.start).offset(), run.len() as u32);
            let new = || run.clone().map(|row| addresses.get(row).offset());
            match new().zip(first..).all(|(offset, next)| offset == next) {
                true => _ = offsets.insert_range(first..=first + (count - 1)),
                false => offsets.extend(new()),
            }
        }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        for (id, offsets) in other.fragments() {
            *self.0.entry(id).or_default() |= offsets;
        }
    }

    pub(crate) fn subtract(&mut self, other: &Self) {
        self.0.retain(|id, offsets| {
            if let Some(gone) = other.0.get(id) {
                *offsets -= gone;
            }
            !offsets.is_empty()
        });
    }

    /// The rows that are in just one of the sets.
    pub(crate) fn symmetric_difference(&self, other: &Self) -> Self {
        let mut sets = self.0.clone();
        for (id, offsets) in other.fragments() {
            *sets.entry(id).or_default() ^= offsets;
        }
        sets.into_iter().collect()
    }

    pub(crate) fn intersection(&self, other: &Self) -> Self {
        let both = self.fragments();
        both.filter_map(|(id, own)| Some((id, own & other.in_fragment(id)?)))
            .collect()
    }
}

impl FromIterator<(u32, RoaringBitmap)> for AddressSet {
    fn from_iter<I: IntoIterator<Item = (u32, RoaringBitmap)>>(fragments: I) -> Self {
        let mut all = Self::default();
        for (id, offsets) in fragments {
            if !offsets.is_empty() {
                *all.0.entry(id).or_default() |= offsets;
            }
        }
        all
    }
}

/// Rows of the source, as one bit for each row of each lane.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct OrdinalSet {
    pub(crate) lanes: Vec<Vec<u64>>,
}

impl OrdinalSet {
    /// An empty set for a source with this many rows in each lane.
    pub(crate) fn new(lane_rows: &[u64]) -> Self {
        let words = |rows: &u64| vec![0; rows.div_ceil(64) as usize];
        Self {
            lanes: lane_rows.iter().map(words).collect(),
        }
    }

    pub(crate) fn insert(&mut self, ordinal: Ordinal) {
        self.lanes[ordinal.lane()][(ordinal.row() / 64) as usize] |= 1 << (ordinal.row() % 64);
    }

    pub(crate) fn contains(&self, ordinal: Ordinal) -> bool {
        self.lanes[ordinal.lane()][(ordinal.row() / 64) as usize] & 1 << (ordinal.row() % 64) != 0
    }

    pub(crate) fn len(&self) -> u64 {
        let words = self.lanes.iter().flatten();
        words.map(|word| u64::from(word.count_ones())).sum()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.lanes.iter().flatten().all(|word| *word == 0)
    }

    /// Adds the rows of another set of the same source.
    pub(crate) fn add(&mut self, other: &Self) {
        self.combine(other, |own, other| own | other);
    }

    /// Removes the rows of another set of the same source.
    pub(crate) fn subtract(&mut self, other: &Self) {
        self.combine(other, |own, other| own & !other);
    }

    /// Removes all rows.
    pub(crate) fn clear(&mut self) {
        self.lanes.iter_mut().for_each(|words| words.fill(0));
    }

    fn combine(&mut self, other: &Self, combine: impl Fn(u64, u64) -> u64) {
        for (own, other) in self.lanes.iter_mut().zip(&other.lanes) {
            for (own, other) in own.iter_mut().zip(other) {
                *own = combine(*own, *other);
            }
        }
    }
}
