//! The values that a clause writes.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch, new_null_array};
use arrow::buffer::BooleanBuffer;

use super::rows::ClauseBatch;
use crate::base::{Result, bail, differing, show, unnamed};
use crate::plan::{Assignment, Plan, Value, target_columns};

/// New values, by the table's column.
type Assigned = BTreeMap<usize, ArrayRef>;

/// Evaluates the assignments for the leading `rows` whose values fit in memory together.
pub(super) fn assign(
    plan: &Plan,
    assignments: &[Assignment],
    mut rows: ClauseBatch,
) -> Result<(ClauseBatch, Assigned)> {
    let is_computed = |set: &&Assignment| matches!(set.value, Value::Computed(_));
    let shares = assignments.iter().filter(is_computed).count();
    let mut values = Assigned::new();
    for set in assignments {
        let mut new = match &set.value {
            Value::Aligned(position) => rows.aligned(*position)?,
            Value::Computed(sql) => {
                let new = sql.leading(&rows.inputs(plan, sql)?, rows.len(), shares)?;
                if new.len() < rows.len() {
                    rows = rows.slice(0, new.len());
                    values
                        .values_mut()
                        .for_each(|old| *old = old.slice(0, new.len()));
                }
                set.conversion.apply(&new)?
            }
        };
        if set.conversion.is_partial() && rows.addresses.is_some() {
            new = set.conversion.overlay(&new, &rows.old(set.column)?)?;
        }
        values.insert(set.column, new);
    }
    Ok((rows, values))
}

/// The rows, and their values in the plan's inserted columns.
pub(super) fn inserted_values(
    plan: &Plan,
    rows: ClauseBatch,
    values: &Assigned,
) -> Result<(ClauseBatch, RecordBatch)> {
    let value = |column: usize| match values.get(&column) {
        Some(value) => Arc::clone(value),
        None => new_null_array(plan.snapshot.working()[column].data_type(), rows.len()),
    };
    check_scope(plan, &rows, |column| Ok(value(column)))?;
    let values = unnamed(plan.inserted().into_iter().map(value).collect(), rows.len())?;
    Ok((rows, values))
}

/// The rows that are not skipped as unchanged, and their values in the plan's updated columns.
pub(super) fn updated_values(
    plan: &Plan,
    assignments: &[Assignment],
    mut rows: ClauseBatch,
    values: Assigned,
) -> Result<(ClauseBatch, RecordBatch)> {
    let skips = plan.spec.skip_unchanged();
    let mut changed = BooleanBuffer::new_unset(rows.len());
    for set in assignments.iter().filter(|set| skips && !set.is_same_key) {
        changed = &changed | &differing(&values[&set.column], &rows.old(set.column)?)?;
    }
    rows.target.extend(values);
    if skips {
        rows = rows.filter(&BooleanArray::new(changed, None))?;
    }
    if rows.len() > 0 {
        check_scope(plan, &rows, |column| rows.old(column))?;
    }
    let columns = plan.updated().into_iter().map(|column| rows.old(column));
    let values = unnamed(columns.collect::<Result<_>>()?, rows.len())?;
    Ok((rows, values))
}

/// `value` gives a column of the rows as they would be written.
fn check_scope(
    plan: &Plan,
    rows: &ClauseBatch,
    value: impl Fn(usize) -> Result<ArrayRef>,
) -> Result<()> {
    let Some(scope) = &plan.scope else {
        return Ok(());
    };
    let columns = target_columns(scope);
    let inputs = columns
        .iter()
        .map(|&column| value(column))
        .collect::<Result<Vec<_>>>()?;
    let outside = !scope.holds(inputs.clone(), rows.len())?.values();
    let Some(row) = outside.set_indices().next() else {
        return Ok(());
    };
    let values = columns.iter().zip(&inputs).map(|(&column, values)| {
        format!(
            ", with {} = {}",
            plan.snapshot.working()[column].name(),
            show(values, row)
        )
    });
    let key = rows
        .source_keys(plan)
        .map(|keys| format!(" for the key {}", plan.show_key(&keys, row)));
    bail!(
        InvalidInput,
        "the merge would write a row outside its scope{}{}",
        key.unwrap_or_default(),
        values.collect::<String>()
    )
}
