//! A statement's tokens, with the way back to its text.

use std::ops::Range;

use datafusion::sql::sqlparser::ast::Expr;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use crate::base::{Error, Result, error, names};
use crate::expr::Bounded;

pub(super) const TARGET: &str = "target";
pub(super) const SOURCE: &str = "source";

/// Expressions stay text, so that they are planned exactly as a builder's are.
pub(super) struct StatementText<'a> {
    pub(super) parser: Parser<'a>,
    pub(super) dialect: &'a Bounded,
    sql: &'a str,
    /// Where each token lies in `sql`.
    bytes: Vec<Range<usize>>,
    /// The dotted names that stand for a side, the longest first.
    qualifiers: Vec<(Vec<String>, &'static str)>,
}

pub(super) fn syntax(cause: ParserError) -> Error {
    match cause {
        ParserError::ParserError(text) | ParserError::TokenizerError(text) => {
            error!(InvalidInput, "{text}")
        }
        ParserError::RecursionLimitExceeded => error!(InvalidInput, "it is nested too deeply"),
    }
}

impl<'a> StatementText<'a> {
    pub(super) fn new(sql: &'a str, tokens: Vec<TokenWithSpan>, dialect: &'a Bounded) -> Self {
        let (mut characters, mut at) = (sql.char_indices().peekable(), Location::new(1, 1));
        let mut offset = |to: Location| {
            while at < to
                && let Some((_, character)) = characters.next()
            {
                at = match character {
                    '\n' => Location::new(at.line + 1, 1),
                    _ => Location::new(at.line, at.column + 1),
                };
            }
            characters.peek().map_or(sql.len(), |(offset, _)| *offset)
        };
        let bytes = tokens
            .iter()
            .map(|own| offset(own.span.start)..offset(own.span.end));
        Self {
            bytes: bytes.collect(),
            parser: dialect.parser().with_tokens_with_locations(tokens),
            dialect,
            sql,
            qualifiers: Vec::new(),
        }
    }

    /// The line and column of the token at `index`.
    pub(super) fn place(&self, index: usize) -> String {
        let Location { line, column } = self.parser.token_at(index).span.start;
        format!("line {line}, column {column}")
    }

    /// The refusal of `what` starts at the token at `index`, with what to do `instead`.
    pub(super) fn refuse_at(&self, index: usize, what: &str, instead: &str) -> Error {
        let place = self.place(index.min(self.bytes.len().saturating_sub(1)));
        error!(
            InvalidInput,
            "{what} at {place} is not supported; {instead}"
        )
    }

    /// Fails if the next token is one of these `keywords`.
    pub(super) fn refuse(&self, keywords: &[Keyword], what: &str, instead: &str) -> Result<()> {
        match keywords.iter().any(|own| self.parser.peek_keyword(*own)) {
            true => Err(self.refuse_at(self.parser.index(), what, instead)),
            false => Ok(()),
        }
    }

    pub(super) fn expect(&mut self, keyword: Keyword) -> Result<()> {
        self.parser.expect_keyword_is(keyword).map_err(syntax)
    }

    pub(super) fn expect_token(&mut self, token: &Token) -> Result<()> {
        self.parser.expect_token(token).map(drop).map_err(syntax)
    }

    pub(super) fn is_next(&self, token: &Token) -> bool {
        self.parser.peek_token_ref().token == *token
    }

    /// Makes the token at `index` the next.
    pub(super) fn seek(&mut self, index: usize) {
        while self.parser.index() > index {
            self.parser.prev_token();
        }
        while self.parser.index() < index {
            self.parser.advance_token();
        }
    }

    pub(super) fn dotted_name(&mut self) -> Result<Vec<String>> {
        let mut parts = Vec::new();
        while parts.is_empty() || self.parser.consume_token(&Token::Period) {
            parts.push(self.parser.parse_identifier().map_err(syntax)?.value);
        }
        Ok(parts)
    }

    /// Reads an expression up to an operator of this `precedence` or less, and returns its tokens too.
    pub(super) fn operand(&mut self, precedence: u8) -> Result<(Expr, Range<usize>)> {
        let start = self.parser.index();
        let parsed = self.parser.parse_subexpr(precedence).map_err(syntax)?;
        Ok((parsed, start..self.parser.index()))
    }

    pub(super) fn expression(&mut self) -> Result<String> {
        let (_, tokens) = self.operand(0)?;
        Ok(self.text(tokens))
    }

    /// Lets `name`, and each end of it, stand for a `side`. False if nothing tells it from the other's.
    pub(super) fn name_side(&mut self, name: &[String], side: &'static str) -> bool {
        let is_taken = |parts: &[String]| {
            let mut known = self.qualifiers.iter();
            known.any(|(other, _)| other.len() == parts.len() && starts_with(parts, other))
        };
        let ends = (0..name.len()).map(|start| &name[start..]);
        let free: Vec<_> = ends.filter(|end| !is_taken(end)).collect();
        let is_told_apart = !free.is_empty();
        (self.qualifiers).extend(free.into_iter().map(|end| (end.to_vec(), side)));
        (self.qualifiers).sort_by_key(|(parts, _)| std::cmp::Reverse(parts.len()));
        is_told_apart
    }

    /// The side that a dotted `name` starts with, and how many of its parts say so.
    pub(super) fn side_of(&self, name: &[String]) -> Option<(&'static str, usize)> {
        let mut known = self.qualifiers.iter();
        let found = known.find(|(parts, _)| parts.len() < name.len() && starts_with(name, parts));
        found.map(|(parts, side)| (*side, parts.len()))
    }

    /// The text of some `tokens`, with `source` and `target` for the statement's own names of those.
    pub(super) fn text(&self, tokens: Range<usize>) -> String {
        let token = |index: usize| &self.parser.token_at(index).token;
        let (mut text, mut copied) = (String::new(), self.bytes[tokens.start].start);
        for start in tokens.clone().filter(|at| *token(at - 1) != Token::Period) {
            let parts = (start..tokens.end)
                .step_by(2)
                .map_while(|at| match token(at) {
                    Token::Word(word) if at == start || *token(at - 1) == Token::Period => {
                        Some(word.value.clone())
                    }
                    _ => None,
                });
            if let Some((side, parts)) = self.side_of(&parts.collect::<Vec<_>>()) {
                text += &self.sql[copied..self.bytes[start].start];
                text += side;
                copied = self.bytes[start + 2 * parts - 2].end;
            }
        }
        text + &self.sql[copied..self.bytes[tokens.end - 1].end]
    }
}

fn starts_with(name: &[String], start: &[String]) -> bool {
    name.iter()
        .zip(start)
        .all(|(a, b)| names::same_letters(a, b))
}
