//! Idempotency markers. They are stored data: every later release must read this form.

use lance::Dataset;

use crate::error::{Result, error};
use crate::options::Marker;

/// The key in the table's metadata. Its value is the version in decimal.
pub(super) fn key(app_id: &str) -> String {
    format!("lance-merge.txn.{app_id}")
}

pub(crate) fn last_committed(dataset: &Dataset, app_id: &str) -> Result<Option<i64>> {
    let key = key(app_id);
    let parse = |value: &String| {
        value.parse().map_err(|_| {
            error!(
                UnsupportedTable,
                "the table's metadata '{key}' is '{value}', which is not a version"
            )
        })
    };
    dataset.metadata().get(&key).map(parse).transpose()
}

pub(crate) fn is_applied(dataset: &Dataset, marker: Option<&Marker>) -> Result<bool> {
    let Some(marker) = marker else {
        return Ok(false);
    };
    Ok(last_committed(dataset, &marker.app_id)?.is_some_and(|last| last >= marker.version))
}
