//! Chooses types that hold the values of all the versions, although a restore has narrowed a column.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Fields};

use crate::base::wider_number;

/// The `last` fields, each with the type of the `earlier` field of its name where that is wider.
pub(super) fn widest(last: &Fields, earlier: &Fields) -> Fields {
    let field = |own: &FieldRef| match earlier.find(own.name()) {
        Some((_, earlier)) => wider(own, earlier),
        None => Arc::clone(own),
    };
    last.iter().map(field).collect()
}

fn wider(last: &FieldRef, earlier: &FieldRef) -> FieldRef {
    use DataType::{FixedSizeList, LargeList, List, Map, Null, Struct};
    let kind = match (last.data_type(), earlier.data_type()) {
        (Null, _) => return Arc::new(earlier.as_ref().clone().with_name(last.name())),
        (Struct(own), Struct(other)) => Struct(widest(own, other)),
        (List(own), List(other)) => List(wider(own, other)),
        (LargeList(own), LargeList(other)) => LargeList(wider(own, other)),
        (FixedSizeList(own, size), FixedSizeList(other, _)) => {
            FixedSizeList(wider(own, other), *size)
        }
        (Map(own, sorted), Map(other, _)) => Map(wider(own, other), *sorted),
        (own, other) => match wider_number(own, other) {
            Ok(Some(wider)) => wider,
            Ok(None) | Err(_) => return Arc::clone(last),
        },
    };
    Arc::new(last.as_ref().clone().with_data_type(kind))
}
