//! Converts arrays into a working type, at every depth, without changing a value.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, StringArray, StructArray, new_null_array,
};
use arrow::compute::{cast, nullif};
use arrow::datatypes::{DataType, Field, Fields};
use uuid::Uuid;

use super::scalar::{Strictness, can_cast, cast_exactly, is_bytes, is_text, parse_json};
use crate::base::{
    ANY_ZONE, Error, Lists, Result, bind, children, error, list_item, show, unpacked, wider_number,
};
use crate::storage::{JsonValues, is_json_field, type_name};

/// Arrow's name for the type of UUIDs.
pub(crate) const UUID: &str = "arrow.uuid";

/// How to convert the values of one field, worked out once from the types.
#[derive(Debug)]
pub(crate) struct Conversion {
    path: String,
    from: String,
    to: Field,
    packed: bool,
    step: Step,
}

#[derive(Debug)]
enum Step {
    Same,
    Cast(Strictness),
    ParseJson,
    PrintJson(Field),
    PrintUuid,
    Items(Box<Conversion>),
    /// For each child of the result, the source child that supplies it.
    Children(Vec<Option<(usize, Conversion)>>),
    /// Plain bytes for the `data` child of a blob.
    Blob(Box<Conversion>),
    /// The types have no values in common but NULL.
    Impossible,
}

impl Conversion {
    pub(crate) fn new(from: &Field, to: &Field, strictness: Strictness) -> Result<Self> {
        Self::at(to.name().clone(), from, to, strictness)
    }

    fn at(path: String, from: &Field, to: &Field, strictness: Strictness) -> Result<Self> {
        let child = |from: &Field, to: &Field| {
            Self::at(format!("{path}.{}", to.name()), from, to, strictness)
        };
        let (source, target) = (unpacked(from.data_type()), to.data_type());
        let step = match (source, target) {
            _ if is_json_field(to) && is_text(source) => Step::ParseJson,
            _ if is_json_field(from) && is_text(target) => Step::PrintJson(from.clone()),
            _ if is_json_field(to) != is_json_field(from) => Step::Impossible,
            (DataType::FixedSizeBinary(16), _)
                if is_text(target) && from.extension_type_name() == Some(UUID) =>
            {
                Step::PrintUuid
            }
            _ if source == target => Step::Same,
            (_, DataType::Timestamp(..)) if from.metadata().contains_key(ANY_ZONE) => {
                Step::Cast(Strictness::Expression)
            }
            (DataType::Struct(given), DataType::Struct(wanted)) => {
                let bound = bind(wanted, given)
                    .map_err(|error| error.during(format!("in column '{path}'")))?;
                let steps = bound.into_iter().zip(wanted).map(|(position, field)| {
                    position
                        .map(|position| Ok((position, child(&given[position], field)?)))
                        .transpose()
                });
                Step::Children(steps.collect::<Result<_>>()?)
            }
            (DataType::Map(given, _), DataType::Map(wanted, _)) => {
                let pairs = children(given.data_type())
                    .into_iter()
                    .zip(children(wanted.data_type()))
                    .enumerate();
                let steps =
                    pairs.map(|(position, (from, to))| Ok(Some((position, child(&from, &to)?))));
                let step = Step::Children(steps.collect::<Result<_>>()?);
                let entries = Self {
                    path: path.clone(),
                    from: type_name(given),
                    to: wanted.as_ref().clone(),
                    packed: false,
                    step,
                };
                Step::Items(Box::new(entries))
            }
            (_, DataType::Struct(parts))
                if is_bytes(source) && to.extension_type_name() == Some("lance.blob.v2") =>
            {
                Step::Blob(Box::new(child(from, &parts[0])?))
            }
            _ => match (list_item(source), list_item(target)) {
                (Some(given), Some(wanted)) => Step::Items(Box::new(Self::at(
                    format!("{path}[]"),
                    given,
                    wanted,
                    if is_rounded(given, target) {
                        Strictness::Expression
                    } else {
                        strictness
                    },
                )?)),
                _ if can_cast(source, target, strictness) => Step::Cast(strictness),
                _ => Step::Impossible,
            },
        };
        Ok(Self {
            path,
            from: type_name(from),
            to: to.clone(),
            packed: source != from.data_type(),
            step,
        })
    }

    /// Fails if no value but NULL could ever be converted.
    pub(crate) fn check_possible(&self) -> Result<()> {
        match self.step {
            Step::Impossible if self.from != DataType::Null.to_string() => Err(error!(
                InvalidInput,
                "column '{}' is {}, and cannot hold a value of type {}",
                self.path,
                type_name(&self.to),
                self.from
            )),
            _ => Ok(()),
        }
    }

