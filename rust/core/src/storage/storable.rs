//! The types that Lance can store, and those that it is not trusted with.

use arrow::datatypes::{DataType, Field};
use lance_arrow::FieldExt;

use crate::base::{Error, Result, bail, children};

/// Whether `test` holds for a field, or for one at any depth inside it.
fn any_field(field: &Field, test: &impl Fn(&Field) -> bool) -> bool {
    test(field)
        || children(field.data_type())
            .iter()
            .any(|child| any_field(child, test))
}

pub(super) fn has_vectors(column: &Field) -> bool {
    any_field(column, &|field| {
        matches!(field.data_type(), DataType::FixedSizeList(..))
    })
}

/// Refuses a name with which Lance would write a new column, and then fail to scan the table.
pub(crate) fn check_column_name(name: &str) -> Result<()> {
    if name.is_empty() || name.contains('`') {
        bail!(
            InvalidInput,
            "Lance cannot read a column named '{name}'; give it a name that is not empty and has no backtick"
        );
    }
    Ok(())
}

/// Refuses, by name, a new column of a type that Lance has no form for.
pub(crate) fn check_storable(field: &Field) -> Result<()> {
    let is_vector_of_text = |field: &Field| {
        use DataType::{Binary, FixedSizeList, LargeBinary, LargeUtf8, Utf8};
        matches!(field.data_type(), FixedSizeList(item, _)
            if matches!(item.data_type(), Utf8 | LargeUtf8 | Binary | LargeBinary))
    };
    let refusal = format!("Lance cannot store the column '{}'", field.name());
    if any_field(field, &is_vector_of_text) {
        bail!(
            InvalidInput,
            "{refusal}: it has a fixed-size list of text or bytes; make that an ordinary list"
        );
    }
    let stored = lance::datatypes::Field::try_from(field).map_err(Error::from);
    stored.map(drop).map_err(|error| error.during(refusal))
}

/// Whether a column has a layout that Lance writes without complaint in cases that it cannot read.
pub(crate) fn is_unusual(column: &Field) -> bool {
    any_field(column, &|field| {
        let mut settings = field.metadata().keys();
        settings.any(|key| key == "packed" || key.starts_with("lance-encoding:"))
            || match field.data_type() {
                DataType::FixedSizeList(item, _) => !item.data_type().is_primitive(),
                DataType::FixedSizeBinary(width) => *width == 0,
                DataType::Struct(children) => children.is_empty(),
                other => dictionary_capacity(other).is_some(),
            }
    })
}

/// How many values a dictionary of this type can hold, if a file can exhaust that. One index stays
/// free, since file version 2.0 gives it to NULL.
pub(crate) fn dictionary_capacity(kind: &DataType) -> Option<usize> {
    let DataType::Dictionary(index, _) = kind else {
        return None;
    };
    match **index {
        DataType::Int8 => Some(i8::MAX as usize),
        DataType::UInt8 => Some(u8::MAX.into()),
        DataType::Int16 => Some(i16::MAX as usize),
        DataType::UInt16 => Some(u16::MAX.into()),
        _ => None,
    }
}

/// Whether a type has, at any depth, a struct with a field below it that passes `test`.
fn any_in_struct(kind: &DataType, test: &impl Fn(&DataType) -> bool) -> bool {
    children(kind).iter().any(|child| match kind {
        DataType::Struct(_) => any_field(child, &|field| test(field.data_type())),
        _ => any_in_struct(child.data_type(), test),
    })
}

/// Whether a type has a list or a map inside a struct.
pub(crate) fn has_list_in_struct(kind: &DataType) -> bool {
    use DataType::{LargeList, List, Map};
    any_in_struct(kind, &|kind| {
        matches!(kind, List(_) | LargeList(_) | Map(..))
    })
}

/// Whether a type has a boolean inside a struct. Lance fails to write a slice of those.
pub(crate) fn has_boolean_in_struct(kind: &DataType) -> bool {
    any_in_struct(kind, &|kind| *kind == DataType::Boolean)
}

/// Whether a column has, at any depth, a dictionary with indices of 8 or 16 bits.
pub(crate) fn has_small_dictionary(column: &Field) -> bool {
    any_field(column, &|field| {
        dictionary_capacity(field.data_type()).is_some()
    })
}

/// Whether a column has a dictionary at any depth.
pub(crate) fn has_dictionary(column: &Field) -> bool {
    any_field(column, &|field| {
        matches!(field.data_type(), DataType::Dictionary(..))
    })
}

/// Whether a column is NOT NULL at any depth.
pub(crate) fn has_not_null(column: &Field) -> bool {
    any_field(column, &|field| !field.is_nullable())
}

/// Whether a column has, at any depth, a struct whose children are stored as one value.
pub(crate) fn has_packed_struct(column: &Field) -> bool {
    any_field(column, &Field::is_packed_struct)
}
