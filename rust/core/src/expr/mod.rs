//! The SQL of conditions, values and scan filters.
//!
//! On a `planner` thread, the text goes through `parse` and `resolve`, and `compile` makes a `term`
//! of it with DataFusion's operators. `evaluate` runs a term within a `budget`.

mod budget;
mod compile;
mod dialect;
mod evaluate;
mod exact;
mod filter;
mod filter_syntax;
mod functions;
mod growth;
mod indexable;
mod lower;
mod operands;
mod parameters;
mod parse;
mod parts;
mod planner;
mod ranges;
mod recast;
mod resolve;
mod size;
mod term;
mod time;
mod types;

use std::sync::{Arc, LazyLock};

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, StructArray, new_empty_array,
};
use arrow::compute::concat;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, TimeUnit};
use chrono::{DateTime, SubsecRound, Utc};
use datafusion::error::DataFusionError;
use datafusion::execution::SessionState;
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::ast::Expr as SqlExpr;

use self::budget::Budget;
use self::compile::Compiler;
pub(crate) use self::dialect::Bounded;
pub(crate) use self::filter::Filter;
pub use self::parameters::Parameters;
pub(crate) use self::parse::{parse, tokens};
pub(crate) use self::parts::{holds_in_part, names_in};
pub(crate) use self::planner::Planner;
pub(crate) use self::ranges::RangeTest;
pub(crate) use self::resolve::{Column, Sides, dotted_names};
use self::term::{Mark, Node, Term};
use crate::align::{Conversion, Strictness, visible_child};
use crate::base::{Error, ErrorKind, Result, SESSION, array_bytes, bail, error, scrubbed};
use crate::storage::{json_field, lance_json_to_arrow_json, register_functions};

/// The functions of DataFusion and of Lance. A number with a point is a float.
static FLOAT_SESSION: LazyLock<SessionState> = LazyLock::new(|| sql_session(false));

/// The same, but such a number is a decimal.
static DECIMAL_SESSION: LazyLock<SessionState> = LazyLock::new(|| sql_session(true));

fn sql_session(decimal_literals: bool) -> SessionState {
    let mut state = SESSION.clone();
    state
        .config_mut()
        .options_mut()
        .sql_parser
        .parse_float_as_decimal = decimal_literals;
    let context = SessionContext::new_with_state(state);
    register_functions(&context);
    context.state()
}

/// An expression, for a message.
fn quote(sql: &str) -> String {
    let start: String = sql.chars().take(200).collect();
    format!(
        "in the expression \"{start}{}\"",
        if start.len() < sql.len() { "..." } else { "" }
    )
}

fn invalid(cause: impl Into<DataFusionError>) -> Error {
    Error::caused_by(ErrorKind::InvalidInput, cause.into().find_root())
}

/// The columns that an expression reads.
pub(crate) fn columns_read(sql: &str, sides: Sides<'_>, planner: &Planner) -> Result<Vec<Column>> {
    planner.check_wanted()?;
    parse(sql)
        .and_then(|mut parsed| resolve::resolve(&mut parsed, sides))
        .map_err(|error| error.during(quote(sql)))
}

/// The value of `now()`, to the microsecond so that it fits most timestamp columns.
pub(crate) fn now() -> DateTime<Utc> {
    DateTime::<Utc>::from(std::time::SystemTime::now()).trunc_subsecs(6)
}

