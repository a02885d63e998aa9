//! The parts of a source's filter that can be used before its rows are read.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Fields;
use datafusion::logical_expr::{Expr, Operator};
use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr as SqlExpr};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};

use super::indexable::{Indexable, operands_of};
use super::ranges::cannot_fail;
use super::resolve::{Column, Sides};
use super::{Expression, Planner, Role, parse};
use crate::storage::is_json;

impl Expression {
    /// Comparisons of the `source`'s columns with constants, which hold wherever this condition does.
    pub(crate) fn plain_tests(&self, source: &Fields) -> Vec<Expr> {
        let field = |(Column::Source(at) | Column::Target(at)): &Column| Arc::clone(&source[*at]);
        let fields: Vec<_> = self.columns.iter().map(field).collect();
        let is_plain = |test: &Expr| {
            let columns = test.column_refs().into_iter();
            let mut read = columns.filter_map(|column| source.find(&column.name));
            cannot_fail(test) && read.all(|(_, own)| !is_json(own) && !own.data_type().is_nested())
        };
        let parts = operands_of(&self.term, Operator::And).into_iter();
        let tests = parts.filter_map(|part| Indexable(&fields).test(part));
        tests.filter(is_plain).collect()
    }
}

/// The words in an expression that may be the names of columns.
pub(crate) fn names_in(sql: &str) -> Vec<String> {
    let tokens = Tokenizer::new(&GenericDialect, sql).tokenize();
    let words = tokens
        .into_iter()
        .flatten()
        .filter_map(|token| match token {
            Token::Word(word) => Some(word.value),
            _ => None,
        });
    words.collect()
}

/// For `rows` rows of which only some columns are known, false where one of the `conditions` cannot hold.
///
/// It goes by the operands of `AND` that read no other column. One that fails, or is random, says nothing.
pub(crate) fn holds_in_part(
    conditions: &[String],
    (fields, values): (&Fields, &[ArrayRef]),
    rows: usize,
    planner: &Planner,
) -> BooleanArray {
    let parsed = conditions.iter().filter_map(|sql| parse(sql).ok());
    let (mut pending, mut all): (Vec<_>, _) = (parsed.collect(), BooleanBuffer::new_set(rows));
    while let Some(part) = pending.pop() {
        let part = match part {
            SqlExpr::Nested(inner) => {
                pending.push(*inner);
                continue;
            }
            SqlExpr::BinaryOp {
                left,
                op: BinaryOperator::And,
                right,
            } => {
                pending.extend([*left, *right]);
                continue;
            }
            other => other,
        };
        let sides = Sides::of_source(fields);
        let test = Expression::of_parsed(part, String::new(), sides, Role::Condition, planner);
        let Some(test) = test.ok().filter(|test| !test.term.is_random()) else {
            continue;
        };
        let input = |(Column::Source(at) | Column::Target(at)): &Column| Arc::clone(&values[*at]);
        if let Ok(holds) = test.holds(test.columns.iter().map(input).collect(), rows) {
            all = &all & holds.values();
        }
    }
    BooleanArray::new(all, None)
}
