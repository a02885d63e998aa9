//! The match stage: pairs each source row with the table rows that have its key.
//!
//! [`read_source`] takes the keys out of the source, and [`find_matches`] joins them with those of a
//! [`MatchTarget`]. Whatever `prune` leaves out could not have matched.

mod bloom;
mod duplicates;
mod explain;
mod integer_keys;
mod join;
mod keys;
mod pairs;
mod prune;
mod read;
mod scan;
mod scope;
mod source_rows;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;
use std::sync::Arc;

use datafusion::common::stats::Precision;
use futures::{StreamExt, TryStreamExt, stream};

pub(crate) use self::duplicates::duplicate_key;
pub(crate) use self::explain::{MatchExplanation, explain_match};
use self::join::JoinInput;
pub(crate) use self::keys::{KeyBatch, SourceKeys, hash_keys};
use self::pairs::collect_pairs;
pub(crate) use self::pairs::{MatchedRows, Matches, OrdinalPairs, PairBatch, PairOrder, Pairs};
pub(crate) use self::prune::SummaryCache;
use self::prune::{FragmentScan, Prefilter};
pub(crate) use self::read::{Overflow, read_source};
use self::scan::KeyScan;
pub(crate) use self::scan::scan_keys;
pub(crate) use self::scope::{in_scope, live_in_scope};
pub(crate) use self::source_rows::{HeldRows, SourceRows};
use crate::base::{
    ALL_KEYS, AddressSet, Counter, Lane, Resources, Result, RowAddress, Sorted, even_runs, lazily,
    sort, stream_of,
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
            let table = &reader.snapshot;
            let mut scans = prune::scans(plan, keys, &summaries, resources.memory).await?;
            let all = if plan.by_source.is_empty() {
                AddressSet::default()
            } else if plan.scope.is_none() {
                table.addresses()
            } else {
                // By-source clauses need the scope of every row, so keys are read only inside it.
                let inside = live_in_scope(plan, &reader, table.addresses(), resources).await?;
                let narrowed = scans.into_iter().filter_map(|scan| scan.around(&inside));
                scans = narrowed.collect();
                inside
            };
            (
                matcher
                    .join_scans(&reader, scans, table.physical_rows())
                    .await?,
                all,
            )
        }
        MatchTarget::Rows(reader, rows) => (
            matcher
                .join_scans(&reader, FragmentScan::of_rows(&rows), rows.len())
                .await?,
            rows,
        ),
        MatchTarget::Keys(sorted, rows) => (matcher.join_sorted(sorted), rows),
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
        let target = JoinInput {
            rows: Precision::Inexact(target_rows as usize),
            partitions,
            open: Box::new(move |_| scan.lane()),
        };
        Ok(self.join(ALL_KEYS, target))
    }

    /// Joins one range of hashes at a time, so that each build side fits in memory.
    fn join_sorted(&self, target: Arc<Sorted<KeyBatch<RowAddress>>>) -> Lane<PairBatch> {
        let memory = self.resources.memory;
        let joins = self
            .keys
            .sorted
            .ranges(ALL_KEYS, memory.keys() / 2)
            .into_iter()
            .map(|hashes| {
                let loads = target.ranges(hashes.clone(), memory.backlog() / 2);
                let (loads, target) = (even_runs(loads, memory.lanes, |_| 1), Arc::clone(&target));
                let input = JoinInput {
                    rows: Precision::Absent,
                    partitions: loads.len(),
                    open: Box::new(move |partition| {
                        let target = Arc::clone(&target);
                        let batches = stream::iter(loads[partition].clone()).then(move |range| {
                            let target = Arc::clone(&target);
                            async move { target.load(range).await.map(stream_of) }
                        });
                        batches.try_flatten().boxed()
                    }),
                };
                self.join(hashes, input)
            });
        stream::iter(joins.collect::<Vec<_>>()).flatten().boxed()
    }

    /// Joins the source's keys in a range of `hashes` with `target`, once the result is polled.
    fn join(&self, hashes: RangeInclusive<u64>, target: JoinInput<RowAddress>) -> Lane<PairBatch> {
        let (plan, keys) = (Arc::clone(self.plan), Arc::clone(self.keys));
        let Resources { memory, tasks, .. } = self.resources.clone();
        lazily(async move {
            let batches = keys.load_kept(hashes).await?;
            let rows = batches.iter().map(KeyBatch::len).sum();
            if rows == 0 {
                return Ok(stream::empty().boxed());
            }
            let partitions = even_runs(batches, memory.lanes, KeyBatch::len);
            let source = JoinInput {
                rows: Precision::Exact(rows),
                partitions: partitions.len(),
                open: Box::new(move |partition| stream_of(partitions[partition].clone())),
            };
            Ok(tasks.interleave(join::lanes(&plan, source, target)?))
        })
    }
}
