//! Choices that keep DataFusion from changing a number silently.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Schema};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{BinaryExpr, Literal, NegativeExpr};
use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr as SqlExpr, visit_expressions};

use super::types::holds;

/// Whether numbers with a point should be decimals, since floats would cost a decimal its digits.
/// Beside a float they gain nothing, and DataFusion's decimal division keeps fewer digits still.
pub(super) fn has_decimal_literals(
    parsed: &SqlExpr,
    inputs: &[FieldRef],
    wanted: &DataType,
) -> bool {
    let reads =
        |test: fn(&DataType) -> bool| inputs.iter().any(|field| holds(field.data_type(), test));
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
