//! The maintenance that an open table does by itself, at the end of a call that has changed it.

use tokio::sync::Mutex;

use super::maintenance::Maintenance;
use crate::base::{Result, catching};
use crate::storage::{Snapshot, StoredTable, Upkeep};

/// After maintenance that failed or left work undone, this many versions pass before the next try.
const PAUSE_VERSIONS: u64 = 64;

/// Shared by all calls of one open table.
#[derive(Default)]
pub(crate) struct AutoMaintenance {
    /// The first version that may be maintained. Its lock keeps the work to one call at a time.
    not_before: Mutex<u64>,
}

impl AutoMaintenance {
    /// Does what pays after the commit of `version`. A failure is only logged.
    pub(super) async fn after_commit(&self, table: &StoredTable, version: u64) {
        let Ok(mut not_before) = self.not_before.try_lock() else {
            return;
        };
        if version < *not_before {
            return;
        }
        let Ok(mut state) = table.at(version).await else {
            return;
        };
        // Each is tried even if the other fails, since some tables refuse only one.
        for step in [UpkeepStep::Compact, UpkeepStep::ExtendIndices] {
            match catching(step.run(table, &state)).await {
                Ok(None) => continue,
                Ok(Some(later)) => {
                    state = later;
                    if matches!(catching(step.pays(&state)).await, Ok(false)) {
                        continue;
                    }
                }
                Err(failure) => {
                    log::warn!("automatic maintenance of {} failed: {failure}", table.uri());
                }
            }
            *not_before = version + PAUSE_VERSIONS;
        }
    }
}

#[derive(Clone, Copy)]
enum UpkeepStep {
    Compact,
    ExtendIndices,
}

impl UpkeepStep {
    async fn pays(self, state: &Snapshot) -> Result<bool> {
        match self {
            Self::Compact => state.compaction_pays(),
            Self::ExtendIndices => state.extending_indices_pays().await,
        }
    }

    /// The version afterwards, if the step pays on `state`.
    async fn run(self, table: &StoredTable, state: &Snapshot) -> Result<Option<Snapshot>> {
        if !self.pays(state).await? {
            return Ok(None);
        }
        let (maintenance, done) = match self {
            Self::Compact => (Maintenance::Compact(Upkeep::WhatPays), "compacted"),
            Self::ExtendIndices => (Maintenance::OptimizeIndices(Upkeep::WhatPays), "indexed"),
        };
        maintenance.run(table).await?;
        log::info!("automatic maintenance of {}: {done}", table.uri());
        table.latest().await.map(Some)
    }
}
