//! A merge in this process.

use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::BoxFuture;

use super::execution::{Execution, WriteCall};
use super::explain::explain;
use super::report::WriteResult;
use super::retry::{Attempt, DryRun, Preparer, commit_with_retries, count_with_retries};
use super::stages::{MergeStages, SeenKeys};
use super::widen::WidenFor;
use crate::base::{AddressSet, Memory, Result, RowCounts};
use crate::commit::{CallKind, KeyLookup};
use crate::expr::now;
use crate::matching::{
    MatchTarget, MatchedRows, PairOrder, SummaryCache, find_matches, live_in_scope,
};
use crate::plan::{MergeSpec, Plan};
use crate::reader::TargetReader;
use crate::source::{LazySource, OpenSource, Source};
use crate::storage::Snapshot;

/// A merge as it is called.
#[derive(Clone)]
pub(crate) struct MergeCall {
    pub(crate) call: WriteCall,
    pub(crate) spec: MergeSpec,
    pub(crate) summaries: Arc<SummaryCache>,
}

impl MergeCall {
    pub(crate) async fn execute(self, source: Source) -> Result<WriteResult> {
        self.run(source, true, |merge| {
            async move { commit_with_retries(&Arc::clone(&merge.execution), merge).await }.boxed()
        })
        .await
    }

    pub(crate) async fn dry_run(self, source: Source) -> Result<WriteResult> {
        self.run(source, false, |merge| {
            async move { count_with_retries(&Arc::clone(&merge.execution), merge).await }.boxed()
        })
        .await
    }

    pub(crate) async fn explain(mut self, source: Source) -> Result<String> {
        self.call.listener = None;
        self.run(source, true, |merge| {
            async move {
                Arc::clone(&merge.execution)
                    .unless_stopped(explain(merge))
                    .await
            }
            .boxed()
        })
        .await
    }

    /// Only a merge that `commits` can lose a race, and need a one-shot source again.
    async fn run<T: Send + 'static>(
        self,
        source: Source,
        commits: bool,
        work: fn(LocalMerge) -> BoxFuture<'static, Result<T>>,
    ) -> Result<T> {
        let Self {
            call,
            spec,
            summaries,
        } = self;
        spec.check()?;
        call.execute(move |execution| {
            let replay =
                commits && spec.spill_for_retry() && execution.settings.conflict_retries > 0;
            work(LocalMerge {
                execution,
                spec: Arc::new(spec),
                summaries,
                source: LazySource::new(source, replay),
            })
        })
        .await
    }
}

pub(super) struct LocalMerge {
    pub(super) execution: Arc<Execution>,
    pub(super) summaries: Arc<SummaryCache>,
    spec: Arc<MergeSpec>,
    source: LazySource,
}

impl LocalMerge {
    /// Opens the source, and binds the merge to it and to `base`.
    pub(super) async fn plan(&mut self, base: &Snapshot) -> Result<(Arc<Plan>, Arc<OpenSource>)> {
        if self.spec.sql.is_some() {
            let (spec, planner) = (MergeSpec::clone(&self.spec), self.execution.planner(now()));
            self.spec = Arc::new(spec.with_statement(base, planner).await?);
        }
        (self.source).end_with(self.spec.source_steps(), &self.spec.parameters);
        let (execution, source) = (
            &self.execution,
            self.execution.open(&mut self.source, base).await?,
        );
        let schema = source.schema();
        let fields = source.has_schema.then(|| schema.fields());
        Ok((execution.plan(&self.spec, base, fields).await?, source))
    }
}

#[async_trait]
impl Preparer for LocalMerge {
    fn reads_table(&self) -> bool {
        true
    }

    fn kind(&self) -> CallKind {
        CallKind::of_merge(&self.spec)
    }

    async fn prepare(&mut self, base: &Snapshot) -> Result<Attempt> {
        let (plan, source) = self.plan(base).await?;
        let plan = self.execution.fill_plan(base, plan, WidenFor::Commit);
        let plan = plan.await?;
        plan.warn_of_not_stored(self.execution.settings.extra_columns);
        let stages = MergeStages::new(&self.execution, Arc::clone(&plan), source);
        let (change, seen) = stages.prepare(stages.whole_table(&self.summaries)).await?;
        Ok((
            change,
            Box::new(LocalKeys {
                execution: Arc::clone(&self.execution),
                plan,
                seen,
            }),
        ))
    }

    fn check_replayable(&self) -> Result<()> {
        self.source.check_replayable()
    }
}

#[async_trait]
impl DryRun for LocalMerge {
    async fn count(&mut self, base: &Snapshot) -> Result<RowCounts> {
        let (plan, source) = self.plan(base).await?;
        let plan = self.execution.fill_plan(base, plan, WidenFor::DryRun);
        let plan = plan.await?;
        plan.warn_of_not_stored(self.execution.settings.extra_columns);
        let stages = MergeStages::new(&self.execution, plan, source);
        stages.count(stages.whole_table(&self.summaries)).await
    }
}

/// The source's keys, which this process still has from the match.
pub(super) struct LocalKeys {
    pub(super) execution: Arc<Execution>,
    pub(super) plan: Arc<Plan>,
    pub(super) seen: SeenKeys,
}

#[async_trait]
impl KeyLookup for LocalKeys {
    async fn find(&self, version: &Snapshot, rows: AddressSet) -> Result<Option<MatchedRows>> {
        let Execution {
            resources,
            progress,
            ..
        } = &*self.execution;
        let target = MatchTarget::Rows(reader_for(&self.plan, version, resources.memory), rows);
        let found = find_matches(
            &self.plan,
            &self.seen.keys,
            target,
            PairOrder::ByAddress,
            resources,
            &progress.rows_scanned,
        );
        Ok(Some(Arc::unwrap_or_clone(found.await?.matched)))
    }

    async fn in_scope(&self, version: &Snapshot, rows: AddressSet) -> Result<AddressSet> {
        let resources = &self.execution.resources;
        let reader = reader_for(&self.plan, version, resources.memory);
        let scanned = &self.execution.progress.rows_scanned;
        match &self.seen.scope {
            Some(scope) => {
                scope
                    .rows_in(MatchTarget::Rows(reader, rows), resources, scanned)
                    .await
            }
            None => live_in_scope(&self.plan, &reader, rows, resources).await,
        }
    }
}

/// Reads another `version` with the columns of the plan's.
pub(super) fn reader_for(plan: &Plan, version: &Snapshot, memory: Memory) -> Arc<TargetReader> {
    let table = version.with_schema(plan.snapshot.new_schema().as_ref());
    TargetReader::new(table, memory)
}
