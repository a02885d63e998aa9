//! One view of every kind of list, so that conversions need not know which kind they have.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeListArray, GenericListArray, MapArray, MutableArrayData,
    OffsetSizeTrait, make_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;

use super::error::{Result, bail, error};

/// The rows of a list or map, and exactly the items that its non-null rows hold.
pub(crate) struct Lists {
    pub(crate) items: ArrayRef,
    lengths: Vec<usize>,
    nulls: Option<NullBuffer>,
}

impl Lists {
    pub(crate) fn of(array: &ArrayRef) -> Result<Self> {
        fn spans<O: OffsetSizeTrait>(offsets: &[O]) -> Vec<(usize, usize)> {
            offsets
                .windows(2)
                .map(|ends| (ends[0].as_usize(), (ends[1] - ends[0]).as_usize()))
                .collect()
        }
        fn views<O: OffsetSizeTrait>(array: &ArrayRef) -> (ArrayRef, Vec<(usize, usize)>) {
            let list = array.as_list_view::<O>();
            let spans = list
                .offsets()
                .iter()
                .zip(list.sizes())
                .map(|(at, len)| (at.as_usize(), len.as_usize()));
            (Arc::clone(list.values()), spans.collect())
        }
        fn lists<O: OffsetSizeTrait>(array: &ArrayRef) -> (ArrayRef, Vec<(usize, usize)>) {
            (
                Arc::clone(array.as_list::<O>().values()),
                spans(array.as_list::<O>().value_offsets()),
            )
        }
        let (values, mut spans) = match array.data_type() {
            DataType::List(_) => lists::<i32>(array),
            DataType::LargeList(_) => lists::<i64>(array),
            DataType::ListView(_) => views::<i32>(array),
            DataType::LargeListView(_) => views::<i64>(array),
            DataType::Map(..) => (
                Arc::new(array.as_map().entries().clone()) as ArrayRef,
                spans(array.as_map().value_offsets()),
            ),
            DataType::FixedSizeList(_, size) => {
                let size = *size as usize;
                let spans = (0..array.len()).map(|row| (row * size, size));
                (
                    Arc::clone(array.as_fixed_size_list().values()),
                    spans.collect(),
                )
            }
            other => bail!(Internal, "{other} is not a list"),
        };
        for (row, span) in spans.iter_mut().enumerate() {
            if array.is_null(row) {
                span.1 = 0;
            }
        }
        let lengths = spans.iter().map(|span| span.1).collect();
        spans.retain(|span| span.1 > 0);
        let total = spans.iter().map(|span| span.1).sum();
        let items = if spans
            .windows(2)
            .all(|pair| pair[0].0 + pair[0].1 == pair[1].0)
        {
            values.slice(spans.first().map_or(0, |span| span.0), total)
        } else {
            let data = values.to_data();
            let mut copy = MutableArrayData::new(vec![&data], false, total);
            spans
                .iter()
                .for_each(|(start, len)| copy.extend(0, *start, start + len));
            make_array(copy.freeze())
        };
        Ok(Self {
            items,
            lengths,
            nulls: array.nulls().cloned(),
        })
    }

    /// The first non-null row that does not have `size` items.
    pub(crate) fn row_of_other_length(&self, size: usize) -> Option<usize> {
        (0..self.lengths.len()).find(|&row| self.lengths[row] != size && self.is_valid(row))
    }

    fn is_valid(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    /// The same rows as a list or map of type `kind`, holding `items` in place of their own.
    pub(crate) fn rebuild(self, kind: &DataType, items: ArrayRef) -> Result<ArrayRef> {
        Ok(match kind {
            DataType::List(item) => Arc::new(GenericListArray::<i32>::try_new(
                Arc::clone(item),
                self.offsets()?,
                items,
                self.nulls,
            )?),
            DataType::LargeList(item) => Arc::new(GenericListArray::<i64>::try_new(
                Arc::clone(item),
                self.offsets()?,
                items,
                self.nulls,
            )?),
            DataType::Map(entries, sorted) => {
                let pairs = items.as_struct().clone();
                Arc::new(MapArray::try_new(
                    Arc::clone(entries),
                    self.offsets()?,
                    pairs,
                    self.nulls,
                    *sorted,
                )?)
            }
            DataType::FixedSizeList(item, size) => {
                let (rows, items) = (self.lengths.len(), self.padded(items, *size as usize));
                Arc::new(FixedSizeListArray::try_new_with_length(
                    Arc::clone(item),
                    *size,
                    items,
                    self.nulls,
                    rows,
                )?)
            }
            other => bail!(Internal, "{other} is not a list"),
        })
    }

    fn offsets<O: OffsetSizeTrait>(&self) -> Result<OffsetBuffer<O>> {
        O::from_usize(self.items.len())
            .ok_or_else(|| error!(InvalidInput, "a list has too many items"))?;
        Ok(OffsetBuffer::from_lengths(self.lengths.iter().copied()))
    }

    /// A null row of a fixed-size list still takes `size` slots.
    fn padded(&self, items: ArrayRef, size: usize) -> ArrayRef {
        if items.len() == self.lengths.len() * size {
            return items;
        }
        let data = items.to_data();
        let mut padded = MutableArrayData::new(vec![&data], true, self.lengths.len() * size);
        let mut at = 0;
        for &length in &self.lengths {
            padded.extend(0, at, at + length);
            padded.extend_nulls(size - length);
            at += length;
        }
        make_array(padded.freeze())
    }
}
