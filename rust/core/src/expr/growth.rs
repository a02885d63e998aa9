//! The bytes of the functions whose results can be far larger than their arguments.
//!
//! The list covers the functions of DataFusion 54 and Lance 14; an upgrade of either must review it.

use std::collections::HashSet;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, IntervalMonthDayNanoType};
use datafusion::logical_expr::{Expr, Operator};

use super::term::function_name;
use super::{size, time};
use crate::base::{Lists, Result, array_bytes, bail, list_item};

/// The most that the regex crate lets one compiled pattern take.
const PATTERN_BYTES: f64 = (10 << 20) as f64;

/// The parser of JSON paths recurses.
const MAX_PATH_BYTES: f64 = 1000.0;

const DAY_NANOS: f64 = 86_400e9;

/// One argument of a call, which may be absent. What is absent or NULL counts as nothing.
#[derive(Clone, Copy)]
struct Argument<'a> {
    values: Option<&'a ArrayRef>,
    row: usize,
}

impl<'a> Argument<'a> {
    fn of(operands: &'a [ArrayRef], position: usize, row: usize) -> Self {
        let values = operands.get(position);
        let row = values.map_or(0, |values| row.min(values.len() - 1));
        let values = values.filter(|values| values.is_valid(row));
        Self { values, row }
    }

    fn text(self) -> &'a str {
        match self.values.map(|values| (values, values.data_type())) {
            Some((text, DataType::Utf8)) => text.as_string::<i32>().value(self.row),
            Some((text, DataType::LargeUtf8)) => text.as_string::<i64>().value(self.row),
            Some((text, DataType::Utf8View)) => text.as_string_view().value(self.row),
            _ => "",
        }
    }

    fn length(self) -> f64 {
        self.text().len() as f64
    }

    fn count(self, pattern: &str) -> f64 {
        self.text().matches(pattern).count() as f64
    }

    fn number(self) -> Option<f64> {
        let values = self.values?;
        Some(values.as_primitive_opt::<Int64Type>()?.value(self.row) as f64)
    }

    fn bytes(self) -> f64 {
        self.values
            .map_or(0.0, |values| array_bytes(&values.slice(self.row, 1)) as f64)
    }

    /// The items of a list, with those of the lists in it.
    fn items(self) -> f64 {
        let (mut level, mut items) = (self.values.map(|list| list.slice(self.row, 1)), 0);
        while let Some(lists) = level.filter(|lists| list_item(lists.data_type()).is_some()) {
            level = Lists::of(&lists).ok().map(|lists| lists.items);
            items += level.as_ref().map_or(0, |level| level.len());
        }
        items as f64
    }
}

/// An argument in one of the forms that [`Argument`] reads.
fn plain(operand: &ArrayRef) -> Result<ArrayRef> {
    Ok(match operand.data_type() {
        DataType::Dictionary(_, values) => plain(&cast(operand, values)?)?,
        DataType::RunEndEncoded(_, values) => plain(&cast(operand, values.data_type())?)?,
        // Numbers past the range of a signed integer must not turn into NULL.
        DataType::UInt64 => {
            let numbers = operand.as_primitive::<arrow::datatypes::UInt64Type>();
            std::sync::Arc::new(numbers.unary::<_, Int64Type>(|n| n.min(i64::MAX as u64) as i64))
        }
        kind if kind.is_integer() || time::step(kind).is_some() => cast(operand, &DataType::Int64)?,
        _ => ArrayRef::clone(operand),
    })
}

/// The length of a `range`. `units` are the nanoseconds in a step of its two ends, if they are times.
fn steps(ends: [Argument<'_>; 3], units: [Option<i128>; 2], count: usize) -> Option<f64> {
    let [start, stop, step] = ends;
    let (Some(from), Some(to)) = (units[0], units[1]) else {
        let value = |end: Argument<'_>| {
            Some(i128::from(
                end.values?.as_primitive_opt::<Int64Type>()?.value(end.row),
            ))
        };
        return Some(match count {
            1 => value(start)?,
            2 => value(stop)? - value(start)?,
            _ => (value(stop)? - value(start)?).checked_div(value(step)?)?,
        } as f64);
    };
    let interval = step
        .values?
        .as_primitive_opt::<IntervalMonthDayNanoType>()?
        .value(step.row);
    // Dates take no notice of a part of a day.
    let is_date = from as f64 == DAY_NANOS;
    let nanos = interval.nanoseconds as f64;
    let nanos = if is_date {
        (nanos / DAY_NANOS).trunc() * DAY_NANOS
    } else {
        nanos
    };
    let days = |month: f64| f64::from(interval.months) * month + f64::from(interval.days);
    let (short, long) = (
        days(28.0) * DAY_NANOS + nanos,
        days(31.0) * DAY_NANOS + nanos,
    );
    let parts = [
        f64::from(interval.months),
        f64::from(interval.days),
        interval.nanoseconds as f64,
    ];
    if parts.iter().any(|part| *part < 0.0)
        && parts.iter().any(|part| *part > 0.0)
        && (is_date || short * long <= 0.0)
    {
        // Such a step may never reach the end.
        return Some(f64::INFINITY);
    }
    let span = stop.number()? * to as f64 - start.number()? * from as f64;
    (short != 0.0).then(|| (span / short).max(span / long))
}

