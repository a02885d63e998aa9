//! The batches and partitions of one source must have the same columns. They may differ
//! in column order, nullability, metadata and the names of list items.

use std::sync::Arc;

use arrow::array::{Array, ArrayData, RecordBatch, make_array};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};

use crate::base::{Result, bail, children, with_schema};

/// Where each of the `wanted` columns lies in `given`, which must have them with the same types.
pub(super) fn locate(given: &Schema, wanted: &Schema) -> Result<Vec<usize>> {
    let columns = wanted.fields().iter().enumerate().map(|(position, field)| {
        let in_place = given.fields().get(position).filter(|found| found.name() == field.name());
        let Some((position, found)) = in_place.map(|found| (position, found)).or_else(|| given.fields().find(field.name())) else {
            bail!(InvalidInput, "the source's parts have different schemas: one lacks the column '{}'", field.name());
        };
        if !same_shape(found.data_type(), field.data_type()) {
            bail!(
                InvalidInput,
                "the source's parts have different schemas: column '{}' is {} in one and {} in another; write them with the same types",
                field.name(),
                field.data_type(),
                found.data_type()
            );
        }
        Ok(position)
    });
    columns.collect()
}

/// As [`locate`], where `given` must have no other columns.
pub(super) fn locate_all(given: &Schema, wanted: &Schema) -> Result<Vec<usize>> {
    locate(wanted, given)?;
    locate(given, wanted)
}

pub(super) fn same_shape(a: &DataType, b: &DataType) -> bool {
    use DataType::{FixedSizeList, LargeList, List, Map, Struct};
    let same_children = |a: &DataType, b: &DataType| {
        let (a, b) = (children(a), children(b));
        a.len() == b.len()
            && a.iter()
                .zip(&b)
                .all(|(a, b)| same_shape(a.data_type(), b.data_type()))
    };
    match (a, b) {
        (Struct(x), Struct(y)) => {
            x.iter().zip(y).all(|(x, y)| x.name() == y.name()) && same_children(a, b)
        }
        (Map(x, _), Map(y, _)) => same_children(x.data_type(), y.data_type()),
        (List(_), List(_)) | (LargeList(_), LargeList(_)) => same_children(a, b),
        (FixedSizeList(_, x), FixedSizeList(_, y)) => x == y && same_children(a, b),
        _ => a == b,
    }
}

/// The same buffers under a type of the same shape.
pub(super) fn relabel(data: ArrayData, kind: &DataType) -> Result<ArrayData> {
    if data.data_type() == kind {
        return Ok(data);
    }
    let relabelled = data
        .child_data()
        .iter()
        .zip(children(kind))
        .map(|(child, field)| relabel(child.clone(), field.data_type()));
    let relabelled = relabelled.collect::<Result<_>>()?;
    Ok(data
        .into_builder()
        .data_type(kind.clone())
        .child_data(relabelled)
        .build()?)
}

/// A batch that has exactly the columns of `schema`, put into that schema.
pub(super) fn same_columns(batch: RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    if batch.schema_ref().fields() == schema.fields() {
        return Ok(batch);
    }
    let columns = locate_all(batch.schema_ref(), schema)?
        .into_iter()
        .zip(schema.fields());
    let columns = columns.map(|(position, field)| {
        relabel(batch.column(position).to_data(), field.data_type()).map(make_array)
    });
    with_schema(
        Arc::clone(schema),
        columns.collect::<Result<_>>()?,
        batch.num_rows(),
    )
}

/// A schema that holds all parts.
pub(super) fn nullable(schema: &Schema) -> SchemaRef {
    Arc::new(Schema::new(
        schema
            .fields()
            .iter()
            .map(|field| relaxed(field, true))
            .collect::<Vec<_>>(),
    ))
}

/// A field whose children are nullable at every depth. Only final rows are held to NOT NULL.
pub fn relaxed(field: &Field, nullable: bool) -> FieldRef {
    Arc::new(
        field
            .clone()
            .with_data_type(relaxed_type(field.data_type()))
            .with_nullable(nullable),
    )
}

fn relaxed_type(kind: &DataType) -> DataType {
    match kind {
        DataType::List(item) => DataType::List(relaxed(item, true)),
        DataType::LargeList(item) => DataType::LargeList(relaxed(item, true)),
        DataType::ListView(item) => DataType::ListView(relaxed(item, true)),
        DataType::LargeListView(item) => DataType::LargeListView(relaxed(item, true)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(relaxed(item, true), *size),
        DataType::Struct(children) => {
            DataType::Struct(children.iter().map(|child| relaxed(child, true)).collect())
        }
        DataType::Map(entries, sorted) => DataType::Map(relaxed(entries, false), *sorted),
        DataType::Dictionary(keys, values) => {
            DataType::Dictionary(keys.clone(), Box::new(relaxed_type(values)))
        }
        other => other.clone(),
    }
}
