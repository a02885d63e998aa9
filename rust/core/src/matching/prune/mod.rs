//! Finds which of the target's rows to read. It only leaves out rows that cannot match or act.

mod choice;
mod conditions;
mod cost;
mod fragment_scan;
mod index;
mod prefilter;
mod prefixes;
mod summaries;
mod summary;

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use roaring::RoaringBitmap;

pub(super) use self::choice::{Search, SearchChoice};
pub(super) use self::fragment_scan::FragmentScan;
pub(super) use self::prefilter::Prefilter;
pub(crate) use self::summaries::SummaryCache;
pub(super) use self::summary::Summarizer;
use super::keys::{KeyBatch, SourceKeys};
use super::scope::live_in_scope;
use crate::base::{AddressSet, Resources, Result};
use crate::plan::Plan;
use crate::reader::TargetReader;

/// Scans of all rows of the plan's version in which the source's keys may lie, and the rows on which
/// a by-source clause may act.
pub(super) async fn target_rows(
    plan: &Arc<Plan>,
    keys: &SourceKeys,
    reader: &Arc<TargetReader>,
    cache: &Arc<SummaryCache>,
    resources: &Resources,
) -> Result<(Vec<FragmentScan>, AddressSet)> {
    let table = &plan.snapshot;
    if keys.rows() == 0 && plan.by_source.is_empty() {
        return Ok(Default::default());
    }
    let lookups = (keys.rows() > 0 && !keys.sorted.is_spilled()).then(|| keys.rows());
    let mut choice = SearchChoice::new(plan, reader, lookups, cache, resources.memory).await?;
    let mut scans = key_scans(plan, keys, &mut choice, cache).await?;
    let mut inside = match &choice.scope {
        Some(test) => Some(spans(test.candidates(table).await?)),
        None => None,
    };
    if !plan.by_source.is_empty() && plan.scope.is_some() {
        // By-source clauses need the scope of every row, so keys are read only inside it.
        let rows = inside.unwrap_or_else(|| table.addresses());
        inside = Some(live_in_scope(plan, reader, rows, resources).await?);
    }
    if let Some(inside) = &inside {
        scans = scans
            .into_iter()
            .filter_map(|scan| scan.around(inside))
            .collect();
    }
    if plan.by_source.is_empty() {
        return Ok((scans, AddressSet::default()));
    }
    let mut acted_on = inside.unwrap_or_else(|| table.addresses());
    if !choice.by_source.is_empty() {
        let mut passing = AddressSet::default();
        for test in &choice.by_source {
            passing.add(&test.candidates(table).await?);
        }
        acted_on = acted_on.intersection(&passing);
    }
    Ok((scans, acted_on))
}

/// In each fragment, all from the first of the `rows` to the last, which is quicker to read than
/// many rows apart. Rows that lie very far apart stay as they are.
fn spans(rows: AddressSet) -> AddressSet {
    const FAR_APART: u64 = 4096;
    let spans = rows.into_fragments().filter_map(|(id, offsets)| {
        let mut span = RoaringBitmap::new();
        span.insert_range(offsets.min()?..=offsets.max()?);
        let is_sparse = offsets.len() * FAR_APART < span.len();
        Some((id, if is_sparse { offsets } else { span }))
    });
    spans.collect()
}

async fn key_scans(
    plan: &Plan,
    keys: &SourceKeys,
    choice: &mut SearchChoice,
    cache: &Arc<SummaryCache>,
) -> Result<Vec<FragmentScan>> {
    let (table, batches) = (&plan.snapshot, keys.sorted.held().unwrap_or_default());
    let wanted = LazyLock::new(|| {
        let hashes = batches.iter().flat_map(KeyBatch::hashes);
        (hashes.copied().collect::<Vec<_>>(), keys.integers())
    });
    let (mut scans, mut indexed) = (Vec::new(), RoaringBitmap::new());
    for (fragment, search) in table.fragments().zip(choice.searches.drain(..)) {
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
    if let Some(index) = &choice.key_index {
        let found = index.candidates(table, &indexed, &batches).await?;
        scans.extend(FragmentScan::of_rows(&found));
    }
    Ok(scans)
}