/// A pattern's parsed form, and the compiled form of every other that is kept beside it.
fn of_patterns(patterns: &ArrayRef, are_kept: bool) -> Result<f64> {
    let patterns = [plain(patterns)?];
    let each = || (0..patterns[0].len()).map(|row| Argument::of(&patterns, 0, row));
    let kept: HashSet<_> = each().filter(|_| are_kept).map(Argument::text).collect();
    let longest = each().map(Argument::length).fold(0.0, f64::max);
    Ok(100.0 * longest + PATTERN_BYTES * kept.len().saturating_sub(1) as f64)
}

pub(super) fn of_call(
    shape: &Expr,
    operands: &[ArrayRef],
    kind: &DataType,
    rows: usize,
) -> Result<f64> {
    use Operator::*;
    let name = function_name(shape);
    let patterns = match (shape, operands) {
        (Expr::Like(_), [_, patterns]) => of_patterns(patterns, false)?,
        (Expr::SimilarTo(_), [_, patterns]) => of_patterns(patterns, true)?,
        (Expr::BinaryExpr(binary), [_, patterns])
            if matches!(
                binary.op,
                RegexMatch | RegexIMatch | RegexNotMatch | RegexNotIMatch
            ) =>
        {
            of_patterns(patterns, true)?
        }
        (_, [_, patterns, ..]) if name.starts_with("regexp_") => of_patterns(patterns, true)?,
        (_, [_, paths, ..]) if name.starts_with("json_") && !name.starts_with("json_get") => {
            let paths = [plain(paths)?];
            let mut each = (0..paths[0].len()).map(|row| Argument::of(&paths, 0, row));
            if each.any(|path| path.length() > MAX_PATH_BYTES) {
                bail!(
                    InvalidInput,
                    "a JSON path is longer than the limit of {MAX_PATH_BYTES} bytes"
                );
            }
            0.0
        }
        _ => 0.0,
    };
    let item = list_item(kind)
        .map_or(0.0, |item| size::of_nulls(item.data_type(), 1) as f64)
        .max(8.0);
    let units = [0, 1].map(|end| {
        operands
            .get(end)
            .and_then(|end| time::step(end.data_type()))
    });
    let count = operands.len();
    let times = |n: Argument<'_>| n.number().unwrap_or(0.0).max(0.0);
    let of_row: &dyn Fn([Argument<'_>; 4]) -> f64 = match name {
        "repeat" => &|[text, n, ..]| text.length() * times(n),
        "lpad" | "rpad" => &|[text, n, fill, _]| {
            let is_ascii = text.text().is_ascii() && fill.text().is_ascii();
            times(n) * if is_ascii { 1.0 } else { 4.0 } + 16.0 * fill.length()
        },
        "replace" => &|[text, from, to, _]| text.count(from.text()) * to.length(),
        "regexp_replace" => &|[text, _, to, flags]| {
            let matches = if flags.text().contains('g') {
                text.length() + 1.0
            } else {
                1.0
            };
            matches * to.length() + (to.count("\\") + to.count("$")) * text.length()
        },
        "regexp_match" => &|[text, pattern, ..]| pattern.count("(") * (text.length() + 8.0),
        "concat_ws" => &|[separator, ..]| separator.length() * count as f64,
        "to_char" => &|[_, format, ..]| 20.0 * format.length(),
        "levenshtein" | "translate" => &|[a, b, c, _]| 8.0 * (a.length() + b.length() + c.length()),
        "string_to_array" | "contains_tokens" => {
            &|[text, other, ..]| 8.0 * (text.length() + other.length())
        }
        "range" | "generate_series" => &|[start, stop, step, _]| {
            16.0 * steps([start, stop, step], units, count)
                .unwrap_or(0.0)
                .max(0.0)
        },
        "array_repeat" => &|[value, n, ..]| (2.0 * item + value.bytes()) * times(n),
        "array_resize" => &|[_, n, fill, _]| (2.0 * item + fill.bytes()) * times(n),
        "array_replace_n" | "array_replace_all" => &|[list, _, to, _]| list.items() * to.bytes(),
        "array_to_string" => {
            &|[list, separator, null, _]| list.items() * (48.0 + separator.length() + null.length())
        }
        // These keep a row, a hash or an index for each item.
        "array_sort" | "array_distinct" | "array_union" | "array_intersect" | "array_except"
        | "array_has_all" | "array_has_any" => {
            &|[list, other, ..]| 32.0 * (list.items() + other.items())
        }
        _ => return Ok(patterns),
    };
    let operands = operands
        .iter()
        .take(4)
        .map(plain)
        .collect::<Result<Vec<_>>>()?;
    let each = (0..rows).map(|row| of_row([0, 1, 2, 3].map(|at| Argument::of(&operands, at, row))));
    Ok(patterns + each.sum::<f64>())
}
