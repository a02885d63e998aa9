//! The values that a clause writes.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, RecordBatch, StructArray, new_null_array,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::zip::zip;
use arrow::compute::{and, is_null};

use super::rows::ClauseBatch;
use crate::align::visible_child;
use crate::base::{Error, Result, bail, differing, show, unnamed};
use crate::plan::{Assignment, Plan, Value, target_columns};
use crate::storage::check_not_null;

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
        let stored = plan.snapshot.stored().field(set.column);
        let named = |error: Error| error.in_column(stored.name());
        let mut new = match &set.value {
            Value::Aligned(position) => rows.aligned(*position)?,
            Value::Computed(sql) => {
                let new = sql
                    .leading(&rows.inputs(plan, sql)?, rows.len(), shares)
                    .map_err(named)?;
                if new.len() < rows.len() {
                    rows = rows.slice(0, new.len());
                    values
                        .values_mut()
                        .for_each(|old| *old = old.slice(0, new.len()));
                }
                set.conversion.apply(&new).map_err(named)?
            }
        };
        if set.conversion.is_partial() && rows.addresses.is_some() {
            let mut steps = set.path.iter();
            let old = steps.try_fold(rows.old(set.column)?, |old, child| {
                visible_child(old.as_struct(), *child)
            });
            new = set.conversion.overlay(&new, &old?)?;
        }
        if !set.path.is_empty() {
            let whole = match (values.remove(&set.column), &rows.addresses) {
                (Some(so_far), _) => so_far,
                (None, Some(_)) => rows.old(set.column)?,
                (None, None) => {
                    new_null_array(plan.snapshot.working()[set.column].data_type(), rows.len())
                }
            };
            new = with_child(&whole, &set.path, new)?;
        }
        for absence in set
            .absences
            .iter()
            .filter(|own| rows.addresses.is_some() && rows.lacks(own))
        {
            if plan.snapshot.has_blob(set.column) {
                bail!(
                    UnsupportedTable,
                    "a source row lacks the blob column '{}', whose old value cannot be carried over; give it in \
                     every row, or pass a collection in which no row has it",
                    stored.name()
                );
            }
            let (old, absent) = (rows.old(set.column)?, rows.aligned(absence.aligned)?);
            new = keep_old((&new, &old), &absence.path, absent.as_boolean())?;
        }
        values.insert(set.column, new);
    }
    for (column, new) in &values {
        let stored = plan.snapshot.stored().field(*column);
        check_not_null(new, stored).map_err(|error| error.in_column(stored.name()))?;
    }
    Ok((rows, values))
}

/// Structs with `new` as their child at `path`. One that was NULL gets NULL in its other children.
fn with_child(whole: &ArrayRef, path: &[usize], new: ArrayRef) -> Result<ArrayRef> {
    let [child, below @ ..] = path else {
        return Ok(new);
    };
    let whole = whole.as_struct();
    let children = (0..whole.num_columns()).map(|position| visible_child(whole, position));
    let mut children = children.collect::<Result<Vec<_>>>()?;
    children[*child] = with_child(&children[*child], below, new)?;
    let fields = whole.fields().clone();
    Ok(Arc::new(StructArray::try_new(fields, children, None)?))
}

/// The new values, with the old ones of the child at `path` where that is NULL for an `absent` input.
fn keep_old(
    (new, old): (&ArrayRef, &ArrayRef),
    path: &[usize],
    absent: &BooleanArray,
) -> Result<ArrayRef> {
    let [child, below @ ..] = path else {
        return Ok(zip(&and(absent, &is_null(new)?)?, old, new)?);
    };
    let (fields, mut children, nulls) = new.as_struct().clone().into_parts();
    let old = visible_child(old.as_struct(), *child)?;
    children[*child] = keep_old((&children[*child], &old), below, absent)?;
    Ok(Arc::new(StructArray::try_new(fields, children, nulls)?))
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
    let Some(scope) = plan.write_scope() else {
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
