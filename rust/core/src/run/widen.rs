//! The steps that `widenTypes` puts before the stages. A call is planned on the wider types first,
//! so that nothing is written for one that is refused.

use std::sync::Arc;

use arrow::datatypes::Fields;
use futures::FutureExt;

use super::execution::Execution;
use crate::base::{Result, marks, wider_number};
use crate::expr::{Column, now};
use crate::plan::{Action, MergeSpec, Plan, Value};
use crate::storage::Snapshot;
use crate::write::write_widened;

/// What a call needs of its widened columns.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WidenFor {
    /// Only their values.
    DryRun,
    /// Their indices too.
    Commit,
    /// Only indices without rows.
    Overwrite,
}

impl Execution {
    /// The table to plan a call on, given the `source`'s columns if it has any.
    pub(super) async fn widen(&self, base: &Snapshot, source: Option<&Fields>) -> Result<Snapshot> {
        match source.filter(|_| self.settings.widen_types) {
            Some(source) => base.widened(&marks::visible(source)).boxed().await,
            None => Ok(base.clone()),
        }
    }

    /// Binds a merge to the `source`'s columns, and to `base` with any wider types.
    pub(super) async fn plan(
        &self,
        spec: &Arc<MergeSpec>,
        base: &Snapshot,
        source: Option<&Fields>,
    ) -> Result<Arc<Plan>> {
        let (table, extra_columns) = (self.widen(base, source).await?, self.settings.extra_columns);
        let plan = Plan::new(spec, &table, source, extra_columns, self.planner(now())).await?;
        if self.settings.widen_types
            && let Some(wider) = widened_by_assignments(&plan, table.working())?
        {
            let table = self.widen(base, Some(&wider)).await?;
            return Plan::new(spec, &table, source, extra_columns, self.planner(now())).await;
        }
        Ok(plan)
    }

    /// Writes what the `planned` table, which may widen `base`, lacks so far.
    pub(super) async fn fill_widened(
        &self,
        base: &Snapshot,
        planned: &Snapshot,
        purpose: WidenFor,
    ) -> Result<Snapshot> {
        let mut table = planned.clone();
        if table.widened_columns().is_empty() {
            return Ok(table);
        }
        if purpose != WidenFor::Overwrite {
            let writer = self.file_writer(&table);
            table = write_widened(base, &writer).boxed().await?;
        }
        if purpose == WidenFor::DryRun {
            return Ok(table);
        }
        let (writer, keeps_rows) = (self.file_writer(&table), purpose == WidenFor::Commit);
        // Lance writes an index in tasks of its own, so only a build that has ended can be removed.
        let build = async move { writer.rebuild_widened_indices(keeps_rows).boxed().await };
        self.resources.tasks.spawn_to_end(build).await
    }

    /// As [`Self::fill_widened`], for the table of a merge's `plan`.
    pub(super) async fn fill_plan(
        &self,
        base: &Snapshot,
        mut plan: Arc<Plan>,
        purpose: WidenFor,
    ) -> Result<Arc<Plan>> {
        if !plan.snapshot.widened_columns().is_empty() {
            let filled = self.fill_widened(base, &plan.snapshot, purpose).await?;
            let plan = Arc::make_mut(&mut plan);
            if let Some(scope) = &mut plan.source_scope {
                Arc::make_mut(scope).snapshot = filled.clone();
            }
            plan.snapshot = filled;
        }
        Ok(plan)
    }
}

/// The `table`'s columns, if a clause sets some of them to wider numbers of another name in the source.
fn widened_by_assignments(plan: &Plan, table: &Fields) -> Result<Option<Fields>> {
    let mut columns = table.to_vec();
    for clause in plan.matched.iter().chain(&plan.not_matched) {
        let Action::Write(assignments) = &clause.action else {
            continue;
        };
        for set in assignments.iter().filter(|set| set.path.is_empty()) {
            if let Value::Computed(value) = &set.value
                && value.is_column
                && matches!(*value.columns, [Column::Source(_)])
                && let Some(column) = columns.get_mut(set.column)
            {
                let context = format!("widenTypes cannot widen '{}'", column.name());
                let wider = wider_number(column.data_type(), value.result.data_type());
                if let Some(wider) = wider.map_err(|refusal| refusal.during(context))? {
                    Arc::make_mut(column).set_data_type(wider);
                }
            }
        }
    }
    Ok((*columns != **table).then(|| columns.into()))
}
