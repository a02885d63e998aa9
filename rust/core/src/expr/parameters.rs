//! Values that a caller binds to the `$name`s in its SQL. They become constants, and never text.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeBinaryArray};
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use datafusion::sql::sqlparser::ast::{Expr as Sql, Ident, Value, visit_expressions_mut};
use uuid::Uuid;

use super::term::{Mark, Term};
use crate::base::{Lists, Result, bail, error, list_item};

/// The type of a column that holds UUIDs as bytes.
const UUID_BYTES: DataType = DataType::FixedSizeBinary(16);

/// Values by name. A list is a collection for `IN`.
#[derive(Clone, Debug, Default)]
pub struct Parameters(Arc<BTreeMap<String, BoundValue>>);

#[derive(Clone, Debug)]
struct BoundValue {
    value: ScalarValue,
    is_uuid: bool,
}

impl Parameters {
    /// Binds `$name`, in place of any earlier value.
    pub fn set(&mut self, name: String, value: ScalarValue) {
        self.insert(name, value, false);
    }

    /// Binds the text of a UUID, or a list of those. It also fits a column of 16 bytes.
    pub fn set_uuid(&mut self, name: String, value: ScalarValue) {
        self.insert(name, value, true);
    }

    fn insert(&mut self, name: String, value: ScalarValue, is_uuid: bool) {
        Arc::make_mut(&mut self.0).insert(name, BoundValue { value, is_uuid });
    }

    /// Adds a term for each placeholder in `sql`, and puts the term's number in its place.
    pub(super) fn bind(&self, sql: &mut Sql, terms: &mut Vec<Term>) -> Result<()> {
        let bound = visit_expressions_mut(sql, |node| {
            let Sql::Value(value) = node else {
                return ControlFlow::Continue(());
            };
            match &value.value {
                Value::Placeholder(placeholder) => match self.term(placeholder) {
                    Ok(term) => terms.push(term),
                    Err(error) => return ControlFlow::Break(error),
                },
                Value::SingleQuotedString(text) if self.has(text) => {
                    return ControlFlow::Break(error!(
                        InvalidInput,
                        "'{text}' is text, and not the parameter; write {text} without quotes"
                    ));
                }
                _ => return ControlFlow::Continue(()),
            }
            *node = Sql::Identifier(Ident::new((terms.len() - 1).to_string()));
            ControlFlow::Continue(())
        });
        bound.break_value().map_or(Ok(()), Err)
    }

    fn has(&self, placeholder: &str) -> bool {
        let name = placeholder.strip_prefix('$');
        name.is_some_and(|name| self.0.contains_key(name))
    }

    fn term(&self, placeholder: &str) -> Result<Term> {
        let Some(name) = placeholder.strip_prefix('$') else {
            bail!(
                InvalidInput,
                "a parameter is written $name, and not {placeholder}"
            );
        };
        let Some(bound) = self.0.get(name) else {
            bail!(
                InvalidInput,
                "the parameter {placeholder} has no value; bind it with parameter(\"{name}\", value) where the SQL is given"
            );
        };
        let mark = match bound.is_uuid {
            true => Mark::Uuid,
            false => Mark::Untyped,
        };
        Ok(Term::of_scalar(&bound.value)?.marked(mark))
    }
}

/// `x IN (...)` with the items of each constant list in the list's place, unless `x` is a list itself.
pub(super) fn with_items(shape: Expr, operands: Vec<Term>) -> Result<(Expr, Vec<Term>)> {
    let is_list = |term: &Term| list_item(&term.kind).is_some();
    let Expr::InList(test) = &shape else {
        return Ok((shape, operands));
    };
    if is_list(&operands[0]) || !operands.iter().any(is_list) {
        return Ok((shape, operands));
    }
    let mut all = Vec::new();
    for term in operands {
        let Some(list) = term.constant().filter(|_| is_list(&term)) else {
            all.push(term);
            continue;
        };
        let items = Lists::of(list)?.items;
        let item = |at| Term::of_array(items.slice(at, 1)).marked(term.mark);
        all.extend((0..items.len()).map(item));
    }
    let items = vec![Expr::default(); all.len() - 1];
    Ok((Expr::default().in_list(items, test.negated), all))
}

/// A bound UUID as bytes if that is the `wanted` type. Other terms stay as they are.
pub(super) fn uuid_for(term: Term, wanted: &DataType) -> Result<Term> {
    let text = term
        .constant()
        .and_then(|value| value.as_string_opt::<i32>());
    let Some(text) = text.filter(|_| term.mark == Mark::Uuid && *wanted == UUID_BYTES) else {
        return Ok(term);
    };
    let parsed = text.iter().flatten().next().map(Uuid::parse_str);
    let parsed = parsed
        .transpose()
        .map_err(|cause| error!(InvalidInput, "{cause}"))?;
    let bytes = std::iter::once(parsed.map(Uuid::into_bytes));
    let bytes: ArrayRef = Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(
        bytes, 16,
    )?);
    Ok(Term::of_array(bytes))
}
