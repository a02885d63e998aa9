//! Evaluates terms. Each operator first checks that its result will fit in the bytes that are left.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, UInt32Array, new_empty_array, new_null_array,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{and_kleene, interleave, or_kleene, take};
use arrow::datatypes::DataType;
use datafusion::logical_expr::{ColumnarValue, Operator};
use datafusion::physical_expr_common::datum::apply_cmp;
use datafusion::physical_expr_common::utils::scatter;

use super::budget::reserve;
use super::recast::recast;
use super::term::{Call, Node, Term};
use super::{invalid, size};
use crate::base::{Result, array_bytes, error, with_schema};

/// Some rows of a batch, and the bytes that may be used for them.
#[derive(Clone)]
struct Rows<'a> {
    inputs: &'a [ArrayRef],
    /// The positions of these rows in the inputs, unless they are all there.
    positions: Option<UInt32Array>,
    count: usize,
    room: usize,
}

/// The rows in which a condition is TRUE.
pub(super) fn is_true(condition: &ArrayRef) -> BooleanBuffer {
    match (condition.as_boolean_opt(), condition.nulls()) {
        (Some(values), Some(nulls)) => values.values() & nulls.inner(),
        (Some(values), None) => values.values().clone(),
        (None, _) => BooleanBuffer::new_unset(condition.len()),
    }
}

fn numbered(rows: &BooleanBuffer) -> UInt32Array {
    UInt32Array::from_iter_values(rows.set_indices_u32())
}

impl Term {
    pub(super) fn evaluate(
        &self,
        inputs: &[ArrayRef],
        count: usize,
        room: usize,
    ) -> Result<ArrayRef> {
        let all = Rows {
            inputs,
            positions: None,
            count,
            room,
        };
        catch_unwind(AssertUnwindSafe(|| all.values(self))).unwrap_or_else(|_| {
            Err(error!(
                InvalidInput,
                "a function cannot handle its arguments"
            ))
        })
    }
}

