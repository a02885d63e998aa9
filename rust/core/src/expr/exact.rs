//! Rewrites that keep DataFusion from changing a value silently.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::datatypes::{DataType, Schema, TimeUnit};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ExprSchemable, Operator};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{BinaryExpr, Literal, NegativeExpr};
use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr as SqlExpr, visit_expressions};

use crate::align::children;

/// DataFusion brings timestamps of two units to the coarser one, so 1.5 s would equal 1 s. This
/// brings the operands of each node to the finest unit that one of them needs.
pub(super) fn keep_timestamp_precision(
    expr: Expr,
    schema: &DFSchema,
    simplifier: &ExprSimplifier,
) -> Result<Expr> {
    let mut mentions_time = false;
    let rewritten = expr.transform_up(|node| {
        if matches!(
            node,
            Expr::Column(_) | Expr::Cast(_) | Expr::TryCast(_) | Expr::ScalarFunction(_)
        ) {
            mentions_time |= unit(&node, schema).is_some();
        }
        if !mentions_time {
            return Ok(Transformed::no(node));
        }
        let node = with_text_as_timestamps(node, schema)?;
        if units(&node, schema)?.len() < 2 {
            return Ok(Transformed::no(node));
        }
        let node = node
            .map_children(|child| Ok(Transformed::yes(narrowed(child, schema, simplifier))))?
            .data;
        let finest = units(&node, schema)?.into_iter().max();
        node.map_children(|child| match (child.get_type(schema), finest) {
            (Ok(DataType::Timestamp(_, zone)), Some(finest)) => child
                .cast_to(&DataType::Timestamp(finest, zone), schema)
                .map(Transformed::yes),
            _ => Ok(Transformed::no(child)),
        })
    });
    rewritten.data()
}

/// Text that is compared with a timestamp would otherwise bring both to nanoseconds.
fn with_text_as_timestamps(node: Expr, schema: &DFSchema) -> Result<Expr> {
    let operands: Vec<&Expr> = match &node {
        Expr::BinaryExpr(binary) if binary.op.negate().is_some() => {
            vec![&binary.left, &binary.right]
        }
        Expr::Between(between) => vec![&between.expr],
        Expr::InList(list) => vec![&list.expr],
        _ => vec![],
    };
    let zone = operands
        .iter()
        .find_map(|operand| match operand.get_type(schema) {
            Ok(DataType::Timestamp(_, zone)) => Some(zone),
            _ => None,
        });
    let Some(zone) = zone else {
        return Ok(node);
    };
    let parsed = node.map_children(|child| {
        let Expr::Literal(text @ ScalarValue::Utf8(Some(_)), _) = &child else {
            return Ok(Transformed::no(child));
        };
        let time = [TimeUnit::Nanosecond, TimeUnit::Microsecond]
            .into_iter()
            .find_map(|unit| text.cast_to(&DataType::Timestamp(unit, zone.clone())).ok());
        Ok(Transformed::yes(
            time.map_or(child, |time| Expr::Literal(time, None)),
        ))
    });
    parsed.data()
}

fn unit(expr: &Expr, schema: &DFSchema) -> Option<TimeUnit> {
    if let Ok(DataType::Timestamp(unit, _)) = expr.get_type(schema) {
        Some(unit)
    } else {
        None
    }
}

fn units(node: &Expr, schema: &DFSchema) -> Result<Vec<TimeUnit>> {
    let mut units = Vec::new();
    node.apply_children(|child| {
        let found = unit(child, schema).filter(|unit| !units.contains(unit));
        units.extend(found);
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(units)
}

/// A constant in the coarsest unit that holds it. Literals are nanoseconds, which would otherwise
/// overflow a column that reaches beyond the year 2262.
fn narrowed(expr: Expr, schema: &DFSchema, simplifier: &ExprSimplifier) -> Expr {
    if expr.any_column_refs() || unit(&expr, schema).is_none() {
        return expr;
    }
    let folded = simplifier
        .coerce(expr.clone(), schema)
        .and_then(|coerced| simplifier.simplify(coerced));
    let Ok(Expr::Literal(value, _)) = folded else {
        return expr;
    };
    let DataType::Timestamp(_, zone) = value.data_type() else {
        return expr;
    };
    let units = [
        TimeUnit::Second,
        TimeUnit::Millisecond,
        TimeUnit::Microsecond,
    ]
    .into_iter();
    let mut casts =
        units.filter_map(|unit| value.cast_to(&DataType::Timestamp(unit, zone.clone())).ok());
    let exact = casts.find(|cast| {
        cast.cast_to(&value.data_type())
            .is_ok_and(|back| back == value)
    });
    exact.map_or(expr, |exact| Expr::Literal(exact, None))
}

/// The simplifier moves a cast from a column to the constant that it is compared with, even where
/// that rounds. It does not look through an alias.
pub(super) fn keep_casts(expr: Expr) -> Result<Expr> {
    let rewritten = expr.transform_up(|node| {
        Ok(match node {
            Expr::Cast(_) | Expr::TryCast(_) if node.any_column_refs() => {
                Transformed::yes(node.alias("cast"))
            }
            other => Transformed::no(other),
        })
    });
    rewritten.data()
}

/// Whether numbers with a point should be decimals, since floats would cost a decimal its digits.
/// Beside a float they gain nothing, and DataFusion's decimal division keeps fewer digits still.
pub(super) fn has_decimal_literals(parsed: &SqlExpr, inputs: &Schema, wanted: &DataType) -> bool {
    fn holds(kind: &DataType, test: fn(&DataType) -> bool) -> bool {
        test(kind)
            || children(kind)
                .iter()
                .any(|child| holds(child.data_type(), test))
    }
    let reads = |test| {
        inputs
            .fields()
            .iter()
            .any(|field| holds(field.data_type(), test))
    };
    let division = visit_expressions(parsed, |node| match node {
        SqlExpr::BinaryOp {
            op: BinaryOperator::Divide,
            ..
        } => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    (reads(DataType::is_decimal) || holds(wanted, DataType::is_decimal))
        && !reads(DataType::is_floating)
        && division.is_continue()
}

/// Integer arithmetic wraps around by default, and negation always does.
pub(super) fn fail_on_overflow(
    expr: Arc<dyn PhysicalExpr>,
    schema: &Schema,
) -> Result<Arc<dyn PhysicalExpr>> {
    let rewritten = expr.transform_up(|node| {
        let binary = if let Some(negative) = node.downcast_ref::<NegativeExpr>()
            && node.data_type(schema)?.is_signed_integer()
        {
            let zero = Literal::new(ScalarValue::new_zero(&node.data_type(schema)?)?);
            BinaryExpr::new(Arc::new(zero), Operator::Minus, Arc::clone(negative.arg()))
        } else if let Some(binary) = node.downcast_ref::<BinaryExpr>() {
            binary.clone()
        } else {
            return Ok(Transformed::no(node));
        };
        Ok(Transformed::yes(
            Arc::new(binary.with_fail_on_overflow(true)) as _,
        ))
    });
    rewritten.data()
}
