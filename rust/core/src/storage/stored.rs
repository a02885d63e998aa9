//! Turns final rows from their working types into the table's, and enforces NOT NULL.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StructArray, make_array};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, SchemaRef};
use lance_arrow::FieldExt;

use super::storable::{has_not_null, has_packed_struct};
use crate::base::{Lists, Result, bail, children, error, with_schema};

/// The `columns` in the types of `schema`. Fails on a value that such a column cannot hold.
pub(crate) fn to_stored(columns: &[ArrayRef], schema: &SchemaRef) -> Result<RecordBatch> {
    to_stored_with(columns, schema, &mut |_, _, _| Ok(None))
}

/// Given a field's values, its stored type and its path, may take over from the plain cast.
type Encoder<'a> = dyn FnMut(&ArrayRef, &DataType, &str) -> Result<Option<ArrayRef>> + 'a;

pub(super) fn to_stored_with(
    columns: &[ArrayRef],
    schema: &SchemaRef,
    encoder: &mut Encoder<'_>,
) -> Result<RecordBatch> {
    let stored = columns.iter().zip(schema.fields()).map(|(array, field)| {
        store(array, field, field.name(), None, encoder)
            .map_err(|error| error.in_column(field.name()))
    });
    with_schema(
        Arc::clone(schema),
        stored.collect::<Result<_>>()?,
        columns.first().map_or(0, Array::len),
    )
}

/// `parent` marks the slots that exist: the others lie under a NULL struct.
fn store(
    array: &ArrayRef,
    field: &Field,
    path: &str,
    parent: Option<&NullBuffer>,
    encoder: &mut Encoder<'_>,
) -> Result<ArrayRef> {
    check_own_nulls(array, field, path, parent)?;
    let kind = field.data_type();
    match kind {
        _ if array.data_type() == kind && !has_packed_struct(field) => Ok(Arc::clone(array)),
        DataType::Struct(fields) => {
            let present = NullBuffer::union(parent, array.nulls());
            let columns = array
                .as_struct()
                .columns()
                .iter()
                .zip(fields)
                .map(|(child, own)| {
                    let path = format!("{path}.{}", own.name());
                    let child = store(child, own, &path, present.as_ref(), encoder)?;
                    match field.is_packed_struct() {
                        true => unmasked(child, present.as_ref()),
                        false => Ok(child),
                    }
                });
            let columns = columns.collect::<Result<_>>()?;
            Ok(Arc::new(StructArray::try_new_with_length(
                fields.clone(),
                columns,
                present,
                array.len(),
            )?))
        }
        DataType::List(_)
        | DataType::LargeList(_)
        | DataType::FixedSizeList(..)
        | DataType::Map(..) => {
            let lists = Lists::of(array)?;
            let items = store(
                &lists.items,
                &children(kind)[0],
                &format!("{path}[]"),
                None,
                encoder,
            )?;
            lists.rebuild(kind, items)
        }
        _ => match encoder(array, kind, path)? {
            Some(encoded) => Ok(encoded),
            None => cast(array, kind)
                .map_err(|cause| error!(InvalidInput, "column '{path}' is {kind}: {cause}")),
        },
    }
}

/// Fails if working values have a NULL, at any depth, where their stored `column` allows none.
pub(crate) fn check_not_null(array: &ArrayRef, column: &Field) -> Result<()> {
    fn check(
        array: &ArrayRef,
        field: &Field,
        path: &str,
        parent: Option<&NullBuffer>,
    ) -> Result<()> {
        check_own_nulls(array, field, path, parent)?;
        let inside = children(field.data_type()).into_iter().enumerate();
        for (position, child) in inside.filter(|(_, child)| has_not_null(child)) {
            match array.as_struct_opt() {
                Some(own) => {
                    let present = NullBuffer::union(parent, own.nulls());
                    let path = format!("{path}.{}", child.name());
                    check(own.column(position), &child, &path, present.as_ref())?;
                }
                None => check(&Lists::of(array)?.items, &child, &format!("{path}[]"), None)?,
            }
        }
        Ok(())
    }
    check(array, column, column.name(), None)
}

fn check_own_nulls(
    array: &ArrayRef,
    field: &Field,
    path: &str,
    parent: Option<&NullBuffer>,
) -> Result<()> {
    if !field.is_nullable()
        && array
            .logical_nulls()
            .is_some_and(|nulls| !are_hidden(&nulls, parent))
    {
        bail!(
            InvalidInput,
            "column '{path}' is NOT NULL, but a row would have NULL in it"
        );
    }
    Ok(())
}

/// Whether all `nulls`, if there are any, lie under NULL structs.
fn are_hidden(nulls: &NullBuffer, parent: Option<&NullBuffer>) -> bool {
    nulls.null_count() == 0 || parent.is_some_and(|parent| parent.contains(nulls))
}

/// Drops the validity of a packed struct's child if it says nothing. Lance reads such a child with
/// one, and writes it only without.
fn unmasked(child: ArrayRef, present: Option<&NullBuffer>) -> Result<ArrayRef> {
    match child.nulls() {
        Some(nulls) if are_hidden(nulls, present) && !child.data_type().is_nested() => Ok(
            make_array(child.to_data().into_builder().nulls(None).build()?),
        ),
        _ => Ok(child),
    }
}
