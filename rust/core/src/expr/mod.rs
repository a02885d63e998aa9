//! The SQL of conditions and values, compiled to DataFusion expressions.

mod exact;
mod parse;
mod resolve;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, StructArray};
use arrow::compute::prep_null_mask_filter;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use chrono::{DateTime, SubsecRound, Utc};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNode;
use datafusion::error::DataFusionError;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::sql::sqlparser::ast::{Expr as SqlExpr, ExprWithAlias};

pub(crate) use self::parse::{check_limits, on_deep_stack};
pub(crate) use self::resolve::{Column, Sides};
use crate::align::{Conversion, Strictness, visible_child};
use crate::batch::with_schema;
use crate::error::{Error, ErrorKind, Result, bail, error};
use crate::exec::{DECIMAL_SESSION, SESSION};

/// An expression, for a message.
fn quote(sql: &str) -> String {
    let start: String = sql.chars().take(200).collect();
    format!(
        "in the expression \"{start}{}\"",
        if start.len() < sql.len() { "..." } else { "" }
    )
}

fn invalid(cause: DataFusionError) -> Error {
    Error::caused_by(ErrorKind::InvalidInput, cause.find_root())
}

/// The columns that an expression reads. Like [`Expression::value`], it needs [`on_deep_stack`].
pub(crate) fn columns_read(sql: &str, sides: Sides<'_>) -> Result<Vec<Column>> {
    parse::parse(sql)
        .and_then(|mut parsed| resolve::resolve(&mut parsed, sides))
        .map_err(|error| error.during(quote(sql)))
}

/// The value of `now()`, to the microsecond so that it fits most timestamp columns.
pub(crate) fn now() -> DateTime<Utc> {
    DateTime::<Utc>::from(std::time::SystemTime::now()).trunc_subsecs(6)
}

#[derive(Debug)]
pub(crate) struct Expression {
    sql: String,
    pub(crate) columns: Vec<Column>,
    /// For each column that holds JSON, how to show it as text.
    as_text: Vec<Option<Conversion>>,
    schema: SchemaRef,
    physical: Arc<dyn PhysicalExpr>,
    /// The expression is only the name of a column.
    pub(crate) is_column: bool,
}

impl Expression {
    /// An expression whose result is to be stored in the column `to`.
    pub(crate) fn value(
        sql: &str,
        sides: Sides<'_>,
        to: &Field,
        now: DateTime<Utc>,
    ) -> Result<Self> {
        Self::compile(sql, sides, to.data_type(), now).map_err(|error| error.during(quote(sql)))
    }

    pub(crate) fn condition(sql: &str, sides: Sides<'_>, now: DateTime<Utc>) -> Result<Self> {
        let compiled = Self::compile(sql, sides, &DataType::Boolean, now)
            .map_err(|error| error.during(quote(sql)))?;
        match compiled.result()?.data_type() {
            DataType::Boolean | DataType::Null => Ok(compiled),
            other => bail!(
                InvalidInput,
                "{}: a condition must be boolean, but this is {other}",
                quote(sql)
            ),
        }
    }

    fn compile(sql: &str, sides: Sides<'_>, wanted: &DataType, now: DateTime<Utc>) -> Result<Self> {
        let mut parsed = parse::parse(sql)?;
        let columns = resolve::resolve(&mut parsed, sides)?;
        let is_column = matches!(parsed, SqlExpr::Identifier(_));
        let (mut fields, mut as_text) = (Vec::new(), Vec::new());
        for &column in &columns {
            let field = sides
                .field(column)
                .ok_or_else(|| error!(Internal, "an unresolved column"))?;
            let shown = if is_column {
                field.as_ref().clone()
            } else {
                lance_arrow::json::lance_json_to_arrow_json(field)
            };
            as_text.push(
                (shown != **field)
                    .then(|| Conversion::new(field, &shown, Strictness::Column))
                    .transpose()?,
            );
            fields.push(shown.with_name(sides.flat_name(column)));
        }
        let schema = Arc::new(Schema::new(fields));
        let physical = plan(parsed, &schema, wanted, now).map_err(invalid)?;
        Ok(Self {
            sql: sql.to_string(),
            columns,
            as_text,
            schema,
            physical,
            is_column,
        })
    }

    pub(crate) fn result(&self) -> Result<FieldRef> {
        if self.is_column {
            return Ok(Arc::clone(&self.schema.fields()[0]));
        }
        let kind = self
            .physical
            .data_type(&self.schema)
            .map_err(|cause| self.failure(cause))?;
        Ok(Arc::new(Field::new("", kind, true)))
    }

    /// `inputs` are the arrays of [`Self::columns`].
    pub(crate) fn evaluate(&self, inputs: Vec<ArrayRef>, rows: usize) -> Result<ArrayRef> {
        let inputs = inputs.iter().zip(&self.as_text).map(|(array, as_text)| {
            with_visible_children(
                as_text
                    .as_ref()
                    .map_or_else(|| Ok(Arc::clone(array)), |text| text.apply(array))?,
            )
        });
        let batch = with_schema(
            Arc::clone(&self.schema),
            inputs.collect::<Result<_>>()?,
            rows,
        )?;
        self.physical
            .evaluate(&batch)
            .and_then(|value| value.into_array(rows))
            .map_err(|cause| self.failure(cause))
    }

    /// The rows for which a condition is TRUE, without NULLs.
    pub(crate) fn holds(&self, inputs: Vec<ArrayRef>, rows: usize) -> Result<BooleanArray> {
        Ok(match self.evaluate(inputs, rows)?.as_boolean_opt() {
            Some(result) if result.nulls().is_some() => prep_null_mask_filter(result),
            Some(result) => result.clone(),
            None => BooleanArray::from(vec![false; rows]),
        })
    }

    fn failure(&self, cause: DataFusionError) -> Error {
        invalid(cause).during(quote(&self.sql))
    }
}

fn plan(
    parsed: SqlExpr,
    schema: &SchemaRef,
    wanted: &DataType,
    now: DateTime<Utc>,
) -> datafusion::error::Result<Arc<dyn PhysicalExpr>> {
    let session = if exact::has_decimal_literals(&parsed, schema, wanted) {
        &DECIMAL_SESSION
    } else {
        &SESSION
    };
    let schema = Arc::new(DFSchema::try_from(Arc::clone(schema))?);
    let logical = session.create_logical_expr_from_sql_expr(
        ExprWithAlias {
            expr: parsed,
            alias: None,
        },
        &schema,
    )?;
    if logical.exists(|node| {
        Ok(matches!(
            node,
            Expr::AggregateFunction(_) | Expr::WindowFunction(_)
        ))
    })? {
        return Err(error!(
            InvalidInput,
            "aggregates and window functions are not supported"
        )
        .into());
    }
    let context = SimplifyContext::builder()
        .with_schema(Arc::clone(&schema))
        .with_config_options(Arc::clone(SESSION.config_options()))
        .with_query_execution_start_time(Some(now));
    let simplifier = ExprSimplifier::new(context.build());
    let logical = exact::keep_timestamp_precision(logical, &schema, &simplifier)?;
    let logical = simplifier.simplify(exact::keep_casts(simplifier.coerce(logical, &schema)?)?)?;
    exact::fail_on_overflow(
        SESSION.create_physical_expr(logical, &schema)?,
        schema.as_arrow(),
    )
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
