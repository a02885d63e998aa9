//! Idempotency markers. They are stored data: every later release must read this form.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use crate::base::{Result, error};
use crate::storage::Snapshot;

/// The identity of one batch of an application, for exactly-once writes.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Marker {
    pub(crate) app_id: String,
    pub(crate) version: i64,
    /// What the application wants to find again with this version, such as its offsets.
    pub(crate) state: Option<BTreeMap<String, String>>,
}

/// It names its marker's version, since a release that knows no state leaves it behind.
#[derive(Deserialize)]
struct StoredState {
    version: i64,
    state: BTreeMap<String, String>,
}

fn key(app_id: &str) -> String {
    format!("lance-merge.txn.{app_id}")
}

fn state_key(app_id: &str) -> String {
    format!("lance-merge.state.{app_id}")
}

impl Marker {
    /// The key and value in the table's metadata.
    pub(super) fn entry(&self) -> (String, String) {
        (key(&self.app_id), self.version.to_string())
    }

    /// That entry and the state's. Without a state, the one of an earlier version is removed.
    pub(super) fn metadata(&self) -> [(String, Option<String>); 2] {
        let (key, version) = self.entry();
        let state = self.state.as_ref();
        let state = state.map(|state| json!({"state": state, "version": self.version}).to_string());
        [(key, Some(version)), (state_key(&self.app_id), state)]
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

/// The state that came with that version, if one did.
pub(crate) fn last_state(
    table: &Snapshot,
    app_id: &str,
) -> Result<Option<BTreeMap<String, String>>> {
    let key = state_key(app_id);
    let Some(text) = table.metadata(&key) else {
        return Ok(None);
    };
    let stored: StoredState = serde_json::from_str(text).map_err(|cause| {
        error!(
            UnsupportedTable,
            "the table's metadata '{key}' is not a state: {cause}"
        )
    })?;
    Ok((last_committed(table, app_id)? == Some(stored.version)).then_some(stored.state))
}
