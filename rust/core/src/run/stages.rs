//! Takes a source through the stages of a merge, against one version of the table.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::try_join;

use super::execution::Execution;
use super::report::Phase;
use crate::align::AlignedBatch;
use crate::base::{AddressSet, Lane, Result, RowCounts, stream_of};
use crate::commit::PreparedChange;
use crate::decide::{Decisions, decide, narrow_matches};
use crate::matching::{
    MatchTarget, MatchedRows, Matches, Overflow, PairOrder, SourceKeys, SourceRows, SourceScope,
    SummaryCache, find_matches, read_source, with_inherited,
};
use crate::plan::Plan;
use crate::reader::TargetReader;
use crate::source::{Ledger, OpenSource};
use crate::storage::{Edit, NewFragment, UncommittedFiles};
use crate::write::{Remainder, plan_for_matches, stage, with_copies};

/// One pass of a source through the stages, as far as it is wanted.
pub(super) struct MergeStages<'a> {
    execution: &'a Execution,
    plan: Arc<Plan>,
    reader: Arc<TargetReader>,
    source: Arc<OpenSource>,
}

/// What is kept of the source, to match it with other rows after a race.
#[derive(Clone)]
pub(super) struct SeenKeys {
    pub(super) keys: Arc<SourceKeys>,
    pub(super) scope: Option<SourceScope>,
}

/// What is known when the match has ended.
struct AfterMatch {
    seen: SeenKeys,
    rows: SourceRows,
    matches: Matches,
    /// The rows with equal keys, whatever else ON asks. A change to any of them may change the outcome.
    by_key: Arc<MatchedRows>,
    ledger: Arc<Ledger>,
}

impl<'a> MergeStages<'a> {
    pub(super) fn new(execution: &'a Execution, plan: Arc<Plan>, source: Arc<OpenSource>) -> Self {
        let reader = TargetReader::new(plan.snapshot.clone(), execution.resources.memory);
        Self {
            execution,
            plan,
            reader,
            source,
        }
    }

    /// All rows of the plan's version, as the target of the match.
    pub(super) fn whole_table(&self, summaries: &Arc<SummaryCache>) -> MatchTarget {
        MatchTarget::Table(Arc::clone(&self.reader), Arc::clone(summaries))
    }

    /// Stops before the match.
    pub(super) async fn keys(&self) -> Result<Arc<SourceKeys>> {
        let (lanes, _) = self.start().await?;
        Ok(self.read_keys(lanes, Overflow::Discard).await?.0)
    }

    /// Stops after the match, and returns it as a change that writes nothing.
    pub(super) async fn look_up(&self, target: MatchTarget) -> Result<PreparedChange> {
        let keys = self.keys().await?;
        let matches = self.match_keys(&keys, target, PairOrder::ByAddress).await?;
        let counts = RowCounts {
            source: keys.rows(),
            duplicate: keys.dropped.len(),
            ..RowCounts::default()
        };
        Ok(self.change(matches.matched, self.plan.empty_edit(), counts))
    }

    /// Stops before the write.
    pub(super) async fn count(&self, target: MatchTarget) -> Result<RowCounts> {
        let found = self.read_and_match(target).await?;
        let ledger = Arc::clone(&found.ledger);
        let decisions = self.decide(&self.plan, found).await?;
        let effects = decisions
            .discard(&self.plan, &self.execution.resources.tasks)
            .await?;
        self.plan.spec.check_deleted_rows(effects.counts.deleted)?;
        Ok(ledger.complete(effects.counts))
    }

