//! Gives times types that hold them exactly. Left alone, DataFusion reads literals as nanoseconds,
//! which end in 2262, and brings two units to the coarser, so that 1.5 s would equal 1 s.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::compute::cast;
use arrow::compute::kernels::cast_utils::string_to_datetime;
use arrow::datatypes::{DataType, Decimal128Type, Int64Type, TimeUnit};
use chrono::Utc;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Operator};

use super::compile::Compiler;
use super::term::{Mark, Term};
use super::types::{timestamps, with_timestamps};
use crate::base::Result;

pub(super) const UTC: &str = "+00:00";

/// Nanoseconds since 1970, in a type that holds every timestamp and date.
pub(super) const INSTANT: DataType = DataType::Decimal128(38, 0);

const UNITS: [TimeUnit; 4] = [
    TimeUnit::Second,
    TimeUnit::Millisecond,
    TimeUnit::Microsecond,
    TimeUnit::Nanosecond,
];

/// The nanoseconds in one step of a timestamp or a date.
pub(super) fn step(kind: &DataType) -> Option<i128> {
    Some(match kind {
        DataType::Date32 => 86_400_000_000_000,
        DataType::Timestamp(TimeUnit::Second, _) => 1_000_000_000,
        DataType::Timestamp(TimeUnit::Millisecond, _) | DataType::Date64 => 1_000_000,
        DataType::Timestamp(TimeUnit::Microsecond, _) => 1_000,
        DataType::Timestamp(TimeUnit::Nanosecond, _) => 1,
        _ => return None,
    })
}

pub(super) fn instants(times: &ArrayRef) -> Result<ArrayRef> {
    let step = step(times.data_type()).unwrap_or(1);
    let steps = cast(times, &DataType::Int64)?;
    let steps = steps.as_primitive::<Int64Type>();
    let nanos = steps.unary::<_, Decimal128Type>(|steps| i128::from(steps) * step);
    Ok(Arc::new(nanos.with_data_type(INSTANT)))
}

/// The instant of a constant timestamp or date, or of constant text that spells one.
fn instant(term: &Term) -> Option<i128> {
    if step(&term.kind).is_some() {
        let nanos = instants(term.constant()?).ok()?;
        return nanos.as_primitive::<Decimal128Type>().iter().next()?;
    }
    let time = string_to_datetime(&Utc, term.scalar()?.try_as_str()??).ok()?;
    Some(i128::from(time.timestamp()) * 1_000_000_000 + i128::from(time.timestamp_subsec_nanos()))
}

/// A constant of `kind`, if that type holds the instant exactly.
fn constant(instant: i128, kind: &DataType) -> Option<Term> {
    let step = step(kind).filter(|step| instant % step == 0)?;
    let steps = Int64Array::from(vec![i64::try_from(instant / step).ok()?]);
    let value = match kind {
        DataType::Timestamp(unit, Some(_)) => cast(
            &cast(&steps, &DataType::Timestamp(*unit, Some(UTC.into()))).ok()?,
            kind,
        ),
        _ => cast(&steps, kind),
    };
    let value = value.ok().filter(|value| value.null_count() == 0)?;
    Some(Term::of_array(value))
}

fn coarsest_unit(nanos: i128) -> Option<TimeUnit> {
    let holds = |unit: &TimeUnit| constant(nanos, &DataType::Timestamp(*unit, None)).is_some();
    UNITS.into_iter().find(holds)
}

/// The result of a `to_timestamp` function for a constant that the function's own nanoseconds
/// cannot hold.
pub(super) fn beyond_nanoseconds(function: &str, value: &Term) -> Option<Term> {
    let (unit, nanos) = match (function, value.scalar()?) {
        ("to_timestamp", ScalarValue::Int64(seconds)) => {
            (TimeUnit::Microsecond, i128::from(seconds?) * 1_000_000_000)
        }
        ("to_timestamp" | "to_timestamp_micros", _) => (TimeUnit::Microsecond, instant(value)?),
        ("to_timestamp_millis", _) => (TimeUnit::Millisecond, instant(value)?),
        ("to_timestamp_seconds", _) => (TimeUnit::Second, instant(value)?),
        _ => return None,
    };
    let kind = DataType::Timestamp(unit, Some(UTC.into()));
    constant(nanos, &kind).filter(|_| i64::try_from(nanos).is_err())
}

/// The unit of a timestamp that is made from `operand`, if the SQL names none.
pub(super) fn unit_for(operand: &Term, has_nanoseconds: bool) -> TimeUnit {
    let unit = match &operand.kind {
        DataType::Timestamp(unit, _) => Some(*unit),
        kind if kind.is_numeric() => Some(TimeUnit::Nanosecond),
        kind if kind.is_string() && !operand.is_constant() => {
            has_nanoseconds.then_some(TimeUnit::Nanosecond)
        }
        _ => instant(operand).and_then(coarsest_unit),
    };
    unit.map_or(TimeUnit::Microsecond, |unit| {
        unit.max(TimeUnit::Microsecond)
    })
}

/// The first zone that is a column's own, or else any.
pub(super) fn common_zone<'a>(
    zones: impl IntoIterator<Item = &'a Option<Arc<str>>>,
) -> Option<Arc<str>> {
    let zones = zones.into_iter().flatten();
    zones.min_by_key(|zone| &***zone == UTC).cloned()
}

