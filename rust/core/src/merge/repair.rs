//! After a lost race, checks only what the other writers changed, and keeps the written files if
//! they are still what a merge on the later version would write.

use std::sync::Arc;

use arrow::array::BooleanArray;
use arrow::compute::filter_record_batch;
use futures::TryStreamExt;
use lance::Dataset;
use lance_table::format::Fragment;
use roaring::RoaringBitmap;

use super::attempt::{Evidence, upsert_counts};
use super::matching::{Collector, Matcher, Matches, narrow};
use super::plan::Plan;
use super::rows::differing;
use super::updates::kept_columns;
use crate::batch::{BatchStream, u64_values};
use crate::call::Call;
use crate::commit::{Changes, Draft};
use crate::error::Result;
use crate::memory::Memory;
use crate::spill::Sorted;
use crate::table::{Addresses, Table, TableReader};

/// How a later version differs. A row that was updated or compacted has vanished and appeared.
pub(super) struct Difference {
    /// Fragments whose rows are new, or may have new values.
    pub(super) appeared: Vec<Fragment>,
    /// Rows that are gone, or may have new values.
    pub(super) vanished: Addresses,
    /// Fragments that are gone, or have other files.
    replaced: RoaringBitmap,
}

impl Difference {
    /// `None` if the draft is out of reach of any repair. Also returns readers of both versions.
    pub(super) async fn if_repairable(
        draft: &Draft,
        plan: &Plan,
        (base, later): (&Dataset, &Dataset),
        memory: Memory,
    ) -> Result<Option<(Self, [Arc<TableReader>; 2])>> {
        if !draft.same_format(base, later) {
            return Ok(None);
        }
        let readers = [base, later]
            .map(|version| TableReader::new(Arc::new(plan.layout.at(version)), memory));
        let difference = Self::between(&readers[0], &readers[1]).await?;
        let broken = difference.breaks(&draft.changes, !plan.by_source.is_empty());
        Ok((!broken).then_some((difference, readers)))
    }

    async fn between(base: &TableReader, later: &TableReader) -> Result<Self> {
        let (mut vanished, mut replaced, mut kept) = (
            Addresses::default(),
            RoaringBitmap::new(),
            RoaringBitmap::new(),
        );
        for old in base.layout.dataset.fragments().iter() {
            let id = old.id as u32;
            let new = later
                .fragment(id)
                .ok()
                .filter(|new| new.metadata().files == old.files);
            let mut deleted = new.as_ref().map(|_| RoaringBitmap::new());
            if new.is_some_and(|new| new.metadata().deletion_file != old.deletion_file) {
                let before = RoaringBitmap::from(base.deletions(id).await?.as_ref());
                let after = RoaringBitmap::from(later.deletions(id).await?.as_ref());
                // A restore can bring deleted rows back.
                deleted = before.is_subset(&after).then(|| after - before);
            }
            if deleted.is_some() {
                &mut kept
            } else {
                &mut replaced
            }
            .insert(id);
            vanished
                .0
                .insert(id, deleted.unwrap_or_else(|| Addresses::offsets(old)));
        }
        let appeared = later
            .layout
            .dataset
            .fragments()
            .iter()
            .filter(|fragment| !kept.contains(fragment.id as u32));
        Ok(Self {
            appeared: appeared.cloned().collect(),
            vanished,
            replaced,
        })
    }

    fn breaks(&self, changes: &Changes, has_by_source: bool) -> bool {
        let mut patches = changes.patches.iter();
        let hits_patch = patches.any(|(id, patch)| {
            self.replaced.contains(*id)
                || self
                    .vanished
                    .0
                    .get(id)
                    .is_some_and(|gone| !gone.is_disjoint(&patch.offsets))
        });
        // A by-source clause has an opinion on every row of the table.
        hits_patch
            || (has_by_source
                && (!self.appeared.is_empty() || self.vanished.intersects(&changes.deletions)))
    }
}

