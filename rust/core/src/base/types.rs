//! Working types, in which rows travel between the stages.
//!
//! A working type is a stored type with every level nullable and every encoding (dictionary, view,
//! run-end) unpacked. So batches from anywhere can be mixed, and only final rows meet NOT NULL.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields};

use super::error::{Result, bail};

const MAX_DEPTH: usize = 64;

/// A field with its working type.
pub(crate) fn working_field(field: &Field) -> FieldRef {
    Arc::new(
        field
            .clone()
            .with_data_type(working_type(field.data_type()))
            .with_nullable(true),
    )
}

fn working_type(stored: &DataType) -> DataType {
    match stored {
        DataType::Dictionary(_, values) => working_type(values),
        DataType::RunEndEncoded(_, values) => working_type(values.data_type()),
        DataType::Utf8View => DataType::Utf8,
        DataType::BinaryView => DataType::Binary,
        DataType::Decimal32(precision, scale) | DataType::Decimal64(precision, scale) => {
            DataType::Decimal128(*precision, *scale)
        }
        DataType::List(item) | DataType::ListView(item) => DataType::List(working_field(item)),
        DataType::LargeList(item) | DataType::LargeListView(item) => {
            DataType::LargeList(working_field(item))
        }
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(working_field(item), *size),
        DataType::Struct(children) => {
            DataType::Struct(children.iter().map(|c| working_field(c)).collect())
        }
        DataType::Map(entries, sorted) => {
            // Arrow itself demands that a map's entries and keys are not nullable.
            let pair = children(entries.data_type()).into_iter().enumerate();
            let pair =
                pair.map(|(i, child)| working_field(&child).as_ref().clone().with_nullable(i > 0));
            let entries = Field::new(entries.name(), DataType::Struct(pair.collect()), false);
            DataType::Map(Arc::new(entries), *sorted)
        }
        other => other.clone(),
    }
}

/// The type inside any dictionary or run-end encoding.
pub(crate) fn unpacked(kind: &DataType) -> &DataType {
    match kind {
        DataType::Dictionary(_, values) => unpacked(values),
        DataType::RunEndEncoded(_, values) => unpacked(values.data_type()),
        other => other,
    }
}

/// The child of any kind of list.
pub(crate) fn list_item(kind: &DataType) -> Option<&FieldRef> {
    match kind {
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::FixedSizeList(item, _) => Some(item),
        _ => None,
    }
}

pub(crate) fn children(kind: &DataType) -> Vec<FieldRef> {
    match unpacked(kind) {
        DataType::Struct(children) => children.to_vec(),
        DataType::Map(entries, _) => vec![Arc::clone(entries)],
        DataType::Union(children, _) => children
            .iter()
            .map(|(_, child)| Arc::clone(child))
            .collect(),
        other => list_item(other).cloned().into_iter().collect(),
    }
}

/// Refuses a schema so deep that walking it could overflow a stack.
pub(crate) fn check_depth(fields: &Fields, owner: &str) -> Result<()> {
    for column in fields {
        let mut level = children(column.data_type());
        for _ in 1..MAX_DEPTH {
            level = level
                .iter()
                .flat_map(|field| children(field.data_type()))
                .collect();
        }
        if !level.is_empty() {
            bail!(
                InvalidInput,
                "column '{}' of {owner} is nested more than {MAX_DEPTH} levels deep",
                column.name()
            );
        }
    }
    Ok(())
}
