//! Walks over nested types.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, TimeUnit};

use crate::base::{children, list_item, names};

/// Whether a type, or any type inside it, passes a test.
pub(super) fn holds(kind: &DataType, test: fn(&DataType) -> bool) -> bool {
    test(kind)
        || children(kind)
            .iter()
            .any(|child| holds(child.data_type(), test))
}

fn retyped(field: &FieldRef, kind: DataType) -> FieldRef {
    Arc::new(field.as_ref().clone().with_data_type(kind))
}

/// The units and zones of the timestamps in a type.
pub(super) fn timestamps(kind: &DataType) -> Vec<(TimeUnit, Option<Arc<str>>)> {
    match kind {
        DataType::Timestamp(unit, zone) => vec![(*unit, zone.clone())],
        other => children(other)
            .iter()
            .flat_map(|child| timestamps(child.data_type()))
            .collect(),
    }
}

/// The same type, with each timestamp in it replaced.
pub(super) fn with_timestamps(
    kind: &DataType,
    replace: &impl Fn(TimeUnit, &Option<Arc<str>>) -> DataType,
) -> DataType {
    use DataType::*;
    let inner = |field: &FieldRef| retyped(field, with_timestamps(field.data_type(), replace));
    match kind {
        Timestamp(unit, zone) => replace(*unit, zone),
        List(item) => List(inner(item)),
        LargeList(item) => LargeList(inner(item)),
        FixedSizeList(item, size) => FixedSizeList(inner(item), *size),
        Map(entries, sorted) => Map(inner(entries), *sorted),
        Struct(fields) => Struct(fields.iter().map(inner).collect()),
        other => other.clone(),
    }
}

/// A type that holds the values of two others, with struct children paired by name at every level.
/// `scalars` decides for types that are not nested.
pub(super) fn common(
    a: &DataType,
    b: &DataType,
    scalars: fn(&DataType, &DataType) -> Option<DataType>,
) -> Option<DataType> {
    use DataType::*;
    let both = |a: &FieldRef, b: &FieldRef| {
        let field = a.as_ref().clone();
        let field = field.with_nullable(a.is_nullable() || b.is_nullable());
        let kind = common(a.data_type(), b.data_type(), scalars)?;
        Some(Arc::new(field.with_data_type(kind)))
    };
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Timestamp(one, zone), Timestamp(other, other_zone)) => Timestamp(
            *one.max(other),
            super::time::common_zone([zone, other_zone]),
        ),
        (time @ Timestamp(..), Date32 | Date64) | (Date32 | Date64, time @ Timestamp(..)) => {
            time.clone()
        }
        (Struct(ours), Struct(theirs)) if ours.len() == theirs.len() => {
            let pairs = ours.iter().zip(names::bind(ours, theirs).ok()?);
            let fields = pairs.map(|(field, other)| both(field, &theirs[other?]));
            Struct(fields.collect::<Option<_>>()?)
        }
        (Map(entries, _), Map(other, _)) => {
            let (ours, theirs) = (children(entries.data_type()), children(other.data_type()));
            let pair = ours.iter().zip(&theirs).map(|(a, b)| both(a, b));
            Map(
                retyped(entries, Struct(pair.collect::<Option<_>>()?)),
                false,
            )
        }
        (FixedSizeList(item, size), FixedSizeList(other, same)) if size == same => {
            FixedSizeList(both(item, other)?, *size)
        }
        (LargeList(_), _) | (_, LargeList(_)) => LargeList(both(list_item(a)?, list_item(b)?)?),
        _ if a.is_nested() || b.is_nested() => List(both(list_item(a)?, list_item(b)?)?),
        _ => scalars(a, b)?,
    })
}