fn is_timestamp(term: &Term) -> bool {
    matches!(term.kind, DataType::Timestamp(..))
}

/// Whether DataFusion would have brought these operands to nanoseconds.
pub(super) fn is_widened(operands: &[Term]) -> bool {
    let is_date = |term: &Term| matches!(term.kind, DataType::Date32 | DataType::Date64);
    let is_marked = |term: &Term| term.mark == Mark::Widened;
    let mut times = operands.iter().filter(|term| is_timestamp(term)).peekable();
    times.peek().is_some()
        && (operands.iter().any(is_date)
            || times.clone().all(is_marked)
            || times.any(|term| is_marked(term) && !term.is_constant()))
}

/// The instant on the steps of `kind` that compares as operand number `position` does.
fn rounded(shape: &Expr, position: usize, instant: i128, kind: &DataType) -> Option<i128> {
    let step = step(kind)?;
    let down = instant - instant.rem_euclid(step);
    let operator = match (shape, position) {
        _ if down == instant => return Some(instant),
        (Expr::BinaryExpr(binary), 0) => binary.op.swap()?,
        (Expr::BinaryExpr(binary), _) => binary.op,
        (Expr::Between(_), 1) => Operator::GtEq,
        (Expr::Between(_), 2) => Operator::LtEq,
        _ => return None,
    };
    match operator {
        Operator::Gt | Operator::LtEq => Some(down),
        Operator::Lt | Operator::GtEq => Some(down + step),
        _ => None,
    }
}

impl Compiler<'_> {
    /// Brings the operands of a comparison with a timestamp to one type. That of the only operand
    /// that varies comes first, since an index on it can then be used.
    pub(super) fn compared_times(&self, shape: &Expr, operands: Vec<Term>) -> Result<Vec<Term>> {
        let is_time = |term: &Term| {
            step(&term.kind).is_some() || term.kind.is_string() || term.kind.is_null()
        };
        if !operands.iter().any(is_timestamp) || !operands.iter().all(is_time) {
            return Ok(operands);
        }
        if let Some(kind) = operands
            .iter()
            .find(|term| !term.is_constant())
            .map(|term| &term.kind)
        {
            let fitted = operands.iter().enumerate().map(|(position, term)| {
                if term.kind == *kind || term.kind.is_null() {
                    return Some(term.clone());
                }
                constant(rounded(shape, position, instant(term)?, kind)?, kind)
            });
            if let Some(fitted) = fitted.collect() {
                return Ok(fitted);
            }
        }
        let instants = operands.into_iter().map(|term| match instant(&term) {
            Some(nanos) => Term::of_scalar(&ScalarValue::Decimal128(Some(nanos), 38, 0)),
            None if term.kind.is_string() => {
                let kind = DataType::Timestamp(unit_for(&term, self.has_nanoseconds), None);
                self.recast(self.recast(term, &kind)?, &INSTANT)
            }
            None => self.recast(term, &INSTANT),
        });
        instants.collect()
    }

    /// Brings the timestamps among `operands`, and those in their lists, to one zone and to the finest
    /// unit that any needs. If the operands are `alternatives`, dates and text join them.
    pub(super) fn common_times(
        &self,
        operands: Vec<Term>,
        alternatives: bool,
    ) -> Result<Vec<Term>> {
        let joins = alternatives && operands.iter().any(is_timestamp);
        let (mut units, mut zones) = (Vec::new(), Vec::new());
        for term in operands.iter().filter(|term| !has_fields(&term.kind)) {
            let found = timestamps(&term.kind);
            let needed = match term.scalar() {
                Some(ScalarValue::IntervalMonthDayNano(Some(interval))) => {
                    coarsest_unit(interval.nanoseconds.into())
                }
                _ if joins || is_timestamp(term) => instant(term).and_then(coarsest_unit),
                _ => None,
            };
            let parsed = (joins && term.kind.is_string() && !term.is_constant())
                .then(|| unit_for(term, self.has_nanoseconds));
            units.extend(needed.or(parsed).or(found.first().map(|found| found.0)));
            zones.extend(found.into_iter().map(|found| found.1));
        }
        if !operands
            .iter()
            .any(|term| !term.is_constant() && !timestamps(&term.kind).is_empty())
        {
            units.push(TimeUnit::Microsecond);
        }
        let (Some(unit), false) = (units.into_iter().max(), zones.is_empty()) else {
            return Ok(operands);
        };
        let time = DataType::Timestamp(unit, common_zone(&zones));
        let brought = operands.into_iter().map(|term| {
            let is_date = step(&term.kind).is_some();
            let to = match &term.kind {
                kind if has_fields(kind) => return Ok(term),
                kind if (joins && kind.is_string()) || is_date => time.clone(),
                kind => with_timestamps(kind, &|_, _| time.clone()),
            };
            self.recast(term, &to)
        });
        brought.collect()
    }
}

/// The timestamps in different children of a struct have nothing to do with each other.
fn has_fields(kind: &DataType) -> bool {
    super::types::holds(kind, |kind| matches!(kind, DataType::Struct(_)))
}
