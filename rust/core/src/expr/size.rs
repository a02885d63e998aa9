//! Estimates the bytes that an operator allocates, before it runs. Sums are floats, which cannot wrap.
//!
//! An operand has a value for each row, or one for all. Most operators make a few copies of their
//! operands at most; [`super::growth`] knows the functions that make more.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;
use datafusion::logical_expr::Expr;

use super::growth;
use super::term::{function_name, is_comparison};
use crate::base::{Lists, Result, array_bytes, children, list_item};

/// The longest text of a number or a time, with a separator.
const TEXT_BYTES: f64 = 48.0;

/// How often each value of an operand is used.
fn uses(operand: &ArrayRef, rows: usize) -> f64 {
    rows as f64 / operand.len().max(1) as f64
}

/// `counts`, raised to the number of values at each level of the lists in `array`.
fn count_values(array: &ArrayRef, uses: f64, level: usize, mut counts: Vec<f64>) -> Vec<f64> {
    counts.resize(counts.len().max(level + 1), 0.0);
    counts[level] = counts[level].max(array.len() as f64 * uses);
    if let Some(parent) = array.as_struct_opt() {
        let children = parent.columns().iter();
        children.fold(counts, |counts, child| {
            count_values(child, uses, level, counts)
        })
    } else if array.data_type().is_nested()
        && let Ok(lists) = Lists::of(array)
    {
        count_values(&lists.items, uses, level + 1, counts)
    } else {
        counts
    }
}

/// The bytes of `count` values of a type, without the contents of any text. Its lists hold as many
/// items as `inner` has for each level.
fn fixed(kind: &DataType, count: f64, inner: &[f64]) -> f64 {
    let deeper = inner.get(1..).unwrap_or_default();
    match kind {
        DataType::FixedSizeList(item, size) => {
            fixed(item.data_type(), count * f64::from(*size).abs(), deeper)
        }
        DataType::FixedSizeBinary(width) => count * f64::from(*width).abs(),
        DataType::Dictionary(_, values) => 8.0 * count + fixed(values, count, inner),
        DataType::RunEndEncoded(_, values) => 8.0 * count + fixed(values.data_type(), count, inner),
        DataType::Null | DataType::Boolean => count,
        _ if list_item(kind).is_some() || matches!(kind, DataType::Map(..)) => {
            let items = inner.first().map_or(count, |items| items.max(count));
            let each = children(kind).into_iter();
            8.0 * count
                + each
                    .map(|item| fixed(item.data_type(), items, deeper))
                    .sum::<f64>()
        }
        _ if kind.is_nested() => {
            let each = children(kind).into_iter();
            each.map(|child| fixed(child.data_type(), count, inner))
                .sum()
        }
        _ => count * kind.primitive_width().unwrap_or(8) as f64,
    }
}

pub(super) fn of_nulls(kind: &DataType, rows: usize) -> usize {
    fixed(kind, rows as f64, &[]) as usize
}

/// Two copies of the operands, and a result of `kind` with as many values as they have.
/// Also returns that number of values.
fn copies(operands: &[ArrayRef], kind: &DataType, rows: usize) -> (f64, f64) {
    let (mut counts, mut bytes) = (vec![rows as f64], 0.0);
    for operand in operands {
        counts = count_values(operand, uses(operand, rows), 0, counts);
        bytes += 2.0 * array_bytes(operand) as f64 * uses(operand, rows);
    }
    (
        bytes + fixed(kind, rows as f64, &counts[1..]),
        counts.iter().sum(),
    )
}

pub(super) fn of_cast(operand: &ArrayRef, to: &DataType, rows: usize) -> usize {
    let (bytes, values) = copies(std::slice::from_ref(operand), to, rows);
    let has_text = |kind| super::types::holds(kind, DataType::is_string);
    let printed = match operand.data_type() {
        from if !has_text(to) || from.is_string() => 0.0,
        from if from.is_nested() && to.is_string() => TEXT_BYTES + from.to_string().len() as f64,
        _ => TEXT_BYTES,
    };
    (bytes + values * printed) as usize
}

pub(super) fn of_call(
    shape: &Expr,
    operands: &[ArrayRef],
    kind: &DataType,
    rows: usize,
) -> Result<usize> {
    Ok(match (shape, operands) {
        (Expr::Cast(_) | Expr::TryCast(_), [operand]) => of_cast(operand, kind, rows),
        (Expr::IsNull(_) | Expr::IsNotNull(_), _) => rows,
        // A list that varies makes DataFusion repeat the constants for each row.
        (Expr::InList(_), [_, list @ ..]) if list.iter().any(|item| item.len() > 1) => {
            copies(operands, kind, rows).0 as usize
        }
        _ if is_comparison(shape) || function_name(shape) == "get_field" => rows,
        (Expr::Like(_), _) => rows + growth::of_call(shape, operands, kind, rows)? as usize,
        _ => {
            (copies(operands, kind, rows).0 + growth::of_call(shape, operands, kind, rows)?)
                as usize
        }
    })
}
