//! Parses one SQL expression, within limits that keep every later step from overflowing a stack.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Expr, Visit, Visitor};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};

use crate::error::{Result, bail, error};

const MAX_BYTES: usize = 1 << 20;
const MAX_TOKENS: usize = 20_000;
const MAX_BRACKETS: usize = 100;
const MAX_LEVELS: usize = 1_000;

/// Parsing and planning recurse, with large frames. Only the pages that are used take memory.
const STACK_BYTES: usize = 512 << 20;

/// Runs `work` on a stack that holds any expression within the limits.
pub(crate) fn on_deep_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .name("lance-merge-plan".into())
            .stack_size(STACK_BYTES);
        let running = thread
            .spawn_scoped(scope, work)
            .map_err(|cause| error!(ResourceLimit, "cannot start a thread: {cause}"))?;
        running
            .join()
            .map_err(|_| error!(InvalidInput, "an expression made the SQL planner fail"))?
    })
}

/// Checks an expression that another planner is going to parse.
pub(crate) fn check_limits(sql: &str) -> Result<()> {
    on_deep_stack(|| parse(sql).map(drop)).map_err(|error| error.during(super::quote(sql)))
}

pub(super) fn parse(sql: &str) -> Result<Expr> {
    if sql.len() > MAX_BYTES {
        bail!(
            InvalidInput,
            "it is longer than the limit of {MAX_BYTES} bytes"
        );
    }
    let tokens = Tokenizer::new(&GenericDialect, sql)
        .tokenize()
        .map_err(|cause| error!(InvalidInput, "{cause}"))?;
    if tokens
        .iter()
        .filter(|token| !matches!(token, Token::Whitespace(_)))
        .count()
        > MAX_TOKENS
    {
        bail!(
            InvalidInput,
            "it is longer than the limit of {MAX_TOKENS} tokens"
        );
    }
    let mut brackets = 0usize;
    for token in &tokens {
        match token {
            Token::LParen | Token::LBracket | Token::LBrace => brackets += 1,
            Token::RParen | Token::RBracket | Token::RBrace => {
                brackets = brackets.saturating_sub(1)
            }
            _ => {}
        }
        if brackets > MAX_BRACKETS {
            bail!(
                InvalidInput,
                "it is nested deeper than the limit of {MAX_BRACKETS} brackets"
            );
        }
    }
    let mut parser = Parser::new(&GenericDialect)
        .with_recursion_limit(MAX_LEVELS)
        .with_tokens(tokens);
    let parsed = parser
        .parse_expr()
        .and_then(|parsed| parser.expect_token(&Token::EOF).map(|_| parsed));
    let parsed = parsed.map_err(|cause| error!(InvalidInput, "{cause}"))?;
    match parsed.visit(&mut Depth(0)) {
        ControlFlow::Continue(()) => Ok(parsed),
        ControlFlow::Break(reason) => bail!(InvalidInput, "{reason}"),
    }
}

struct Depth(usize);

impl Visitor for Depth {
    type Break = String;

    fn pre_visit_query(
        &mut self,
        _: &datafusion::sql::sqlparser::ast::Query,
    ) -> ControlFlow<String> {
        ControlFlow::Break("subqueries are not supported".to_string())
    }

    fn pre_visit_expr(&mut self, _: &Expr) -> ControlFlow<String> {
        self.0 += 1;
        if self.0 > MAX_LEVELS {
            return ControlFlow::Break(format!(
                "it is nested deeper than the limit of {MAX_LEVELS} operators"
            ));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<String> {
        self.0 -= 1;
        ControlFlow::Continue(())
    }
}
