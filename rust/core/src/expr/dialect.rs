//! DataFusion's SQL grammar, with keywords allowed as names and a bound on the parser's work.

use std::any::TypeId;
use std::cell::Cell;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Expr, visit_expressions};
use datafusion::sql::sqlparser::dialect::{Dialect, GenericDialect, Precedence};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;

use crate::base::Result;

pub(super) const MAX_LEVELS: usize = 1_000;

/// Keywords that start an expression only if a bracket follows.
const CALLS: [Keyword; 6] = [
    Keyword::CAST,
    Keyword::TRY_CAST,
    Keyword::SAFE_CAST,
    Keyword::EXISTS,
    Keyword::STRUCT,
    Keyword::TRIM,
];

/// Keywords for values that only a database session has.
const SESSION_KEYWORDS: [Keyword; 4] = [
    Keyword::USER,
    Keyword::CURRENT_USER,
    Keyword::SESSION_USER,
    Keyword::CURRENT_CATALOG,
];

/// Makes plain names of the keywords that cannot be anything else where they stand.
pub(super) fn free_names(tokens: &mut [Token]) {
    for at in 0..tokens.len() {
        let Token::Word(word) = &tokens[at] else {
            continue;
        };
        let (before, after) = (tokens[..at].last(), tokens.get(at + 1));
        let opens = after == Some(&Token::LParen)
            || (word.keyword == Keyword::STRUCT && after == Some(&Token::Lt));
        let is_name = before == Some(&Token::Period)
            || after == Some(&Token::Period)
            || SESSION_KEYWORDS.contains(&word.keyword)
            || (CALLS.contains(&word.keyword) && !opens)
            || (word.keyword == Keyword::POSITION && opens && has_comma(&tokens[at + 1..]));
        if let (true, Token::Word(word)) = (is_name, &mut tokens[at]) {
            word.keyword = Keyword::NoKeyword;
        }
    }
}

/// How a token changes the number of open brackets.
pub(super) fn nesting(token: &Token) -> isize {
    match token {
        Token::LParen | Token::LBracket | Token::LBrace => 1,
        Token::RParen | Token::RBracket | Token::RBrace => -1,
        _ => 0,
    }
}

/// Whether the brackets that `tokens` start with hold several arguments.
fn has_comma(tokens: &[Token]) -> bool {
    let mut depths = tokens.iter().scan(0, |depth, token| {
        *depth += nesting(token);
        (*depth > 0).then_some((*depth, token))
    });
    depths.any(|found| found == (1, &Token::Comma))
}

/// When one reading of a keyword fails the parser tries another, so a mistake inside nested keywords
/// doubles its work with each level. This dialect ends that after a number of steps.
#[derive(Debug)]
pub(crate) struct Bounded {
    steps: Cell<usize>,
}

impl Bounded {
    pub(crate) fn for_tokens(tokens: usize) -> Self {
        Self {
            steps: Cell::new(1000 + 8 * tokens),
        }
    }

    pub(crate) fn parser(&self) -> Parser<'_> {
        Parser::new(self).with_recursion_limit(MAX_LEVELS)
    }

    pub(crate) fn gave_up(&self) -> bool {
        self.steps.get() == 0
    }
}

macro_rules! as_generic {
    ($($feature:ident),+) => {
        $(fn $feature(&self) -> bool {
            GenericDialect.$feature()
        })+
    };
}

impl Dialect for Bounded {
    fn dialect(&self) -> TypeId {
        GenericDialect.dialect()
    }

    fn is_identifier_start(&self, ch: char) -> bool {
        GenericDialect.is_identifier_start(ch)
    }

    fn is_identifier_part(&self, ch: char) -> bool {
        GenericDialect.is_identifier_part(ch)
    }

    fn is_reserved_for_identifier(&self, keyword: Keyword) -> bool {
        CALLS.contains(&keyword)
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        // Told that no expression follows a dot, the parser takes a name, and does not recurse.
        if parser.get_current_token().token == Token::Period {
            return Some(Err(ParserError::ParserError(
                "expected an expression".into(),
            )));
        }
        self.steps.set(self.steps.get().saturating_sub(1));
        self.gave_up()
            .then_some(Err(ParserError::RecursionLimitExceeded))
    }

    /// The parser's own rule takes all that follows `IS DISTINCT FROM` as its operand, any `AND` and
    /// `OR` included. This can go when it stops at those.
    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &Expr,
        _: u8,
    ) -> Option<Result<Expr, ParserError>> {
        use Keyword::{DISTINCT, FROM, IS, NOT};
        let test = if parser.parse_keywords(&[IS, DISTINCT, FROM]) {
            Expr::IsDistinctFrom
        } else if parser.parse_keywords(&[IS, NOT, DISTINCT, FROM]) {
            Expr::IsNotDistinctFrom
        } else {
            return None;
        };
        // The left operand has to be copied, which a long chain of these tests would do each time.
        let mut nodes = 0;
        _ = visit_expressions(left, |_| {
            nodes += 1;
            ControlFlow::<()>::Continue(())
        });
        self.steps.set(self.steps.get().saturating_sub(nodes / 16));
        let right = parser.parse_subexpr(self.prec_value(Precedence::Is));
        Some(right.map(|right| test(Box::new(left.clone()), Box::new(right))))
    }

    as_generic!(
        allow_extract_custom,
        allow_extract_single_quotes,
        support_map_literal_syntax,
        supports_array_typedef_with_brackets,
        supports_bitwise_shift_operators,
        supports_comma_separated_trim,
        supports_data_type_signed_suffix,
        supports_dictionary_syntax,
        supports_extract_comma_syntax,
        supports_filter_during_aggregation,
        supports_interval_options,
        supports_named_fn_args_with_assignment_operator,
        supports_struct_literal
    );
}
