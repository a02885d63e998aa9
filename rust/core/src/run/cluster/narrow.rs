//! Brings the source's keys to the driver, to find the table rows that the rest of a merge must read.

use std::sync::Arc;

use futures::FutureExt;

use super::blocks::{BlockKind, to_block};
use super::driver::{Driver, Rounds};
use super::round::{Cluster, HeldBlocks, HeldSize, PartitionJob, RoundWork};
use super::size::{ClusterSize, bytes_to_read, scans};
use super::{ClusterCall, source_of};
use crate::base::{AddressSet, Result};
use crate::matching::{
    MatchTarget, MatchedRows, PairOrder, SourceKeys, candidate_rows, find_matches,
};
use crate::plan::Plan;
use crate::reader::TargetReader;
use crate::run::stages::MergeStages;

/// A task that probes holds no keys of the table, so it can take many.
const ROWS_PER_PROBE: u64 = 16 << 20;

/// The source's keys in the driver's memory.
pub(super) struct DriverKeys {
    /// Only matches.
    pub(super) plan: Arc<Plan>,
    pub(super) keys: Arc<SourceKeys>,
    /// No other rows have one of the keys. Absent if the driver can search the whole table.
    pub(super) within: Option<AddressSet>,
    reader: Arc<TargetReader>,
}

/// The source's columns that a `plan` takes its keys from.
pub(super) fn key_columns(plan: &Plan) -> Vec<usize> {
    let inputs = plan.aligner.inputs();
    plan.source_keys.iter().map(|key| inputs[*key]).collect()
}

impl ClusterCall {
    /// Some rows of a `version`, among which are all that have one of the source's keys. `None` if
    /// the keys are too many.
    pub async fn find(
        self,
        (cluster, size): (Arc<dyn Cluster>, ClusterSize),
        version: u64,
    ) -> Result<Option<Vec<u8>>> {
        self.run(move |call| {
            let driver = Driver::new(call, cluster, size);
            let work = async move {
                let execution = &driver.call.execution;
                let rounds =
                    driver.rounds(&execution.table.at(version).await?, PartitionJob::Match);
                let found = execution.unless_stopped(rounds.find()).await;
                let found = driver.unless_changed(found)?.flatten();
                found.map(AddressSet::into_bytes).transpose()
            };
            work.boxed()
        })
        .await
    }
}

impl Rounds {
    async fn find(&self) -> Result<Option<AddressSet>> {
        let call = &self.driver.call;
        let plan = call
            .plan(call.spec()?.clone(), &self.base, self.context)
            .await?;
        let (_, held) = self.hold(key_columns(&plan)).await?;
        let Some(keys) = self.driver_keys(&plan, held).await? else {
            return Ok(None);
        };
        let matched = self.match_on_driver(&keys).await?;
        Ok(matched.map(|matched| matched.target).or(keys.within))
    }

    /// `None` if the keys are too many.
    pub(super) async fn driver_keys(
        &self,
        merge: &Plan,
        held: HeldSize,
    ) -> Result<Option<DriverKeys>> {
        let (call, size) = (&self.driver.call, self.driver.size);
        if !held
            .key_bytes
            .is_some_and(|bytes| size.driver_receives(bytes))
        {
            return Ok(None);
        }
        let (execution, table) = (&call.execution, &merge.snapshot);
        let schema = Arc::new(call.source.project(&key_columns(merge))?);
        let plan = call.plan_for(
            merge.spec.only_matching(),
            schema.fields(),
            table,
            self.context,
        );
        let (plan, batches) = (plan.await?, self.fetch(HeldBlocks::Keys, &schema).await?);
        let source = call
            .open(source_of(batches.clone(), &schema), table)
            .await?;
        let keys = MergeStages::new(execution, Arc::clone(&plan), source)
            .keys()
            .await?;
        let reader = TargetReader::new(plan.snapshot.clone(), execution.resources.memory);
        let (width, mut within) = (reader.width(&plan.keys), None);
        if !size.driver_scans(table.physical_rows() * width as u64) {
            let rows = candidate_rows(
                &plan,
                &keys,
                (&reader, &call.summaries),
                &execution.resources,
            );
            let mut rows = rows.await?;
            if !size.driver_scans(bytes_to_read(table, &rows, width)) {
                let blocks = batches.iter().map(|keys| to_block(keys, BlockKind::Source));
                rows = self.probe(blocks.collect::<Result<_>>()?, rows).await?;
            }
            within = Some(rows);
        }
        Ok(Some(DriverKeys {
            plan,
            keys,
            within,
            reader,
        }))
    }

    /// Has the executors find which of some `rows` have a key that is in one of the `blocks`.
    async fn probe(&self, mut blocks: Vec<Vec<u8>>, rows: AddressSet) -> Result<AddressSet> {
        let work = RoundWork::Probe {
            key_blocks: blocks.len(),
        };
        let tasks = self.driver.size.tasks_for(rows.len() * 8) as u64;
        let most_rows = rows.len().div_ceil(tasks).min(ROWS_PER_PROBE);
        blocks.extend(scans(&self.base, rows, most_rows)?);
        let mut found = AddressSet::default();
        for rows in self.ask(work, blocks).await? {
            found.add(&AddressSet::from_bytes(&rows)?);
        }
        Ok(found)
    }

    /// Where the driver is to look for the `keys`. `None` if that is too much to read.
    pub(super) fn target_on_driver(&self, keys: &DriverKeys) -> Option<MatchTarget> {
        let reader = Arc::clone(&keys.reader);
        let Some(rows) = &keys.within else {
            return Some(MatchTarget::Table(
                reader,
                Arc::clone(&self.driver.call.summaries),
            ));
        };
        let bytes = bytes_to_read(&self.base, rows, reader.width(&keys.plan.keys));
        let is_cheap = self.driver.size.driver_scans(bytes);
        is_cheap.then(|| MatchTarget::Rows(reader, rows.clone()))
    }

    pub(super) async fn match_on_driver(&self, keys: &DriverKeys) -> Result<Option<MatchedRows>> {
        let Some(target) = self.target_on_driver(keys) else {
            return Ok(None);
        };
        let execution = &self.driver.call.execution;
        let (resources, scanned) = (&execution.resources, &execution.progress.rows_scanned);
        let found = find_matches(
            &keys.plan,
            &keys.keys,
            target,
            PairOrder::ByAddress,
            resources,
            scanned,
        );
        Ok(Some(Arc::unwrap_or_clone(found.await?.matched)))
    }
}
