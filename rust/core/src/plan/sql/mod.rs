//! Reads a MERGE statement into the description that a builder would give.
//!
//! DataFusion's parser reads the names and expressions. Its own rule for MERGE has no `*` and no
//! `DO NOTHING`, and keeps no text, so the keywords between them are read here.

mod clauses;
mod on;
mod text;

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use self::clauses::read_clause;
use self::on::read_on;
use self::text::{SOURCE, StatementText, TARGET, syntax};
use super::spec::{DuplicateKeys, MergeSpec};
use crate::base::{Result, bail};
use crate::expr::{Bounded, Planner, tokens};
use crate::storage::Snapshot;

/// The terms of ON are parsed again for each bracket around them.
const PASSES: usize = 16;

const INSTEAD_OF_QUERY: &str = "pass its rows as the source, whose filter and withColumn can shape them, or bind values with parameter";

impl MergeSpec {
    /// This merge with the keys and clauses of its statement, if it has one, on this `table`.
    pub(crate) async fn with_statement(
        mut self,
        table: &Snapshot,
        planner: Planner,
    ) -> Result<Self> {
        let (Some(sql), table) = (self.sql.take(), table.clone()) else {
            return Ok(self);
        };
        let read = planner.run(move |_| self.read(sql.trim_start_matches('\u{feff}'), &table));
        let spec = read
            .await
            .map_err(|error| error.during("in the MERGE statement"))?;
        spec.check()?;
        Ok(spec)
    }

    fn read(mut self, sql: &str, table: &Snapshot) -> Result<Self> {
        let (tokens, spans) = tokens(sql)?;
        let is_select =
            |token: &Token| matches!(token, Token::Word(word) if word.keyword == Keyword::SELECT);
        let (query, dialect) = (
            tokens.iter().position(is_select),
            Bounded::for_tokens(tokens.len() * PASSES),
        );
        let tokens = tokens.into_iter().zip(spans);
        let tokens = tokens.map(|(token, span)| TokenWithSpan::new(token, span));
        let text = &mut StatementText::new(sql, tokens.collect(), &dialect);
        text.refuse(&[Keyword::WITH], "WITH", INSTEAD_OF_QUERY)?;
        text.expect(Keyword::MERGE)?;
        text.refuse(
            &[Keyword::WITH],
            "WITH SCHEMA EVOLUTION",
            "call evolveSchema(true)",
        )?;
        if let Some(index) = query {
            return Err(text.refuse_at(index, "a subquery", INSTEAD_OF_QUERY));
        }
        _ = text.parser.parse_keyword(Keyword::INTO);
        read_side(text, TARGET)?;
        text.expect(Keyword::USING)?;
        read_side(text, SOURCE)?;
        let (keys, on) = read_on(text, table)?;
        let mut clauses = vec![read_clause(text, table)?];
        while text.parser.peek_keyword(Keyword::WHEN) {
            clauses.push(read_clause(text, table)?);
        }
        text.refuse(
            &[Keyword::WHERE],
            "WHERE",
            "put the condition after AND, before THEN",
        )?;
        text.refuse(
            &[Keyword::RETURNING],
            "RETURNING",
            "read the rows with changes",
        )?;
        text.refuse(&[Keyword::OUTPUT], "OUTPUT", "read the rows with changes")?;
        if text.parser.consume_token(&Token::SemiColon) && !text.is_next(&Token::EOF) {
            return Err(text.refuse_at(
                text.parser.index(),
                "a second statement",
                "run each on its own",
            ));
        }
        text.expect_token(&Token::EOF)?;
        clauses.append(&mut self.clauses);
        Ok(Self {
            keys,
            clauses,
            on: Some(on),
            duplicate_keys: self.duplicate_keys.or(Some(DuplicateKeys::AllowNew)),
            ..self
        })
    }
}

/// Reads the name of the table or of the source, which only qualifies columns, and any alias.
fn read_side(text: &mut StatementText<'_>, side: &'static str) -> Result<()> {
    let start = text.parser.index();
    let refuse_brackets = |text: &StatementText<'_>| match text.is_next(&Token::LParen) {
        true => Err(text.refuse_at(
            start,
            &format!("more than a name for the {side}"),
            INSTEAD_OF_QUERY,
        )),
        false => Ok(()),
    };
    refuse_brackets(text)?;
    let mut name = text.dotted_name()?;
    refuse_brackets(text)?;
    let has_alias = text.parser.parse_keyword(Keyword::AS)
        || matches!(&text.parser.peek_token_ref().token, Token::Word(word)
            if ![Keyword::USING, Keyword::ON, Keyword::WHEN].contains(&word.keyword));
    if has_alias {
        name = vec![text.parser.parse_identifier().map_err(syntax)?.value];
    }
    refuse_brackets(text)?;
    if !text.name_side(&name, side) {
        let place = text.place(start);
        bail!(
            InvalidInput,
            "the source at {place} has the table's name; give it an alias"
        );
    }
    Ok(())
}
