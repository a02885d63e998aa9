//! The driver: runs rounds on the cluster inside the ordinary retry loop, and commits their changes.

use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use serde::Serialize;

use super::{ClusterCall, ClusterOperation, LastStage, Participant, PartitionResult, RoundContext};
use crate::base::{AddressSet, Error, Result, RowCounts};
use crate::commit::{CallKind, KeyLookup, PreparedChange};
use crate::expr::now;
use crate::matching::{MatchedRows, live_in_scope};
use crate::plan::{InsertPlan, Plan};
use crate::run::execution::Execution;
use crate::run::merge::reader_for;
use crate::run::report::{ProgressListener, WriteResult};
use crate::run::retry::{Attempt, DryRun, Preparer, commit_with_retries, count_with_retries};
use crate::storage::{Snapshot, UncommittedFiles};

/// The table rows whose keys one task holds in memory while it routes them, unless a fragment has more.
const ROWS_PER_SCAN: u64 = 1 << 20;

/// One pass of all partitions over the source.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Round {
    context: RoundContext,
    /// The round only matches, and must see the same source rows as the last one that wrote.
    lookup: bool,
    /// The table rows in all scans.
    target_rows: u64,
    /// Source blocks of an earlier round serve again if this has not changed.
    key_types: String,
    /// The table rows whose keys are to be routed, in parts for one task each.
    #[serde(skip)]
    pub scans: Vec<Vec<u8>>,
}

/// What a round left.
pub struct RoundOutcome {
    /// One result for each partition in order, or after a failure any that are known.
    pub chosen: Vec<Vec<u8>>,
    /// The results of tasks that ran twice.
    pub discarded: Vec<Vec<u8>>,
    /// The table rows whose keys were read.
    pub rows_scanned: usize,
    /// Why the round failed, if it did.
    pub failure: Option<Error>,
}

/// Runs rounds on the executors.
#[async_trait]
pub trait Cluster: Send + Sync {
    /// Returns when the round's tasks have ended, also after a cancel.
    async fn run(&self, round: Round) -> Result<RoundOutcome>;
}

impl ClusterCall {
    /// Runs the whole call from the driver.
    pub async fn drive(
        mut self,
        cluster: Arc<dyn Cluster>,
        listener: Option<Arc<dyn ProgressListener>>,
    ) -> Result<WriteResult> {
        self.call.listener = listener;
        self.run(move |call| {
            let (execution, driver) = (
                Arc::clone(&call.execution),
                Driver {
                    call: Arc::new(call),
                    cluster,
                },
            );
            match driver.call.operation {
                ClusterOperation::DryRun(_) => {
                    async move { count_with_retries(&execution, driver).await }.boxed()
                }
                _ => async move { commit_with_retries(&execution, driver).await }.boxed(),
            }
        })
        .await
    }
}

#[derive(Clone)]
struct Driver {
    call: Arc<Participant>,
    cluster: Arc<dyn Cluster>,
}

/// The rounds of one attempt.
#[derive(Clone)]
struct Rounds {
    driver: Driver,
    context: RoundContext,
    key_types: String,
    /// Absent for an insert.
    plan: Option<Arc<Plan>>,
}

impl Driver {
    /// Takes the whole source through the stages up to `last_stage`.
    async fn attempt(
        &self,
        base: &Snapshot,
        last_stage: LastStage,
    ) -> Result<(PreparedChange, Rounds)> {
        let Execution {
            settings, progress, ..
        } = &*self.call.execution;
        let context = RoundContext {
            version: base.version(),
            now_micros: now().timestamp_micros(),
            last_stage,
        };
        let (empty, target, key_types, plan) = if self.call.merge().is_some() {
            let plan = self.call.plan(base, context).await?;
            plan.warn_of_not_stored(settings.extra_columns);
            let types = plan
                .keys
                .iter()
                .map(|&key| plan.snapshot.working()[key].data_type().to_string());
            let key_types = types.collect::<Vec<_>>().join(", ");
            let empty = PreparedChange::of_merge(
                &plan,
                MatchedRows::default(),
                plan.empty_edit(),
                RowCounts::default(),
            );
            (empty, base.addresses(), key_types, Some(plan))
        } else {
            let (table, fields) = (self.call.table(base).await?, &self.call.source_fields);
            let plan = InsertPlan::new(&table, Some(fields), settings.extra_columns)?;
            let overwrite = matches!(self.call.operation, ClusterOperation::Overwrite);
            (
                PreparedChange::of_insert(&plan.snapshot, vec![], overwrite),
                AddressSet::default(),
                String::new(),
                None,
            )
        };
        progress.start_reading(None).await?;
        let rounds = Rounds {
            driver: self.clone(),
            context,
            key_types,
            plan,
        };
        let change = rounds
            .run(base, target)
            .await?
            .into_iter()
            .try_fold(empty, PreparedChange::union)?;
        progress.rows_read.add(change.counts.source as usize);
        progress
            .rows_written
            .add((change.counts.inserted + change.counts.updated) as usize);
        progress.end_reading();
        if let Some(spec) = self.call.merge() {
            spec.check_deleted_rows(change.counts.deleted)?;
        }
        Ok((change, rounds))
    }
}

