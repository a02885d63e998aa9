//! Source columns and struct children that the table lacks, or has in a narrower type.

use arrow::datatypes::{DataType, Field, Fields};
use lance::Dataset;
use lance::datatypes::{Field as StoredField, Schema};
use lance_arrow::json::arrow_json_to_lance_json;
use lance_core::is_system_column;
use lance_file::version::ConcreteFileVersion;

use super::edit::NewSchema;
use super::snapshot::Snapshot;
use super::storable::{check_column_name, check_storable};
use crate::base::{
    ExtraColumns, Result, bail, bind, children, list_item, marks, suggestion, unpacked,
    wider_number, working_field,
};

impl Snapshot {
    /// Applies the `policy` to the fields of `source` that the table lacks. Returns the table as it
    /// will be after the commit, which reads the added fields as NULL.
    pub(crate) fn admit(&self, source: &Fields, policy: ExtraColumns) -> Result<Self> {
        if policy == ExtraColumns::Ignore {
            return Ok(self.clone());
        }
        let widening = self.widening.clone();
        let new = self.evolved(source, policy, false)?;
        Ok(self.with_schema(new.map(|schema| NewSchema { schema, widening }).as_ref()))
    }

    /// The schema with the wider types of `source`, if it has any, and the columns whose stored
    /// values have the old types. A field of the null type has no values.
    pub(super) fn widened_schema(&self, source: &Fields) -> Result<Option<(Schema, Vec<usize>)>> {
        let Some(schema) = self.evolved(source, ExtraColumns::Ignore, true)? else {
            return Ok(None);
        };
        let is_replaced = |old: &StoredField| {
            schema.field_by_id(old.id).is_none() && old.data_type() != DataType::Null
        };
        let columns = (0..schema.fields.len())
            .filter(|&column| self.project(&[column]).fields_pre_order().any(is_replaced));
        let columns: Vec<_> = columns.collect();
        if let Some(&column) = columns.iter().find(|&&column| self.has_blob(column)) {
            bail!(
                UnsupportedTable,
                "widenTypes cannot widen a part of '{}': that column also holds a blob, which cannot be written again",
                self.working()[column].name()
            );
        }
        Ok(Some((schema, columns)))
    }

    /// `None` if the schema stays as it is.
    fn evolved(
        &self,
        source: &Fields,
        policy: ExtraColumns,
        widens: bool,
    ) -> Result<Option<Schema>> {
        let (dataset, mut schema) = (&self.dataset, self.dataset.schema().clone());
        let evolution = Evolution {
            dataset,
            policy,
            widens,
        };
        evolution.fields(
            &mut schema.fields,
            self.stored().fields(),
            source,
            "",
            Place::Open,
        )?;
        if schema.fields == dataset.schema().fields {
            return Ok(None);
        }
        if dataset.manifest.uses_non_reusable_field_ids() {
            let (option, verb) = match widens {
                true => ("widenTypes", "alter"),
                false => ("evolveSchema", "add"),
            };
            bail!(
                UnsupportedTable,
                "{option} cannot {verb} columns of a table with non-reusable field ids; {verb} them with Lance first"
            );
        }
        schema.try_set_field_id(Some(dataset.manifest.max_field_id()))?;
        schema.validate()?;
        Ok(Some(schema))
    }
}

/// Where a field lies. Only an open place can take a field that older files lack.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Open,
    InList,
    /// Among children that are stored as one value.
    Packed,
}

struct Evolution<'a> {
    dataset: &'a Dataset,
    policy: ExtraColumns,
    widens: bool,
}

