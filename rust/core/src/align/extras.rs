//! Source columns and struct children that the table lacks.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};
use lance::Dataset;
use lance_arrow::json::arrow_json_to_lance_json;
use lance_core::is_system_column;

use super::names::{bind, suggestion};
use super::types::{check_storable, children, list_item, unpacked, working_field};
use crate::error::{Result, bail};
use crate::options::Extras;

/// Applies the policy for extra fields to the `stored` part of a source. Returns the table as it
/// will be after the commit, which reads the added columns as NULL.
pub(crate) fn admit(
    dataset: &Arc<Dataset>,
    table: &Fields,
    stored: &Fields,
    policy: Extras,
) -> Result<Arc<Dataset>> {
    let added = if policy == Extras::Ignore {
        vec![]
    } else {
        additions(table, stored, "", policy, false)?
    };
    if added.is_empty() {
        return Ok(Arc::clone(dataset));
    }
    if dataset.manifest.uses_non_reusable_field_ids() {
        bail!(
            UnsupportedTable,
            "evolveSchema cannot add columns to a table with non-reusable field ids; add them with Lance first"
        );
    }
    let mut manifest = dataset.manifest.as_ref().clone();
    let mut schema = manifest.schema.merge(&Schema::new(added))?;
    schema.try_set_field_id(Some(manifest.max_field_id()))?;
    schema.validate()?;
    manifest.schema = schema;
    manifest.update_max_field_id();
    let mut evolved = dataset.as_ref().clone();
    evolved.manifest = Arc::new(manifest);
    Ok(Arc::new(evolved))
}

/// The new fields, each inside its existing parents.
fn additions(
    table: &Fields,
    source: &Fields,
    path: &str,
    policy: Extras,
    in_list: bool,
) -> Result<Vec<FieldRef>> {
    let bound = bind(table, source)?;
    let mut added = Vec::new();
    for (position, field) in source.iter().enumerate() {
        let name = format!("{path}{}", field.name());
        if let Some(existing) = bound.iter().position(|bound| *bound == Some(position)) {
            added.extend(nested_additions(
                &table[existing],
                field,
                &name,
                policy,
                in_list,
            )?);
        } else if policy == Extras::Refuse {
            bail!(
                InvalidInput,
                "the source has a column '{name}' that the table lacks (set evolveSchema to add it, \
                 or ignoreExtraColumns to drop it){}",
                suggestion(table.iter(), field.name())
            );
        } else if in_list {
            bail!(
                InvalidInput,
                "evolveSchema cannot add '{name}': it lies inside a list or a map"
            );
        } else if path.is_empty() && is_system_column(&name) {
            bail!(
                InvalidInput,
                "evolveSchema cannot add '{name}': Lance reserves that name"
            );
        } else if added
            .iter()
            .any(|other: &FieldRef| other.name() == field.name())
        {
            bail!(InvalidInput, "the source has two columns named '{name}'");
        } else {
            check_storable(&working_field(field))?;
            added.push(Arc::new(without_ids(arrow_json_to_lance_json(
                &working_field(field),
            ))));
        }
    }
    Ok(added)
}

fn nested_additions(
    table: &Field,
    source: &Field,
    path: &str,
    policy: Extras,
    in_list: bool,
) -> Result<Option<FieldRef>> {
    match (unpacked(table.data_type()), unpacked(source.data_type())) {
        (DataType::Struct(wanted), DataType::Struct(given)) => {
            let added = additions(wanted, given, &format!("{path}."), policy, in_list)?;
            let parent = (!added.is_empty())
                .then(|| table.clone().with_data_type(DataType::Struct(added.into())));
            Ok(parent.map(Arc::new))
        }
        (DataType::Map(wanted, _), DataType::Map(given, _)) => {
            for (wanted, given) in children(wanted.data_type())
                .iter()
                .zip(children(given.data_type()))
            {
                nested_additions(wanted, &given, path, policy, true)?;
            }
            Ok(None)
        }
        (wanted, given) => match (list_item(wanted), list_item(given)) {
            (Some(wanted), Some(given)) => nested_additions(wanted, given, path, policy, true),
            _ => Ok(None),
        },
    }
}

/// A field that came from another Lance table must not bring its id or key role along.
fn without_ids(mut field: Field) -> Field {
    field.metadata_mut().retain(|key, _| {
        key != "lance:field_id" && key != super::ANY_ZONE && !key.starts_with("lance-schema:")
    });
    field
}