pub(super) async fn repair(
    call: &Arc<Call>,
    table: &Table,
    draft: &mut Draft,
    evidence: &mut Evidence,
    (base, later): (&Dataset, &Dataset),
) -> Result<bool> {
    let (
        Evidence {
            plan,
            keys,
            matches,
        },
        memory,
    ) = (evidence, call.settings.memory);
    let Some((difference, [before, after])) =
        Difference::if_repairable(draft, plan, (base, later), memory).await?
    else {
        return Ok(false);
    };
    let collector = Collector::new(call, keys, matches.order);
    let matcher = Matcher {
        call,
        table,
        plan,
        reader: &after,
        keys,
    };
    matcher
        .match_pieces(
            difference.appeared.iter().flat_map(narrow::whole).collect(),
            &collector,
        )
        .await?;
    let found = collector.finish(call)?;
    if found.count == 0 && !difference.vanished.intersects(&matches.target_rows) {
        return Ok(true);
    }

    // The matches on the later version are those that have stayed, and those just found.
    let (renewed, lost) = (
        Collector::new(call, keys, matches.order),
        Collector::new(call, keys, matches.order),
    );
    let mut earlier = pairs(call, matches);
    while let Some(batch) = earlier.try_next().await? {
        let gone: BooleanArray = u64_values(&batch, 0)
            .iter()
            .map(|address| Some(difference.vanished.contains(*address)))
            .collect();
        lost.add(&filter_record_batch(&batch, &gone)?)?;
        renewed.add(&filter_record_batch(
            &batch,
            &BooleanArray::new(!gone.values(), None),
        )?)?;
    }
    pairs(call, &found)
        .try_for_each(|batch| std::future::ready(renewed.add(&batch)))
        .await?;
    let (renewed, lost) = (renewed.finish(call)?, lost.finish(call)?);

    if plan.as_plain_upsert().is_some() && matches.is_one_to_one() && renewed.is_one_to_one() {
        draft.changes.deletions = renewed.target_rows.clone();
        draft.rows = upsert_counts(keys, &renewed);
    } else {
        let moved = if draft.changes.patches.is_empty() && draft.rows.updated > 0 {
            kept_columns(plan, &before)
        } else {
            vec![]
        };
        let columns = [plan.read_by_clauses(), moved].concat();
        let Some(moves) = only_moved(call, (&before, &lost), (&after, &found), &columns).await?
        else {
            return Ok(false);
        };
        let deleted: Vec<u64> = moves
            .iter()
            .filter(|(old, _)| draft.changes.deletions.contains(*old))
            .map(|(_, new)| *new)
            .collect();
        draft.changes.deletions.subtract(&lost.target_rows);
        draft.changes.deletions.insert_all(&deleted);
    }
    *matches = renewed;
    Ok(true)
}

/// Batches of addresses and ordinals.
fn pairs(call: &Call, matches: &Matches) -> BatchStream {
    let order = matches.order;
    let batches = matches
        .pairs
        .stream(Sorted::ALL, call.settings.memory.sort());
    Box::pin(batches.and_then(move |batch| std::future::ready(order.arrange(&batch))))
}

/// The old and new address of each lost match, if the found ones are the same source rows with the
/// same values in `columns`. That is what a compaction leaves.
async fn only_moved(
    call: &Call,
    (before, lost): (&Arc<TableReader>, &Matches),
    (after, found): (&Arc<TableReader>, &Matches),
    columns: &[usize],
) -> Result<Option<Vec<(u64, u64)>>> {
    const BYTES_PER_MOVE: u64 = 64;
    if lost.count != found.count
        || lost.count * BYTES_PER_MOVE > call.settings.memory.payload() as u64
    {
        return Ok(None);
    }
    let (old, new) = (
        by_ordinal(call, lost).await?,
        by_ordinal(call, found).await?,
    );
    if old.iter().zip(&new).any(|(old, new)| old.0 != new.0) {
        return Ok(None);
    }
    let mut moves: Vec<_> = old
        .into_iter()
        .zip(new)
        .map(|(old, new)| (old.1, new.1))
        .collect();
    moves.sort_unstable();
    for chunk in moves.chunks(before.batch_rows(columns)) {
        let (old, new): (Vec<_>, Vec<_>) = chunk.iter().copied().unzip();
        let (old, new) =
            futures::try_join!(before.fetch(&old, columns), after.fetch(&new, columns))?;
        for (old, new) in old.columns().iter().zip(new.columns()) {
            if differing(old, new)?.count_set_bits() > 0 {
                return Ok(None);
            }
        }
    }
    Ok(Some(moves))
}

async fn by_ordinal(call: &Call, matches: &Matches) -> Result<Vec<(u64, u64)>> {
    let (mut all, mut batches) = (Vec::new(), pairs(call, matches));
    while let Some(batch) = batches.try_next().await? {
        all.extend(
            u64_values(&batch, 1)
                .iter()
                .copied()
                .zip(u64_values(&batch, 0).iter().copied()),
        );
    }
    all.sort_unstable();
    Ok(all)
}
