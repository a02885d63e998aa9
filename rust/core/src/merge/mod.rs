//! Merges. `bind` makes a `plan`; an `attempt` takes the source through `read`, `matching`,
//! `decide` and `updates`; after a lost race, `repair` tries to spare another attempt.

mod attempt;
mod bind;
mod bloom;
mod builder;
pub(crate) mod cluster;
mod decide;
mod duplicates;
mod explain;
mod extras;
mod keys;
mod lanes;
mod matching;
mod ordinals;
mod plan;
mod read;
mod repair;
mod rows;
mod spec;
mod updates;
mod waiting;
mod words;

use std::sync::Arc;

use async_trait::async_trait;
use lance::Dataset;

use self::attempt::{Attempt, Evidence};
pub use self::builder::MergeInsertBuilder;
pub(crate) use self::matching::SummaryCache;
use self::plan::Plan;
pub use self::spec::{DuplicateKeys, MergeSpec, WriteMode};
use crate::call::Call;
use crate::commit::{Draft, Job};
use crate::error::Result;
use crate::source::{Input, LazyInput, Source};
use crate::table::{Table, TableReader};

struct Merge {
    call: Arc<Call>,
    table: Table,
    spec: Arc<MergeSpec>,
    input: LazyInput,
    dry_run: bool,
}

impl Merge {
    fn new(call: Arc<Call>, table: Table, spec: MergeSpec, source: Source, dry_run: bool) -> Self {
        let replay = spec.spill_for_retry() && call.settings.conflict_retries > 0 && !dry_run;
        Self {
            call,
            table,
            spec: Arc::new(spec),
            input: LazyInput::new(source, replay),
            dry_run,
        }
    }

    async fn plan(&mut self, base: &Arc<Dataset>) -> Result<(Arc<Input>, Arc<Plan>)> {
        let input = self.input.get(&self.call, &self.table).await?;
        let schema = input.schema();
        let source = input.has_schema.then(|| schema.fields());
        let plan = Plan::new(&self.call, &self.spec, base, source, crate::expr::now()).await?;
        Ok((input, Arc::new(plan)))
    }
}

#[async_trait]
impl Job for Merge {
    type Evidence = Evidence;

    fn reads_table(&self) -> bool {
        true
    }

    async fn attempt(&mut self, base: &Arc<Dataset>) -> Result<(Draft, Evidence)> {
        let (input, plan) = self.plan(base).await?;
        plan.warn_of_not_stored(self.call.settings.extras);
        let reader = TableReader::new(Arc::clone(&plan.layout), self.call.settings.memory);
        let (call, table) = (Arc::clone(&self.call), self.table.clone());
        Attempt {
            call,
            table,
            plan,
            reader,
            share: None,
            dry_run: self.dry_run,
        }
        .run(&input)
        .await
    }

    async fn repair(
        &mut self,
        draft: &mut Draft,
        evidence: &mut Evidence,
        base: &Dataset,
        later: &Arc<Dataset>,
    ) -> Result<bool> {
        repair::repair(&self.call, &self.table, draft, evidence, (base, later)).await
    }

    fn check_replayable(&self) -> Result<()> {
        self.input.check_replayable()
    }
}
