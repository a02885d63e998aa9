//! Binding by name: an exact match first, else the one match that ignores case.

use arrow::datatypes::Fields;

use super::error::{Result, bail};
use super::marks::ALIAS;

pub(crate) fn same_letters(a: &str, b: &str) -> bool {
    a.chars()
        .flat_map(char::to_lowercase)
        .eq(b.chars().flat_map(char::to_lowercase))
}

fn positions(fields: &Fields, wanted: impl Fn(usize, &str) -> bool) -> Vec<usize> {
    (0..fields.len())
        .filter(|&i| wanted(i, fields[i].name()))
        .collect()
}

fn only(found: &[usize], fields: &Fields, name: &str) -> Result<Option<usize>> {
    if let [first, second, ..] = found {
        let (first, second) = (fields[*first].name(), fields[*second].name());
        bail!(
            InvalidInput,
            "column '{name}' is ambiguous: it could be '{first}' or '{second}'; rename one"
        );
    }
    Ok(found.first().copied())
}

/// The field that a name in a clause or an option refers to.
pub(crate) fn find(fields: &Fields, name: &str) -> Result<Option<usize>> {
    let mut found = positions(fields, |_, field| field == name);
    if found.is_empty() {
        found = positions(fields, |_, field| same_letters(field, name));
    }
    if found.is_empty() {
        let alias = |position: usize| fields[position].metadata().get(ALIAS);
        found = positions(fields, |at, _| {
            alias(at).is_some_and(|own| same_letters(own, name))
        });
    }
    only(&found, fields, name)
}

/// As [`find`], for a field that must exist in `owner`.
pub(crate) fn require(fields: &Fields, name: &str, owner: &str) -> Result<usize> {
    match find(fields, name)? {
        Some(position) => Ok(position),
        None => bail!(
            InvalidInput,
            "{owner} has no column '{name}'{}",
            suggestion(fields.iter(), name)
        ),
    }
}

/// For each table field, the source field that supplies it.
pub(crate) fn bind(table: &Fields, source: &Fields) -> Result<Vec<Option<usize>>> {
    let exact = table.iter().map(|field| {
        only(
            &positions(source, |_, name| name == field.name()),
            source,
            field.name(),
        )
    });
    let exact = exact.collect::<Result<Vec<_>>>()?;
    let mut bound = exact.clone();
    for (position, field) in table
        .iter()
        .enumerate()
        .filter(|(i, _)| exact[*i].is_none())
    {
        let free = positions(source, |i, name| {
            same_letters(name, field.name()) && !exact.contains(&Some(i))
        });
        if let Some(found) = only(&free, source, field.name())? {
            let name = source[found].name();
            only(
                &positions(table, |i, other| {
                    exact[i].is_none() && same_letters(other, name)
                }),
                table,
                name,
            )?;
            bound[position] = Some(found);
        }
    }
    Ok(bound)
}

/// The end of a message about an unknown name: the nearest known one, or else the first few.
pub(crate) fn suggestion<'a>(
    fields: impl Iterator<Item = &'a arrow::datatypes::FieldRef>,
    name: &str,
) -> String {
    const LISTED: usize = 12;
    let names: Vec<&str> = fields.map(|field| field.name().as_str()).collect();
    let typed: String = name.to_lowercase().chars().take(256).collect();
    let distances = names
        .iter()
        .map(|known| (strsim::osa_distance(&known.to_lowercase(), &typed), *known));
    match distances.min() {
        Some((distance, nearest)) if distance <= (typed.len() / 2).max(1) => {
            format!("; did you mean '{nearest}'?")
        }
        Some(_) => {
            let more = if names.len() > LISTED { ", ..." } else { "" };
            format!(
                "; the columns are {}{more}",
                names[..names.len().min(LISTED)].join(", ")
            )
        }
        None => String::new(),
    }
}

/// What to do with a source column that the table lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExtraColumns {
    Refuse,
    Ignore,
    Add,
}
