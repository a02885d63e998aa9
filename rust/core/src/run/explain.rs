//! Describes how a merge would run.

use super::merge::LocalMerge;
use crate::base::Result;
use crate::matching::{MatchExplanation, explain_match};

pub(super) async fn explain(mut merge: LocalMerge) -> Result<String> {
    let base = merge.execution.table.latest_writable().await?;
    let (plan, source) = merge.plan(&base).await?;
    let (rows, bytes) = source.size().await?;
    let memory = merge.execution.resources.memory;
    let MatchExplanation {
        mut speed_ups,
        notes,
        join,
    } = explain_match(
        plan.source_scope.as_ref().unwrap_or(&plan),
        rows,
        &merge.summaries,
        memory,
    )
    .await?;
    speed_ups.extend(
        plan.writes_while_matching()
            .map(|_| "write while matching".to_string()),
    );
    let pushed = source.pushed_filters()?.into_iter();
    let pushed = pushed.map(|filter| format!("pushed into the source: {filter}"));
    let scope = plan.spec.scope_to_source.iter().map(|columns| {
        format!(
            "scope: the match below is on '{}', and the keys are then matched among its rows",
            columns.join("', '")
        )
    });
    let on = plan.spec.on.iter().flat_map(|on| &on.rest);
    let on = on.map(|rest| format!("tested on each pair: {rest}"));
    let notes = pushed
        .chain(scope)
        .chain(notes)
        .chain(on)
        .chain(plan.describe_not_stored());
    let widened = plan.snapshot.widened_columns().iter().map(|&column| {
        let name = plan.snapshot.working()[column].name();
        format!("widened: '{name}', which is written again for all rows")
    });
    let notes: String = notes.chain(widened).map(|note| note + "\n").collect();
    Ok(format!(
        "source: {}, {}\nstatistics: rows={rows}, bytes={bytes}\ntarget: version {}, {} rows in {} fragments\nspeed-ups: {}\n{notes}{join}",
        source.name,
        if source.replayable {
            "replayable"
        } else {
            "not replayable"
        },
        base.version(),
        base.count_rows().await?,
        base.fragments().len(),
        if speed_ups.is_empty() {
            "none".to_string()
        } else {
            speed_ups.join(", ")
        },
    ))
}
