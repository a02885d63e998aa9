//! Chooses which of the target's rows to scan. It only leaves out rows that cannot match.

use std::ops::Range;

use lance_table::format::Fragment;
use roaring::RoaringBitmap;

use super::index::KeyIndex;
use super::summaries::{Lookup, SummaryCache, SummaryKey};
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

pub(super) fn uses_summaries(plan: &Plan, layout: &Layout, source_rows: u64) -> bool {
    plan.spec
        .tuning()
        .summaries
        .unwrap_or_else(|| source_rows <= FEW_KEYS.max(table_rows(layout) / ROWS_PER_KEY))
}

pub(super) fn summary_keys<'a>(
    plan: &Plan,
    layout: &'a Layout,
) -> impl Iterator<Item = (&'a Fragment, Option<SummaryKey>)> + use<'a> {
    let ids = layout.field_ids(&plan.keys);
    layout
        .dataset
        .fragments()
        .iter()
        .map(move |fragment| (fragment, SummaryKey::of(fragment, &ids)))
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
    let (mut pieces, mut rest) = (Vec::new(), Vec::new());
    if uses_summaries(plan, layout, keys.rows()) {
        let hashes: Vec<u64> = batches
            .iter()
            .flat_map(|batch| u64_values(batch, HASH))
            .copied()
            .collect();
        let words = keys.words(plan);
        let all: Vec<_> = summary_keys(plan, layout).collect();
        let known: Vec<_> = all
            .iter()
            .filter_map(|(fragment, key)| Some((key.clone()?, rows_of(fragment) as usize)))
            .collect();
        let mut lookups = cache
            .look_up(&known, plan.spec.tuning().summaries == Some(true))
            .into_iter();
        // Building a summary holds a hash for each row. What does not fit is left to later merges.
        let mut room = memory.payload() as u64 / 8;
        for (fragment, key) in all {
            match key.as_ref().and_then(|_| lookups.next()) {
                Some(Lookup::Ready(summary)) => {
                    let rows = summary.candidates(&hashes, words.as_deref());
                    pieces.extend(only(fragment.id as u32, &rows));
                }
                Some(Lookup::WorthBuilding) if rows_of(fragment) <= room => {
                    room -= rows_of(fragment);
                    rest.push((fragment, key));
                }
                _ => rest.push((fragment, None)),
            }
        }
    } else {
        rest.extend(fragments.iter().map(|fragment| (fragment, None)));
    }
    if let Some(index) = KeyIndex::choose(plan, layout, keys.rows()).await? {
        // A table that is merged into again gains more from summaries, which outlive the index's coverage.
        let covered = rest
            .iter()
            .filter(|(_, summarize)| summarize.is_none() || plan.spec.tuning().index == Some(true))
            .map(|(fragment, _)| fragment.id as u32)
            .collect::<RoaringBitmap>()
            & &index.fragments;
        if !covered.is_empty() {
            let found = index.candidates(layout, &covered, batches).await?;
            pieces.extend(
                found
                    .0
                    .iter()
                    .filter_map(|(fragment, rows)| only(*fragment, rows)),
            );
            rest.retain(|(fragment, _)| !covered.contains(fragment.id as u32));
        }
    }
    for (fragment, summarize) in rest
        .into_iter()
        .filter(|(fragment, _)| rows_of(fragment) > 0)
    {
        match summarize {
            Some(_) => pieces.push(Piece {
                fragment: fragment.id as u32,
                ranges: vec![Range {
                    start: 0,
                    end: rows_of(fragment),
                }],
                summarize,
            }),
            None => pieces.extend(whole(fragment)),
        }
    }
    Ok(pieces)
}