impl Rows<'_> {
    fn only(&self, kept: &BooleanBuffer) -> Self {
        let count = kept.count_set_bits();
        let positions = match &self.positions {
            all if count == self.count => all.clone(),
            Some(all) => Some(kept.set_indices().map(|row| all.value(row)).collect()),
            None => Some(numbered(kept)),
        };
        Self {
            positions,
            count,
            ..*self
        }
    }

    fn hold(&mut self, bytes: usize) -> Result<()> {
        self.room = reserve(self.room, bytes)?;
        Ok(())
    }

    /// The values of an operand, which take room from then on. A constant gives just one.
    fn operand(&mut self, term: &Term) -> Result<ArrayRef> {
        if let Some(value) = term.constant() {
            return Ok(Arc::clone(value));
        }
        let values = self.values(term)?;
        if !self.inputs.iter().any(|input| Arc::ptr_eq(input, &values)) {
            self.hold(array_bytes(&values))?;
        }
        Ok(values)
    }

    fn values(&self, term: &Term) -> Result<ArrayRef> {
        if self.count == 0 {
            return Ok(new_empty_array(&term.kind));
        }
        let mut rows = self.clone();
        let values = match &*term.node {
            Node::Input(input) => match &self.positions {
                Some(positions) => take(&self.inputs[*input], positions, None)?,
                None => Arc::clone(&self.inputs[*input]),
            },
            Node::Constant(value) if self.count == 1 => Arc::clone(value),
            Node::Constant(value) => {
                rows.hold(array_bytes(value).saturating_mul(self.count))?;
                take(value, &UInt32Array::from_value(0, self.count), None)?
            }
            Node::Recast(operand) => {
                let values = rows.operand(operand)?;
                rows.hold(size::of_cast(&values, &term.kind, self.count))?;
                values
            }
            Node::Convert(operand, conversion) => {
                let values = rows.operand(operand)?;
                rows.hold(2 * array_bytes(&values))?;
                conversion.apply(&values)?
            }
            Node::Call(call) => rows.call(call, &term.kind)?,
            Node::Logic(left, operator, right) => rows.logic(left, *operator, right)?,
            Node::Case {
                subject,
                branches,
                otherwise,
            } => rows.case(subject.as_ref(), branches, otherwise.as_ref(), &term.kind)?,
            Node::Coalesce(choices) => rows.coalesce(choices, &term.kind)?,
            Node::With(operands, body) => {
                let inputs = operands.iter().map(|term| rows.operand(term));
                let inputs = inputs.collect::<Result<Vec<_>>>()?;
                body.evaluate(&inputs, self.count, rows.room)?
            }
        };
        recast(&values, &term.kind)
    }

    fn call(&mut self, call: &Call, kind: &DataType) -> Result<ArrayRef> {
        let operands = call.operands.iter().map(|term| self.operand(term));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        self.hold(size::of_call(&call.shape, &operands, kind, self.count)?)?;
        let varying = operands.into_iter().zip(&call.operands);
        let varying = varying.filter_map(|(values, term)| (!term.is_constant()).then_some(values));
        let batch = with_schema(Arc::clone(&call.schema), varying.collect(), self.count)?;
        let result = call.physical.evaluate(&batch);
        result
            .and_then(|result| result.into_array(self.count))
            .map_err(invalid)
    }

    fn logic(&mut self, left: &Term, operator: Operator, right: &Term) -> Result<ArrayRef> {
        let left = self.values(left)?;
        let (left, is_and) = (left.as_boolean(), operator == Operator::And);
        let mut open = if is_and {
            left.values().clone()
        } else {
            !left.values()
        };
        if let Some(nulls) = left.nulls() {
            open = &open | &!nulls.inner();
        }
        let mut rest = self.only(&open);
        rest.hold(4 * rest.count)?;
        let right =
            scatter(&BooleanArray::new(open, None), &rest.values(right)?).map_err(invalid)?;
        let combine = if is_and { and_kleene } else { or_kleene };
        Ok(Arc::new(combine(left, right.as_boolean())?))
    }

    fn case(
        &mut self,
        subject: Option<&Term>,
        branches: &[(Term, Term)],
        otherwise: Option<&Term>,
        kind: &DataType,
    ) -> Result<ArrayRef> {
        let subject = subject.map(|term| self.values(term)).transpose()?;
        self.hold(subject.as_ref().map_or(0, |values| 2 * array_bytes(values)))?;
        let mut choice = Choice::new(self, kind)?;
        for (test, result) in branches {
            if choice.rest.count == 0 {
                break;
            }
            let mut test = choice.rest.values(test)?;
            if let Some(subject) = &subject {
                let subject = take(subject, &UInt32Array::from(choice.open.clone()), None)?;
                let (subject, value) = (ColumnarValue::Array(subject), ColumnarValue::Array(test));
                let equal = apply_cmp(Operator::Eq, &subject, &value);
                test = equal
                    .and_then(|equal| equal.into_array(choice.rest.count))
                    .map_err(invalid)?;
            }
            let taken = is_true(&test);
            let values = choice.rest.only(&taken).values(result)?;
            choice.settle(&taken, values, 0..)?;
        }
        if let Some(otherwise) = otherwise {
            let values = choice.rest.values(otherwise)?;
            choice.settle(&BooleanBuffer::new_set(values.len()), values, 0..)?;
        }
        choice.finish()
    }

    fn coalesce(&self, choices: &[Term], kind: &DataType) -> Result<ArrayRef> {
        let mut choice = Choice::new(self, kind)?;
        for term in choices {
            let values = choice.rest.values(term)?;
            let taken = match values
                .logical_nulls()
                .filter(|nulls| nulls.null_count() > 0)
            {
                Some(nulls) => nulls.into_inner(),
                None if values.len() == self.count => return Ok(values),
                None => BooleanBuffer::new_set(values.len()),
            };
            choice.settle(&taken, values, taken.set_indices())?;
        }
        choice.finish()
    }
}

/// A result whose rows come from different terms. Each term sees only the rows that are still open.
struct Choice<'a> {
    rest: Rows<'a>,
    /// The numbers of those rows in the result.
    open: Vec<u32>,
    pieces: Vec<ArrayRef>,
    /// For each row, a piece and a row of it. The first piece is a NULL.
    picks: Vec<(usize, usize)>,
}

impl<'a> Choice<'a> {
    fn new(rows: &Rows<'a>, kind: &DataType) -> Result<Self> {
        let mut rest = rows.clone();
        rest.hold(size::of_nulls(kind, rows.count + 1).saturating_add(24 * rows.count))?;
        Ok(Self {
            rest,
            open: (0..rows.count as u32).collect(),
            pieces: vec![new_null_array(kind, 1)],
            picks: vec![(0, 0); rows.count],
        })
    }

    /// Gives the open rows that are `taken` the `values` at the positions `from`.
    fn settle(
        &mut self,
        taken: &BooleanBuffer,
        values: ArrayRef,
        from: impl Iterator<Item = usize>,
    ) -> Result<()> {
        if taken.count_set_bits() == 0 {
            return Ok(());
        }
        self.rest.hold(2 * array_bytes(&values))?;
        for (row, position) in taken.set_indices().zip(from) {
            self.picks[self.open[row] as usize] = (self.pieces.len(), position);
        }
        self.pieces
            .push(recast(&values, self.pieces[0].data_type())?);
        let left = !taken;
        self.open = left.set_indices().map(|row| self.open[row]).collect();
        self.rest = self.rest.only(&left);
        Ok(())
    }

    fn finish(self) -> Result<ArrayRef> {
        let pieces: Vec<&dyn Array> = self.pieces.iter().map(AsRef::as_ref).collect();
        Ok(interleave(&pieces, &self.picks)?)
    }
}
