//! Makes a term of one of DataFusion's operators and the terms of its operands.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRewriter};
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::logical_expr::{Expr, Operator, Volatility, lit};
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;
use datafusion::physical_expr::create_physical_expr;

use super::compile::{Compiler, Terms};
use super::term::{Call, Mark, Node, Term, function_name, is_comparison};
use super::{exact, invalid, parameters, time};
use crate::base::{ErrorKind, Result, array_bytes, bail, check_depth, error};

/// Takes an operator apart from its children.
fn split(expr: Expr) -> Result<(Expr, Vec<Expr>)> {
    let mut children = Vec::new();
    let shape = expr.map_children(|child| {
        children.push(child);
        Ok(Transformed::yes(Expr::default()))
    });
    Ok((shape.map_err(invalid)?.data, children))
}

pub(super) fn join(shape: &Expr, children: impl IntoIterator<Item = Expr>) -> Result<Expr> {
    let mut children = children.into_iter();
    let next = |_| Ok(Transformed::yes(children.next().unwrap_or_default()));
    Ok(shape.clone().map_children(next).map_err(invalid)?.data)
}

/// The operands as literals and columns, and the schema of those columns. DataFusion searches a
/// schema for every use of a column, so operands share one `by_type` where only their types matter.
pub(super) fn stand_ins(operands: &[Term], by_type: bool) -> Result<(Vec<Expr>, DFSchema)> {
    let mut fields: Vec<Field> = Vec::new();
    let stand_in = |(position, term): (usize, &Term)| {
        term.scalar().map(lit).unwrap_or_else(|| {
            let shared =
                by_type.then(|| fields.iter().find(|field| *field.data_type() == term.kind));
            if let Some(field) = shared.flatten() {
                return Expr::Column(Column::from_name(field.name()));
            }
            fields.push(Field::new(position.to_string(), term.kind.clone(), true));
            Expr::Column(Column::from_name(position.to_string()))
        })
    };
    let children = operands.iter().enumerate().map(stand_in).collect();
    Ok((children, Schema::new(fields).try_into().map_err(invalid)?))
}

fn is_float_zero(term: &Term) -> bool {
    let value = term.kind.is_floating().then(|| term.scalar()).flatten();
    let value = value.and_then(|value| value.cast_to(&DataType::Float64).ok());
    matches!(value, Some(ScalarValue::Float64(Some(0.0))))
}

