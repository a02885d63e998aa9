//! Chooses which of the target's rows to scan. It only leaves out rows that cannot match.

mod index;
mod prefilter;
mod summaries;
mod summary;

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use roaring::RoaringBitmap;

use self::index::KeyIndex;
pub(super) use self::prefilter::Prefilter;
pub(crate) use self::summaries::SummaryCache;
use self::summaries::{Cached, SummaryKey, SummarySlot};
pub(super) use self::summary::Summarizer;
use self::summary::Summary;
use super::keys::{KeyBatch, SourceKeys};
use crate::base::{AddressSet, Memory, Result};
use crate::plan::Plan;
use crate::storage::{FragmentInfo, Snapshot};

/// The most rows in one scan of a fragment, so that lanes end together.
const SCAN_ROWS: u64 = 512 * 1024;

/// A summary pays off when the source has a key for at most one in this many table rows, since
/// each key that it finds costs a zone of rows.
const ROWS_PER_KEY: u64 = 1024;
const FEW_KEYS: u64 = 256;

/// Rows of one fragment whose keys are to be read.
pub(super) struct FragmentScan {
    pub(super) fragment: u32,
    pub(super) ranges: Vec<Range<u64>>,
    /// Present if the scan has all the fragment's rows, and is to leave a summary of them.
    pub(super) summary: Option<SummarySlot>,
}

impl FragmentScan {
    pub(super) fn of_rows(rows: &AddressSet) -> Vec<Self> {
        rows.fragments()
            .flat_map(|(id, offsets)| Self::of_offsets(id, offsets))
            .collect()
    }

    pub(super) fn of_fragment(fragment: FragmentInfo<'_>) -> Vec<Self> {
        Self::of_offsets(fragment.id(), &fragment.offsets())
    }

    fn of_offsets(fragment: u32, offsets: &RoaringBitmap) -> Vec<Self> {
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

    pub(super) fn rows(&self) -> u64 {
        self.ranges
            .iter()
            .map(|range| range.end - range.start)
            .sum()
    }

    /// What the scan may hold of rows of this `width`, as they are stored and decoded.
    pub(super) fn bytes(&self, width: usize) -> usize {
        2 * self.rows() as usize * width
    }

    /// Leaves out what lies before the first of the `wanted` rows of its fragment, and after the last.
    pub(super) fn around(mut self, wanted: &AddressSet) -> Option<Self> {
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

/// The most source rows for which summaries pay off.
pub(super) fn most_rows_for_summaries(table: &Snapshot) -> u64 {
    FEW_KEYS.max(table.physical_rows() / ROWS_PER_KEY)
}

/// How the keys of one fragment are searched.
pub(super) enum Search {
    Summary(Arc<Summary>),
    Index,
    /// All keys are read, and summarized under the key if there is one.
    Scan(Option<SummaryKey>),
}

/// The search of each fragment for a source of `source_rows`, and the index that some may use.
pub(super) async fn choose(
    plan: &Plan,
    source_rows: u64,
    cache: &SummaryCache,
    memory: Memory,
) -> Result<(Vec<Search>, Option<KeyIndex>)> {
    let (table, tuning) = (&plan.snapshot, plan.spec.tuning());
    let mut searches: Vec<_> = table.fragments().map(|_| Search::Scan(None)).collect();
    if tuning
        .summaries
        .unwrap_or(source_rows <= most_rows_for_summaries(table))
    {
        let ids = table.field_ids(&plan.keys);
        let keyed = table
            .fragments()
            .zip(&mut searches)
            .filter_map(|(fragment, search)| {
                Some((
                    (SummaryKey::of(fragment, &ids)?, fragment.rows() as usize),
                    search,
                ))
            });
        let (keys, searches): (Vec<_>, Vec<_>) = keyed.unzip();
        let cached = cache.look_up(&keys, tuning.summaries == Some(true));
        // Building a summary holds a hash for each row. What does not fit is left to later merges.
        let mut room = memory.source_rows() / 8;
        for (((key, rows), cached), search) in keys.into_iter().zip(cached).zip(searches) {
            match cached {
                Cached::Ready(summary) => *search = Search::Summary(summary),
                Cached::WorthBuilding if rows <= room => {
                    room -= rows;
                    *search = Search::Scan(Some(key));
                }
                _ => {}
            }
        }
    }
    let index = KeyIndex::choose(plan, source_rows).await?;
    for (fragment, search) in table.fragments().zip(&mut searches) {
        // A table that is merged into again gains more from summaries, which outlive the index's coverage.
        if let (Some(chosen), Search::Scan(summarize)) = (&index, &search)
            && chosen.index.fragments.contains(fragment.id())
            && (summarize.is_none() || tuning.index == Some(true))
        {
            *search = Search::Index;
        }
    }
    Ok((searches, index))
}

/// Scans of all rows of the plan's version in which the source's keys may lie.
pub(super) async fn scans(
    plan: &Plan,
    keys: &SourceKeys,
    cache: &Arc<SummaryCache>,
    memory: Memory,
) -> Result<Vec<FragmentScan>> {
    let table = &plan.snapshot;
    if keys.rows() == 0 {
        return Ok(Vec::new());
    }
    let Some(batches) = keys.sorted.held() else {
        return Ok(table
            .fragments()
            .flat_map(FragmentScan::of_fragment)
            .collect());
    };
    let (searches, index) = choose(plan, keys.rows(), cache, memory).await?;
    let wanted = LazyLock::new(|| {
        let hashes = batches.iter().flat_map(KeyBatch::hashes);
        (hashes.copied().collect::<Vec<_>>(), keys.integers())
    });
    let (mut scans, mut indexed) = (Vec::new(), RoaringBitmap::new());
    for (fragment, search) in table.fragments().zip(searches) {
        let (id, end) = (fragment.id(), fragment.rows());
        match search {
            Search::Summary(summary) => {
                let (hashes, integers) = &*wanted;
                scans.extend(FragmentScan::of_offsets(
                    id,
                    &summary.candidates(hashes, integers.as_deref()),
                ));
            }
            Search::Index => _ = indexed.insert(id),
            Search::Scan(Some(key)) if end > 0 => scans.push(FragmentScan {
                fragment: id,
                ranges: vec![Range { start: 0, end }],
                summary: Some(cache.slot(key)),
            }),
            Search::Scan(_) => scans.extend(FragmentScan::of_fragment(fragment)),
        }
    }
    if let Some(index) = index.filter(|_| !indexed.is_empty()) {
        scans.extend(FragmentScan::of_rows(
            &index.candidates(table, &indexed, &batches).await?,
        ));
    }
    Ok(scans)
}
