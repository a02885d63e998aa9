//! Finds a merge's keys among the columns of the table and of the source.

use arrow::datatypes::{DataType, Fields};

use super::AddressedColumns;
use super::spec::ByAddress;
use super::spec::{ClauseAction, ClauseRows, MergeSpec};
use crate::base::{Result, bail, marks, names};
use crate::expr::{Planner, columns_read};
use crate::storage::{Snapshot, is_json, type_name};

/// Whether rows can be matched on a column of the table.
pub(super) fn is_scalar(table: &Snapshot, column: usize) -> bool {
    let field = &table.working()[column];
    !(field.data_type().is_nested()
        || field.data_type() == &DataType::Null
        || is_json(field)
        || table.has_blob(column))
}

/// The table's columns of these `names`, which were given in some `place`.
pub(super) fn key_columns(names: &[String], table: &Snapshot, place: &str) -> Result<Vec<usize>> {
    let mut keys = Vec::new();
    for name in names {
        let key = names::require(table.working(), name, "the table")
            .map_err(|error| error.during(place))?;
        if !is_scalar(table, key) {
            let kind = if table.has_blob(key) {
                "a blob".to_string()
            } else {
                type_name(&table.working()[key])
            };
            bail!(
                InvalidInput,
                "the key '{name}' is {kind}, but a key must be of a scalar type"
            );
        }
        if keys.contains(&key) {
            bail!(InvalidInput, "the key '{name}' is listed twice");
        }
        keys.push(key);
    }
    Ok(keys)
}

pub(super) fn addressed_columns(by: &ByAddress, table: &Snapshot) -> Result<AddressedColumns> {
    let positions = |columns: &[String]| {
        let position = |name: &String| names::require(table.working(), name, "the table");
        columns.iter().map(position).collect::<Result<_>>()
    };
    Ok(AddressedColumns {
        keys: positions(&by.keys)?,
        read: positions(&by.reads)?,
    })
}

/// The source's column for each of the table's `keys`.
pub(super) fn source_keys(
    spec: &MergeSpec,
    keys: &[usize],
    (source, table): (&Fields, &Snapshot),
    planner: &Planner,
) -> Result<Vec<usize>> {
    if let Some(on) = &spec.on {
        let sides = ClauseRows::Matched.sides(source, table);
        columns_read(&on.sql, sides, planner).map_err(|error| error.during("in ON"))?;
    }
    let (bound, mut inputs) = (names::bind(table.working(), source)?, Vec::new());
    let inserts_all = (spec.clauses.iter()).any(|own| own.action == ClauseAction::InsertAll);
    for (position, &key) in keys.iter().enumerate() {
        let name = table.working()[key].name();
        let input = match (&spec.on, bound[key]) {
            (Some(_), None) if inserts_all => bail!(
                InvalidInput,
                "INSERT * would leave the key '{name}' NULL, since the source has no column of that name; list \
                 the columns and their values, or give the source that column with withColumn"
            ),
            (Some(on), _) => names::require(source, &on.keys[position].column, "the source")?,
            (None, Some(input)) => input,
            (None, None) => bail!(
                InvalidInput,
                "the source has no key column '{name}'{}",
                names::suggestion(source.iter(), name)
            ),
        };
        if let Some(file) = source[input].metadata().get(marks::LACKED_BY) {
            let name = source[input].name();
            bail!(InvalidInput, "{file} has no key column '{name}'");
        }
        inputs.push(input);
    }
    Ok(inputs)
}
