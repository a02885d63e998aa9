//! Estimates how many bytes a row of some columns takes in memory.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::Array;
use arrow::datatypes::DataType;

use crate::base::array_bytes;
use crate::storage::{FragmentInfo, Snapshot};

/// The least that is assumed of a column of variable width.
const LEAST_VARIABLE: usize = 16;
const ROW_ID_BYTES: usize = 8;

pub(super) struct ColumnWidths {
    /// By column, the width of all its values if they have the same.
    fixed: Vec<Option<usize>>,
    /// Each other column's share of the bytes per row of the data files.
    stored_share: usize,
    /// The widest rows met in each column, which corrects that guess for data that compresses well.
    seen: Vec<AtomicUsize>,
}

impl ColumnWidths {
    pub(super) fn new(snapshot: &Snapshot) -> Self {
        let fixed: Vec<_> = snapshot
            .working()
            .iter()
            .map(|field| fixed_width(field.data_type()))
            .collect();
        let bytes: usize = snapshot.fragments().map(FragmentInfo::bytes).sum();
        let stored = bytes / (snapshot.physical_rows() as usize).max(1);
        let variable = stored.saturating_sub(fixed.iter().flatten().sum());
        let sharers = fixed.iter().filter(|width| width.is_none()).count();
        Self {
            stored_share: (variable / sharers.max(1)).max(LEAST_VARIABLE),
            seen: fixed.iter().map(|_| AtomicUsize::new(0)).collect(),
            fixed,
        }
    }

    pub(super) fn of(&self, columns: &[usize]) -> usize {
        let width = |&column: &usize| match self.fixed.get(column) {
            Some(Some(fixed)) => *fixed,
            Some(None) => self.stored_share.max(self.seen[column].load(Relaxed)),
            None => ROW_ID_BYTES,
        };
        columns.iter().map(width).sum::<usize>().max(1)
    }

    /// Those of the `columns` whose values differ in width.
    pub(super) fn variable(&self, columns: &[usize]) -> Vec<usize> {
        let is_variable = |column: &usize| self.fixed.get(*column) == Some(&None);
        columns.iter().copied().filter(is_variable).collect()
    }

    /// Whether each of these columns has a fixed width, or has been seen.
    pub(super) fn are_known(&self, columns: &[usize]) -> bool {
        let is_unseen = |&column: &usize| {
            self.fixed.get(column) == Some(&None) && self.seen[column].load(Relaxed) == 0
        };
        !columns.iter().any(is_unseen)
    }

    pub(super) fn observe(&self, column: usize, values: &dyn Array) {
        // One huge value that was fetched alone says little about the other rows.
        let width = array_bytes(values).div_ceil(values.len().max(64));
        self.seen[column].fetch_max(width, Relaxed);
    }
}

/// The bytes that a value of this type takes, if that is the same for all values.
fn fixed_width(kind: &DataType) -> Option<usize> {
    match kind {
        DataType::Null | DataType::Boolean => Some(1),
        DataType::FixedSizeBinary(width) => Some(*width as usize),
        DataType::FixedSizeList(item, size) => {
            Some(fixed_width(item.data_type())? * *size as usize)
        }
        DataType::Struct(children) => children
            .iter()
            .map(|child| fixed_width(child.data_type()))
            .sum(),
        other => other.primitive_width(),
    }
}
