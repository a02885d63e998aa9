//! The driver's plan for a merge, which follows the size of the source and of the table.

use std::sync::Arc;

use super::driver::Rounds;
use super::lookup::{ClusterKeys, RelevantRows};
use super::narrow::{DriverKeys, key_columns};
use super::round::{HeldBlocks, HeldSize, PartitionJob, PartitionResult, RoundWork};
use super::size::scans;
use super::source_of;
use crate::base::{AddressSet, Result, RowCounts};
use crate::commit::PreparedChange;
use crate::matching::{MatchTarget, MatchedRows};
use crate::plan::{Action, Plan};
use crate::reader::TargetReader;
use crate::run::insert::NoKeys;
use crate::run::merge::LocalKeys;
use crate::run::report::Phase;
use crate::run::retry::Attempt;
use crate::run::stages::{MergeStages, SeenKeys};
use crate::storage::Edit;

/// The table rows whose keys one task holds in memory while it routes them.
const ROWS_PER_SCAN: u64 = 1 << 20;

/// What a block adds to each of the table's keys.
const ADDRESS_BYTES: usize = 8;

impl Rounds {
    pub(super) async fn merge(&self) -> Result<Attempt> {
        let call = &self.driver.call;
        let plan = call
            .plan(call.spec()?.clone(), &self.base, self.context)
            .await?;
        plan.warn_of_not_stored(call.execution.settings.extra_columns);
        let Some(by_address) = &plan.spec.by_address else {
            return self.merge_by_keys(&plan).await;
        };
        let (_, held) = self.hold(Vec::new()).await?;
        let (mut change, _) = match self.fits_driver(&plan, held) {
            true => self.on_driver(&plan, MatchTarget::Addressed).await?,
            false => self.shuffled(&plan, held, AddressSet::default()).await?,
        };
        if let Some(basis) = change.basis.as_mut().filter(|_| by_address.reads_all_rows) {
            basis.matched.target = self.base.addresses();
        }
        Ok((change, Box::new(RelevantRows(self.clone()))))
    }

    async fn merge_by_keys(&self, plan: &Arc<Plan>) -> Result<Attempt> {
        let (call, size) = (&self.driver.call, self.driver.size);
        // By-source clauses need every row of the table, whatever keys the source has.
        let narrows = plan.by_source.is_empty();
        let (_, held) = self
            .hold(if narrows {
                key_columns(plan)
            } else {
                Vec::new()
            })
            .await?;
        let (fits, reader) = (self.fits_driver(plan, held), self.reader(plan));
        let width = reader.width(&plan.keys) as u64;
        if fits && size.driver_scans(self.base.physical_rows() * width) {
            let target = MatchTarget::Table(reader, Arc::clone(&call.summaries));
            return self.on_driver(plan, target).await;
        }
        let keys = match narrows {
            true => self.driver_keys(plan, held).await?,
            false => None,
        };
        let Some(keys) = keys else {
            return self.shuffled(plan, held, self.base.addresses()).await;
        };
        if fits && let Some(target) = self.target_on_driver(&keys) {
            return self.on_driver(plan, target).await;
        }
        let Some(matched) = self.match_on_driver(&keys).await? else {
            let rows = keys.within.unwrap_or_else(|| self.base.addresses());
            return self.shuffled(plan, held, rows).await;
        };
        let writes = self.context.job == PartitionJob::Merge;
        if writes && plan.writes_while_matching().is_some() && matched.is_one_to_one() {
            return self.upsert_unshuffled(plan, held, keys, matched).await;
        }
        self.shuffled(plan, held, matched.target).await
    }

    pub(super) fn reader(&self, plan: &Plan) -> Arc<TargetReader> {
        let memory = self.driver.call.execution.resources.memory;
        TargetReader::new(plan.snapshot.clone(), memory)
    }

    /// Whether the source is small, and so are the old values that its rows may need.
    fn fits_driver(&self, plan: &Plan, held: HeldSize) -> bool {
        let (size, reader) = (self.driver.size, self.reader(plan));
        let read = reader.width(&plan.read_by_clauses()) as u64;
        let moved = read + reader.width(&plan.carried()) as u64;
        let updates_others =
            (plan.by_source.iter()).any(|own| matches!(own.action, Action::Write(_)));
        let of_others = match (updates_others, plan.by_source.is_empty()) {
            (true, _) => moved + reader.width(&plan.updated()) as u64,
            (false, false) => read,
            (false, true) => 0,
        };
        size.driver_receives(held.bytes)
            && size.driver_copies(held.rows * moved + self.base.physical_rows() * of_others)
    }

