//! Rewrites that keep DataFusion from changing a value silently.

use std::sync::Arc;

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ExprSchemable};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::BinaryExpr;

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
        if !mentions_time || units(&node, schema)?.len() < 2 {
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

/// Integer arithmetic wraps around by default.
pub(super) fn fail_on_overflow(expr: Arc<dyn PhysicalExpr>) -> Result<Arc<dyn PhysicalExpr>> {
    let rewritten = expr.transform_up(|node| {
        Ok(match node.downcast_ref::<BinaryExpr>() {
            Some(binary) => {
                Transformed::yes(Arc::new(binary.clone().with_fail_on_overflow(true)) as _)
            }
            None => Transformed::no(node),
        })
    });
    rewritten.data()
}
