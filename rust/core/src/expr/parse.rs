//! Parses one SQL expression, within limits that keep every later step from overflowing a stack.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Expr, Visit, Visitor};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Span, Token, Tokenizer};

use super::dialect::{Bounded, MAX_LEVELS, free_names, nesting};
use crate::base::{Result, bail, error};

const MAX_BYTES: usize = 1 << 20;
const MAX_TOKENS: usize = 20_000;
const MAX_BRACKETS: usize = 100;

/// The tokens of some SQL, without white space, and where each stands.
pub(crate) fn tokens(sql: &str) -> Result<(Vec<Token>, Vec<Span>)> {
    if sql.len() > MAX_BYTES {
        bail!(
            InvalidInput,
            "it is longer than the limit of {MAX_BYTES} bytes"
        );
    }
    let all = Tokenizer::new(&GenericDialect, sql)
        .tokenize_with_location()
        .map_err(|cause| error!(InvalidInput, "{cause}"))?;
    let (mut tokens, spans): (Vec<_>, _) = all
        .into_iter()
        .filter(|own| !matches!(own.token, Token::Whitespace(_)))
        .map(|own| (own.token, own.span))
        .unzip();
    let mut brackets = 0usize;
    for token in &tokens {
        brackets = brackets.saturating_add_signed(nesting(token));
        if brackets > MAX_BRACKETS {
            bail!(
                InvalidInput,
                "it is nested deeper than the limit of {MAX_BRACKETS} brackets"
            );
        }
    }
    free_names(&mut tokens);
    Ok((tokens, spans))
}

pub(crate) fn parse(sql: &str) -> Result<Expr> {
    let (tokens, _) = tokens(sql)?;
    if tokens.len() > MAX_TOKENS {
        bail!(
            InvalidInput,
            "it is longer than the limit of {MAX_TOKENS} tokens"
        );
    }
    let dialect = Bounded::for_tokens(tokens.len());
    let mut parser = dialect.parser().with_tokens(tokens);
    let parsed = parser
        .parse_expr()
        .and_then(|parsed| parser.expect_token(&Token::EOF).map(|_| parsed));
    if dialect.gave_up() {
        bail!(InvalidInput, "it has a syntax error inside nested keywords");
    }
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
