//! An insert: align, write, commit.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{FutureExt, StreamExt, TryStreamExt};

use super::execution::{Execution, WriteCall};
use super::report::{Phase, WriteResult};
use super::retry::{Attempt, Preparer, commit_with_retries};
use super::widen::WidenFor;
use crate::align::fill_missing;
use crate::base::{AddressSet, Result};
use crate::commit::{CallKind, KeyLookup, PreparedChange};
use crate::matching::MatchedRows;
use crate::plan::InsertPlan;
use crate::source::{LazySource, Source};
use crate::storage::Snapshot;

impl WriteCall {
    /// Appends the source's rows or, with `overwrite`, replaces the table's with them.
    pub(crate) async fn insert(self, source: Source, overwrite: bool) -> Result<WriteResult> {
        self.execute(move |execution| {
            let insert = Insert {
                execution: Arc::clone(&execution),
                source: LazySource::new(source, false),
                overwrite,
            };
            async move { commit_with_retries(&execution, insert).await }.boxed()
        })
        .await
    }
}

pub(super) struct Insert {
    pub(super) execution: Arc<Execution>,
    pub(super) source: LazySource,
    pub(super) overwrite: bool,
}

#[async_trait]
impl Preparer for Insert {
    fn reads_table(&self) -> bool {
        false
    }

    fn kind(&self) -> CallKind {
        CallKind::of_insert(self.overwrite)
    }

    async fn prepare(&mut self, base: &Snapshot) -> Result<Attempt> {
        let (execution, progress) = (&self.execution, &self.execution.progress);
        let source = execution.open(&mut self.source, base).await?;
        let schema = source.schema();
        let fields = source.has_schema.then(|| schema.fields());
        let widened = execution.widen(base, fields).await?;
        let plan = InsertPlan::new(&widened, fields, execution.settings.extra_columns)?;
        progress.start_reading(source.row_count().await?).await?;
        progress.enter(Phase::Write).await?;
        let (lanes, ledger) = execution.read(&source, &plan.aligner).await?;
        let lanes = lanes.into_iter().map(|lane| {
            let values = lane.map_ok(|aligned| aligned.values).boxed();
            fill_missing(
                values,
                &plan.columns,
                plan.snapshot.working(),
                execution.resources.memory,
            )
        });
        let lanes = lanes.collect();
        let fragments = execution.row_writer(&plan.snapshot).write(lanes).await?;
        progress.end_reading();
        let purpose = match self.overwrite {
            true => WidenFor::Overwrite,
            false => WidenFor::Commit,
        };
        let table = execution.fill_widened(base, &plan.snapshot, purpose);
        let mut change = PreparedChange::of_insert(&table.await?, fragments, self.overwrite);
        change.counts = ledger.complete(change.counts);
        Ok((change, Box::new(NoKeys)))
    }

    fn check_replayable(&self) -> Result<()> {
        self.source.check_replayable()
    }
}

/// An insert has no keys, so no row has one of them.
pub(super) struct NoKeys;

#[async_trait]
impl KeyLookup for NoKeys {
    async fn find(&self, _: &Snapshot, _: AddressSet) -> Result<Option<MatchedRows>> {
        Ok(Some(MatchedRows::default()))
    }
}
