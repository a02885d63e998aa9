//! Resolves the names in a parsed expression to columns of the source and the target.

use std::ops::ControlFlow;

use arrow::datatypes::{DataType, FieldRef, Fields};
use datafusion::sql::sqlparser::ast::{
    AccessExpr, Expr, Ident, Subscript, Value, VisitMut, VisitorMut,
};

use crate::base::{Error, Result, bail, find, require, suggestion};

/// A column that an expression reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Column {
    Source(usize),
    Target(usize),
}

/// The columns that an expression may read. A side is absent where its rows do not exist.
#[derive(Clone, Copy)]
pub(crate) struct Sides<'a> {
    pub(crate) source: Option<&'a Fields>,
    pub(crate) target: Option<&'a Fields>,
}

impl<'a> Sides<'a> {
    pub(crate) fn of_source(source: &'a Fields) -> Self {
        Self {
            source: Some(source),
            target: None,
        }
    }

    pub(super) fn field(&self, column: Column) -> Option<&FieldRef> {
        match column {
            Column::Source(position) => self.source?.get(position),
            Column::Target(position) => self.target?.get(position),
        }
    }

    /// A column's name, for a message.
    pub(super) fn describe(&self, column: Column) -> String {
        let side = if matches!(column, Column::Source(_)) {
            "source"
        } else {
            "target"
        };
        format!(
            "{side}.{}",
            self.field(column).map_or("", |field| field.name())
        )
    }

    /// The column that a dotted name starts with, and the rest of the name.
    fn resolve<'n>(&self, name: &'n [Ident]) -> Result<(Column, &'n [Ident])> {
        let first = &name[0].value;
        if let [_, column, rest @ ..] = name {
            let found = |side: Option<&Fields>, owner: &str| match side {
                Some(fields) => require(fields, &column.value, &format!("the {owner}")),
                None => bail!(
                    InvalidInput,
                    "{owner}.{} cannot be used here, where there is no {owner} row",
                    column.value
                ),
            };
            if first.eq_ignore_ascii_case("source") {
                return Ok((Column::Source(found(self.source, "source")?), rest));
            } else if first.eq_ignore_ascii_case("target") {
                return Ok((Column::Target(found(self.target, "target")?), rest));
            }
        }
        let found = |side: Option<&Fields>| side.map_or(Ok(None), |fields| find(fields, first));
        match (found(self.source)?, found(self.target)?) {
            (Some(position), None) => Ok((Column::Source(position), &name[1..])),
            (None, Some(position)) => Ok((Column::Target(position), &name[1..])),
            (Some(_), Some(_)) => bail!(
                InvalidInput,
                "'{first}' is ambiguous; write source.{first} or target.{first}"
            ),
            (None, None) => {
                let known = self
                    .source
                    .into_iter()
                    .chain(self.target)
                    .flat_map(|fields| fields.iter());
                bail!(
                    InvalidInput,
                    "there is no column '{first}'{}",
                    suggestion(known, first)
                )
            }
        }
    }
}

/// Rewrites every column reference to its position among the columns that are returned.
pub(super) fn resolve(parsed: &mut Expr, sides: Sides<'_>) -> Result<Vec<Column>> {
    let mut resolver = Resolver {
        sides,
        columns: Vec::new(),
    };
    match parsed.visit(&mut resolver) {
        ControlFlow::Continue(()) => Ok(resolver.columns),
        ControlFlow::Break(error) => Err(error),
    }
}

struct Resolver<'a> {
    sides: Sides<'a>,
    columns: Vec<Column>,
}

fn child_access(name: &str) -> AccessExpr {
    AccessExpr::Subscript(Subscript::Index {
        index: Expr::value(Value::SingleQuotedString(name.to_string())),
    })
}

impl Resolver<'_> {
    fn rewrite(&mut self, name: &[Ident]) -> Result<Expr> {
        let (column, path) = self.sides.resolve(name)?;
        let known = self.columns.iter().position(|known| *known == column);
        let position = known.unwrap_or_else(|| {
            self.columns.push(column);
            self.columns.len() - 1
        });
        let mut owner = self.sides.describe(column);
        let mut rewritten = Expr::Identifier(Ident::new(position.to_string()));
        let mut kind = self.sides.field(column).map(|field| field.data_type());
        for part in path {
            let Some(DataType::Struct(children)) = kind else {
                bail!(
                    InvalidInput,
                    "{owner} is not a struct, so it has no '{}'",
                    part.value
                );
            };
            let child = &children[require(children, &part.value, &owner)?];
            rewritten = Expr::CompoundFieldAccess {
                root: Box::new(rewritten),
                access_chain: vec![child_access(child.name())],
            };
            (owner, kind) = (format!("{owner}.{}", child.name()), Some(child.data_type()));
        }
        Ok(rewritten)
    }
}

impl VisitorMut for Resolver<'_> {
    type Break = Error;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        join_dots(expr);
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        let rewritten = match &*expr {
            Expr::Identifier(name) => self.rewrite(std::slice::from_ref(name)),
            Expr::CompoundIdentifier(name) => self.rewrite(name),
            _ => return ControlFlow::Continue(()),
        };
        rewritten.map_or_else(ControlFlow::Break, |rewritten| {
            *expr = rewritten;
            ControlFlow::Continue(())
        })
    }
}

/// The parser gives `a.b[1].c` as `a` and a chain. Leading dots are part of the column's name, and
/// later ones are not columns at all.
fn join_dots(expr: &mut Expr) {
    let Expr::CompoundFieldAccess { root, access_chain } = expr else {
        return;
    };
    if let Expr::Identifier(first) = root.as_ref() {
        **root = Expr::CompoundIdentifier(vec![first.clone()]);
    }
    let mut rest = Vec::new();
    for access in access_chain.drain(..) {
        match (access, root.as_mut()) {
            (AccessExpr::Dot(Expr::Identifier(part)), Expr::CompoundIdentifier(name))
                if rest.is_empty() =>
            {
                name.push(part)
            }
            (AccessExpr::Dot(Expr::Identifier(part)), _) => rest.push(child_access(&part.value)),
            (other, _) => rest.push(other),
        }
    }
    *access_chain = rest;
}

/// The parts of each name in an expression, before they are resolved.
pub(crate) fn dotted_names(mut parsed: Expr) -> Vec<Vec<String>> {
    struct DottedNames(Vec<Vec<String>>);

    impl VisitorMut for DottedNames {
        type Break = ();

        fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
            join_dots(expr);
            let parts = match &*expr {
                Expr::Identifier(name) => std::slice::from_ref(name),
                Expr::CompoundIdentifier(name) => name,
                _ => return ControlFlow::Continue(()),
            };
            let parts = parts.iter().map(|part| part.value.clone());
            self.0.push(parts.collect());
            ControlFlow::Continue(())
        }
    }

    let mut names = DottedNames(Vec::new());
    _ = parsed.visit(&mut names);
    names.0
}
