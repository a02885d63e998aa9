//! The commonest kind of key: one column of 32 or 64 bits, whose values are taken as plain numbers.
//!
//! Such keys often ascend through a table, as counters and timestamps do. Ascending is judged by the
//! distance from the first key, with wrap-around, so it means the same for signed and unsigned types.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::DataType;

use super::bloom::HashFilter;

pub(super) enum IntegerKeys {
    Narrow(ScalarBuffer<u32>),
    Wide(ScalarBuffer<u64>),
}

/// Evaluates an expression for the slice of either width, so that each gets a loop of its own.
macro_rules! either {
    ($integers:expr, $values:ident => $body:expr) => {
        match $integers {
            IntegerKeys::Narrow($values) => $body,
            IntegerKeys::Wide($values) => $body,
        }
    };
}

#[inline]
fn wide(value: impl Into<u64>) -> u64 {
    value.into()
}

#[inline]
pub(super) fn mix(value: impl Into<u64>) -> u64 {
    let product = u128::from(value.into() ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

impl IntegerKeys {
    pub(super) fn admits(kind: &DataType) -> bool {
        // An interval of 64 bits is aligned to only 32.
        matches!(kind.primitive_width(), Some(4 | 8)) && !matches!(kind, DataType::Interval(_))
    }

    /// A NULL has an arbitrary value.
    pub(super) fn of(keys: &[ArrayRef]) -> Option<Self> {
        let [key] = keys else { return None };
        let data = Self::admits(key.data_type()).then(|| key.to_data())?;
        let (values, start, rows) = (data.buffers()[0].clone(), data.offset(), data.len());
        Some(match key.data_type().primitive_width() {
            Some(4) => Self::Narrow(ScalarBuffer::new(values, start, rows)),
            _ => Self::Wide(ScalarBuffer::new(values, start, rows)),
        })
    }

    pub(super) fn without_nulls(keys: &[ArrayRef]) -> Option<Self> {
        Self::of(keys).filter(|_| keys[0].null_count() == 0)
    }

    pub(super) fn len(&self) -> usize {
        either!(self, values => values.len())
    }

    pub(super) fn get(&self, row: usize) -> u64 {
        either!(self, values => wide(values[row]))
    }

    /// Calls `visit` with each row and its key.
    pub(super) fn for_each(&self, mut visit: impl FnMut(usize, u64)) {
        either!(self, values => {
            values.iter().enumerate().for_each(|(row, value)| visit(row, wide(*value)));
        })
    }

    /// The least and the greatest key, taken as unsigned.
    pub(super) fn bounds(&self) -> Option<(u64, u64)> {
        let (mut least, mut greatest) = (u64::MAX, 0);
        self.for_each(|_, key| (least, greatest) = (least.min(key), greatest.max(key)));
        (least <= greatest).then_some((least, greatest))
    }

    pub(super) fn hashes(&self) -> Vec<u64> {
        either!(self, values => values.iter().map(|value| mix(*value)).collect())
    }

    /// The rows whose hash may be in the filter.
    pub(super) fn select(&self, filter: &HashFilter) -> Vec<u32> {
        either!(self, values => filter.select(values.iter().map(|value| mix(*value))))
    }

    /// Whether there are keys, and none is below the one before it. It may say no to huge steps.
    pub(super) fn ascends(&self) -> bool {
        const BLOCK: usize = 1024;
        // Steps below this cannot add up to a full turn, and a step down is far above it.
        let bound = 1 << (self.len() as u64 | 1).leading_zeros();
        self.len() > 0
            && either!(self, values => {
                let mut blocks = values.chunks(BLOCK).zip(values[1..].chunks(BLOCK));
                blocks.all(|(before, after)| {
                    let steps = before.iter().zip(after);
                    steps.fold(0, |bits, (a, b)| bits | wide(*b).wrapping_sub(wide(*a))) < bound
                })
            })
    }

    /// The rows that have one of the `wanted` keys, which are sorted and distinct. These keys must ascend.
    pub(super) fn find(&self, wanted: &[u64]) -> Vec<u32> {
        let first = self.get(0);
        let span = self.get(self.len() - 1).wrapping_sub(first);
        let (below, above) = wanted.split_at(wanted.partition_point(|key| *key < first));
        let distances = above.iter().chain(below).map(|key| key.wrapping_sub(first));
        let mut rows = Vec::new();
        for distance in distances.take_while(|distance| *distance <= span) {
            either!(self, values => {
                let of = |row: usize| wide(values[row]).wrapping_sub(first);
                let start = values.partition_point(|key| wide(*key).wrapping_sub(first) < distance);
                let equal = (start..values.len()).take_while(|row| of(*row) == distance);
                rows.extend(equal.map(|row| row as u32));
            });
        }
        rows
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Int32Array, Int64Array};
    use rand::{Rng, SeedableRng};

    use super::*;

    fn integers(keys: &[i64]) -> IntegerKeys {
        IntegerKeys::Wide(keys.iter().map(|key| *key as u64).collect())
    }

    #[test]
    fn one_step_down_anywhere_ends_an_ascent() {
        let mut keys: Vec<i64> = (-1500..1500).collect();
        assert!(integers(&keys).ascends());
        for row in [1, 1023, 1024, 1025, 2999] {
            keys.swap(row - 1, row);
            assert!(!integers(&keys).ascends(), "row {row}");
            keys.swap(row - 1, row);
        }
        assert!(!integers(&[]).ascends());
        assert!(integers(&[7]).ascends());
        // Each step leads up, but together they pass the first key.
        let turn = [0, 1, 2, 3, 4, 5].map(|step: i64| step.wrapping_mul(1 << 62));
        assert!(!integers(&turn).ascends());
    }

    #[test]
    fn find_agrees_with_a_search_of_every_row() {
        let mut random = rand::rngs::StdRng::seed_from_u64(11);
        for (start, narrow) in [
            (-300, false),
            (i64::MAX - 300, false),
            (5, true),
            (-5000, true),
        ] {
            let mut key: i64 = start;
            let keys = (0..500).map(|_| {
                key = key.wrapping_add(random.random_range(0..4));
                key
            });
            let (column, mask): (ArrayRef, _) = if narrow {
                let keys = keys.map(|key| key as i32);
                (Arc::new(Int32Array::from_iter_values(keys)), u64::MAX >> 32)
            } else {
                (Arc::new(Int64Array::from_iter_values(keys)), u64::MAX)
            };
            let integers = IntegerKeys::of(&[column.slice(3, 490)]).unwrap();
            let mut wanted: Vec<u64> = (0..300)
                .map(|_| start.wrapping_add(random.random_range(-100..900)) as u64 & mask)
                .collect();
            wanted.sort_unstable();
            wanted.dedup();

            let expected: Vec<u32> = (0..490)
                .filter(|row| wanted.contains(&integers.get(*row as usize)))
                .collect();
            assert!(integers.ascends() && !expected.is_empty());
            assert_eq!(integers.find(&wanted), expected);
        }
    }
}
