//! Keeps summaries of the keys in data files, so that a small merge reads only where its keys may be.
//!
//! Data files never change, so a summary stays true whatever is committed later.

use std::sync::{Arc, Mutex};

use hashbrown::{HashMap, HashSet};

use super::summary::Summary;
use crate::base::lock;
use crate::storage::FragmentInfo;

/// What an entry costs besides its summary.
const ENTRY_BYTES: usize = 200;

/// For each key column, its field id and the file that holds it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::matching) struct SummaryKey(Vec<(i32, String)>);

impl SummaryKey {
    /// `None` if a key column has no file in the fragment, and reads as NULL.
    pub(super) fn of(fragment: FragmentInfo<'_>, field_ids: &[i32]) -> Option<Self> {
        let files = field_ids
            .iter()
            .map(|&id| Some((id, fragment.file_of(id)?.to_string())));
        files.collect::<Option<_>>().map(Self)
    }
}

/// What the cache knows of a fragment's keys.
pub(super) enum Cached {
    Ready(Arc<Summary>),
    /// They were scanned before, and there is room for their summary.
    WorthBuilding,
    Unknown,
}

/// The summaries of one open table.
///
/// When it is full it admits no more, rather than evicting: every merge visits all fragments, so
/// evicting the least recent would rebuild them all each time.
pub(crate) struct SummaryCache {
    capacity: usize,
    entries: Mutex<HashMap<SummaryKey, Option<Arc<Summary>>>>,
}

impl SummaryCache {
    pub(crate) fn new(capacity: usize) -> Self {
        Self {
            capacity,
            entries: Mutex::default(),
        }
    }

    /// A cache with the same entries, on which a merge can be tried without a trace.
    pub(in crate::matching) fn copy(&self) -> Self {
        Self {
            capacity: self.capacity,
            entries: Mutex::new(lock(&self.entries).clone()),
        }
    }

    fn used(entries: &HashMap<SummaryKey, Option<Arc<Summary>>>) -> usize {
        entries.len() * ENTRY_BYTES
            + entries
                .values()
                .flatten()
                .map(|summary| summary.bytes())
                .sum::<usize>()
    }

    /// Looks up all fragments of a version, with their rows if they may be summarized. Forgets files
    /// that the version no longer has, and notes the new ones, so that a one-off merge builds nothing.
    pub(super) fn look_up(
        &self,
        fragments: &[(SummaryKey, Option<usize>)],
        build_at_once: bool,
    ) -> Vec<Cached> {
        let live: HashSet<&str> = fragments
            .iter()
            .flat_map(|(key, _)| &key.0)
            .map(|(_, file)| file.as_str())
            .collect();
        let mut entries = lock(&self.entries);
        entries.retain(|key, _| key.0.iter().all(|(_, file)| live.contains(file.as_str())));
        let mut room = self.capacity.saturating_sub(Self::used(&entries));
        let mut reserve = |bytes| room.checked_sub(bytes).map(|left| room = left).is_some();
        let found = fragments.iter().map(|(key, rows)| {
            let known = entries.get(key).cloned();
            if known.is_none() && rows.is_some() && reserve(ENTRY_BYTES) {
                entries.insert(key.clone(), None);
            }
            match known {
                Some(Some(summary)) => Cached::Ready(summary),
                _ if (known.is_some() || build_at_once)
                    && rows.is_some_and(|rows| reserve(Summary::most_bytes(rows))) =>
                {
                    Cached::WorthBuilding
                }
                _ => Cached::Unknown,
            }
        });
        found.collect()
    }

    pub(super) fn slot(self: &Arc<Self>, key: SummaryKey) -> SummarySlot {
        SummarySlot(Arc::clone(self), key)
    }
}

/// The place in a cache for a summary that is still to be built.
pub(in crate::matching) struct SummarySlot(Arc<SummaryCache>, SummaryKey);

impl SummarySlot {
    pub(in crate::matching) fn fill(self, summary: Summary) {
        let Self(cache, key) = self;
        let mut entries = lock(&cache.entries);
        // Merges that run at once may have counted on the same room.
        if SummaryCache::used(&entries) + summary.bytes() <= cache.capacity {
            entries.insert(key, Some(Arc::new(summary)));
        }
    }
}