/// What an expression's result is for.
#[derive(Clone, Copy)]
enum Role<'a> {
    Value(&'a DataType),
    Condition,
    /// The filter of a scan with these columns.
    Filter(&'a Fields),
}

/// A compiled condition or value.
#[derive(Clone, Debug)]
pub(crate) struct Expression {
    quoted: String,
    pub(crate) columns: Vec<Column>,
    term: Term,
    pub(crate) result: FieldRef,
    /// The expression is only the name of a column.
    pub(crate) is_column: bool,
    budget: Budget,
}

impl Expression {
    /// An expression whose result is to be stored in the column `to`.
    pub(crate) fn value(
        sql: &str,
        sides: Sides<'_>,
        to: &Field,
        planner: &Planner,
    ) -> Result<Self> {
        Self::compile(sql, sides, Role::Value(to.data_type()), planner)
            .map_err(|error| error.during(quote(sql)))
    }

    pub(crate) fn condition(sql: &str, sides: Sides<'_>, planner: &Planner) -> Result<Self> {
        Self::compile(sql, sides, Role::Condition, planner)
            .map_err(|error| error.during(quote(sql)))
    }

    pub(crate) fn filter(sql: &str, columns: &Fields, planner: &Planner) -> Result<Self> {
        let sides = Sides {
            source: None,
            target: Some(columns),
        };
        Self::compile(sql, sides, Role::Filter(columns), planner)
            .map_err(|error| error.during(quote(sql)))
    }

    fn compile(sql: &str, sides: Sides<'_>, role: Role<'_>, planner: &Planner) -> Result<Self> {
        planner.check_wanted()?;
        let mut parsed = parse(sql)?;
        if let Role::Filter(columns) = role {
            filter_syntax::translate(&mut parsed, columns)?;
        }
        Self::of_parsed(parsed, quote(sql), sides, role, planner)
    }

    fn of_parsed(
        mut parsed: SqlExpr,
        quoted: String,
        sides: Sides<'_>,
        role: Role<'_>,
        planner: &Planner,
    ) -> Result<Self> {
        let columns = resolve::resolve(&mut parsed, sides)?;
        let fields = columns.iter().map(|&column| sides.field(column).cloned());
        let fields: Vec<_> = (fields.collect::<Option<_>>())
            .ok_or_else(|| error!(Internal, "an unresolved column"))?;
        let is_column = matches!(parsed, SqlExpr::Identifier(_));
        let (term, result) = if is_column {
            let term = Term::new(fields[0].data_type().clone(), Node::Input(0));
            (term, Arc::clone(&fields[0]))
        } else {
            let term = compute(parsed, &fields, role, planner)?;
            let result = match term.mark {
                Mark::Json => json_field("", true),
                _ => Field::new("", term.kind.clone(), true),
            };
            (term, Arc::new(result))
        };
        let is_boolean = matches!(term.kind, DataType::Boolean | DataType::Null);
        if !is_boolean && !matches!(role, Role::Value(_)) {
            bail!(
                InvalidInput,
                "a condition must be boolean, but this is {}",
                term.kind
            );
        }
        Ok(Self {
            quoted,
            columns,
            term,
            result,
            is_column,
            budget: planner.budget.clone(),
        })
    }

    /// The values for as many of the first `rows` as fit in memory beside those of other expressions,
    /// `shares` in all, and at least for one. `inputs` are the arrays of [`Self::columns`].
    pub(crate) fn leading(
        &self,
        inputs: &[ArrayRef],
        rows: usize,
        shares: usize,
    ) -> Result<ArrayRef> {
        let evaluate = |inputs: &[ArrayRef], rows, room| {
            let inputs = inputs.iter().cloned().map(with_visible_children);
            self.term
                .evaluate(&inputs.collect::<Result<Vec<_>>>()?, rows, room)
        };
        let values = self.budget.leading(inputs, rows, shares, evaluate);
        let values = values.map_err(|error| error.during(&self.quoted))?;
        // A value that an update sets to NULL must not reach the new file.
        match self.is_column || self.term.kind == DataType::Boolean {
            true => Ok(values),
            false => scrubbed(&values),
        }
    }

    /// The rows for which a condition is TRUE, without NULLs.
    pub(crate) fn holds(&self, inputs: Vec<ArrayRef>, rows: usize) -> Result<BooleanArray> {
        let mut holds = BooleanBufferBuilder::new(rows);
        self.in_slices(&inputs, rows, |values| {
            holds.append_buffer(&evaluate::is_true(&values));
            Ok(())
        })?;
        Ok(BooleanArray::new(holds.finish(), None))
    }

    /// The values of all `rows`, unless they take more memory than one row's may.
    pub(crate) fn values(&self, inputs: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let (mut slices, mut room) = (Vec::new(), self.budget.for_all_rows(inputs));
        self.in_slices(inputs, rows, |values| {
            room = budget::reserve(room, array_bytes(&values))
                .map_err(|error| error.during(&self.quoted))?;
            slices.push(values);
            Ok(())
        })?;
        Ok(match slices.as_slice() {
            [] => new_empty_array(self.result.data_type()),
            [only] => Arc::clone(only),
            all => concat(&all.iter().map(AsRef::as_ref).collect::<Vec<_>>())?,
        })
    }

    fn in_slices(
        &self,
        inputs: &[ArrayRef],
        rows: usize,
        mut take: impl FnMut(ArrayRef) -> Result<()>,
    ) -> Result<()> {
        let (mut done, mut most) = (0, rows);
        while done < rows {
            let count = most.min(rows - done);
            let rest: Vec<_> = inputs
                .iter()
                .map(|input| input.slice(done, count))
                .collect();
            let values = self.leading(&rest, count, 1)?;
            (done, most) = (done + values.len(), 2 * values.len());
            take(values)?;
        }
        Ok(())
    }
}

/// The term of an expression that is more than a column's name.
fn compute(
    mut parsed: SqlExpr,
    fields: &[FieldRef],
    role: Role<'_>,
    planner: &Planner,
) -> Result<Term> {
    let wanted = match role {
        Role::Value(wanted) => wanted,
        _ => &DataType::Boolean,
    };
    let mut kinds = fields.iter().map(|field| field.data_type()).chain([wanted]);
    let compiler = Compiler {
        planner,
        session: if exact::has_decimal_literals(&parsed, fields, wanted) {
            &DECIMAL_SESSION
        } else {
            &FLOAT_SESSION
        },
        has_nanoseconds: kinds.any(|kind| {
            types::holds(kind, |kind| {
                matches!(kind, DataType::Timestamp(TimeUnit::Nanosecond, _))
            })
        }),
        is_filter: matches!(role, Role::Filter(_)),
    };
    // Expressions see JSON as text.
    let inputs = fields.iter().enumerate().map(|(position, field)| {
        let term = Term::new(field.data_type().clone(), Node::Input(position));
        let shown = lance_json_to_arrow_json(field);
        if shown == **field {
            return Ok(term);
        }
        let print = Conversion::new(field, &shown, Strictness::Column)?;
        Ok(Term::new(
            shown.data_type().clone(),
            Node::Convert(term, print),
        ))
    });
    let mut inputs = inputs.collect::<Result<_>>()?;
    planner.parameters.bind(&mut parsed, &mut inputs)?;
    let term = compiler.compile(parsed, inputs)?;
    match role {
        Role::Value(wanted) => parameters::uuid_for(term, wanted),
        _ => compiler.as_condition(term),
    }
}

/// DataFusion reads a struct's child without regard to the struct's own NULLs.
fn with_visible_children(array: ArrayRef) -> Result<ArrayRef> {
    let Some(parent) = array.as_struct_opt() else {
        return Ok(array);
    };
    let children = (0..parent.num_columns())
        .map(|position| with_visible_children(visible_child(parent, position)?));
    let children = children.collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new_with_length(
        parent.fields().clone(),
        children,
        parent.nulls().cloned(),
        parent.len(),
    )?))
}
