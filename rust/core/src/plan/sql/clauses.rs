//! Reads the WHEN clauses of a statement.

use datafusion::sql::sqlparser::ast::Ident;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::text::{StatementText, TARGET, syntax};
use crate::base::{Result, bail};
use crate::plan::spec::{ClauseAction, ClauseRows, ClauseSpec};
use crate::storage::Snapshot;

/// An action, with the columns that it sets and their values.
type ActionText = (ClauseAction, Vec<(String, String)>);

pub(super) fn read_clause(text: &mut StatementText<'_>, table: &Snapshot) -> Result<ClauseSpec> {
    use Keyword::{AND, BY, MATCHED, NOT, SOURCE, THEN, WHEN};
    let place = text.place(text.parser.index());
    text.expect(WHEN)?;
    let is_matched = !text.parser.parse_keyword(NOT);
    text.expect(MATCHED)?;
    let rows = if is_matched {
        ClauseRows::Matched
    } else if text.parser.parse_keywords(&[BY, SOURCE]) {
        ClauseRows::NotMatchedBySource
    } else {
        _ = text.parser.parse_keywords(&[BY, Keyword::TARGET]);
        ClauseRows::NotMatched
    };
    let condition = text.parser.parse_keyword(AND).then(|| text.expression());
    let condition = condition.transpose()?;
    text.expect(THEN)?;
    let start = text.parser.index();
    let (action, values) = read_action(text, table)?;
    let (fits, allowed) = match rows {
        ClauseRows::Matched => (
            !matches!(action, ClauseAction::Insert | ClauseAction::InsertAll),
            "a matched row can be updated or deleted",
        ),
        ClauseRows::NotMatched => (
            matches!(
                action,
                ClauseAction::Insert | ClauseAction::InsertAll | ClauseAction::DoNothing
            ),
            "a row that only the source has can be inserted",
        ),
        ClauseRows::NotMatchedBySource => (
            matches!(
                action,
                ClauseAction::Update | ClauseAction::Delete | ClauseAction::DoNothing
            ),
            "a row that only the table has can be deleted, or have named columns set",
        ),
    };
    if !fits {
        let keyword = text.parser.token_at(start).to_string().to_uppercase();
        return Err(text.refuse_at(start, &format!("this {keyword}"), allowed));
    }
    Ok(ClauseSpec {
        rows,
        action,
        condition,
        values: Some(values),
        place: Some(place),
    })
}

fn read_action(text: &mut StatementText<'_>, table: &Snapshot) -> Result<ActionText> {
    use Keyword::{DELETE, DO, ERROR, INSERT, NOTHING, UPDATE};
    let keyword = text
        .parser
        .expect_one_of_keywords(&[UPDATE, INSERT, DELETE, DO, ERROR]);
    let action = match keyword.map_err(syntax)? {
        UPDATE => return read_update(text),
        INSERT => return read_insert(text, table),
        DELETE => ClauseAction::Delete,
        DO => text.expect(NOTHING).map(|()| ClauseAction::DoNothing)?,
        _ => ClauseAction::Fail,
    };
    Ok((action, Vec::new()))
}

/// Whether all columns are meant, by their names.
fn read_all(text: &mut StatementText<'_>) -> bool {
    text.parser.consume_token(&Token::Mul)
        || text.parser.parse_keywords(&[Keyword::BY, Keyword::NAME])
}

fn read_update(text: &mut StatementText<'_>) -> Result<ActionText> {
    let start = text.parser.get_current_index();
    let has_set = text.parser.parse_keyword(Keyword::SET);
    if read_all(text) {
        return Ok((ClauseAction::UpdateAll, Vec::new()));
    }
    if !has_set {
        return Err(text.refuse_at(
            start,
            "UPDATE by position",
            "write UPDATE SET *, which goes by name",
        ));
    }
    let mut values = Vec::new();
    while values.is_empty() || text.parser.consume_token(&Token::Comma) {
        if text.is_next(&Token::LParen) {
            let index = text.parser.index();
            return Err(text.refuse_at(
                index,
                "SET of a list of columns",
                "set each column on its own",
            ));
        }
        let column = read_column(text)?;
        text.expect_token(&Token::Eq)?;
        values.push((column, read_value(text)?));
    }
    Ok((ClauseAction::Update, values))
}

fn read_insert(text: &mut StatementText<'_>, table: &Snapshot) -> Result<ActionText> {
    let start = text.parser.get_current_index();
    if read_all(text) {
        return Ok((ClauseAction::InsertAll, Vec::new()));
    }
    text.refuse(
        &[Keyword::DEFAULT],
        "DEFAULT",
        "a column that is left out is NULL",
    )?;
    let columns = if text.is_next(&Token::LParen) {
        read_list(text, read_column)?
    } else if text.parser.peek_keyword(Keyword::VALUES) {
        table
            .working()
            .iter()
            .map(|own| own.name().clone())
            .collect()
    } else {
        return Err(text.refuse_at(
            start,
            "INSERT by position",
            "write INSERT *, which goes by name",
        ));
    };
    text.expect(Keyword::VALUES)?;
    let values = read_list(text, read_value)?;
    if values.len() != columns.len() {
        bail!(
            InvalidInput,
            "INSERT at {} has {} values for {} columns",
            text.place(start),
            values.len(),
            columns.len()
        );
    }
    Ok((
        ClauseAction::Insert,
        columns.into_iter().zip(values).collect(),
    ))
}

fn read_list(
    text: &mut StatementText<'_>,
    item: fn(&mut StatementText<'_>) -> Result<String>,
) -> Result<Vec<String>> {
    text.expect_token(&Token::LParen)?;
    let mut items = vec![item(text)?];
    while text.parser.consume_token(&Token::Comma) {
        items.push(item(text)?);
    }
    text.expect_token(&Token::RParen)?;
    Ok(items)
}

/// A column that is set, or a struct's child, as a builder would name it.
fn read_column(text: &mut StatementText<'_>) -> Result<String> {
    let mut name = text.dotted_name()?;
    match text.side_of(&name) {
        Some((TARGET, parts)) => drop(name.drain(..parts)),
        None if name.len() > 1 && name[0] == TARGET => drop(name.remove(0)),
        _ => {}
    }
    if let [column] = name.as_slice() {
        return Ok(column.clone());
    }
    let quoted = name
        .into_iter()
        .map(|part| Ident::with_quote('"', part).to_string());
    Ok(quoted.collect::<Vec<_>>().join("."))
}

fn read_value(text: &mut StatementText<'_>) -> Result<String> {
    text.refuse(&[Keyword::DEFAULT], "DEFAULT", "write NULL or a value")?;
    text.expression()
}
