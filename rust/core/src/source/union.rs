//! One schema for files whose own differ.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields};
use datafusion::logical_expr::type_coercion::binary::binary_numeric_coercion;

use super::same_schema::{relaxed, same_shape};
use crate::align::{Strictness, can_cast};
use crate::base::{Result, bail, children, list_item, marks, names, working_field};

/// The columns of the files so far, each with the first file that gave it a type.
#[derive(Default)]
pub(super) struct SchemaUnion {
    fields: Vec<Field>,
    typed_by: Vec<String>,
    first_file: Option<String>,
    last: Fields,
}

impl SchemaUnion {
    /// Adds a file's columns. Where no type holds all values of two, the `table`'s decides.
    pub(super) fn add(&mut self, file: &str, own: &Fields, table: &Fields) -> Result<()> {
        if self.first_file.is_some() && self.last == *own {
            return Ok(());
        }
        let bound = names::bind(&self.fields(), own).map_err(|error| error.during(file))?;
        for (column, bound) in bound.iter().enumerate() {
            let known = &self.fields[column];
            let Some(given) = bound.map(|position| &own[position]) else {
                self.fields[column] = marks::with(known, marks::LACKED_BY, file);
                continue;
            };
            let stored = names::find(table, known.name())?.map(|at| table[at].as_ref());
            let Some(mut common) = common_field(known, given, stored) else {
                bail!(
                    InvalidInput,
                    "the source's files have different schemas: column '{}' is {} in {} and {} in {file}; write them \
                     with types of one kind",
                    known.name(),
                    known.data_type(),
                    self.typed_by[column],
                    given.data_type()
                );
            };
            if known.data_type().is_null() {
                self.typed_by[column] = file.to_string();
                common.metadata_mut().extend(known.metadata().clone());
            }
            self.fields[column] = common;
        }
        for new in (0..own.len()).filter(|position| !bound.contains(&Some(*position))) {
            let new = relaxed(&own[new], true).as_ref().clone();
            let lacking = self.first_file.iter();
            let new = lacking.fold(new, |new, file| marks::with(&new, marks::LACKED_BY, file));
            self.fields.push(new);
            self.typed_by.push(file.to_string());
        }
        self.first_file.get_or_insert_with(|| file.to_string());
        self.last = own.clone();
        Ok(())
    }

    pub(super) fn fields(&self) -> Fields {
        self.fields.iter().cloned().collect()
    }
}

/// A field under the name of `a` that holds the values of both.
fn common_field(a: &Field, b: &Field, stored: Option<&Field>) -> Option<Field> {
    if same_shape(a.data_type(), b.data_type()) {
        return Some(a.clone());
    }
    let (a, b) = (working_field(a), working_field(b));
    let like = if a.data_type().is_null() { &b } else { &a };
    let kind = common_type(a.data_type(), b.data_type(), stored.map(Field::data_type))?;
    let common = like.as_ref().clone();
    Some(common.with_name(a.name()).with_data_type(kind))
}

fn common_type(a: &DataType, b: &DataType, stored: Option<&DataType>) -> Option<DataType> {
    use DataType::*;
    let inside = stored.map(children).unwrap_or_default();
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Struct(own), Struct(other)) => {
            let mut union = SchemaUnion::default();
            let inside = inside.into();
            union.add("", own, &inside).ok()?;
            union.add("", other, &inside).ok()?;
            Struct(union.fields())
        }
        (Map(own, sorted), Map(other, _)) => {
            let pairs = children(own.data_type()).into_iter();
            let pairs = pairs.zip(children(other.data_type())).map(|(own, other)| {
                Some(common_field(&own, &other, None)?.with_nullable(own.is_nullable()))
            });
            let entries = Struct(pairs.collect::<Option<Vec<_>>>()?.into());
            Map(Arc::new(Field::new(own.name(), entries, false)), *sorted)
        }
        _ if list_item(a).is_some() => {
            let stored = inside.first().map(AsRef::as_ref);
            let item = Arc::new(common_field(list_item(a)?, list_item(b)?, stored)?);
            match (a, b) {
                (FixedSizeList(_, own), FixedSizeList(_, other)) if own == other => {
                    FixedSizeList(item, *own)
                }
                _ => List(item),
            }
        }
        _ if !can_cast(a, b, Strictness::Column) => return None,
        // A double lacks some integers and decimals. pandas makes floats of integers if one is missing.
        _ if a.is_floating() != b.is_floating() => {
            let exact = stored.filter(|kind| kind.is_integer() || kind.is_decimal());
            exact.cloned().unwrap_or(Float64)
        }
        _ if a.is_numeric() => binary_numeric_coercion(a, b)?,
        (Timestamp(own, zone), Timestamp(other, _)) => Timestamp(*own.max(other), zone.clone()),
        (Time32(own) | Time64(own) | Duration(own), Time32(to) | Time64(to) | Duration(to)) => {
            if own < to {
                b.clone()
            } else {
                a.clone()
            }
        }
        (Date32 | Date64, _) => Date64,
        _ if a.is_string() => Utf8,
        _ => Binary,
    })
}
