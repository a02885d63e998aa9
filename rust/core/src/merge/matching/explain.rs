//! Describes the match, by making the same choices as a run.

use std::sync::Arc;

use datafusion::common::stats::Precision;
use datafusion::physical_plan::{ExecutionPlan, displayable};
use futures::{StreamExt, stream};

use super::join::{self, Side};
use super::narrow::{self, Search};
use super::prefilter::Prefilter;
use crate::call::Call;
use crate::error::Result;
use crate::merge::plan::Plan;
use crate::table::Table;

pub(in crate::merge) struct Explained {
    pub(in crate::merge) speed_ups: Vec<String>,
    /// Lines on what is scanned, and on what only the source's size can settle.
    pub(in crate::merge) notes: Vec<String>,
    pub(in crate::merge) join: String,
}

/// The match that a source of `rows` would get now.
pub(in crate::merge) async fn explain(
    call: &Call,
    table: &Table,
    plan: &Plan,
    rows: Precision<usize>,
) -> Result<Explained> {
    let (layout, known) = (&plan.layout, rows.get_value().map(|rows| *rows as u64));
    let table_rows = narrow::table_rows(layout);
    let (source_rows, cache) = (known.unwrap_or(1), table.summaries().copy());
    let (searches, index) =
        narrow::choose(plan, layout, source_rows, &cache, call.settings.memory).await?;
    let count = |test: fn(&Search) -> bool| searches.iter().filter(|search| test(search)).count();
    // Each with the most source rows for which it is chosen.
    let mut chosen = Vec::new();
    if Prefilter::pays(plan, source_rows, table_rows) {
        chosen.push(("prefilter".to_string(), table_rows / 2));
    }
    if count(|search| matches!(search, Search::Summary(_))) > 0 {
        let most = narrow::most_rows_for_summaries(layout);
        chosen.push(("key summaries".to_string(), most));
    }
    if let Some(index) = index.filter(|_| count(|search| matches!(search, Search::Index)) > 0) {
        chosen.push((format!("index {}", index.metadata.name), index.most_lookups));
    }
    let mut notes = Vec::new();
    if known.is_some() {
        notes.push(format!(
            "keys scanned: {} of {} fragments whole, {} of them to be summarized",
            count(|search| matches!(search, Search::Scan(_))),
            searches.len(),
            count(|search| matches!(search, Search::Scan(Some(_))))
        ));
    } else if !chosen.is_empty() {
        let limits = chosen
            .drain(..)
            .map(|(name, most)| format!("{name} up to {most} rows"));
        notes.push(format!(
            "only if the source, whose size is not known, is small: {}",
            limits.collect::<Vec<_>>().join(", ")
        ));
    }
    Ok(Explained {
        speed_ups: chosen.into_iter().map(|(name, _)| name).collect(),
        notes,
        join: describe_join(call, plan, rows)?,
    })
}

fn describe_join(call: &Call, plan: &Plan, rows: Precision<usize>) -> Result<String> {
    let side = |rows, partitions| Side {
        rows,
        partitions,
        open: Box::new(|_| stream::empty().boxed()),
    };
    let fragments = plan.layout.dataset.fragments();
    let pieces = fragments.iter().flat_map(narrow::whole).count();
    let target = side(
        Precision::Inexact(narrow::table_rows(&plan.layout) as usize),
        pieces.clamp(1, call.settings.parallelism),
    );
    let join = join::plan(plan, side(rows, 1), target)?;
    let mut build: &Arc<dyn ExecutionPlan> = &join;
    while let Some(child) = build.children().first() {
        build = child;
    }
    let (build, probe) = if build.name() == join::SOURCE {
        ("source", "target")
    } else {
        ("target", "source")
    };
    Ok(format!(
        "build side: {build}\nprobe side: {probe}\n{}",
        displayable(join.as_ref()).indent(false)
    ))
}
