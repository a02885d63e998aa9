//! Idempotency markers. They are stored data: every later release must read this form.

use serde::Deserialize;

use crate::base::{Result, error};
use crate::storage::Snapshot;

/// The identity of one batch of an application, for exactly-once writes.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Marker {
    pub(crate) app_id: String,
    pub(crate) version: i64,
}

fn key(app_id: &str) -> String {
    format!("lance-merge.txn.{app_id}")
}

impl Marker {
    /// The key and value in the table's metadata.
    pub(super) fn entry(&self) -> (String, String) {
        (key(&self.app_id), self.version.to_string())
    }

    /// Whether the table has this batch of the application, or a later one.
    pub(crate) fn is_applied(&self, table: &Snapshot) -> Result<bool> {
        Ok(last_committed(table, &self.app_id)?.is_some_and(|last| last >= self.version))
    }
}

/// The greatest version that an application has committed.
pub(crate) fn last_committed(table: &Snapshot, app_id: &str) -> Result<Option<i64>> {
    let key = key(app_id);
    let parse = |value: &str| {
        value.parse().map_err(|_| {
            error!(
                UnsupportedTable,
                "the table's metadata '{key}' is '{value}', which is not a version"
            )
        })
    };
    table.metadata(&key).map(parse).transpose()
}
