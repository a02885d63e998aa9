//! Sorts the source columns that the table lacks into those to store and those that only steer.

use arrow::datatypes::Fields;

use super::spec::{ClauseRows, ClauseSpec, MergeSpec};
use crate::base::{ExtraColumns, Result, bail, marks, names};
use crate::expr::{Column, Planner, columns_read};
use crate::storage::Snapshot;

/// The source's columns that the table lacks, and that only the clauses, `latestBy` or the source's
/// own steps read, such as a change feed's `op`. A column that a clause sets, or reads as `target.`, is not among them.
pub(crate) fn control_columns(
    spec: &MergeSpec,
    snapshot: &Snapshot,
    source: &Fields,
    extra_columns: ExtraColumns,
    planner: &Planner,
) -> Result<Vec<usize>> {
    if !spec.keep_columns().is_empty() && extra_columns != ExtraColumns::Add {
        bail!(InvalidInput, "keepColumns needs evolveSchema(true)");
    }
    let mut kept = Vec::new();
    for name in spec.keep_columns() {
        kept.push(names::require(source, name, "the source")?);
    }
    kept.extend(
        names::bind(snapshot.working(), source)?
            .into_iter()
            .flatten(),
    );
    let mut control: Vec<_> = (0..source.len()).filter(|c| !kept.contains(c)).collect();
    if control.is_empty() {
        return Ok(control);
    }
    let is_optional = |column: &usize| marks::is_optional(&source[*column], extra_columns);
    let mut read: Vec<_> = control.iter().copied().filter(is_optional).collect();
    for name in spec.latest_by() {
        read.push(names::require(source, name, "the source")?);
    }
    if let Some(on) = &spec.on {
        let columns = columns_read(
            &on.sql,
            ClauseRows::Matched.sides(source, snapshot),
            planner,
        )?;
        read.extend(columns.into_iter().filter_map(|column| match column {
            Column::Source(column) => Some(column),
            Column::Target(_) => None,
        }));
    }
    for (name, _) in spec.clauses.iter().flat_map(ClauseSpec::values) {
        kept.extend(names::find(source, assigned_name(source, name)?)?);
    }
    let evolved = (extra_columns == ExtraColumns::Add)
        .then(|| snapshot.admit(source, extra_columns).ok())
        .flatten();
    for clause in &spec.clauses {
        for sql in clause.expressions() {
            let columns_in = |snapshot: &Snapshot| {
                columns_read(sql, clause.rows.sides(source, snapshot), planner)
            };
            // The table as it is comes first, since there a new column's bare name is not ambiguous.
            let (columns, table) = match (columns_in(snapshot), &evolved) {
                (Err(_), Some(evolved)) => (columns_in(evolved)?, evolved),
                (columns, _) => (columns?, snapshot),
            };
            let bound = names::bind(table.working(), source)?;
            for column in columns {
                match column {
                    Column::Source(column) => read.push(column),
                    Column::Target(column) => kept.extend(bound[column]),
                }
            }
        }
    }
    control.retain(|column| read.contains(column) && !kept.contains(column));
    Ok(control)
}

/// The column that a clause sets may be written with `target.` before it.
pub(crate) fn assigned_name<'a>(fields: &Fields, name: &'a str) -> Result<&'a str> {
    Ok(match names::find(fields, name)? {
        Some(_) => name,
        None => name.strip_prefix("target.").unwrap_or(name),
    })
}
