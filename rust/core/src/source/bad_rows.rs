//! The rows that a call sets aside, in all its attempts.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use hashbrown::HashSet;
use serde::Serialize;

use crate::base::lock;

/// A source row that was left out, because one of its values cannot be stored.
#[derive(Clone, Debug, Hash, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BadRow {
    /// Its place in the source before any filter, from 0.
    pub source_row: u64,
    /// The column of the value.
    pub column: String,
    /// What is wrong with it.
    pub reason: String,
}

/// Receives each bad row of a call once, before the call commits.
#[async_trait]
pub trait BadRowListener: Send + Sync {
    /// The call waits for this to return.
    async fn report(&self, rows: Vec<BadRow>);
}

/// What a call does with bad rows. By default the first one fails it.
#[derive(Default)]
pub(crate) struct BadRows {
    /// How many one read of the source may set aside.
    pub(super) limit: Option<u64>,
    listener: Option<Arc<dyn BadRowListener>>,
    /// Hashes of those that the listener has had. A retry may find another row in the same place.
    reported: Mutex<HashSet<u64>>,
    hasher: RandomState,
}

impl BadRows {
    pub(crate) fn new(limit: Option<u64>, listener: Option<Arc<dyn BadRowListener>>) -> Self {
        Self {
            limit,
            listener,
            ..Self::default()
        }
    }

    pub(super) async fn report(&self, mut rows: Vec<BadRow>) {
        let Some(listener) = &self.listener else {
            return;
        };
        rows.retain(|row| lock(&self.reported).insert(self.hasher.hash_one(row)));
        if !rows.is_empty() {
            listener.report(rows).await;
        }
    }
}
