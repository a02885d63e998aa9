//! Hands a condition to Lance's scanner.
//!
//! Lance would plan it by other rules, so it gets only the [`Indexable`] parts. If the condition has
//! more to it, Lance also gets a function that evaluates the whole of it here.

use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::{DataType, FieldRef, Fields};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::{
    ColumnarValue, Expr, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility, lit,
};
use futures::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::Expression;
use super::indexable::{Indexable, balanced, column, operands_of};
use super::planner::Planner;
use super::resolve::Column;
use crate::align::{Conversion, Strictness};
use crate::base::{Error, Result, to_datafusion, working_field};

/// The filter of a scan.
pub(crate) struct Filter {
    pub(crate) expr: Expr,
    failure: Arc<Failure>,
}

/// The first error of the condition, of which Lance would pass on only the text. This can go when
/// its scanner keeps the cause.
#[derive(Debug)]
struct Failure {
    error: OnceLock<Error>,
    stop: CancellationToken,
}

impl Filter {
    /// Compiles the filter of a scan that has these columns.
    pub(crate) fn new(sql: &str, columns: &Fields, planner: &Planner) -> Result<Self> {
        let working: Fields = columns.iter().map(|field| working_field(field)).collect();
        let condition = Expression::filter(sql, &working, planner)?;
        let field = |(Column::Source(at) | Column::Target(at)): &Column| Arc::clone(&working[*at]);
        let fields: Vec<_> = condition.columns.iter().map(field).collect();
        let indexable = Indexable(&fields);
        let failure = Arc::new(Failure {
            error: OnceLock::new(),
            stop: planner.budget.stop.clone(),
        });
        if let Some(expr) = indexable.test(&condition.term) {
            return Ok(Self { expr, failure });
        }
        let parts = operands_of(&condition.term, Operator::And).into_iter();
        let mut parts: Vec<_> = parts.filter_map(|part| indexable.test(part)).collect();
        // A call needs an argument, and Lance looks for an index on the first.
        let arguments = [lit(true)]
            .into_iter()
            .chain(fields.iter().map(column))
            .collect();
        let function = Condition {
            condition,
            fields,
            failure: Arc::clone(&failure),
            signature: Signature::variadic_any(Volatility::Volatile),
        };
        parts.push(ScalarUDF::new_from_impl(function).call(arguments));
        let expr = balanced(parts, Operator::And);
        Ok(Self { expr, failure })
    }

    /// Ends the scan's `batches` with the condition's own error, if it has one.
    pub(crate) fn watch(self, batches: SendableRecordBatchStream) -> SendableRecordBatchStream {
        let (schema, failure) = (batches.schema(), self.failure);
        let stop = failure.stop.clone();
        let batches = batches.take_until(stop.clone().cancelled_owned());
        // A reader that is closed early stops the condition too.
        let guard = stop.drop_guard();
        let batches =
            batches.take_while(move |_| std::future::ready(!guard.token().is_cancelled()));
        let error =
            stream::once(async move { stream::iter(failure.error.get().cloned().map(Err)) });
        to_datafusion(
            schema,
            batches
                .map(|batch| Ok(batch?))
                .chain(error.flatten())
                .boxed(),
        )
    }
}

/// A compiled condition, as a function of its columns.
#[derive(Debug)]
struct Condition {
    condition: Expression,
    fields: Vec<FieldRef>,
    failure: Arc<Failure>,
    signature: Signature,
}

impl Condition {
    fn holds(&self, call: ScalarFunctionArgs) -> Result<ArrayRef> {
        let mut inputs = Vec::new();
        for (values, field) in call.args.into_iter().skip(1).zip(&self.fields) {
            let values = values.into_array(call.number_rows)?;
            let stored = field
                .as_ref()
                .clone()
                .with_data_type(values.data_type().clone());
            inputs.push(Conversion::new(&stored, field, Strictness::Column)?.apply(&values)?);
        }
        Ok(Arc::new(self.condition.holds(inputs, call.number_rows)?))
    }
}

impl PartialEq for Condition {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.failure, &other.failure)
    }
}

impl Eq for Condition {}

impl std::hash::Hash for Condition {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.failure).hash(state);
    }
}

impl ScalarUDFImpl for Condition {
    fn name(&self) -> &str {
        "condition"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::error::Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(
        &self,
        call: ScalarFunctionArgs,
    ) -> datafusion::error::Result<ColumnarValue> {
        self.holds(call).map(ColumnarValue::Array).map_err(|error| {
            self.failure.error.get_or_init(|| error.clone());
            self.failure.stop.cancel();
            error.into()
        })
    }
}