impl Rounds {
    /// Runs a round against these `target` rows of `version`, and returns each partition's change.
    async fn run(&self, version: &Snapshot, target: AddressSet) -> Result<Vec<PreparedChange>> {
        let round = Round {
            context: RoundContext {
                version: version.version(),
                ..self.context
            },
            lookup: self.context.last_stage == LastStage::Match,
            target_rows: target.len(),
            key_types: self.key_types.clone(),
            scans: scans(target)?,
        };
        let (Driver { call, cluster }, version) = (self.driver.clone(), version.clone());
        // Even a cancelled call must learn of the files that its tasks wrote.
        let finished = self
            .driver
            .call
            .execution
            .resources
            .tasks
            .spawn_to_end(async move {
                let (execution, outcome) = (&call.execution, cluster.run(round).await?);
                let unused = UncommittedFiles::default();
                for result in outcome.discarded {
                    unused
                        .adopt(&version, &PartitionResult::from_bytes(&result)?.change.edit)
                        .await?;
                }
                unused.remove_all().await;
                let mut changes = Vec::new();
                for result in outcome.chosen {
                    let PartitionResult {
                        change,
                        bytes_spilled,
                    } = PartitionResult::from_bytes(&result)?;
                    execution.files.adopt(&version, &change.edit).await?;
                    execution
                        .resources
                        .spill
                        .bytes_written
                        .add(bytes_spilled as usize);
                    changes.push(change);
                }
                execution.progress.rows_scanned.add(outcome.rows_scanned);
                outcome.failure.map_or(Ok(changes), Err)
            });
        finished.await
    }
}

/// Groups whole fragments into scans.
fn scans(rows: AddressSet) -> Result<Vec<Vec<u8>>> {
    let (mut groups, mut room) = (Vec::<Vec<_>>::new(), 0);
    for (fragment, offsets) in rows.into_fragments() {
        if offsets.len() > room {
            groups.push(Vec::new());
            room = ROWS_PER_SCAN;
        }
        room = room.saturating_sub(offsets.len());
        let last = groups.len() - 1;
        groups[last].push((fragment, offsets));
    }
    groups
        .into_iter()
        .map(|group| AddressSet::from_iter(group).into_bytes())
        .collect()
}

#[async_trait]
impl Preparer for Driver {
    fn reads_table(&self) -> bool {
        self.call.merge().is_some()
    }

    fn kind(&self) -> CallKind {
        match self.call.operation {
            ClusterOperation::Merge(_) | ClusterOperation::DryRun(_) => CallKind::Merge,
            ClusterOperation::Insert => CallKind::Insert,
            ClusterOperation::Overwrite => CallKind::Overwrite,
        }
    }

    async fn prepare(&mut self, base: &Snapshot) -> Result<Attempt> {
        let (change, mut rounds) = self.attempt(base, LastStage::Write).await?;
        rounds.context.last_stage = LastStage::Match;
        let keys = ClusterKeys {
            rounds,
            counts: change.counts,
        };
        Ok((change, Box::new(keys)))
    }

    fn check_replayable(&self) -> Result<()> {
        Ok(())
    }
}

#[async_trait]
impl DryRun for Driver {
    async fn count(&mut self, base: &Snapshot) -> Result<RowCounts> {
        Ok(self.attempt(base, LastStage::Decide).await?.0.counts)
    }
}

/// The source's keys, which the cluster still has in its blocks.
struct ClusterKeys {
    rounds: Rounds,
    /// Of the round that wrote.
    counts: RowCounts,
}

#[async_trait]
impl KeyLookup for ClusterKeys {
    async fn find(&self, version: &Snapshot, rows: AddressSet) -> Result<Option<MatchedRows>> {
        let (mut found, mut counts) = (MatchedRows::default(), RowCounts::default());
        for change in self.rounds.run(version, rows).await? {
            found = found.followed_by(change.basis.unwrap_or_default().matched);
            counts = counts.plus(change.counts);
        }
        let is_same_source =
            (counts.source, counts.duplicate) == (self.counts.source, self.counts.duplicate);
        Ok(is_same_source.then_some(found))
    }

    async fn in_scope(&self, version: &Snapshot, rows: AddressSet) -> Result<AddressSet> {
        let Some(plan) = &self.rounds.plan else {
            return version.live_rows(rows).await;
        };
        let resources = &self.rounds.driver.call.execution.resources;
        let reader = reader_for(plan, version, resources.memory);
        live_in_scope(plan, &reader, rows, resources).await
    }
}
