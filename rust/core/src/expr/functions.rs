//! The functions that stand for other expressions, and are never called themselves.

use std::sync::Arc;

use arrow::array::Array;
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{Expr, ExprSchemable};

use super::compile::Compiler;
use super::lower::{join, stand_ins};
use super::term::{Mark, Term, function_name};
use super::{invalid, time};
use crate::base::{Lists, Result, bail, list_item};
use crate::storage::safe_coerce_scalar;

/// Arrow's parser of type names recurses.
const MAX_TYPE_BYTES: usize = 10_000;

/// The longest computed list that is searched as an `IN` list, whose items each take a term.
const MAX_COMPUTED_ITEMS: usize = 100;

/// The items of a list that is written out or short.
fn items(list: &Term) -> Result<Option<Vec<Term>>> {
    if let Some(call) = list
        .call()
        .filter(|call| function_name(&call.shape) == "make_array")
    {
        return Ok(Some(call.operands.clone()));
    }
    let Some(value) = list.constant().filter(|_| list_item(&list.kind).is_some()) else {
        return Ok(None);
    };
    let items = Lists::of(value)?.items;
    let is_short = list.mark == Mark::Untyped || items.len() <= MAX_COMPUTED_ITEMS;
    let each = (0..items.len()).map(|at| Term::of_array(items.slice(at, 1)).marked(list.mark));
    Ok((is_short && value.is_valid(0)).then(|| each.collect()))
}

impl Compiler<'_> {
    pub(super) fn replace_function(&self, shape: &Expr, operands: &[Term]) -> Result<Option<Term>> {
        let Expr::ScalarFunction(call) = shape else {
            return Ok(None);
        };
        match (call.name(), operands) {
            ("array_has", [list, value]) => {
                let Some(items) = items(list)? else {
                    return Ok(None);
                };
                if items.is_empty() {
                    return Term::of_scalar(&false.into()).map(Some);
                }
                let shape = Expr::default().in_list(vec![Expr::default(); items.len()], false);
                let operands = std::iter::once(value.clone()).chain(items).collect();
                return self.apply(shape, operands).map(Some);
            }
            ("arrow_cast" | "arrow_try_cast", [value, name]) => {
                let name = name.scalar();
                let name = name.as_ref().and_then(ScalarValue::try_as_str).flatten();
                if name.is_some_and(|name| name.len() > MAX_TYPE_BYTES) {
                    bail!(
                        InvalidInput,
                        "a type's name is longer than the limit of {MAX_TYPE_BYTES} bytes"
                    );
                }
                // Arrow has no cast from the type of an integer literal to this one.
                if let Some(Ok(time @ DataType::Time32(_))) = name.map(str::parse)
                    && let Some(time) = value.scalar().and_then(|n| safe_coerce_scalar(&n, &time))
                {
                    return Term::of_scalar(&time).map(Some);
                }
            }
            (name, [value]) if name.starts_with("to_timestamp") => {
                return Ok(time::beyond_nanoseconds(name, value));
            }
            ("cast_to_type" | "try_cast_to_type" | "now" | "current_date" | "current_time", _) => {}
            _ => return Ok(None),
        }
        let (arguments, schema) = stand_ins(operands, false)?;
        let checked = join(shape, arguments.clone())?.get_type(&schema);
        checked.map_err(invalid)?;
        let context = SimplifyContext::builder()
            .with_schema(Arc::new(schema))
            .with_config_options(Arc::clone(self.session.config_options()))
            .with_query_execution_start_time(Some(self.planner.now));
        match call
            .func
            .simplify(arguments, &context.build())
            .map_err(invalid)?
        {
            ExprSimplifyResult::Simplified(simpler) => {
                let term = self.lower(simpler, &|at| operands.get(at).cloned())?;
                Ok(Some(term.marked(Mark::None)))
            }
            ExprSimplifyResult::Original(_) => Ok(None),
        }
    }
}
