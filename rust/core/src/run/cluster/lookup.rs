//! Answers a rebase's questions where the driver does not have the source's keys.

use std::sync::Arc;

use async_trait::async_trait;

use super::driver::Rounds;
use super::round::{HeldSize, PartitionJob, RoundWork};
use crate::base::{AddressSet, Result, RowAddress, RowId};
use crate::commit::KeyLookup;
use crate::matching::{MatchedRows, live_in_scope};
use crate::plan::Plan;
use crate::run::merge::reader_for;
use crate::storage::Snapshot;

/// The source's keys, which the cluster still has in its blocks.
pub(super) struct ClusterKeys {
    pub(super) rounds: Rounds,
    pub(super) plan: Arc<Plan>,
    pub(super) held: HeldSize,
}

#[async_trait]
impl KeyLookup for ClusterKeys {
    async fn find(&self, version: &Snapshot, rows: AddressSet) -> Result<Option<MatchedRows>> {
        let rounds = self.rounds.with(PartitionJob::Match, version);
        let outcome = rounds.run_partitions(&self.plan, self.held, rows).await;
        Ok(rounds.driver.unless_changed(outcome)?.map(|(results, _)| {
            let bases = results.into_iter().filter_map(|result| result.change.basis);
            let matched = bases.map(|basis| basis.matched);
            matched.fold(MatchedRows::default(), MatchedRows::followed_by)
        }))
    }

    async fn in_scope(&self, version: &Snapshot, rows: AddressSet) -> Result<AddressSet> {
        let resources = &self.rounds.driver.call.execution.resources;
        let reader = reader_for(&self.plan, version, resources.memory);
        live_in_scope(&self.plan, &reader, rows, resources).await
    }
}

/// For a merge by address, whose scope is the rows that its statement matches or may change.
pub(super) struct RelevantRows(pub(super) Rounds);

#[async_trait]
impl KeyLookup for RelevantRows {
    async fn find(&self, _: &Snapshot, _: AddressSet) -> Result<Option<MatchedRows>> {
        Ok(None)
    }

    async fn in_scope(&self, version: &Snapshot, rows: AddressSet) -> Result<AddressSet> {
        let rows = version.live_rows(rows).await?;
        if rows.is_empty() {
            return Ok(rows);
        }
        let rounds = self.0.with(PartitionJob::Match, version);
        let answer = rounds.ask(RoundWork::Relevant, vec![rows.clone().into_bytes()?]);
        let answer = rounds.driver.unless_changed(answer.await)?;
        // Without an answer, any row may matter.
        let Some(addresses) = answer.and_then(|mut lists| lists.pop()) else {
            return Ok(rows);
        };
        let mut relevant = AddressSet::default();
        for bits in addresses.as_chunks().0 {
            relevant.insert(RowAddress::from_bits(u64::from_be_bytes(*bits)));
        }
        Ok(relevant)
    }
}
