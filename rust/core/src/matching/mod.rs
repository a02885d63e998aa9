//! The match stage: pairs each source row with the table rows that have its key.
//!
//! [`read_source`] takes the keys out of the source, and [`find_matches`] joins them with those of a
//! [`MatchTarget`]. Whatever `prune` leaves out could not have matched.

mod bloom;
mod dense_join;
mod duplicates;
mod explain;
mod held_rows;
mod inheritance;
mod integer_keys;
mod join;
mod keys;
mod pairs;
mod prune;
mod read;
mod scan;
mod scope;
mod source_rows;
mod source_scope;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use datafusion::common::stats::Precision;
use futures::{StreamExt, TryStreamExt, stream};

use self::dense_join::DenseKeys;
pub(crate) use self::duplicates::duplicate_key;
pub(crate) use self::explain::{MatchExplanation, explain_match};
pub(crate) use self::held_rows::HeldRows;
pub(crate) use self::inheritance::with_inherited;
use self::join::JoinInput;
pub(crate) use self::keys::{KeyBatch, SourceKeys, hash_keys};
pub(crate) use self::pairs::{
    MatchedRows, Matches, OrdinalPairs, PairBatch, PairOrder, Pairs, collect_pairs,
};
pub(crate) use self::prune::SummaryCache;
use self::prune::{FragmentScan, Prefilter};
pub(crate) use self::read::{Overflow, read_source};
use self::scan::KeyScan;
pub(crate) use self::scan::scan_keys;
pub(crate) use self::scope::{in_scope, live_in_scope};
pub(crate) use self::source_rows::SourceRows;
pub(crate) use self::source_scope::SourceScope;
use crate::base::{
    ALL_KEYS, AddressSet, Counter, Lane, Ordinal, Resources, Result, RowAddress, RowId, Sorted,
    error, even_runs, sort, stream_of,
};
use crate::plan::Plan;
use crate::reader::TargetReader;

/// The table's side of a match.
pub(crate) enum MatchTarget {
    /// All live rows of a version, of which only those that may match are read.
    Table(Arc<TargetReader>, Arc<SummaryCache>),
    /// The live ones among some rows of a version.
    Rows(Arc<TargetReader>, AddressSet),
    /// Keys that were read elsewhere, and the rows that they are from if a by-source clause needs them.
    Keys(Arc<Sorted<KeyBatch<RowAddress>>>, AddressSet),
    /// The rows whose addresses are the source's keys.
    Addressed,
}

/// The rows of the plan's version in which indices and summaries leave the source's keys to be sought.
pub(crate) async fn candidate_rows(
    plan: &Arc<Plan>,
    keys: &SourceKeys,
    (reader, summaries): (&Arc<TargetReader>, &Arc<SummaryCache>),
    resources: &Resources,
) -> Result<AddressSet> {
    let (scans, _) = prune::target_rows(plan, keys, reader, summaries, resources).await?;
    let scans = scans.into_iter();
    Ok(scans.map(|scan| (scan.fragment, scan.offsets())).collect())
}

/// Joins the source's keys with the target's. Rows outside the plan's scope match nothing.
/// `rows_scanned` counts the table rows whose key is read.
pub(crate) async fn find_matches(
    plan: &Arc<Plan>,
    keys: &Arc<SourceKeys>,
    target: MatchTarget,
    order: PairOrder,
    resources: &Resources,
    rows_scanned: &Counter,
) -> Result<Matches> {
    let matcher = Matcher {
        plan,
        keys,
        resources,
        rows_scanned,
    };
    let (pairs, mut unmatched) = match target {
        MatchTarget::Table(reader, summaries) => {
            let rows = prune::target_rows(plan, keys, &reader, &summaries, resources);
            let ((scans, acted_on), all) = (rows.await?, reader.snapshot.physical_rows());
            (matcher.join_scans(&reader, scans, all).await?, acted_on)
        }
        MatchTarget::Rows(reader, rows) => (
            matcher
                .join_scans(&reader, FragmentScan::of_rows(&rows), rows.len())
                .await?,
            rows,
        ),
        MatchTarget::Keys(sorted, rows) => (matcher.join_sorted(sorted), rows),
        MatchTarget::Addressed => (matcher.addressed_pairs(), AddressSet::default()),
    };
    let (pairs, matched) = collect_pairs(pairs, keys, order, resources).await?;
    unmatched.subtract(&matched.target);
    Ok(Matches {
        pairs,
        matched: Arc::new(matched),
        unmatched,
    })
}

struct Matcher<'a> {
    plan: &'a Arc<Plan>,
    keys: &'a Arc<SourceKeys>,
    resources: &'a Resources,
    rows_scanned: &'a Counter,
}

