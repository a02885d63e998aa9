//! The columns that folders name, as `day=2025-01-01` does.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, StringArray, new_null_array};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef, Fields};

use super::listing::Listed;
use crate::align::{Conversion, Strictness};
use crate::base::{Result, error, marks, names, working_field};
use crate::expr::{Planner, holds_in_part};

/// What Hive, Spark, pyarrow, Polars and DuckDB name the folder of NULL.
const NULL_NAME: &str = "__HIVE_DEFAULT_PARTITION__";

pub(super) fn unescaped(name: &str) -> Option<String> {
    let text = percent_encoding::percent_decode_str(name).decode_utf8();
    text.ok().map(String::from)
}

/// A folder's column and value.
pub(super) fn folder_value(name: &str) -> Option<(String, Option<String>)> {
    let (column, value) = name.split_once('=').filter(|(name, _)| !name.is_empty())?;
    let text = |name: &str| unescaped(name).unwrap_or_else(|| name.to_string());
    Some((text(column), (value != NULL_NAME).then(|| text(value))))
}

/// The columns that the folders above `files` name. Each has the type that a `sample` of the files or
/// else the `table` gives it, or else the first of integer, date and text that keeps all its values.
pub(super) fn folder_fields(
    files: &[Arc<Listed>],
    sample: &Fields,
    table: &Fields,
) -> Result<Fields> {
    let mut columns: Vec<(&str, bool, Vec<&str>)> = Vec::new();
    for (is_inside, name, value) in files.iter().flat_map(|file| &file.folder_values) {
        let known = columns.iter().position(|(known, ..)| known == name);
        let at = known.unwrap_or_else(|| {
            columns.push((name, false, Vec::new()));
            columns.len() - 1
        });
        columns[at].1 |= is_inside;
        columns[at].2.extend(value.as_deref());
    }
    let fields = columns.into_iter().map(|(name, is_inside, values)| {
        let typed = |fields: &Fields| -> Result<_> {
            let found = names::find(fields, name)?.map(|at| working_field(&fields[at]));
            Ok(found.map(|field| field.data_type().clone()))
        };
        let kind = typed(sample)?.or(typed(table)?);
        let kind = kind.filter(|kind| !kind.is_null() && !kind.is_nested());
        let field = Field::new(name, kind.unwrap_or_else(|| inferred(values)), true);
        Ok(match is_inside {
            true => field,
            false => marks::with(&field, marks::HELPER, ""),
        })
    });
    fields.collect()
}

fn inferred(values: Vec<&str>) -> DataType {
    let text: ArrayRef = Arc::new(StringArray::from(values));
    let keeps = |kind: &DataType| {
        let back = cast(&text, kind).and_then(|typed| cast(&typed, &DataType::Utf8));
        !text.is_empty() && back.is_ok_and(|back| *back == *text)
    };
    let kinds = [DataType::Int64, DataType::Date32];
    kinds.into_iter().find(keeps).unwrap_or(DataType::Utf8)
}

/// The one value that a folder above `file` gives the column `field`, if one does.
pub(super) fn value_of(file: &Listed, field: &Field) -> Result<Option<ArrayRef>> {
    let mut named = file.folder_values.iter().rev();
    let lower = field.name().to_lowercase();
    let Some((.., text)) = named.find(|(_, name, _)| name.to_lowercase() == lower) else {
        return Ok(None);
    };
    let Some(text) = text else {
        return Ok(Some(new_null_array(field.data_type(), 1)));
    };
    let value = parsed(text, field).ok_or_else(|| {
        let (name, kind) = (field.name(), field.data_type());
        error!(
            InvalidInput,
            "{}: column '{name}' is {kind}, and cannot hold its folder's value '{text}' unchanged",
            file.name
        )
        .in_column(name)
    });
    value.map(Some)
}

fn parsed(text: &str, field: &Field) -> Option<ArrayRef> {
    let (kind, values) = (
        field.data_type(),
        Arc::new(StringArray::from(vec![text])) as _,
    );
    if kind.is_temporal() {
        let from = Field::new("", DataType::Utf8, true);
        let conversion = Conversion::new(&from, field, Strictness::Expression).ok()?;
        return conversion.apply(&values).ok();
    }
    if let DataType::Decimal128(_, scale) | DataType::Decimal256(_, scale) = kind {
        let (_, fraction) = text.split_once('.').unwrap_or_default();
        if fraction.trim_end_matches('0').len() > (*scale).max(0) as usize {
            return None;
        }
    }
    // pandas turns integers into floats if one is missing.
    let whole = text.strip_suffix(".0").filter(|_| kind.is_integer());
    let strict = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    cast_with_options(
        &StringArray::from(vec![whole.unwrap_or(text)]),
        kind,
        &strict,
    )
    .ok()
}

/// Which `files` may hold rows that pass all `filters`, going by their folders' `fields` alone.
pub(super) fn may_pass(
    files: &[Arc<Listed>],
    fields: &Fields,
    filters: &[String],
    planner: &Planner,
) -> BooleanArray {
    // A column that some folder does not give says nothing here. Reading the file reports any fault.
    let column = |field: &FieldRef| {
        let values = files.iter().map(|file| value_of(file, field).ok()?);
        let values = values.collect::<Option<Vec<_>>>()?;
        let values: Vec<&dyn Array> = values.iter().map(AsRef::as_ref).collect();
        Some((Arc::clone(field), arrow::compute::concat(&values).ok()?))
    };
    let (fields, values): (Vec<_>, Vec<_>) = fields.iter().filter_map(column).unzip();
    holds_in_part(filters, (&fields.into(), &values), files.len(), planner)
}
