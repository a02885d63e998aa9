//! Describes how a merge would run.

use super::attempt::writes_while_matching;
use super::{Merge, matching};
use crate::error::Result;

pub(super) async fn explain(mut merge: Merge) -> Result<String> {
    let base = merge.table.latest_writable().await?;
    let (input, plan) = merge.plan(&base).await?;
    let (rows, bytes) = input.size().await?;
    let found = matching::explain::explain(&merge.call, &merge.table, &plan, rows).await?;
    let (mut speed_ups, join) = (found.speed_ups, found.join);
    speed_ups.extend(writes_while_matching(&plan).map(|_| "write while matching".to_string()));
    let notes = found.notes.into_iter().chain(plan.describe_not_stored());
    let notes: String = notes.map(|note| note + "\n").collect();
    Ok(format!(
        "source: {}, {}\nstatistics: rows={rows}, bytes={bytes}\ntarget: version {}, {} rows in {} fragments\nspeed-ups: {}\n{notes}{join}",
        input.name,
        if input.replayable {
            "replayable"
        } else {
            "not replayable"
        },
        base.manifest.version,
        base.count_rows(None).await?,
        base.fragments().len(),
        if speed_ups.is_empty() {
            "none".to_string()
        } else {
            speed_ups.join(", ")
        },
    ))
}
