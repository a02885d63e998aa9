//! The comparisons of one column with constants that a condition starts with.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::Fields;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, Operator, ident};

use super::Expression;
use super::indexable::{Indexable, balanced, operands_of};
use super::resolve::Column;
use crate::base::SESSION;

/// Holds for a set of values that an ordered index can find.
pub(crate) struct RangeTest {
    /// Its position in the table.
    pub(crate) column: usize,
    name: String,
    pub(crate) expr: Expr,
    /// How many values pass at the most, if it lists them.
    pub(crate) listed: Option<usize>,
}

impl Expression {
    /// For a condition on a `table`'s rows, tests that pass wherever it holds, one for each column.
    ///
    /// They come from the start of a chain of `AND`s. Where one fails, the condition evaluates
    /// nothing that could be an error, so leaving out those rows hides none.
    pub(crate) fn range_tests(&self, table: &Fields) -> Vec<RangeTest> {
        let positions = self.columns.iter().map(|column| match column {
            Column::Target(position) => Some(*position),
            Column::Source(_) => None,
        });
        let positions: Vec<_> = positions.collect::<Option<_>>().unwrap_or_default();
        if positions.is_empty() {
            return Vec::new();
        }
        let fields: Vec<_> = positions.iter().map(|at| Arc::clone(&table[*at])).collect();
        let operands = operands_of(&self.term, Operator::And);
        let parts = operands
            .iter()
            .map_while(|part| Indexable(&fields).test(part));
        let parts: Vec<_> = parts.take_while(cannot_fail).collect();
        let tests = positions.into_iter().filter_map(|column| {
            let name = table[column].name().clone();
            let own = parts.iter().filter(|part| is_range_of(part, &name));
            let own: Vec<_> = own.cloned().collect();
            let mut expr = (!own.is_empty()).then(|| balanced(own, Operator::And))?;
            let listed = values_listed(&expr);
            // A NULL leaves the chain open, so its rest is evaluated.
            if parts.len() < operands.len() {
                expr = expr.or(ident(&name).is_null());
            }
            Some(RangeTest {
                column,
                name,
                expr,
                listed,
            })
        });
        tests.collect()
    }
}

impl RangeTest {
    /// The share of these values of the column that pass, if they are of its type.
    pub(crate) fn share_of(&self, values: ArrayRef) -> Option<f64> {
        let count = values.len();
        let batch = RecordBatch::try_from_iter([(&self.name, values)]).ok()?;
        let schema = DFSchema::try_from(batch.schema()).ok()?;
        let test = SESSION
            .create_physical_expr(self.expr.clone(), &schema)
            .ok()?;
        let passed = test.evaluate(&batch).ok()?.into_array(count).ok()?;
        Some(passed.as_boolean_opt()?.true_count() as f64 / count as f64)
    }
}

pub(super) fn cannot_fail(test: &Expr) -> bool {
    let is_call = |part: &Expr| Ok(matches!(part, Expr::ScalarFunction(_) | Expr::Like(_)));
    test.exists(is_call).is_ok_and(|found| !found)
}

fn is_range_of(test: &Expr, name: &str) -> bool {
    use Operator::{And, Eq, Gt, GtEq, Lt, LtEq, Or};
    let is_column = |value: &Expr| matches!(value, Expr::Column(column) if column.name == name);
    match test {
        Expr::BinaryExpr(both) if matches!(both.op, And | Or) => {
            is_range_of(&both.left, name) && is_range_of(&both.right, name)
        }
        Expr::BinaryExpr(both) if matches!(both.op, Eq | Lt | LtEq | Gt | GtEq) => {
            is_column(&both.left) || is_column(&both.right)
        }
        Expr::Between(between) => !between.negated && is_column(&between.expr),
        Expr::InList(list) => !list.negated && is_column(&list.expr),
        _ => false,
    }
}

fn values_listed(range: &Expr) -> Option<usize> {
    match range {
        Expr::InList(list) => Some(list.list.len()),
        Expr::BinaryExpr(both) => {
            let sides = [values_listed(&both.left), values_listed(&both.right)];
            match both.op {
                Operator::Eq => Some(1),
                Operator::And => sides.into_iter().flatten().min(),
                Operator::Or => sides.into_iter().sum(),
                _ => None,
            }
        }
        _ => None,
    }
}