impl Matcher<'_> {
    fn addressed_pairs(&self) -> Lane<PairBatch> {
        let backlog = self.resources.memory.backlog();
        let pairs = self.keys.sorted.stream(ALL_KEYS, backlog).map(|keys| {
            let keys = keys?;
            let addresses = keys.keys()[0].as_primitive_opt::<Int64Type>();
            let addresses = addresses.ok_or_else(|| error!(Internal, "an address is no long"))?;
            let addresses = addresses.values().iter();
            let addresses = addresses.map(|bits| RowAddress::from_bits(*bits as u64));
            PairBatch::new(&addresses.collect(), &keys.ids(), Vec::new())
        });
        pairs.boxed()
    }

    /// Joins with the keys of `scans`, which lie among `target_rows` rows.
    async fn join_scans(
        &self,
        reader: &Arc<TargetReader>,
        scans: Vec<FragmentScan>,
        target_rows: u64,
    ) -> Result<Lane<PairBatch>> {
        let Self {
            plan,
            keys,
            resources,
            ..
        } = *self;
        if scans.is_empty() || keys.rows() == 0 {
            return Ok(stream::empty().boxed());
        }
        let (memory, partitions) = (resources.memory, resources.memory.lanes.min(scans.len()));
        let filter = match Prefilter::pays(plan, keys.rows(), target_rows) {
            true => Some(Prefilter::new(plan, keys, target_rows, memory).await?),
            false => None,
        };
        let scan = KeyScan::new(
            plan,
            reader,
            scans,
            filter,
            (memory, partitions),
            self.rows_scanned,
        );
        if keys.sorted.is_spilled() {
            let lanes = resources
                .tasks
                .interleave((0..partitions).map(|_| scan.lane()).collect());
            return Ok(self.join_sorted(sort(lanes, memory.keys(), resources.clone()).await?));
        }
        let source = keys.without_dropped(keys.sorted.held().unwrap_or_default())?;
        let forced = plan.spec.tuning().dense_join;
        if let Some(dense) = DenseKeys::new(&source, &keys.lane_rows, forced, resources).await? {
            let lanes = (0..partitions).map(|_| {
                let dense = Arc::clone(&dense);
                scan.lane().map(move |keys| dense.pairs(&keys?)).boxed()
            });
            return Ok(resources.tasks.interleave(lanes.collect()));
        }
        let target = JoinInput {
            rows: Precision::Inexact(target_rows as usize),
            partitions,
            open: Box::new(move |_| scan.lane()),
        };
        join_keys(plan, source, target, resources)
    }

    /// Joins one range of hashes at a time, so that each build side fits in memory. A range that
    /// one key overfills is joined in parts.
    fn join_sorted(&self, target: Arc<Sorted<KeyBatch<RowAddress>>>) -> Lane<PairBatch> {
        let (plan, keys) = (Arc::clone(self.plan), Arc::clone(self.keys));
        let (resources, memory) = (self.resources.clone(), self.resources.memory);
        let sorted = Arc::clone(&keys.sorted);
        let ranges = stream::iter(sorted.ranges(ALL_KEYS, memory.keys() / 2));
        let parts = ranges.flat_map(move |hashes| {
            let parts = sorted.parts(hashes.clone(), memory.keys());
            parts.map_ok(move |part| (hashes.clone(), part))
        });
        let joins = parts.map(move |part| {
            let (hashes, source) = part?;
            let loads = target.ranges(hashes, memory.backlog() / 2);
            let (loads, target) = (even_runs(loads, memory.lanes, |_| 1), Arc::clone(&target));
            let input = JoinInput {
                rows: Precision::Absent,
                partitions: loads.len(),
                open: Box::new(move |partition| {
                    let target = Arc::clone(&target);
                    let parts = stream::iter(loads[partition].clone())
                        .flat_map(move |range| target.parts(range, memory.backlog()));
                    parts.map_ok(stream_of).try_flatten().boxed()
                }),
            };
            join_keys(&plan, keys.without_dropped(source)?, input, &resources)
        });
        joins.try_flatten().boxed()
    }
}

fn join_keys(
    plan: &Plan,
    source: Vec<KeyBatch<Ordinal>>,
    target: JoinInput<RowAddress>,
    Resources { memory, tasks, .. }: &Resources,
) -> Result<Lane<PairBatch>> {
    let rows = source.iter().map(KeyBatch::len).sum();
    if rows == 0 {
        return Ok(stream::empty().boxed());
    }
    let partitions = even_runs(source, memory.lanes, KeyBatch::len);
    let source = JoinInput {
        rows: Precision::Exact(rows),
        partitions: partitions.len(),
        open: Box::new(move |partition| stream_of(partitions[partition].clone())),
    };
    Ok(tasks.interleave(join::lanes(plan, source, target)?))
}
