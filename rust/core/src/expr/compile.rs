//! Compiles parsed SQL from the leaves up, one operator at a time.
//!
//! Given a whole tree, DataFusion derives the type of a subtree again for each node above it, and
//! copies the operands of `BETWEEN` and `coalesce`, so its time multiplies with each level. Here it
//! sees one operator, whose operands are columns that stand for the terms compiled so far.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use datafusion::common::DFSchema;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Cast, Expr, TryCast};
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, DataType as SqlType, Expr as Sql, ExprWithAlias, FunctionArg, FunctionArgExpr,
    FunctionArguments, Ident, TimezoneInfo, TypedString, UnaryOperator, VisitMut, VisitorMut,
    visit_expressions,
};

use super::planner::Planner;
use super::term::{Mark, Node, Term};
use super::{invalid, time};
use crate::base::{Error, Result};

pub(super) struct Compiler<'a> {
    pub(super) planner: &'a Planner,
    pub(super) session: &'a SessionState,
    /// The expression reads or sets nanoseconds, so text that varies is read in that unit.
    pub(super) has_nanoseconds: bool,
    pub(super) is_filter: bool,
}

/// Finds the term that a column of a planned operator stands for.
pub(super) type Terms<'a> = &'a dyn Fn(usize) -> Option<Term>;

impl Compiler<'_> {
    /// The names in `sql` must be positions in `inputs`.
    pub(super) fn compile(&self, mut sql: Sql, inputs: Vec<Term>) -> Result<Term> {
        let mut walk = Walk {
            compiler: self,
            terms: inputs,
            intervals: 0,
        };
        if let ControlFlow::Break(error) = sql.visit(&mut walk) {
            return Err(error);
        }
        self.operator(sql, &walk.terms)
    }

    fn operator(&self, mut sql: Sql, terms: &[Term]) -> Result<Term> {
        self.planner.check_wanted()?;
        let cast = respell(&mut sql);
        let repeats_operands = match &sql {
            Sql::AnyOp { compare_op, .. } => *compare_op != BinaryOperator::Eq,
            other => matches!(other, Sql::AllOp { .. }),
        };
        let used = operands(&sql);
        let fields = used
            .iter()
            .map(|at| Field::new(at.to_string(), terms[*at].kind.clone(), true));
        let schema =
            DFSchema::try_from(Schema::new(fields.collect::<Vec<_>>())).map_err(invalid)?;
        let sql = ExprWithAlias {
            expr: sql,
            alias: None,
        };
        let planned = self.session.create_logical_expr_from_sql_expr(sql, &schema);
        let planned = planned.map_err(invalid)?;
        if repeats_operands {
            let input = |at: usize| {
                let position = used.iter().position(|used| *used == at)?;
                Some(match &terms[at] {
                    term if term.is_constant() => term.clone(),
                    term => Term::new(term.kind.clone(), Node::Input(position)),
                })
            };
            let body = self.lower(planned, &input)?;
            let values = used.iter().map(|at| terms[*at].clone()).collect();
            return Ok(Term::new(body.kind.clone(), Node::With(values, body)));
        }
        let terms = &|at: usize| terms.get(at).cloned();
        match cast {
            Some(Target::Json) => self.as_json(self.lower(planned, terms)?),
            Some(Target::Timestamp) => self.timestamp(planned, terms),
            None => self.lower(planned, terms),
        }
    }

    /// A cast to a timestamp whose unit is left to us.
    fn timestamp(&self, planned: Expr, terms: Terms<'_>) -> Result<Term> {
        let is_strict = matches!(planned, Expr::Cast(_));
        let (Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field })) = planned
        else {
            return self.lower(planned, terms);
        };
        let operand = match *expr {
            // DataFusion has put in a cast that reads an integer as seconds.
            Expr::Cast(seconds) if self.is_filter => self.lower(*seconds.expr, terms)?,
            other => self.lower(other, terms)?,
        };
        let unit = if self.is_filter && operand.kind.is_integer() {
            TimeUnit::Microsecond
        } else {
            time::unit_for(&operand, self.has_nanoseconds)
        };
        let to = super::types::with_timestamps(field.data_type(), &|_, zone| {
            DataType::Timestamp(unit, zone.clone())
        });
        let shape = if is_strict {
            Expr::Cast(Cast::new(Box::default(), to))
        } else {
            Expr::TryCast(TryCast::new(Box::default(), to))
        };
        // In Lance's filters, a timestamp counts microseconds.
        let mark = if self.is_filter {
            Mark::None
        } else {
            Mark::Widened
        };
        Ok(self.apply(shape, vec![operand])?.marked(mark))
    }
}

/// The terms that an operator names.
fn operands(sql: &Sql) -> BTreeSet<usize> {
    let mut used = BTreeSet::new();
    let _ = visit_expressions(sql, |node| {
        if let Sql::Identifier(name) = node {
            used.extend(name.value.parse::<usize>());
        }
        ControlFlow::<()>::Continue(())
    });
    used
}

/// The casts that DataFusion does not finish.
enum Target {
    Json,
    Timestamp,
}

/// Puts DataFusion's words for those that only Lance has.
fn respell(sql: &mut Sql) -> Option<Target> {
    match sql {
        Sql::Cast { data_type, .. } | Sql::TypedString(TypedString { data_type, .. }) => {
            match data_type {
                SqlType::Binary(_) => *data_type = SqlType::Bytea,
                SqlType::Datetime(digits) => {
                    *data_type = SqlType::Timestamp(*digits, TimezoneInfo::None);
                }
                SqlType::JSONB => {
                    *data_type = SqlType::Text;
                    return Some(Target::Json);
                }
                _ => {}
            }
            return matches!(data_type, SqlType::Timestamp(None, _)).then_some(Target::Timestamp);
        }
        Sql::AtTimeZone { .. } => return Some(Target::Timestamp),
        Sql::UnaryOp { op, .. } if *op == UnaryOperator::BitwiseNot => *op = UnaryOperator::Not,
        Sql::Function(call) if call.name.to_string().eq_ignore_ascii_case("is_valid") => {
            if let FunctionArguments::List(list) = &call.args
                && let [FunctionArg::Unnamed(FunctionArgExpr::Expr(value))] = &*list.args
            {
                *sql = Sql::IsNotNull(Box::new(value.clone()));
            }
        }
        _ => {}
    }
    None
}

/// Replaces each operator by the number of its term.
struct Walk<'a> {
    compiler: &'a Compiler<'a>,
    terms: Vec<Term>,
    /// How many `INTERVAL`s are open. What they hold is their own syntax.
    intervals: usize,
}

impl VisitorMut for Walk<'_> {
    type Break = Error;

    fn pre_visit_expr(&mut self, sql: &mut Sql) -> ControlFlow<Error> {
        self.intervals += usize::from(matches!(sql, Sql::Interval(_)));
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, sql: &mut Sql) -> ControlFlow<Error> {
        self.intervals -= usize::from(matches!(sql, Sql::Interval(_)));
        // These are read by the operator above them.
        let stays = matches!(
            sql,
            Sql::Identifier(_) | Sql::Value(_) | Sql::Named { .. } | Sql::Interval(_)
        );
        if stays || self.intervals > 0 {
            return ControlFlow::Continue(());
        }
        let number = Sql::Identifier(Ident::new(self.terms.len().to_string()));
        match self
            .compiler
            .operator(std::mem::replace(sql, number), &self.terms)
        {
            Ok(term) => self.terms.push(term),
            Err(error) => return ControlFlow::Break(error),
        }
        ControlFlow::Continue(())
    }
}