    /// Runs all stages up to the commit. Also returns the source's keys.
    pub(super) async fn prepare(&self, target: MatchTarget) -> Result<(PreparedChange, SeenKeys)> {
        let found = match self.plan.writes_while_matching() {
            None => self.read_and_match(target).await?,
            Some(columns) => {
                let (new_fragments, found) = self.write_while_matching(&columns, target).await?;
                if found.matches.matched.is_one_to_one() {
                    let (keys, matched) = (&found.seen.keys, found.by_key);
                    let edit = Edit {
                        new_fragments,
                        deleted: matched.target.clone(),
                        ..self.plan.empty_edit()
                    };
                    let counts =
                        RowCounts::of_upsert(keys.rows(), keys.dropped.len(), matched.pairs);
                    return Ok((
                        self.change(matched, edit, found.ledger.complete(counts)),
                        found.seen,
                    ));
                }
                // A key that the table repeats needs its row written more than once.
                let unused = UncommittedFiles::default();
                let edit = Edit {
                    new_fragments,
                    ..Edit::default()
                };
                unused.adopt(&self.plan.snapshot, &edit).await?;
                unused.remove_all().await;
                found
            }
        };
        let (seen, by_key) = (found.seen.clone(), Arc::clone(&found.by_key));
        let ledger = Arc::clone(&found.ledger);
        let writer = self.execution.row_writer(&self.plan.snapshot);
        let plan =
            plan_for_matches(&self.plan, &self.reader, &found.matches.matched.target).await?;
        let staged = stage(
            &plan,
            &self.reader,
            self.decide(&plan, found).await?,
            writer,
        )
        .await?;
        let counts = ledger.complete(staged.effects.counts);
        self.plan.spec.check_deleted_rows(counts.deleted)?;
        self.execution.progress.enter(Phase::Write).await?;
        Ok((self.change(by_key, staged.finish().await?, counts), seen))
    }

    /// Runs all stages for some of a merge's keys. Returns the change without the remainder, the rows
    /// that the remainder updates, and the remainder.
    pub(super) async fn prepare_part(
        &self,
        target: MatchTarget,
    ) -> Result<(PreparedChange, AddressSet, Lane<Remainder>)> {
        let found = self.read_and_match(target).await?;
        let (by_key, ledger) = (Arc::clone(&found.by_key), Arc::clone(&found.ledger));
        let decisions = self.decide(&self.plan, found).await?;
        let writer = self.execution.row_writer(&self.plan.snapshot);
        let staged = stage(&self.plan, &self.reader, decisions, writer).await?;
        let counts = ledger.complete(staged.effects.counts);
        let (edit, updated, remainder) = staged.hand_over();
        Ok((self.change(by_key, edit, counts), updated, remainder))
    }

    async fn start(&self) -> Result<(Vec<Lane<AlignedBatch>>, Arc<Ledger>)> {
        self.execution
            .progress
            .start_reading(self.source.row_count().await?)
            .await?;
        self.execution.read(&self.source, &self.plan.aligner).await
    }

    async fn read_keys(
        &self,
        lanes: Vec<Lane<AlignedBatch>>,
        overflow: Overflow,
    ) -> Result<(Arc<SourceKeys>, SourceRows)> {
        let Execution {
            resources,
            progress,
            ..
        } = self.execution;
        let (keys, rows) =
            read_source(&self.plan, &self.source, lanes, overflow, resources).await?;
        progress.end_reading();
        progress.enter(Phase::Match).await?;
        Ok((
            Arc::new(keys.deduplicated(&self.plan, resources.memory).await?),
            rows,
        ))
    }

    async fn match_keys(
        &self,
        keys: &Arc<SourceKeys>,
        target: MatchTarget,
        order: PairOrder,
    ) -> Result<Matches> {
        let Execution {
            resources,
            progress,
            ..
        } = self.execution;
        let matches = find_matches(
            &self.plan,
            keys,
            target,
            order,
            resources,
            &progress.rows_scanned,
        )
        .await?;
        progress.enter(Phase::Decide).await?;
        Ok(matches)
    }

