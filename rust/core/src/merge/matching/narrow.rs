//! Chooses which of the target's rows to scan. It only leaves out rows that cannot match.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use lance_table::format::Fragment;
use roaring::RoaringBitmap;

use super::index::KeyIndex;
use super::summaries::{Lookup, SummaryCache, SummaryKey};
use super::summary::Summary;
use crate::align::Layout;
use crate::batch::u64_values;
use crate::error::Result;
use crate::memory::Memory;
use crate::merge::keys::{HASH, SourceKeys};
use crate::merge::plan::Plan;

/// A fragment is scanned in pieces of this many rows, so that lanes end together.
const PIECE_ROWS: u64 = 512 * 1024;

/// A summary pays off when the source has a key for at most one in this many table rows, since
/// each key that it finds costs a zone of rows.
const ROWS_PER_KEY: u64 = 1024;
const FEW_KEYS: u64 = 256;

/// Rows of one fragment to scan.
pub(in crate::merge) struct Piece {
    pub(super) fragment: u32,
    pub(super) ranges: Vec<Range<u64>>,
    /// The piece is the whole fragment, and its summary is to be kept under this key.
    pub(super) summarize: Option<SummaryKey>,
}

impl Piece {
    pub(super) fn rows(&self) -> u64 {
        self.ranges
            .iter()
            .map(|range| range.end - range.start)
            .sum()
    }
}

fn rows_of(fragment: &Fragment) -> u64 {
    fragment.physical_rows.unwrap_or(0) as u64
}

pub(in crate::merge) fn whole(fragment: &Fragment) -> impl Iterator<Item = Piece> + use<> {
    let (id, rows) = (fragment.id as u32, rows_of(fragment));
    (0..rows)
        .step_by(PIECE_ROWS as usize)
        .map(move |start| Piece {
            fragment: id,
            ranges: vec![Range {
                start,
                end: rows.min(start + PIECE_ROWS),
            }],
            summarize: None,
        })
}

fn only(fragment: u32, rows: &RoaringBitmap) -> Option<Piece> {
    let mut rows = rows.iter();
    let ranges: Vec<_> = std::iter::from_fn(|| rows.next_range())
        .map(|run| u64::from(*run.start())..u64::from(*run.end()) + 1)
        .collect();
    (!ranges.is_empty()).then_some(Piece {
        fragment,
        ranges,
        summarize: None,
    })
}

pub(super) fn table_rows(layout: &Layout) -> u64 {
    layout.dataset.fragments().iter().map(rows_of).sum()
}

/// The most source rows for which summaries pay off.
pub(super) fn most_rows_for_summaries(layout: &Layout) -> u64 {
    FEW_KEYS.max(table_rows(layout) / ROWS_PER_KEY)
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
    layout: &Layout,
    source_rows: u64,
    cache: &SummaryCache,
    memory: Memory,
) -> Result<(Vec<Search>, Option<KeyIndex>)> {
    let (fragments, tuning) = (layout.dataset.fragments(), plan.spec.tuning());
    let mut searches: Vec<_> = fragments.iter().map(|_| Search::Scan(None)).collect();
    let pays = source_rows <= most_rows_for_summaries(layout);
    if tuning.summaries.unwrap_or(pays) {
        let ids = layout.field_ids(&plan.keys);
        let keyed = fragments
            .iter()
            .zip(&mut searches)
            .filter_map(|(fragment, search)| {
                let key = SummaryKey::of(fragment, &ids)?;
                Some(((key, rows_of(fragment) as usize), search))
            });
        let (keys, searches): (Vec<_>, Vec<_>) = keyed.unzip();
        let lookups = cache.look_up(&keys, tuning.summaries == Some(true));
        // Building a summary holds a hash for each row. What does not fit is left to later merges.
        let mut room = memory.payload() / 8;
        for (((key, rows), lookup), search) in keys.into_iter().zip(lookups).zip(searches) {
            match lookup {
                Lookup::Ready(summary) => *search = Search::Summary(summary),
                Lookup::WorthBuilding if rows <= room => {
                    room -= rows;
                    *search = Search::Scan(Some(key));
                }
                _ => {}
            }
        }
    }
    let index = KeyIndex::choose(plan, layout, source_rows).await?;
    for (fragment, search) in fragments.iter().zip(&mut searches) {
        // A table that is merged into again gains more from summaries, which outlive the index's coverage.
        if let (Some(index), Search::Scan(summarize)) = (&index, &search)
            && index.fragments.contains(fragment.id as u32)
            && (summarize.is_none() || tuning.index == Some(true))
        {
            *search = Search::Index;
        }
    }
    Ok((searches, index))
}

/// The pieces of the whole table in which the source's keys may lie.
pub(super) async fn pieces(
    plan: &Plan,
    layout: &Layout,
    keys: &SourceKeys,
    cache: &SummaryCache,
    memory: Memory,
) -> Result<Vec<Piece>> {
    let fragments = layout.dataset.fragments();
    let Some(batches) = keys.store.held() else {
        return Ok(fragments.iter().flat_map(whole).collect());
    };
    let (searches, index) = choose(plan, layout, keys.rows(), cache, memory).await?;
    let wanted = LazyLock::new(|| {
        let hashes = batches.iter().flat_map(|batch| u64_values(batch, HASH));
        (hashes.copied().collect::<Vec<_>>(), keys.words(plan))
    });
    let (mut pieces, mut indexed) = (Vec::new(), RoaringBitmap::new());
    for (fragment, search) in fragments.iter().zip(searches) {
        let (id, end) = (fragment.id as u32, rows_of(fragment));
        match search {
            Search::Summary(summary) => {
                let (hashes, words) = &*wanted;
                pieces.extend(only(id, &summary.candidates(hashes, words.as_deref())));
            }
            Search::Index => _ = indexed.insert(id),
            Search::Scan(summarize @ Some(_)) if end > 0 => pieces.push(Piece {
                fragment: id,
                ranges: vec![Range { start: 0, end }],
                summarize,
            }),
            Search::Scan(_) => pieces.extend(whole(fragment)),
        }
    }
    if let Some(index) = index.filter(|_| !indexed.is_empty()) {
        let found = index.candidates(layout, &indexed, batches).await?;
        pieces.extend(found.0.iter().filter_map(|(id, rows)| only(*id, rows)));
    }
    Ok(pieces)
}