impl Evolution<'_> {
    /// Extends `stored`, which is Lance's form of `table`, to hold `source`.
    fn fields(
        &self,
        stored: &mut Vec<StoredField>,
        table: &Fields,
        source: &Fields,
        path: &str,
        place: Place,
    ) -> Result<()> {
        let bound = bind(table, source)?;
        for (position, field) in source.iter().enumerate() {
            let name = format!("{path}{}", field.name());
            if let Some(own) = bound.iter().position(|bound| *bound == Some(position)) {
                if let Some(stored) = stored.get_mut(own) {
                    self.existing(stored, &table[own], field, &name, place)?;
                }
            } else if self.policy == ExtraColumns::Ignore {
                continue;
            } else if self.policy == ExtraColumns::Refuse {
                bail!(
                    InvalidInput,
                    "the source has a column '{name}' that the table lacks (set evolveSchema to add it, \
                     or ignoreExtraColumns to drop it){}",
                    suggestion(table.iter(), field.name())
                );
            } else if place == Place::InList {
                bail!(
                    InvalidInput,
                    "evolveSchema cannot add '{name}': it lies inside a list or a map"
                );
            } else if place == Place::Packed {
                bail!(
                    InvalidInput,
                    "evolveSchema cannot add '{name}': it lies inside a packed struct or a blob; add it as a column of its own"
                );
            } else if path.is_empty() && is_system_column(&name) {
                bail!(
                    InvalidInput,
                    "evolveSchema cannot add '{name}': Lance reserves that name"
                );
            } else if stored.iter().any(|other| other.name == *field.name()) {
                bail!(InvalidInput, "the source has two columns named '{name}'");
            } else {
                if path.is_empty() {
                    check_column_name(&name)?;
                }
                stored.push(self.new_field(field)?);
            }
        }
        Ok(())
    }

    fn existing(
        &self,
        stored: &mut StoredField,
        table: &Field,
        source: &Field,
        path: &str,
        place: Place,
    ) -> Result<()> {
        let (wanted, given) = (unpacked(table.data_type()), unpacked(source.data_type()));
        let inside = |own| if place == Place::Packed { place } else { own };
        match (wanted, given) {
            (DataType::Null, DataType::Null) => Ok(()),
            (DataType::Null, _) if self.policy == ExtraColumns::Add || self.widens => {
                self.retype(stored, source, place)
            }
            (DataType::Struct(wanted), DataType::Struct(given)) => {
                let is_one_value = stored.is_packed_struct() || stored.is_blob();
                let place = if is_one_value { Place::Packed } else { place };
                let path = format!("{path}.");
                self.fields(&mut stored.children, wanted, given, &path, place)
            }
            (DataType::Map(wanted, _), DataType::Map(given, _)) => {
                let stored = stored.children.iter_mut().flat_map(|e| &mut e.children);
                let pairs = children(wanted.data_type())
                    .into_iter()
                    .zip(children(given.data_type()));
                stored.zip(pairs).try_for_each(|(stored, (wanted, given))| {
                    self.existing(stored, &wanted, &given, path, inside(Place::InList))
                })
            }
            _ => match (
                stored.children.first_mut(),
                list_item(wanted),
                list_item(given),
            ) {
                (Some(stored), Some(wanted), Some(given)) => {
                    self.existing(stored, wanted, given, path, inside(Place::InList))
                }
                _ if self.widens => widen(stored, (wanted, given), place)
                    .map_err(|refusal| refusal.during(format!("widenTypes cannot widen '{path}'"))),
                _ => Ok(()),
            },
        }
    }

    /// Gives a field of the null type, such as a column that was all `None`, the type of `source`.
    fn retype(&self, stored: &mut StoredField, source: &Field, place: Place) -> Result<()> {
        let mut typed = self.new_field(&source.clone().with_name(&stored.name))?;
        // From version 2.1 on, a page of NULLs reads as any type that takes one column of the file.
        let has_typeless_pages = |version| version != ConcreteFileVersion::V2_0;
        let mut files = self.dataset.fragments().iter().flat_map(|f| &f.files);
        if typed.children.is_empty()
            && !typed.is_blob()
            && place != Place::Packed
            && files.all(|file| file.file_version().is_ok_and(has_typeless_pages))
        {
            (typed.id, typed.parent_id) = (stored.id, stored.parent_id);
            *stored = typed;
        } else if place == Place::Open {
            *stored = typed;
        }
        Ok(())
    }

    fn new_field(&self, source: &Field) -> Result<StoredField> {
        let working = working_field(source);
        check_storable(&working)?;
        let mut field = StoredField::try_from(&arrow_json_to_lance_json(&working))?;
        let version = self
            .dataset
            .manifest
            .data_storage_format
            .lance_file_format();
        // Later versions have only the newer kind of blob.
        if !matches!(
            version,
            ConcreteFileVersion::V2_0 | ConcreteFileVersion::V2_1
        ) {
            field.promote_blob_v2()?;
        }
        forget_origin(&mut field);
        Ok(field)
    }
}

/// Gives a number field the type that also holds the `given` one, under an id that no file has.
fn widen(
    stored: &mut StoredField,
    (own, given): (&DataType, &DataType),
    place: Place,
) -> Result<()> {
    let Some(wider) = wider_number(own, given)? else {
        return Ok(());
    };
    if place == Place::Packed {
        bail!(UnsupportedTable, "it lies inside a packed struct or a blob");
    }
    if stored.data_type() != *own {
        bail!(UnsupportedTable, "it is a dictionary");
    }
    (stored.id, stored.logical_type) = (-1, (&wider).try_into()?);
    stored.metadata.remove("lance:field_id");
    Ok(())
}

/// A field that came from another Lance table must not bring its id or key role along. Nor does a
/// list keep the name that Parquet or Arrow Java gives its items: pylance appends only under the same.
fn forget_origin(field: &mut StoredField) {
    if let (Some(_), [item]) = (list_item(&field.data_type()), &mut *field.children) {
        item.name = Field::LIST_FIELD_DEFAULT_NAME.to_string();
    }
    (field.id, field.parent_id) = (-1, -1);
    field.unenforced_primary_key_position = None;
    field.unenforced_clustering_key_position = None;
    field.metadata.retain(|key, _| {
        key != "lance:field_id" && !marks::is_mark(key) && !key.starts_with("lance-schema:")
    });
    field.children.iter_mut().for_each(forget_origin);
}
