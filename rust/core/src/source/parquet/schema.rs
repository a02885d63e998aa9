//! The Arrow types of a file's INT96, INTERVAL and UUID columns.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, IntervalUnit, Schema, SchemaRef, TimeUnit};
use datafusion::parquet::basic::LogicalType;
use datafusion::parquet::schema::types::SchemaDescriptor;

use super::twelve_bytes::{is_int96, is_interval};
use crate::align::UUID;
use crate::base::{ANY_ZONE, marks};
use crate::source::format::{Leaf, Leaves};

const EXTENSION_TYPE_NAME_KEY: &str = "ARROW:extension:name";

/// The types of a file, and the leaves whose unit the file leaves open, each with its position.
pub(super) struct FileTypes {
    pub(super) schema: SchemaRef,
    pub(super) open_leaves: Vec<(usize, Leaf)>,
}

/// Corrects the types that the `parquet` crate has `inferred`.
///
/// An INT96 has the digits of nanoseconds and the range of microseconds, and no Arrow type has both.
/// It keeps a type that the writer recorded. Otherwise it has microseconds, unless it is in `nanos`.
pub(super) fn types(inferred: &Schema, stored: &SchemaDescriptor, nanos: &Leaves) -> FileTypes {
    let (mut position, mut open_leaves) = (0, Vec::new());
    let fields = inferred.fields().iter().map(|column| {
        let first = position;
        map_leaves(column, &mut |field| {
            let (stored, leaf) = (stored.column(position), position);
            position += 1;
            let kind = match field.data_type() {
                DataType::Dictionary(_, values) => values.as_ref(),
                other => other,
            };
            let changed = |kind| field.clone().with_data_type(kind);
            if is_interval(stored.self_type()) {
                return changed(DataType::Interval(IntervalUnit::MonthDayNano));
            }
            if stored.logical_type_ref() == Some(&LogicalType::Uuid) {
                return marks::with(field, EXTENSION_TYPE_NAME_KEY, UUID);
            }
            if !is_int96(stored.self_type()) {
                return field.clone();
            }
            if kind != &DataType::Timestamp(TimeUnit::Nanosecond, None) {
                return changed(kind.clone());
            }
            let name = (column.name().clone(), leaf - first);
            let unit = if nanos.contains(&name) {
                TimeUnit::Nanosecond
            } else {
                TimeUnit::Microsecond
            };
            open_leaves.push((leaf, name));
            let mut field = changed(DataType::Timestamp(unit, Some("UTC".into())));
            field
                .metadata_mut()
                .insert(ANY_ZONE.to_string(), String::new());
            field
        })
    });
    let schema = Schema::new_with_metadata(fields.collect::<Vec<_>>(), inferred.metadata().clone());
    FileTypes {
        schema: Arc::new(schema),
        open_leaves,
    }
}

/// Visits the leaves in the order in which Parquet stores them.
fn map_leaves(field: &Field, change: &mut impl FnMut(&Field) -> Field) -> FieldRef {
    use DataType::*;
    let kind = match field.data_type() {
        Struct(children) => Struct(
            children
                .iter()
                .map(|child| map_leaves(child, change))
                .collect(),
        ),
        List(item) => List(map_leaves(item, change)),
        LargeList(item) => LargeList(map_leaves(item, change)),
        ListView(item) => ListView(map_leaves(item, change)),
        LargeListView(item) => LargeListView(map_leaves(item, change)),
        FixedSizeList(item, size) => FixedSizeList(map_leaves(item, change), *size),
        Map(entries, sorted) => Map(map_leaves(entries, change), *sorted),
        _ => return Arc::new(change(field)),
    };
    Arc::new(field.clone().with_data_type(kind))
}
