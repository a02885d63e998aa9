//! The driver: runs rounds on the cluster inside the ordinary retry loop, and commits their parts.

use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use lance::Dataset;
use lance_table::format::Fragment;
use serde::Serialize;

use super::{ClusterJob, Part, Pin};
use crate::call::Call;
use crate::commit::{self, Changes, Draft, Job};
use crate::error::{Error, Result};
use crate::insert;
use crate::merge::plan::Plan;
use crate::merge::repair::Difference;
use crate::report::{Phase, ProgressListener, WriteResult};
use crate::table::Addresses;

/// One pass of all partitions over the source.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Round {
    pin: Pin,
    /// The id and rows of each fragment whose keys are to be routed.
    fragments: Vec<(u64, usize)>,
    /// Source blocks of an earlier round serve again if this has not changed.
    key_types: String,
}

/// What a round left.
pub struct RoundOutcome {
    /// One part for each partition in order, or after a failure any that are known.
    pub parts: Vec<Part>,
    /// The parts of tasks that ran twice.
    pub discarded: Vec<Part>,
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

impl ClusterJob {
    /// Runs the whole call from the driver.
    pub async fn drive(
        self,
        cluster: Arc<dyn Cluster>,
        listener: Option<Arc<dyn ProgressListener>>,
    ) -> Result<WriteResult> {
        let (settings, cancel, table) = (
            self.options.settings()?,
            self.cancel.clone(),
            self.table.clone(),
        );
        Call::run(settings, listener, &cancel, move |call| {
            let driver = Driver {
                call: Arc::clone(&call),
                job: self,
                cluster,
            };
            async move { commit::run(&call, &table, driver).await }.boxed()
        })
        .await
    }
}

struct Driver {
    call: Arc<Call>,
    job: ClusterJob,
    cluster: Arc<dyn Cluster>,
}

struct Evidence {
    plan: Arc<Plan>,
    matched: Addresses,
    repeats: bool,
}

impl Driver {
    async fn round(
        &self,
        dataset: &Arc<Dataset>,
        pin: Pin,
        plan: Option<&Plan>,
        fragments: &[Fragment],
    ) -> Result<Part> {
        let key_types = plan.iter().flat_map(|plan| {
            plan.keys
                .iter()
                .map(|&key| plan.layout.working[key].data_type().to_string())
        });
        let round = Round {
            pin,
            fragments: fragments
                .iter()
                .map(|fragment| (fragment.id, fragment.physical_rows.unwrap_or(0)))
                .collect(),
            key_types: key_types.collect::<Vec<_>>().join(", "),
        };
        let (call, cluster, dataset) = (
            Arc::clone(&self.call),
            Arc::clone(&self.cluster),
            Arc::clone(dataset),
        );
        // Even a cancelled call must learn of the files that its tasks wrote.
        let finished = self.call.spawn_to_end(async move {
            let outcome = cluster.run(round).await?;
            let files = |parts: &[Part]| {
                parts
                    .iter()
                    .flat_map(|part| &part.fragments)
                    .flat_map(|fragment| fragment.files.clone())
                    .collect::<Vec<_>>()
            };
            let unused = crate::write::NewFiles::default();
            unused
                .add_data(&dataset, files(&outcome.discarded).iter().collect(), false)
                .await?;
            unused.remove_all().await;
            call.files
                .add_data(&dataset, files(&outcome.parts).iter().collect(), false)
                .await?;
            call.rows_scanned.add(outcome.rows_scanned);
            let all = Part::unite(outcome.parts);
            call.spill.count(all.bytes_spilled as usize);
            outcome.failure.map_or(Ok(all), Err)
        });
        finished.await
    }

    async fn probe(
        &self,
        plan: &Plan,
        later: &Arc<Dataset>,
        fragments: &[Fragment],
    ) -> Result<Part> {
        self.round(later, pin(later, true), Some(plan), fragments)
            .await
    }
}

fn pin(dataset: &Dataset, probe: bool) -> Pin {
    Pin {
        version: dataset.manifest.version,
        now_micros: crate::expr::now().timestamp_micros(),
        probe,
    }
}

#[async_trait]
impl Job for Driver {
    type Evidence = Option<Evidence>;

    fn reads_table(&self) -> bool {
        self.job.merge.is_some()
    }

    async fn attempt(&mut self, base: &Arc<Dataset>) -> Result<(Draft, Self::Evidence)> {
        let (call, job, pin) = (&self.call, &self.job, pin(base, false));
        let plan = match &job.merge {
            Some(spec) => Some(job.plan(call, spec, base, pin).await?),
            None => None,
        };
        let layout = match &plan {
            Some(plan) => Arc::clone(&plan.layout),
            None => insert::bind(base, Some(&job.source_fields()?), call.settings.extras)?.0,
        };
        if let Some(plan) = &plan {
            plan.warn_of_not_stored(call.settings.extras);
        }
        call.start_reading(None);
        call.enter(Phase::Read).await?;
        let all = self
            .round(
                base,
                pin,
                plan.as_deref(),
                if plan.is_some() {
                    base.fragments()
                } else {
                    &[]
                },
            )
            .await?;
        call.rows_read.add(all.rows.source as usize);
        call.rows_written
            .add((all.rows.inserted + all.rows.updated) as usize);
        call.end_reading();
        job.merge
            .iter()
            .try_for_each(|spec| spec.check_deleted_rows(all.rows.deleted))?;
        let changes = Changes {
            new_fragments: all.fragments,
            deletions: all.deletions,
            modified: plan.iter().flat_map(|plan| plan.modified()).collect(),
            overwrite: job.overwrite,
            ..Changes::default()
        };
        let evidence = plan.map(|plan| Evidence {
            plan,
            matched: all.matched,
            repeats: all.repeats,
        });
        Ok((
            Draft {
                layout,
                changes,
                rows: all.rows,
                dry_run: job.dry_run,
            },
            evidence,
        ))
    }

    async fn repair(
        &mut self,
        draft: &mut Draft,
        evidence: &mut Self::Evidence,
        base: &Dataset,
        later: &Arc<Dataset>,
    ) -> Result<bool> {
        let Some(Evidence {
            plan,
            matched,
            repeats,
        }) = evidence
        else {
            return Ok(insert::still_fits(draft, base, later));
        };
        let memory = self.call.settings.memory;
        let Some((difference, _)) =
            Difference::if_repairable(draft, plan, (base, later), memory).await?
        else {
            return Ok(false);
        };
        if !difference.vanished.intersects(matched)
            && (difference.appeared.is_empty()
                || self
                    .probe(plan, later, &difference.appeared)
                    .await?
                    .matched
                    .is_empty())
        {
            return Ok(true);
        }
        if plan.as_plain_upsert().is_none() || *repeats {
            return Ok(false);
        }
        let renewed = self.probe(plan, later, later.fragments()).await?;
        // The files hold the rows of the first round, so the probe must have seen as many.
        if renewed.repeats
            || (renewed.rows.source, renewed.rows.duplicate)
                != (draft.rows.source, draft.rows.duplicate)
        {
            return Ok(false);
        }
        (draft.rows, draft.changes.deletions, *matched) =
            (renewed.rows, renewed.matched.clone(), renewed.matched);
        Ok(true)
    }

    fn check_replayable(&self) -> Result<()> {
        Ok(())
    }
}
