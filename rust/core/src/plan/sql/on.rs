//! Splits ON into the keys, on which rows are joined, and the terms that are tested on each pair.

use std::ops::Range;

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr};
use datafusion::sql::sqlparser::dialect::{Dialect, Precedence};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::text::{SOURCE, StatementText, TARGET};
use crate::base::{Result, marks, names};
use crate::expr::{dotted_names, parse};
use crate::plan::keys::is_scalar;
use crate::plan::spec::{OnKey, OnSpec};
use crate::storage::Snapshot;

/// An operand of the `AND`s in ON.
type OnTerm = (Expr, Range<usize>);

/// Reads ON and its condition, or DuckDB's `USING (a, b)`. Also returns the names of the table's keys.
pub(super) fn read_on(
    text: &mut StatementText<'_>,
    table: &Snapshot,
) -> Result<(Vec<String>, OnSpec)> {
    if text.parser.parse_keyword(Keyword::USING) {
        return read_key_list(text);
    }
    text.expect(Keyword::ON)?;
    let (_, all) = text.operand(0)?;
    let sql = text.text(all.clone());
    // This holds the condition to the limits of an expression before it is taken apart.
    parse(&sql).map_err(|error| error.during("in ON"))?;
    let (mut names, mut keys, mut rest) = (Vec::new(), Vec::new(), Vec::new());
    for term in terms(text, all.clone())? {
        match as_key(text, &term, (table, keys.len()))? {
            Some((name, key)) if !names.contains(&name) => {
                names.push(name);
                keys.push(key);
            }
            _ => rest.push(format!("({})", text.text(term.1))),
        }
    }
    if keys.is_empty() {
        return Err(text.refuse_at(
            all.start,
            "ON without a key",
            "one of the terms that it joins by AND must set a column of the table equal to a value of the source",
        ));
    }
    text.seek(all.end);
    let rest = (!rest.is_empty()).then(|| rest.join(" AND "));
    Ok((names, OnSpec { sql, keys, rest }))
}

fn read_key_list(text: &mut StatementText<'_>) -> Result<(Vec<String>, OnSpec)> {
    text.expect_token(&Token::LParen)?;
    let mut names = Vec::new();
    while names.is_empty() || text.parser.consume_token(&Token::Comma) {
        names.push(text.dotted_name()?.join("."));
    }
    text.expect_token(&Token::RParen)?;
    let keys = names.iter().map(|name| OnKey {
        column: name.clone(),
        sql: None,
        nulls_match: false,
    });
    let on = OnSpec {
        sql: "TRUE".into(),
        keys: keys.collect(),
        rest: None,
    };
    Ok((names, on))
}

/// The terms of the condition with these `tokens`, in their order.
fn terms(text: &mut StatementText<'_>, tokens: Range<usize>) -> Result<Vec<OnTerm>> {
    let and = text.dialect.prec_value(Precedence::And);
    text.seek(tokens.start);
    let mut operands = vec![text.operand(and)?];
    while text.parser.index() < tokens.end {
        if !text.parser.parse_keyword(Keyword::AND) {
            text.seek(tokens.start);
            return Ok(vec![text.operand(0)?]);
        }
        operands.push(text.operand(and)?);
    }
    let mut all = Vec::new();
    for operand in operands {
        match operand {
            (Expr::Nested(_), own) => all.extend(terms(text, own.start + 1..own.end - 1)?),
            other => all.push(other),
        }
    }
    Ok(all)
}

/// The table's column and the source's side, if the term can be the key at this `position`.
fn as_key(
    text: &mut StatementText<'_>,
    (term, tokens): &OnTerm,
    (table, position): (&Snapshot, usize),
) -> Result<Option<(String, OnKey)>> {
    let (left, operator_tokens, nulls_match) = match term {
        Expr::BinaryOp { left, op, .. } if *op == BinaryOperator::Eq => (left, 1, false),
        Expr::BinaryOp { left, op, .. } if *op == BinaryOperator::Spaceship => (left, 1, true),
        Expr::IsNotDistinctFrom(left, _) => (left, 4, true),
        _ => return Ok(None),
    };
    text.seek(tokens.start);
    let (first, own) = text.operand(text.dialect.prec_value(Precedence::Eq))?;
    if first != **left {
        return Ok(None);
    }
    let (left, right) = (
        text.text(own.clone()),
        text.text(own.end + operator_tokens..tokens.end),
    );
    for (one, other) in [(&left, &right), (&right, &left)] {
        let (one, parsed) = (parse(one)?, parse(other)?);
        let Some((TARGET, name)) = as_column(&one, table) else {
            continue;
        };
        let column = names::require(table.working(), &name, "the table")
            .map_err(|error| error.during("in ON"))?;
        let read = dotted_names(parsed.clone());
        let is_source = |name: &Vec<String>| split(name, table).0 == SOURCE;
        if !is_scalar(table, column) || read.is_empty() || !read.iter().all(is_source) {
            continue;
        }
        let (source, sql) = match as_column(&parsed, table) {
            Some((_, name)) => (name, None),
            None => (
                format!("{}{position}", marks::COMPUTED_KEY),
                Some(other.clone()),
            ),
        };
        let key = OnKey {
            column: source,
            sql,
            nulls_match,
        };
        return Ok(Some((table.working()[column].name().clone(), key)));
    }
    Ok(None)
}

/// The side and the name of an expression that is a whole column.
fn as_column(parsed: &Expr, table: &Snapshot) -> Option<(&'static str, String)> {
    match parsed {
        Expr::Nested(inner) => as_column(inner, table),
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) => {
            match split(dotted_names(parsed.clone()).first()?, table) {
                (side, [name]) => Some((side, name.clone())),
                _ => None,
            }
        }
        _ => None,
    }
}

/// The side of a dotted `name`, and its other parts. A bare name that the table lacks is the source's.
/// One that both sides have is refused when the merge is bound.
fn split<'n>(name: &'n [String], table: &Snapshot) -> (&'static str, &'n [String]) {
    let is_named = |side: &&str| name.len() > 1 && name[0].eq_ignore_ascii_case(side);
    match [SOURCE, TARGET].into_iter().find(is_named) {
        Some(side) => (side, &name[1..]),
        None if matches!(names::find(table.working(), &name[0]), Ok(None)) => (SOURCE, name),
        None => (TARGET, name),
    }
}