    pub(crate) fn apply(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let to = self.to.data_type();
        let array = &unpack(array)?;
        let checked = match &self.step {
            _ if array.data_type() == &DataType::Null => Ok(new_null_array(to, array.len())),
            Step::Same => Ok(Arc::clone(array)),
            Step::Cast(strictness) => cast_exactly(array, to, *strictness)?,
            Step::ParseJson => parse_json(array)?,
            Step::PrintJson(field) => {
                let json = JsonValues::try_new(field, array)
                    .ok_or_else(|| error!(Internal, "not a JSON column"))?;
                Ok(cast(&json.to_text(), to)?)
            }
            Step::PrintUuid => {
                let text = |bytes| Some(Uuid::from_slice(bytes?).ok()?.to_string());
                let text: StringArray = array.as_fixed_size_binary().iter().map(text).collect();
                Ok(cast(&text, to)?)
            }
            Step::Impossible => {
                let first = (0..array.len()).find(|&row| array.is_valid(row));
                first.map_or_else(|| Ok(new_null_array(to, array.len())), Err)
            }
            Step::Items(items) => {
                let lists = Lists::of(array)?;
                let size = if let DataType::FixedSizeList(_, size) = to {
                    Some(*size as usize)
                } else {
                    None
                };
                match size.and_then(|size| lists.row_of_other_length(size)) {
                    Some(row) => Err(row),
                    None => {
                        let converted = items.apply(&lists.items)?;
                        Ok(lists.rebuild(to, converted)?)
                    }
                }
            }
            Step::Children(steps) => Ok(self.build_struct(array, |position| {
                let supplied = steps[position].as_ref();
                supplied
                    .map(|(from, step)| step.apply(&visible_child(array.as_struct(), *from)?))
                    .transpose()
            })?),
            Step::Blob(data) => {
                Ok(self.build_struct(array, |i| (i == 0).then(|| data.apply(array)).transpose())?)
            }
        };
        checked.map_err(|row| self.refusal(array, row))
    }

    fn build_struct(
        &self,
        like: &ArrayRef,
        child: impl Fn(usize) -> Result<Option<ArrayRef>>,
    ) -> Result<ArrayRef> {
        let fields = Fields::from(children(self.to.data_type()));
        let columns = fields.iter().enumerate().map(|(position, field)| {
            Ok(child(position)?.unwrap_or_else(|| new_null_array(field.data_type(), like.len())))
        });
        let columns = columns.collect::<Result<_>>()?;
        let built =
            StructArray::try_new_with_length(fields, columns, like.nulls().cloned(), like.len());
        Ok(Arc::new(built.map_err(|cause| {
            error!(InvalidInput, "column '{}': {cause}", self.path)
        })?))
    }

    fn refusal(&self, array: &ArrayRef, row: usize) -> Error {
        let hint = match (array.data_type(), self.to.data_type()) {
            (_, DataType::Null) => "; evolveSchema gives such a column a type",
            (DataType::Timestamp(_, from), DataType::Timestamp(_, to))
                if from.is_some() != to.is_some() =>
            {
                "; only one of the two has a time zone"
            }
            (from, to)
                if matches!(self.step, Step::Cast(Strictness::Column))
                    && matches!(wider_number(to, from), Ok(Some(_))) =>
            {
                "; widenTypes widens a column to the source's type"
            }
            _ if matches!(self.step, Step::Impossible) => {
                "; no value of that type fits without a CAST"
            }
            _ => "",
        };
        error!(
            InvalidInput,
            "column '{}' is {}, and cannot hold the {} value {} unchanged{hint}",
            self.path,
            type_name(&self.to),
            self.from,
            show(array, row)
        )
    }

    /// Whether the result mostly lies in the buffers of the input.
    pub(super) fn shares_buffers(&self) -> bool {
        !self.packed
            && match &self.step {
                Step::Same => true,
                Step::Items(inner) | Step::Blob(inner) => inner.shares_buffers(),
                Step::Children(steps) => steps
                    .iter()
                    .flatten()
                    .all(|(_, child)| child.shares_buffers()),
                _ => false,
            }
    }

    /// Whether the source lacks a struct child, which then keeps its old value on an update.
    pub(crate) fn is_partial(&self) -> bool {
        let Step::Children(steps) = &self.step else {
            return false;
        };
        // A blob's children are alternatives, not parts.
        self.to.extension_type_name() != Some("lance.blob.v2")
            && steps
                .iter()
                .any(|step| step.as_ref().is_none_or(|(_, child)| child.is_partial()))
    }

    /// Fills the struct children that the source lacks from `old`.
    pub(crate) fn overlay(&self, new: &ArrayRef, old: &ArrayRef) -> Result<ArrayRef> {
        match &self.step {
            Step::Children(steps) if self.is_partial() => self.build_struct(new, |position| {
                let old = visible_child(old.as_struct(), position)?;
                match &steps[position] {
                    Some((_, child)) => child
                        .overlay(new.as_struct().column(position), &old)
                        .map(Some),
                    None => Ok(Some(old)),
                }
            }),
            _ => Ok(Arc::clone(new)),
        }
    }
}

/// Most tools hold embeddings as doubles, and their users expect a vector of floats to round them.
fn is_rounded(item: &Field, list: &DataType) -> bool {
    item.data_type() == &DataType::Float64
        && matches!(list, DataType::FixedSizeList(to, _) if to.data_type() == &DataType::Float32)
}

fn unpack(array: &ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            unpack(&arrow::compute::take(
                dictionary.values(),
                dictionary.keys(),
                None,
            )?)
        }
        DataType::RunEndEncoded(_, values) => unpack(&cast(array, values.data_type())?),
        _ => Ok(Arc::clone(array)),
    }
}

/// A struct's child, with NULL wherever the struct is NULL, since those slots may hold anything.
pub(crate) fn visible_child(parent: &StructArray, position: usize) -> Result<ArrayRef> {
    let child = unpack(parent.column(position))?;
    match parent
        .nulls()
        .filter(|nulls| nulls.null_count() > 0 && child.data_type() != &DataType::Null)
    {
        Some(nulls) => Ok(nullif(&child, &BooleanArray::new(!nulls.inner(), None))?),
        None => Ok(child),
    }
}
