//! How much work the driver takes on itself, and how much one task gets.

use serde::Deserialize;

use crate::base::{AddressSet, Result};
use crate::storage::Snapshot;

/// For each byte that it may be sent, the driver scans so many of the table's keys, and reads or writes
/// so many of its other values. Each takes about as long as the rounds that it saves.
const KEY_BYTES: u64 = 32;
const VALUE_BYTES: u64 = 8;

/// About what is read of a column to get one of its values.
const SEEK_BYTES: u64 = 8 << 10;

/// The cluster, as far as a plan depends on it.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ClusterSize {
    /// The most bytes of blocks to bring to the driver. With 0, it does no work of the stages.
    driver_bytes: u64,
    /// A task's usual share. It gets up to four times as much, or a quarter if that uses idle slots.
    task_bytes: u64,
    /// The tasks that can run at once.
    slots: u64,
    /// The most partitions of a shuffle.
    pub(super) most_partitions: usize,
}

impl ClusterSize {
    fn allows(self, bytes: u64, factor: u64) -> bool {
        bytes < self.driver_bytes.saturating_mul(factor)
    }

    pub(super) fn driver_receives(self, bytes: u64) -> bool {
        self.allows(bytes, 1)
    }

    pub(super) fn driver_scans(self, bytes: u64) -> bool {
        self.allows(bytes, KEY_BYTES)
    }

    pub(super) fn driver_copies(self, bytes: u64) -> bool {
        self.allows(bytes, VALUE_BYTES)
    }

    /// How many tasks are to share this much work.
    pub(super) fn tasks_for(self, bytes: u64) -> usize {
        let least = bytes.div_ceil(self.task_bytes.saturating_mul(4).max(1));
        let most = bytes / (self.task_bytes / 4).max(1);
        least.max(most.min(self.slots)).max(1) as usize
    }
}

/// The bytes that are read to get columns of this `width` for some `rows`.
pub(super) fn bytes_to_read(table: &Snapshot, rows: &AddressSet, width: usize) -> u64 {
    let fragments = table.fragments().filter_map(|fragment| {
        let wanted = rows.in_fragment(fragment.id())?.len();
        Some((wanted * SEEK_BYTES).min(fragment.rows() * width as u64))
    });
    fragments.sum()
}

/// Groups whole fragments into scans that hold at most `most_rows`, unless one fragment has more. So
/// that a scan of scattered rows ends in time, it spans at most 16 times as many.
pub(super) fn scans(table: &Snapshot, rows: AddressSet, most_rows: u64) -> Result<Vec<Vec<u8>>> {
    let (mut groups, mut room) = (Vec::<Vec<_>>::new(), 0);
    for (fragment, offsets) in rows.into_fragments() {
        let weight = offsets.len().max(table.rows_in(fragment)? / 16);
        if weight > room {
            groups.push(Vec::new());
            room = most_rows;
        }
        room = room.saturating_sub(weight);
        let last = groups.len() - 1;
        groups[last].push((fragment, offsets));
    }
    groups
        .into_iter()
        .map(|group| AddressSet::from_iter(group).into_bytes())
        .collect()
}
