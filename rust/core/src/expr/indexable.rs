//! Translates the parts of a condition that Lance's indices may serve: tests of one column against
//! constants of that column's type. These mean the same to Lance's planner, and cost it little.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{Column, ScalarValue};
use datafusion::logical_expr::{Expr, Operator, binary_expr, lit};

use super::lower::join;
use super::term::{Call, Node, Term, function_name, is_comparison};
use crate::base::array_bytes;
use crate::storage::lance_json_to_arrow_json;

/// Functions that an index may serve, or whose result it may hold.
const INDEXED: [&str; 17] = [
    "array_has",
    "array_has_all",
    "array_has_any",
    "contains",
    "contains_tokens",
    "json_array_contains",
    "json_array_length",
    "json_exists",
    "json_extract",
    "json_get",
    "json_get_bool",
    "json_get_float",
    "json_get_int",
    "json_get_string",
    "regexp_like",
    "regexp_match",
    "starts_with",
];

/// Lance's plan may copy a function's constant for each row, outside our budget.
const MAX_ARGUMENT_BYTES: usize = 16 << 10;

pub(super) fn column(field: &FieldRef) -> Expr {
    Expr::Column(Column::from_name(field.name()))
}

/// The operands of a chain of `AND`s or of `OR`s.
pub(super) fn operands_of(term: &Term, operator: Operator) -> Vec<&Term> {
    let (mut operands, mut pending) = (Vec::new(), vec![term]);
    while let Some(term) = pending.pop() {
        match &*term.node {
            Node::Logic(left, same, right) if *same == operator => pending.extend([right, left]),
            _ => operands.push(term),
        }
    }
    operands
}

/// Lance limits the depth of a filter.
pub(super) fn balanced(mut parts: Vec<Expr>, operator: Operator) -> Expr {
    if parts.len() < 2 {
        return parts.pop().unwrap_or_default();
    }
    let right = parts.split_off(parts.len() / 2);
    binary_expr(
        balanced(parts, operator),
        operator,
        balanced(right, operator),
    )
}

/// Holds the fields of the inputs.
pub(super) struct Indexable<'a>(pub(super) &'a [FieldRef]);

impl Indexable<'_> {
    pub(super) fn test(&self, term: &Term) -> Option<Expr> {
        self.nested_test(term, 0)
    }

    fn nested_test(&self, term: &Term, depth: usize) -> Option<Expr> {
        // Lance's time grows faster than the depth.
        if term.kind != DataType::Boolean || depth > 16 {
            return None;
        }
        match &*term.node {
            Node::Constant(_) => term.scalar().map(lit),
            Node::Logic(_, operator, _) => {
                let parts = operands_of(term, *operator).into_iter();
                let parts = parts.map(|part| self.nested_test(part, depth + 1));
                Some(balanced(parts.collect::<Option<_>>()?, *operator))
            }
            Node::Call(call) => match (&call.shape, &*call.operands) {
                (
                    Expr::Not(_)
                    | Expr::IsTrue(_)
                    | Expr::IsFalse(_)
                    | Expr::IsNotTrue(_)
                    | Expr::IsNotFalse(_),
                    [test],
                ) => join(&call.shape, [self.nested_test(test, depth + 1)?]).ok(),
                (Expr::IsNull(_) | Expr::IsNotNull(_), [value]) => {
                    let value = self
                        .path(value)
                        .map(|path| path.0)
                        .or_else(|| self.function(value))?;
                    join(&call.shape, [value]).ok()
                }
                (shape, _) if is_comparison(shape) || matches!(shape, Expr::Like(_)) => {
                    self.call(call, true)
                }
                _ => self.function(term).or_else(|| Some(self.path(term)?.0)),
            },
            _ => Some(self.path(term)?.0),
        }
    }

    fn function(&self, term: &Term) -> Option<Expr> {
        let call = term
            .call()
            .filter(|call| INDEXED.contains(&function_name(&call.shape)))?;
        let constants = call.operands.iter().filter_map(Term::constant);
        let bytes: usize = constants.map(|value| array_bytes(value)).sum();
        (bytes <= MAX_ARGUMENT_BYTES)
            .then(|| self.call(call, false))
            .flatten()
    }

    /// An operator on one column, or `of_function` of one, and on constants.
    fn call(&self, call: &Call, of_function: bool) -> Option<Expr> {
        let mut varying = call.operands.iter().filter(|term| !term.is_constant());
        let (subject, None) = (varying.next()?, varying.next()) else {
            return None;
        };
        let is_second = call.operands[0].is_constant();
        if is_second && !(is_comparison(&call.shape) && matches!(call.shape, Expr::BinaryExpr(_))) {
            return None;
        }
        let value = match self.path(subject) {
            Some((_, field))
                if subject.kind != *field.data_type()
                    && lance_json_to_arrow_json(&field) != *field =>
            {
                return None;
            }
            Some((path, _)) => path,
            None if of_function => self.function(subject)?,
            None => return None,
        };
        if super::types::holds(&subject.kind, |kind| matches!(kind, DataType::Struct(_))) {
            return None;
        }
        let operands = call.operands.iter().map(|term| {
            let Some(constant) = term.constant() else {
                return Some(value.clone());
            };
            let constant = ScalarValue::try_from_array(constant, 0).ok()?;
            // DataFusion's simplifier does not keep to three-valued logic in lists with a NULL.
            (!constant.is_null()).then(|| lit(constant))
        });
        join(&call.shape, operands.collect::<Option<Vec<_>>>()?).ok()
    }

    /// A column or a struct's child, and its field as it is stored.
    fn path(&self, term: &Term) -> Option<(Expr, FieldRef)> {
        match &*term.node {
            Node::Input(input) => Some((column(&self.0[*input]), Arc::clone(&self.0[*input]))),
            Node::Convert(stored, _)
                if matches!(*stored.node, Node::Input(_)) && !stored.kind.is_string() =>
            {
                self.path(stored)
            }
            Node::Call(call) if function_name(&call.shape) == "get_field" => {
                let [parent, name] = &*call.operands else {
                    return None;
                };
                let ((path, parent), name) = (self.path(parent)?, name.scalar()?);
                let DataType::Struct(children) = parent.data_type() else {
                    return None;
                };
                let child = Arc::clone(children.find(name.try_as_str()??)?.1);
                Some((join(&call.shape, [path, lit(name)]).ok()?, child))
            }
            _ => None,
        }
    }
}
