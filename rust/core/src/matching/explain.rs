//! Describes the match, by making the same choices as a run.

use std::sync::Arc;

use datafusion::common::stats::Precision;
use datafusion::physical_plan::{ExecutionPlan, displayable};
use futures::{StreamExt, stream};

use super::dense_join::LEAST_ROWS;
use super::integer_keys::IntegerKeys;
use super::join;
use super::join::JoinInput;
use super::prune::{FragmentScan, Prefilter, Search, SearchChoice, SummaryCache};
use crate::base::{Memory, Result, RowId};
use crate::plan::Plan;
use crate::reader::TargetReader;

pub(crate) struct MatchExplanation {
    pub(crate) speed_ups: Vec<String>,
    /// Lines on what is scanned, and on what only the source's size can settle.
    pub(crate) notes: Vec<String>,
    pub(crate) join: String,
}

/// The match that a source of `rows` would get now.
pub(crate) async fn explain_match(
    plan: &Plan,
    rows: Precision<usize>,
    summaries: &SummaryCache,
    memory: Memory,
) -> Result<MatchExplanation> {
    let (table, known) = (&plan.snapshot, rows.get_value().map(|rows| *rows as u64));
    let table_rows = table.physical_rows();
    let (source_rows, cache) = (known.unwrap_or(1), summaries.copy());
    let reader = TargetReader::new(table.clone(), memory);
    let choice = SearchChoice::new(plan, &reader, Some(source_rows), &cache, memory).await?;
    let searches = &choice.searches;
    let count = |test: fn(&Search) -> bool| searches.iter().filter(|search| test(search)).count();
    // Each with the most source rows for which it is chosen.
    let mut chosen = Vec::new();
    if Prefilter::pays(plan, source_rows, table_rows) {
        chosen.push(("prefilter".to_string(), table_rows / 2));
    }
    if count(|search| matches!(search, Search::Summary(_))) > 0 {
        chosen.push(("key summaries".to_string(), choice.most_for_summaries));
    }
    if let Some(index) = &choice.key_index {
        chosen.push((format!("index {}", index.index.name()), index.most_lookups));
    }
    let narrows = choice.scope.is_some() || (plan.scope.is_some() && !plan.by_source.is_empty());
    let mut notes = Vec::new();
    if known.is_some() {
        notes.push(format!(
            "keys scanned: {} of {} fragments whole{}, {} of them to be summarized",
            count(|search| matches!(search, Search::Scan(_))),
            searches.len(),
            if narrows {
                " or as far as the scope reaches"
            } else {
                ""
            },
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
    let is_integer = |key: &usize| IntegerKeys::admits(table.working()[*key].data_type());
    if matches!(plan.keys.as_slice(), [key] if is_integer(key)) && known >= Some(LEAST_ROWS) {
        notes.push(
            "if the source's keys are distinct and dense, a lookup table replaces the join".into(),
        );
    }
    let scope = choice.scope.iter().map(|test| (test, "the scope"));
    let by_source = choice
        .by_source
        .iter()
        .map(|test| (test, "a by-source clause"));
    let tests = scope.chain(by_source);
    let tests = tests.map(|(test, user)| format!("index {} for {user}", test.index.name()));
    Ok(MatchExplanation {
        speed_ups: chosen
            .into_iter()
            .map(|(name, _)| name)
            .chain(tests)
            .collect(),
        notes,
        join: describe_join(plan, rows, memory.lanes)?,
    })
}

fn describe_join(plan: &Plan, rows: Precision<usize>, lanes: usize) -> Result<String> {
    fn input<R: RowId>(rows: Precision<usize>, partitions: usize) -> JoinInput<R> {
        JoinInput {
            rows,
            partitions,
            open: Box::new(|_| stream::empty().boxed()),
        }
    }
    let scans = plan
        .snapshot
        .fragments()
        .flat_map(FragmentScan::of_fragment)
        .count();
    let target = input(
        Precision::Inexact(plan.snapshot.physical_rows() as usize),
        scans.clamp(1, lanes),
    );
    let join = join::physical_plan(plan, input(rows, 1), target)?;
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
