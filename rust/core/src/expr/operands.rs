//! Fits the operands of one operator to each other, where DataFusion's own rules fall short.

use arrow::array::Array;
use arrow::datatypes::{DataType, Field, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::binary::{comparison_coercion, type_union_coercion};
use datafusion::logical_expr::{Cast, Expr, TryCast};

use super::compile::Compiler;
use super::parameters::uuid_for;
use super::recast::recast;
use super::term::{Mark, Node, Term, function_name, is_comparison};
use super::time::step;
use super::types::{common, holds};
use crate::align::{Conversion, Strictness};
use crate::base::{Result, bail, list_item};
use crate::storage::{json_field, safe_coerce_scalar};

type Coercion = fn(&DataType, &DataType) -> Option<DataType>;

/// Replaces the operands at some positions.
fn among(
    operands: &mut [Term],
    positions: impl Iterator<Item = usize> + Clone,
    fit: impl FnOnce(Vec<Term>) -> Result<Vec<Term>>,
) -> Result<()> {
    let fitted = fit(positions.clone().map(|at| operands[at].clone()).collect())?;
    positions
        .zip(fitted)
        .for_each(|(at, term)| operands[at] = term);
    Ok(())
}

/// A constant in the type of what it is compared with, if that changes no value. An untyped one may
/// also round to a float, so that `0.1` equals the nearest value of a float32 column.
fn narrowed(term: &Term, to: &DataType) -> Option<Term> {
    let (value, from) = (term.scalar()?, &term.kind);
    let narrow = match safe_coerce_scalar(&value, to) {
        // Lance would make NULLs of the items that do not fit.
        Some(_) if from.is_nested() => recast(term.constant()?, to).ok()?,
        Some(narrow) => narrow.to_array().ok()?,
        None if from.is_numeric() && to.is_numeric() => recast(term.constant()?, to).ok()?,
        None => return None,
    };
    let rounds = term.mark == Mark::Untyped
        && list_item(to)
            .map_or(to, |item| item.data_type())
            .is_floating();
    let is_same = || {
        let back = recast(&narrow, from).ok()?;
        Some(ScalarValue::try_from_array(&back, 0).ok()? == value)
    };
    let fits = narrow.data_type() == to
        && (rounds || matches!(to, DataType::Time32(_)) && from.is_integer() || is_same()?);
    fits.then(|| Term::of_array(narrow))
}

impl Compiler<'_> {
    pub(super) fn fit(&self, shape: &Expr, mut operands: Vec<Term>) -> Result<Vec<Term>> {
        let count = operands.len();
        match (shape, function_name(shape)) {
            _ if is_comparison(shape) => return self.compared(shape, operands),
            (Expr::Cast(Cast { field, .. }) | Expr::TryCast(TryCast { field, .. }), _)
                if field.data_type().is_numeric() && operands[0].mark == Mark::Widened =>
            {
                let to = match &operands[0].kind {
                    DataType::Timestamp(_, zone) => {
                        DataType::Timestamp(TimeUnit::Nanosecond, zone.clone())
                    }
                    _ => DataType::Duration(TimeUnit::Nanosecond),
                };
                return Ok(vec![self.recast(operands.remove(0), &to)?]);
            }
            (Expr::Case(case), _) => {
                let first = usize::from(case.expr.is_some());
                let end = first + 2 * case.when_then_expr.len();
                if first == 1 {
                    let equality = Expr::default().eq(Expr::default());
                    let compared = (0..1).chain((1..end).step_by(2));
                    among(&mut operands, compared, |all| self.compared(&equality, all))?;
                }
                let results = (first + 1..end).step_by(2).chain(end..count);
                among(&mut operands, results, |all| {
                    self.alternatives(all, type_union_coercion)
                })?;
            }
            (_, "coalesce" | "nvl" | "nullif" | "greatest" | "least" | "make_array") => {
                return self.alternatives(operands, comparison_coercion);
            }
            (_, "nvl2") => among(&mut operands, 1..count, |all| {
                self.alternatives(all, type_union_coercion)
            })?,
            (_, name) if name.starts_with("json_") => {
                among(&mut operands, 0..count.min(1), |all| self.all_as_json(all))?;
            }
            (Expr::BinaryExpr(_), _) => return self.common_times(operands, false),
            (_, name) if name.starts_with("array_") || name == "date_bin" => {
                return self.common_times(operands, false);
            }
            _ => {}
        }
        Ok(operands)
    }

    fn compared(&self, shape: &Expr, mut operands: Vec<Term>) -> Result<Vec<Term>> {
        if operands.iter().any(|term| term.mark == Mark::Json) {
            return self.all_as_json(operands);
        }
        let has = |test: fn(&DataType) -> bool| operands.iter().any(|term| test(&term.kind));
        if !self.planner.counts_days
            && has(DataType::is_numeric)
            && has(|kind| step(kind).is_some())
        {
            bail!(
                InvalidInput,
                "a date or timestamp cannot be compared with a number; write it in quotes, as DATE '2025-01-15'"
            );
        }
        operands = self.compared_times(shape, operands)?;
        let varying = operands.iter().find(|term| !term.is_constant());
        if let Some(kind) = varying.map(|term| term.kind.clone()) {
            for term in operands.iter_mut().filter(|term| term.kind != kind) {
                if let Some(narrow) = narrowed(term, &kind) {
                    *term = narrow;
                }
                *term = uuid_for(term.clone(), &kind)?;
            }
        }
        self.nested_alike(operands, comparison_coercion)
    }

    /// Fits operands of which any may become the result.
    fn alternatives(&self, operands: Vec<Term>, scalars: Coercion) -> Result<Vec<Term>> {
        if operands.iter().any(|term| term.mark == Mark::Json) {
            return self.all_as_json(operands);
        }
        self.nested_alike(self.common_times(operands, true)?, scalars)
    }

    fn nested_alike(&self, operands: Vec<Term>, scalars: Coercion) -> Result<Vec<Term>> {
        if !operands
            .iter()
            .any(|term| holds(&term.kind, DataType::is_nested))
        {
            return Ok(operands);
        }
        let mut kinds = operands.iter().map(|term| &term.kind);
        match kinds.try_fold(DataType::Null, |all, kind| common(&all, kind, scalars)) {
            Some(all) => operands
                .into_iter()
                .map(|term| self.recast(term, &all))
                .collect(),
            None => Ok(operands),
        }
    }

    fn all_as_json(&self, operands: Vec<Term>) -> Result<Vec<Term>> {
        operands
            .into_iter()
            .map(|term| self.as_json(term))
            .collect()
    }

    /// Text in Lance's binary form of JSON. Other terms stay as they are.
    pub(super) fn as_json(&self, term: Term) -> Result<Term> {
        let json = match &*term.node {
            _ if !term.kind.is_string() => return Ok(term),
            Node::Convert(stored, _) => stored.clone(),
            _ => {
                let (text, json) = (
                    Field::new("", term.kind.clone(), true),
                    json_field("JSON", true),
                );
                let parse = Conversion::new(&text, &json, Strictness::Column)?;
                let is_constant = term.is_constant();
                let parsed = Term::new(DataType::LargeBinary, Node::Convert(term, parse));
                if is_constant {
                    self.fold(&parsed)?
                } else {
                    parsed
                }
            }
        };
        Ok(json.marked(Mark::Json))
    }
}