    /// Runs the merge as one process does.
    async fn on_driver(&self, plan: &Arc<Plan>, target: MatchTarget) -> Result<Attempt> {
        let call = &self.driver.call;
        let rows = self.fetch(HeldBlocks::Source, &call.source).await?;
        let source = call.open(source_of(rows, &call.source), &self.base).await?;
        let stages = MergeStages::new(&call.execution, Arc::clone(plan), source);
        if self.context.job == PartitionJob::Decide {
            let change = PreparedChange {
                counts: stages.count(target).await?,
                ..PreparedChange::default()
            };
            return Ok((change, Box::new(NoKeys)));
        }
        let (change, seen) = stages.prepare(target).await?;
        Ok((change, Box::new(self.local_keys(plan, seen))))
    }

    fn local_keys(&self, plan: &Arc<Plan>, seen: SeenKeys) -> LocalKeys {
        LocalKeys {
            execution: Arc::clone(&self.driver.call.execution),
            plan: Arc::clone(plan),
            seen,
        }
    }

    /// A plain upsert whose keys the driver has `matched`. Its rows are written as an insert's are.
    async fn upsert_unshuffled(
        &self,
        plan: &Plan,
        held: HeldSize,
        keys: DriverKeys,
        matched: MatchedRows,
    ) -> Result<Attempt> {
        let execution = &self.driver.call.execution;
        let memory = execution.resources.memory;
        if plan.spec.refuses_duplicates()
            && let Some(refusal) = keys.keys.find_duplicate(plan, |_| true, memory).await?
        {
            return Err(refusal);
        }
        execution.progress.enter(Phase::Write).await?;
        let partitions = self.driver.size.tasks_for(held.bytes);
        let writing = self.with(PartitionJob::Write, &self.base);
        let (results, _) = writing
            .run(RoundWork::Write { partitions }, Vec::new())
            .await?;
        execution.progress.rows_written.add(held.rows as usize);
        let written = results.into_iter().map(|result| result.change.edit);
        let edit = Edit {
            new_fragments: written.flat_map(|edit| edit.new_fragments).collect(),
            deleted: matched.target.clone(),
            ..plan.empty_edit()
        };
        let counts = RowCounts::of_upsert(held.rows, 0, matched.pairs);
        let seen = SeenKeys {
            keys: keys.keys,
            scope: None,
        };
        Ok((
            PreparedChange::of_merge(plan, matched, edit, counts),
            Box::new(self.local_keys(&keys.plan, seen)),
        ))
    }

    /// Cuts the source and the keys of some `target` rows into partitions, which run the stages.
    async fn shuffled(
        &self,
        plan: &Arc<Plan>,
        held: HeldSize,
        target: AddressSet,
    ) -> Result<Attempt> {
        let progress = &self.driver.call.execution.progress;
        progress.enter(Phase::Match).await?;
        let (results, remainder) = self.run_partitions(plan, held, target).await?;
        let (nothing, no_counts) = (MatchedRows::default(), RowCounts::default());
        let mut change = PreparedChange::of_merge(plan, nothing, plan.empty_edit(), no_counts);
        let (mut updated, mut row_bytes) = (AddressSet::default(), 0);
        for result in results {
            change = change.union(result.change)?;
            updated.add(&result.updated);
            row_bytes += result.row_bytes;
        }
        let counts = change.counts;
        plan.spec.check_deleted_rows(counts.deleted)?;
        progress.enter(Phase::Write).await?;
        if row_bytes > 0 || !updated.is_empty() {
            let rest = self.finish(plan, remainder, &updated, row_bytes).await?;
            change = rest.into_iter().try_fold(change, PreparedChange::union)?;
        }
        progress.rows_written.reset();
        progress
            .rows_written
            .add((counts.inserted + counts.updated) as usize);
        let keys = ClusterKeys {
            rounds: self.clone(),
            plan: Arc::clone(plan),
            held,
        };
        Ok((change, Box::new(keys)))
    }

    pub(super) async fn run_partitions(
        &self,
        plan: &Plan,
        source: HeldSize,
        target: AddressSet,
    ) -> Result<(Vec<PartitionResult>, HeldSize)> {
        let (size, reader) = (self.driver.size, self.reader(plan));
        let read = reader.width(&plan.read_by_clauses()) as u64;
        let key = (reader.width(&plan.keys) + ADDRESS_BYTES) as u64;
        let bytes = source.bytes + source.rows * read + target.len() * key;
        let types = plan.keys.iter();
        let types = types.map(|&key| plan.snapshot.working()[key].data_type().to_string());
        let work = RoundWork::Merge {
            partitions: size.tasks_for(bytes).min(size.most_partitions.max(1)),
            key_types: types.collect::<Vec<_>>().join(", "),
        };
        self.run(work, scans(&self.base, target, ROWS_PER_SCAN)?)
            .await
    }
}
