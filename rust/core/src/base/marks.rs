//! What a source says about its columns, in their metadata. None of it is stored.

use arrow::datatypes::{Field, Fields};

use super::names::ExtraColumns;

/// A UTC timestamp whose source does not say whether it has a zone.
pub(crate) const ANY_ZONE: &str = "lance-merge:any-zone";
/// Another name to which the column answers.
pub(crate) const ALIAS: &str = "lance-merge:alias";
/// The result of an expression, which is assigned as in SQL.
pub(crate) const COMPUTED: &str = "lance-merge:computed";
/// If the table lacks the column, it is left out.
pub(crate) const HELPER: &str = "lance-merge:helper";
/// The same, unless the call adds columns.
pub(crate) const FILTERED_ON: &str = "lance-merge:filtered-on";
/// The name of a file that lacks the column.
pub(crate) const LACKED_BY: &str = "lance-merge:lacked-by";

/// How the name of a column starts that holds a key which ON computes.
pub(crate) const COMPUTED_KEY: &str = "lance-merge:key:";

/// A hidden boolean column, true for rows that lack a value. It holds the names that lead to that
/// value, as a JSON list.
pub(crate) const ABSENT: &str = "lance-merge:absent";
/// A hidden list of text: for each value that the source could not give, its column and the reason.
pub(crate) const FAULTS: &str = "lance-merge:faults";
/// A hidden column of 64 bits, with each row's number in a source that can leave rows out.
pub(crate) const POSITION: &str = "lance-merge:position";

/// On the schema that a source is shown of the table: it may give its numbers wider types.
pub(crate) const WIDENS: &str = "lance-merge:widens";

pub(crate) fn is_mark(key: &str) -> bool {
    [ANY_ZONE, ALIAS, COMPUTED, HELPER, FILTERED_ON, LACKED_BY].contains(&key)
}

pub(crate) fn has(field: &Field, mark: &str) -> bool {
    field.metadata().contains_key(mark)
}

pub(crate) fn with(field: &Field, mark: &str, value: impl Into<String>) -> Field {
    let mut field = field.clone();
    field.metadata_mut().insert(mark.to_string(), value.into());
    field
}

pub(crate) fn is_hidden(field: &Field) -> bool {
    [ABSENT, FAULTS, POSITION]
        .iter()
        .any(|mark| has(field, mark))
}

/// The columns that a user knows of. They come before the hidden ones.
pub(crate) fn visible(source: &Fields) -> Fields {
    let columns = source.iter().take_while(|field| !is_hidden(field));
    columns.cloned().collect()
}

/// The path of the value whose absence this column tells.
pub(crate) fn absent_path(field: &Field) -> Option<Vec<String>> {
    let path: Vec<_> = serde_json::from_str(field.metadata().get(ABSENT)?).ok()?;
    (!path.is_empty()).then_some(path)
}

/// Whether a source column is left out, with no error, if the table lacks it.
pub(crate) fn is_optional(field: &Field, policy: ExtraColumns) -> bool {
    has(field, HELPER)
        || (has(field, FILTERED_ON) && policy != ExtraColumns::Add)
        // pandas stores an index that has no name under this one.
        || (field.name().starts_with("__index_level_") && field.name().ends_with("__"))
}
