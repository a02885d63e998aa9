//! The two ways to name a row, which are both 64 bits and must never be mixed.

use std::marker::PhantomData;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt64Array};
use arrow::buffer::ScalarBuffer;
use arrow::compute::FilterPredicate;
use arrow::datatypes::UInt64Type;

use super::error::Result;

/// An id that is stored as a `u64`, and sorts as that does.
pub(crate) trait RowId: Copy + Send + Sync + 'static {
    fn from_bits(bits: u64) -> Self;
    fn bits(self) -> u64;
}

/// A row of the table, in one version: its fragment's id, and its offset in the fragment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RowAddress(u64);

impl RowAddress {
    pub(crate) fn new(fragment: u32, offset: u32) -> Self {
        Self(u64::from(fragment) << 32 | u64::from(offset))
    }

    pub(crate) fn fragment(self) -> u32 {
        (self.0 >> 32) as u32
    }

    pub(crate) fn offset(self) -> u32 {
        self.0 as u32
    }

    /// The sort keys of all rows of a fragment.
    pub(crate) fn range_of(fragment: u32) -> RangeInclusive<u64> {
        Self::new(fragment, 0).0..=Self::new(fragment, u32::MAX).0
    }
}

impl RowId for RowAddress {
    fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    fn bits(self) -> u64 {
        self.0
    }
}

/// A row of the source: its lane, and its position in the lane. Ordinals ascend in the source's
/// order, and are known before the earlier lanes have been counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ordinal(u64);

impl Ordinal {
    const ROW_BITS: u32 = 40;

    pub(crate) fn new(lane: usize, row: u64) -> Self {
        Self((lane as u64) << Self::ROW_BITS | row)
    }

    pub(crate) fn lane(self) -> usize {
        (self.0 >> Self::ROW_BITS) as usize
    }

    pub(crate) fn row(self) -> u64 {
        self.0 & ((1 << Self::ROW_BITS) - 1)
    }

    /// The sort keys of all rows of a lane.
    pub(crate) fn range_of(lane: usize) -> RangeInclusive<u64> {
        Self::new(lane, 0).0..=Self::new(lane + 1, 0).0 - 1
    }
}

impl RowId for Ordinal {
    fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    fn bits(self) -> u64 {
        self.0
    }
}

/// A column of row ids. Clones and slices share its buffer.
#[derive(Clone)]
pub(crate) struct Ids<T>(ScalarBuffer<u64>, PhantomData<T>);

impl<T: RowId> Ids<T> {
    /// `column` must be of `u64`, without NULLs.
    pub(crate) fn of(column: &dyn Array) -> Self {
        Self(
            column.as_primitive::<UInt64Type>().values().clone(),
            PhantomData,
        )
    }

    pub(crate) fn to_column(&self) -> ArrayRef {
        Arc::new(UInt64Array::new(self.0.clone(), None))
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn get(&self, row: usize) -> T {
        T::from_bits(self.0[row])
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = T> + '_ {
        self.0.iter().map(|bits| T::from_bits(*bits))
    }

    pub(crate) fn slice(&self, start: usize, count: usize) -> Self {
        Self(self.0.slice(start, count), PhantomData)
    }

    pub(crate) fn filter(&self, filter: &FilterPredicate) -> Result<Self> {
        Ok(Self::of(&filter.filter(&self.to_column())?))
    }

    /// Cuts the column wherever two neighbours do not belong together.
    pub(crate) fn runs(
        &self,
        together: impl Fn(T, T) -> bool,
    ) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        let runs = self
            .0
            .chunk_by(move |a, b| together(T::from_bits(*a), T::from_bits(*b)));
        runs.map(move |run| {
            end += run.len();
            end - run.len()..end
        })
    }
}

impl<T: RowId> FromIterator<T> for Ids<T> {
    fn from_iter<I: IntoIterator<Item = T>>(ids: I) -> Self {
        let bits: Vec<u64> = ids.into_iter().map(T::bits).collect();
        Self(bits.into(), PhantomData)
    }
}