impl Compiler<'_> {
    pub(super) fn lower(&self, expr: Expr, terms: Terms<'_>) -> Result<Term> {
        match expr {
            Expr::Alias(alias) => self.lower(*alias.expr, terms),
            Expr::Literal(value, _) => Ok(Term::of_scalar(&value)?.marked(Mark::Untyped)),
            Expr::Column(column) => (column.name.parse().ok().and_then(terms))
                .ok_or_else(|| error!(Internal, "an unresolved column")),
            Expr::AggregateFunction(_) | Expr::WindowFunction(_) => {
                bail!(
                    InvalidInput,
                    "aggregates and window functions are not supported"
                )
            }
            operator => {
                let (shape, children) = split(operator)?;
                let operands = children.into_iter().map(|child| self.lower(child, terms));
                match parameters::with_items(shape, operands.collect::<Result<_>>()?)? {
                    (Expr::InList(test), _) if test.list.is_empty() => {
                        Term::of_scalar(&test.negated.into())
                    }
                    (shape, operands) => self.apply(shape, operands),
                }
            }
        }
    }

    pub(super) fn apply(&self, shape: Expr, operands: Vec<Term>) -> Result<Term> {
        self.planner.check_wanted()?;
        let operands = match &shape {
            Expr::Not(_) => self.all_as_conditions(operands)?,
            Expr::BinaryExpr(binary) if binary.op.is_logic_operator() => {
                self.all_as_conditions(operands)?
            }
            _ => operands,
        };
        if let Some(replacement) = self.replace_function(&shape, &operands)? {
            return Ok(replacement);
        }
        let is_untyped = operands.iter().all(|term| term.mark == Mark::Untyped);
        let is_widened = time::is_widened(&operands);
        let operands = self.fit(&shape, operands)?;
        let is_json = operands.iter().any(|term| term.mark == Mark::Json);
        let mark = match (&shape, function_name(&shape)) {
            (Expr::BinaryExpr(_) | Expr::Negative(_), _) | (_, "make_array") if is_untyped => {
                Mark::Untyped
            }
            (Expr::Case(_), _) | (_, "coalesce" | "nvl" | "nvl2" | "nullif" | "json_get")
                if is_json =>
            {
                Mark::Json
            }
            (_, "regexp_match") => Mark::Match,
            (Expr::BinaryExpr(_) | Expr::Case(_), _) | (_, "coalesce" | "nvl") if is_widened => {
                Mark::Widened
            }
            _ => Mark::None,
        };
        let operands = self.coerce(&shape, &operands)?;
        let is_volatile = matches!(&shape, Expr::ScalarFunction(call)
            if call.func.signature().volatility == Volatility::Volatile);
        let is_constant = !is_volatile && operands.iter().all(Term::is_constant);
        let is_cast = matches!(shape, Expr::Cast(_));
        let term = self.build(shape, operands)?;
        if term.kind.is_nested() {
            let value = Field::new("result", term.kind.clone(), true);
            check_depth(&vec![value].into(), "an operator")?;
        }
        let term = match is_constant.then(|| self.fold(&term)) {
            Some(Ok(folded)) => folded,
            Some(Err(error)) if is_cast || error.kind() == ErrorKind::ResourceLimit => {
                return Err(error);
            }
            // What fails is left for a row that reaches it, and there may be none.
            _ => term,
        };
        let is_marked = match mark {
            Mark::Json => term.kind == DataType::LargeBinary,
            Mark::Widened => matches!(term.kind, DataType::Timestamp(..) | DataType::Duration(_)),
            _ => true,
        };
        Ok(if is_marked { term.marked(mark) } else { term })
    }

    /// The operands in the types that DataFusion wants for this operator.
    fn coerce(&self, shape: &Expr, operands: &[Term]) -> Result<Vec<Term>> {
        let (children, schema) = stand_ins(operands, true)?;
        let coerced = TypeCoercionRewriter::new(&schema).f_up(join(shape, children)?);
        let (_, children) = split(coerced.map_err(invalid)?.data)?;
        let coerced = children.into_iter().zip(operands).map(|(child, operand)| {
            let terms = &|_| Some(operand.clone());
            match child {
                Expr::Literal(..) => Ok(operand.clone()),
                Expr::Cast(cast) => {
                    self.recast(self.lower(*cast.expr, terms)?, cast.field.data_type())
                }
                other => self.lower(other, terms),
            }
        });
        coerced.collect()
    }

    fn build(&self, shape: Expr, mut operands: Vec<Term>) -> Result<Term> {
        let node = match (&shape, function_name(&shape), &*operands) {
            (Expr::BinaryExpr(binary), _, [left, right])
                if matches!(binary.op, Operator::And | Operator::Or) =>
            {
                let node = Node::Logic(left.clone(), binary.op, right.clone());
                return Ok(Term::new(DataType::Boolean, node));
            }
            (Expr::Case(case), ..) => {
                let subject = case.expr.is_some().then(|| operands.remove(0));
                let otherwise = case.else_expr.as_ref().and_then(|_| operands.pop());
                let pairs = operands.chunks_exact(2);
                Node::Case {
                    subject,
                    branches: pairs
                        .map(|pair| (pair[0].clone(), pair[1].clone()))
                        .collect(),
                    otherwise,
                }
            }
            (_, "nvl2", [test, value, otherwise]) => {
                let test = self.apply(Expr::default().is_not_null(), vec![test.clone()])?;
                Node::Case {
                    subject: None,
                    branches: vec![(test, value.clone())],
                    otherwise: Some(otherwise.clone()),
                }
            }
            (_, "coalesce" | "nvl", _) => Node::Coalesce(operands.clone()),
            _ => return self.call(shape, operands),
        };
        let last = operands.last().map(|result| result.kind.clone());
        Ok(Term::new(last.unwrap_or(DataType::Null), node))
    }

    fn call(&self, shape: Expr, operands: Vec<Term>) -> Result<Term> {
        let (mut children, schema) = stand_ins(&operands, false)?;
        // Arrow orders -0.0 below 0.0. Adding zero leaves one of the two.
        if is_comparison(&shape) && operands.iter().any(is_float_zero) {
            for (child, term) in children.iter_mut().zip(&operands) {
                let zero = ScalarValue::new_zero(&term.kind).map_err(invalid)?;
                if is_float_zero(term) {
                    *child = lit(zero);
                } else if !term.is_constant() {
                    *child = std::mem::take(child) + lit(zero);
                }
            }
        }
        let mut settings = self.session.execution_props().clone();
        settings.config_options = Some(Arc::clone(self.session.config_options()));
        let physical = create_physical_expr(&join(&shape, children)?, &schema, &settings)
            .and_then(|physical| exact::fail_on_overflow(physical, schema.as_arrow()))
            .map_err(invalid)?;
        let kind = physical.data_type(schema.as_arrow()).map_err(invalid)?;
        let call = Call {
            shape,
            operands,
            physical,
            schema: Arc::clone(schema.inner()),
        };
        Ok(Term::new(kind, Node::Call(call)))
    }

    pub(super) fn recast(&self, term: Term, to: &DataType) -> Result<Term> {
        if term.kind == *to {
            return Ok(term);
        }
        let is_constant = term.is_constant();
        let cast = Term::new(to.clone(), Node::Recast(term));
        if is_constant {
            self.fold(&cast)
        } else {
            Ok(cast)
        }
    }

    /// Computes a term that reads no input.
    pub(super) fn fold(&self, term: &Term) -> Result<Term> {
        let value = term.evaluate(&[], 1, self.planner.room_for_constants())?;
        self.planner.keep_constant(array_bytes(&value))?;
        Ok(Term::of_array(value))
    }

    fn all_as_conditions(&self, operands: Vec<Term>) -> Result<Vec<Term>> {
        operands
            .into_iter()
            .map(|term| self.as_condition(term))
            .collect()
    }

    /// Where a condition is wanted, `regexp_match` tells whether there is a match.
    pub(super) fn as_condition(&self, term: Term) -> Result<Term> {
        match term.mark {
            Mark::Match => self.apply(Expr::default().is_not_null(), vec![term]),
            _ => Ok(term),
        }
    }
}
