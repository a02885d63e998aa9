//! What each way to find rows costs, from the bytes that it reads and the round trips that it waits for.

use crate::storage::Snapshot;

/// About what an object store delivers in the time of one round trip.
const ROUND_TRIP_BYTES: u64 = 4 << 20;

/// A data file's metadata comes first, and then its values.
const TRIPS_FOR_FILE: u64 = 2;

/// An index's table of pages comes first, then its file's metadata, and then the pages.
const TRIPS_FOR_INDEX: u64 = 3;

/// The rows in a page of a B-tree with Lance's defaults.
const PAGE_ROWS: u64 = 4096;

/// An index entry has the row's address beside its value, and costs more to read than a scan's bytes.
const ADDRESS_BYTES: u64 = 8;
const ENTRY_WEIGHT: u64 = 2;

/// The rows that are decoded for each one that a summary points to.
const ZONE_ROWS: u64 = 1024;

/// Summaries serve this many keys on any table, since they also spare it the opening of its files.
const FEW_KEYS: u64 = 256;

/// The time to scan this many bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cost(u64);

/// Some columns in some fragments.
#[derive(Clone, Copy)]
pub(super) struct Columns {
    rows: u64,
    fragments: u64,
    /// The bytes in one row.
    width: u64,
    /// Absent on local disk, where a request takes no time of its own.
    requests_at_once: Option<u64>,
}

impl Columns {
    /// In the fragments of `table` whose id is `chosen`.
    pub(super) fn new(table: &Snapshot, width: usize, chosen: impl Fn(u32) -> bool) -> Self {
        let fragments = table.fragments().filter(|fragment| chosen(fragment.id()));
        let (rows, fragments) = fragments.fold((0, 0), |(rows, count), fragment| {
            (rows + fragment.rows(), count + 1)
        });
        Self {
            rows,
            fragments,
            width: width as u64,
            requests_at_once: table.is_remote().then(|| table.requests_at_once() as u64),
        }
    }

    fn cost(self, bytes: u64, files: u64, trips_before: u64) -> Cost {
        let trips = |at_once| trips_before + TRIPS_FOR_FILE * files.div_ceil(at_once);
        let trips = self.requests_at_once.map_or(0, trips);
        Cost(bytes.saturating_add(trips * ROUND_TRIP_BYTES))
    }

    /// Reading all rows.
    pub(super) fn scan(self) -> Cost {
        self.cost(self.rows * self.width, self.fragments, 0)
    }

    /// Reading the rows to which summaries point for some `keys`.
    fn through_summaries(self, keys: u64) -> Cost {
        let bytes = keys.saturating_mul(ZONE_ROWS * self.width);
        self.cost(bytes, keys.min(self.fragments), 0)
    }

    /// Looking up some `keys` in an index on a column of `index_width`, and reading the rows found.
    pub(super) fn through_index(self, keys: u64, index_width: usize, rows_per_value: u64) -> Cost {
        let entries = keys.saturating_mul(rows_per_value.max(PAGE_ROWS));
        let found = keys.saturating_mul(rows_per_value - 1);
        let bytes =
            entry_bytes(entries, index_width).saturating_add(found.saturating_mul(self.width));
        let files = keys.saturating_mul(rows_per_value).min(self.fragments);
        self.cost(bytes, files, TRIPS_FOR_INDEX)
    }

    /// Finding a `share` of the rows in an index on a column of `index_width`, and reading those.
    pub(super) fn through_range(self, share: f64, index_width: usize) -> Cost {
        let part = |all: u64| (all as f64 * share).ceil() as u64;
        let entries = entry_bytes(part(self.rows) + PAGE_ROWS, index_width);
        let bytes = entries + part(self.rows) * self.width;
        self.cost(bytes, part(self.fragments), TRIPS_FOR_INDEX)
    }

    /// The most keys for which a way costs no more than a scan.
    pub(super) fn most_keys(self, cost: impl Fn(u64) -> Cost) -> u64 {
        let (mut pays, mut fails) = (0, self.rows + 1);
        while fails - pays > 1 {
            let keys = pays.midpoint(fails);
            match cost(keys) <= self.scan() {
                true => pays = keys,
                false => fails = keys,
            }
        }
        pays
    }

    pub(super) fn most_keys_for_summaries(self) -> u64 {
        FEW_KEYS.max(self.most_keys(|keys| self.through_summaries(keys)))
    }
}

fn entry_bytes(entries: u64, width: usize) -> u64 {
    entries.saturating_mul(ENTRY_WEIGHT * (width as u64 + ADDRESS_BYTES))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn integers(rows: u64, fragments: u64, requests_at_once: Option<u64>) -> Columns {
        Columns {
            rows,
            fragments,
            width: 8,
            requests_at_once,
        }
    }

    fn most_lookups(keys: Columns, rows_per_value: u64) -> u64 {
        keys.most_keys(|count| keys.through_index(count, 8, rows_per_value))
    }

    #[test]
    fn on_disk_the_bytes_decide() {
        let keys = integers(1 << 24, 16, None);
        assert_eq!(most_lookups(keys, 1), 1024);
        assert_eq!(keys.most_keys_for_summaries(), 16 * 1024);
        assert_eq!(most_lookups(keys, 1 << 22), 0);
        assert!(keys.through_range(0.02, 8) < keys.scan());
        assert!(keys.through_range(0.5, 8) > keys.scan());
    }

    #[test]
    fn on_an_object_store_the_round_trips_count_too() {
        let rows = 1 << 20;
        assert_eq!(most_lookups(integers(rows, 1, None), 1), 64);
        assert_eq!(most_lookups(integers(rows, 1, Some(128)), 1), 0);
        assert!(most_lookups(integers(rows, 2000, Some(128)), 1) > 256);
    }
}
