//! What a scan's filter may say that a merge may not: the habits of Lance's own filters.

use std::ops::ControlFlow;

use arrow::datatypes::Fields;
use datafusion::sql::sqlparser::ast::{
    AccessExpr, BinaryOperator, Expr, Ident, Value, VisitMut, VisitorMut, visit_expressions,
    visit_expressions_mut,
};

use crate::base::{Error, Result, find, require};

/// Rewrites a filter on a table with these columns to the form that it would have in a merge.
pub(super) fn translate(filter: &mut Expr, columns: &Fields) -> Result<()> {
    let mut translator = Translator {
        columns,
        open: Vec::new(),
        names_columns: 0,
        texts: Vec::new(),
    };
    match filter.visit(&mut translator) {
        ControlFlow::Continue(()) => Ok(()),
        ControlFlow::Break(error) => Err(error),
    }
}

struct Translator<'a> {
    columns: &'a Fields,
    /// For each expression around the current one, the two counts below at its start.
    open: Vec<(usize, usize)>,
    names_columns: usize,
    /// The double-quoted words that were taken as text.
    texts: Vec<String>,
}

fn is_comparison(operator: &BinaryOperator) -> bool {
    use BinaryOperator::*;
    matches!(operator, Eq | NotEq | Lt | LtEq | Gt | GtEq)
}

fn is_test(expr: &Expr) -> bool {
    match expr {
        Expr::BinaryOp { op, .. } => is_comparison(op),
        other => matches!(
            other,
            Expr::InList { .. }
                | Expr::Between { .. }
                | Expr::Like { .. }
                | Expr::ILike { .. }
                | Expr::IsNull(_)
                | Expr::IsNotNull(_)
                | Expr::IsDistinctFrom(..)
                | Expr::IsNotDistinctFrom(..)
        ),
    }
}

fn double_quoted(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Identifier(name) if name.quote_style == Some('"') => Some(&name.value),
        _ => None,
    }
}

/// Gives each number in arithmetic on numbers a point, so that `1 / 2` is a half.
fn as_fractions(arithmetic: &mut Expr) {
    let other = visit_expressions(arithmetic, |node| match node {
        Expr::BinaryOp { op, .. } if "+-*/".contains(&op.to_string()) => ControlFlow::Continue(()),
        Expr::UnaryOp { .. } | Expr::Nested(_) | Expr::Value(_) => ControlFlow::Continue(()),
        _ => ControlFlow::Break(()),
    });
    if other.is_continue() {
        let _ = visit_expressions_mut(arithmetic, |node| {
            if let Expr::Value(value) = node
                && let Value::Number(digits, _) = &mut value.value
                && digits.bytes().all(|digit| digit.is_ascii_digit())
            {
                digits.push_str(".0");
            }
            ControlFlow::<()>::Continue(())
        });
    }
}

impl Translator<'_> {
    fn column(&self, name: &str) -> Option<usize> {
        find(self.columns, name).ok().flatten()
    }

    /// Reads `value` by the column that it is compared with.
    fn compared(&self, column: &Expr, value: &mut Expr) {
        let column = match column {
            Expr::Identifier(name) if name.quote_style != Some('"') => self.column(&name.value),
            _ => None,
        };
        let Some(column) = column else { return };
        if let Some(word) = double_quoted(value).filter(|word| self.columns.find(word).is_none()) {
            *value = Expr::value(Value::SingleQuotedString(word.to_string()));
        } else if self.columns[column].data_type().is_floating() {
            as_fractions(value);
        }
    }

    /// A table may have a struct called `source` or `target`.
    fn qualify(&self, name: &mut Vec<Ident>) {
        if self.column(&name[0].value).is_some() {
            name.insert(0, Ident::new("target"));
        }
    }
}

impl VisitorMut for Translator<'_> {
    type Break = Error;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        self.open.push((self.names_columns, self.texts.len()));
        match expr {
            Expr::BinaryOp { left, op, right } if is_comparison(op) => {
                self.compared(left, right);
                self.compared(right, left);
            }
            Expr::InList { expr, list, .. } => {
                list.iter_mut().for_each(|item| self.compared(expr, item));
            }
            Expr::Between {
                expr, low, high, ..
            } => {
                self.compared(expr, low);
                self.compared(expr, high);
            }
            Expr::CompoundIdentifier(name) => self.qualify(name),
            Expr::CompoundFieldAccess { root, access_chain } => {
                if let Expr::Identifier(first) = root.as_ref() {
                    **root = Expr::CompoundIdentifier(vec![first.clone()]);
                }
                for access in access_chain {
                    if let AccessExpr::Dot(Expr::Identifier(child)) = access {
                        child.quote_style = None;
                    }
                }
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        let unknown =
            double_quoted(expr).filter(|word| matches!(find(self.columns, word), Ok(None)));
        if let Some(word) = unknown.map(str::to_string) {
            *expr = Expr::value(Value::SingleQuotedString(word.clone()));
            self.texts.push(word);
        } else if matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_)) {
            self.names_columns += 1;
        }
        // In a test that reads no column at all, such a word is a misspelled name.
        if let Some((columns, texts)) = self.open.pop()
            && (is_test(expr) || self.open.is_empty())
            && columns == self.names_columns
            && let Some(word) = self.texts.get(texts)
            && let Err(error) = require(self.columns, word, "the table")
        {
            return ControlFlow::Break(error);
        }
        ControlFlow::Continue(())
    }
}