    async fn read_and_match(&self, target: MatchTarget) -> Result<AfterMatch> {
        let is_repeatable = self.source.replayable && self.source.keeps_order;
        let spills = !is_repeatable && self.plan.spec.spill_for_retry();
        let overflow = if spills {
            Overflow::Spill
        } else {
            Overflow::Discard
        };
        let (lanes, ledger) = self.start().await?;
        let (keys, rows) = self.read_keys(lanes, overflow).await?;
        let (plan, reader, resources) = (&self.plan, &self.reader, &self.execution.resources);
        let rows = with_inherited(plan, &keys, rows, resources).await?;
        let scope = SourceScope::of(plan, (&self.source, &rows), resources).await?;
        let target = match &scope {
            Some(scope) => {
                let inside =
                    scope.rows_in(target, resources, &self.execution.progress.rows_scanned);
                MatchTarget::Rows(Arc::clone(reader), inside.await?)
            }
            None => target,
        };
        let matches = self.match_keys(&keys, target, rows.pair_order()).await?;
        let by_key = Arc::clone(&matches.matched);
        let mut matches =
            narrow_matches(plan, reader, (&keys, &rows, &ledger), matches, resources).await?;
        matches.unmatched = self
            .without_keys(matches.unmatched, ledger.take_spared())
            .await?;
        Ok(AfterMatch {
            seen: SeenKeys { keys, scope },
            rows,
            matches,
            by_key,
            ledger,
        })
    }

    /// Those table `rows` that have none of the keys in some aligned batches.
    async fn without_keys(
        &self,
        rows: AddressSet,
        batches: Vec<RecordBatch>,
    ) -> Result<AddressSet> {
        if batches.is_empty() || rows.is_empty() {
            return Ok(rows);
        }
        let (plan, resources) = (&self.plan, &self.execution.resources);
        let batches = batches
            .into_iter()
            .map(|values| AlignedBatch { values, cost: 0 });
        let lanes = vec![stream_of(batches.collect())];
        let (keys, _) =
            read_source(plan, &self.source, lanes, Overflow::Discard, resources).await?;
        let (keys, target) = (
            Arc::new(keys),
            MatchTarget::Rows(Arc::clone(&self.reader), rows),
        );
        let scanned = &self.execution.progress.rows_scanned;
        let matches = find_matches(
            plan,
            &keys,
            target,
            PairOrder::ByAddress,
            resources,
            scanned,
        );
        Ok(matches.await?.unmatched)
    }

    /// Writes each source row, as these aligned `columns`, while it is read and matched. The files are
    /// those of the merge if the matches turn out to be one to one.
    async fn write_while_matching(
        &self,
        columns: &[usize],
        target: MatchTarget,
    ) -> Result<(Vec<NewFragment>, AfterMatch)> {
        let memory = self.execution.resources.memory;
        let (lanes, ledger) = self.start().await?;
        let (lanes, copies) = with_copies(lanes, columns, memory);
        let matching = async {
            let (keys, rows) = self.read_keys(lanes, Overflow::Discard).await?;
            if self.plan.spec.refuses_duplicates()
                && let Some(refusal) = keys.find_duplicate(&self.plan, |_| true, memory).await?
            {
                return Err(refusal);
            }
            let matches = self.match_keys(&keys, target, rows.pair_order()).await?;
            if matches.matched.is_one_to_one() {
                self.execution.progress.enter(Phase::Write).await?;
            }
            Ok(AfterMatch {
                seen: SeenKeys { keys, scope: None },
                rows,
                by_key: Arc::clone(&matches.matched),
                matches,
                ledger,
            })
        };
        let writer = self.execution.row_writer(&self.plan.snapshot);
        try_join!(writer.write(copies), matching)
    }

    async fn decide(
        &self,
        plan: &Arc<Plan>,
        AfterMatch {
            seen,
            rows,
            matches,
            ledger,
            ..
        }: AfterMatch,
    ) -> Result<Decisions> {
        decide(
            plan,
            &self.reader,
            (&seen.keys, &rows, &ledger),
            matches,
            &self.execution.resources,
        )
        .await
    }

    fn change(&self, matched: Arc<MatchedRows>, edit: Edit, counts: RowCounts) -> PreparedChange {
        PreparedChange::of_merge(&self.plan, Arc::unwrap_or_clone(matched), edit, counts)
    }
}
