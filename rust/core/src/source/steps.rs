//! A source's filters and computed columns, bound to its provider's schema.
//!
//! The provider's columns and then the computed ones each have a *slot*, which never changes.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use datafusion::logical_expr::Expr;

use crate::align::{Conversion, Strictness};
use crate::base::{Result, bail, marks, names, working_field};
use crate::expr::{Column, Expression, Planner, Sides};

/// A step as the caller described it.
pub(crate) enum SourceStep {
    Filter(String),
    Column(String, String),
    /// As a column, but it is never stored, and its values must fit the table's key exactly.
    Key(String, String),
    /// Columns, each with the condition under which a row lacks it.
    Unchanged(Vec<(String, String)>),
}

/// A compiled step.
pub(super) struct BoundStep {
    pub(super) expression: Expression,
    /// The slot of each of its columns, and the way to the working type.
    pub(super) inputs: Vec<(usize, Conversion)>,
    /// The column that is named if it fails.
    pub(super) column: String,
    /// The slot of its values. A filter has none.
    pub(super) output: Option<usize>,
    /// The slots that tell where an input is absent. If there are any, the slot after the output tells
    /// where that is.
    pub(super) absences: Vec<usize>,
    /// If present, the output is this slot's value, and is absent where the expression holds.
    pub(super) unless: Option<(usize, Conversion)>,
}

/// A column of the source after some of the steps.
#[derive(Clone)]
struct Named {
    field: Field,
    slot: usize,
    /// The slots that tell where it or one of its children is absent, each with the names below it.
    absences: Vec<(Vec<String>, usize)>,
}

impl Named {
    fn own_absence(&self) -> Option<usize> {
        let own = self.absences.iter().find(|(path, _)| path.is_empty());
        own.map(|(_, slot)| *slot)
    }
}

pub(super) struct Steps {
    /// The provider's columns.
    pub(super) given: Fields,
    pub(super) slots: usize,
    pub(super) steps: Vec<BoundStep>,
    /// Tests of the provider's columns that every row which is wanted passes.
    pub(super) pushed: Vec<Expr>,
    columns: Vec<Named>,
    /// The columns after the last step, and the slot of each.
    pub(super) schema: SchemaRef,
    pub(super) outputs: Vec<usize>,
}

impl Steps {
    /// No steps yet.
    pub(super) fn new(given: &Fields) -> Self {
        let hidden = given.iter().enumerate().filter_map(|(slot, field)| {
            let is_flag = field.data_type() == &DataType::Boolean;
            Some((marks::absent_path(field).filter(|_| is_flag)?, slot))
        });
        let hidden: Vec<_> = hidden.collect();
        let visible = given.iter().enumerate();
        let visible = visible.filter(|(_, field)| !marks::is_hidden(field));
        let columns = visible.map(|(slot, field)| {
            let own = hidden.iter().filter(|(path, _)| path[0] == *field.name());
            Named {
                field: field.as_ref().clone(),
                slot,
                absences: own.map(|(path, at)| (path[1..].to_vec(), *at)).collect(),
            }
        });
        let steps = Self {
            given: given.clone(),
            slots: given.len(),
            steps: Vec::new(),
            pushed: Vec::new(),
            columns: columns.collect(),
            schema: Arc::new(Schema::empty()),
            outputs: Vec::new(),
        };
        steps.with_schema()
    }

    /// Adds `steps`. The columns of the `table` guide the types of constants.
    pub(super) fn then(
        mut self,
        steps: &[SourceStep],
        table: &Fields,
        planner: &Planner,
    ) -> Result<Self> {
        for step in steps {
            let fields = self.columns.iter().map(|own| working_field(&own.field));
            let fields: Fields = fields.collect();
            match step {
                SourceStep::Filter(sql) => self
                    .filter(sql, &fields, planner)
                    .map_err(|error| error.during("cannot use the source's filter"))?,
                SourceStep::Column(name, sql) => self
                    .compute((name, sql), (&fields, table), planner)
                    .map_err(|error| error.during(format!("cannot compute the column '{name}'")))?,
                SourceStep::Key(name, sql) => self
                    .compute_key((name, sql), &fields, planner)
                    .map_err(|error| error.during("in ON"))?,
                SourceStep::Unchanged(conditions) => self
                    .unchanged(conditions, (&fields, table), planner)
                    .map_err(|error| error.during("in unchangedWhen"))?,
            }
        }
        Ok(self.with_schema())
    }

    fn filter(&mut self, sql: &str, fields: &Fields, planner: &Planner) -> Result<()> {
        let condition = Expression::condition(sql, Sides::of_source(fields), planner)?;
        let is_given = |name: &String| {
            let mut own = self.columns.iter().filter(|own| own.field.name() == name);
            own.all(|own| (self.given.get(own.slot)).is_some_and(|given| given.name() == name))
        };
        let mut tests = condition.plain_tests(fields);
        tests.retain(|test| test.column_refs().iter().all(|own| is_given(&own.name)));
        self.pushed.extend(tests);
        let step = self.bind(condition, fields, marks::FILTERED_ON)?;
        self.steps.push(step);
        Ok(())
    }

    fn compute(
        &mut self,
        (name, sql): (&str, &str),
        (fields, table): (&Fields, &Fields),
        planner: &Planner,
    ) -> Result<()> {
        if name.is_empty() {
            bail!(InvalidInput, "its name is empty");
        }
        let untyped = Arc::new(Field::new(name, DataType::Null, true));
        let wanted = names::find(table, name)?.map_or(&untyped, |column| &table[column]);
        let expression = Expression::value(sql, Sides::of_source(fields), wanted, planner)?;
        let read = columns_read(&expression);
        let renamed = expression.is_column.then(|| self.columns[read[0]].clone());
        let absences = read.iter().filter_map(|at| self.columns[*at].own_absence());
        let step = BoundStep {
            column: name.to_string(),
            output: Some(self.slots),
            absences: absences.collect(),
            ..self.bind(expression, fields, marks::HELPER)?
        };
        let mut new = renamed.unwrap_or_else(|| {
            let absence = step.absences.first().map(|_| (Vec::new(), self.slots + 1));
            let new = Named {
                field: marks::with(&step.expression.result, marks::COMPUTED, ""),
                slot: self.slots,
                absences: absence.into_iter().collect(),
            };
            self.slots += 2;
            self.steps.push(step);
            new
        });
        new.field.set_name(name);
        let stale = [marks::ALIAS, marks::HELPER, marks::FILTERED_ON];
        (new.field.metadata_mut()).retain(|key, _| !stale.contains(&key.as_str()));
        match names::find(fields, name)? {
            Some(replaced) => {
                if fields[replaced].metadata().get(marks::ALIAS) == Some(new.field.name()) {
                    new.field = marks::with(&new.field, marks::ALIAS, name);
                    new.field.set_name(fields[replaced].name());
                }
                self.columns[replaced] = new;
            }
            None => self.columns.push(new),
        }
        Ok(())
    }

    fn compute_key(&mut self, key: (&str, &str), fields: &Fields, planner: &Planner) -> Result<()> {
        self.compute(key, (fields, &Fields::empty()), planner)?;
        if let Some(key) = self.columns.last_mut() {
            key.field = marks::with(&key.field, marks::HELPER, "");
            key.field.metadata_mut().remove(marks::COMPUTED);
        }
        Ok(())
    }

    /// Each condition sees all columns as they were given.
    fn unchanged(
        &mut self,
        conditions: &[(String, String)],
        (fields, table): (&Fields, &Fields),
        planner: &Planner,
    ) -> Result<()> {
        let mut steps = Vec::new();
        for (name, sql) in conditions {
            if names::find(fields, name)?.is_none() && names::find(table, name)?.is_some() {
                continue;
            }
            let column = names::require(fields, name, "the source")?;
            let condition = Expression::condition(sql, Sides::of_source(fields), planner)?;
            steps.push((column, self.bind(condition, fields, marks::HELPER)?));
        }
        for (column, step) in steps {
            let (old, field) = (&mut self.columns[column], &fields[column]);
            self.steps.push(BoundStep {
                column: field.name().clone(),
                output: Some(self.slots),
                absences: old.own_absence().into_iter().collect(),
                unless: Some((
                    old.slot,
                    Conversion::new(&old.field, field, Strictness::Column)?,
                )),
                ..step
            });
            (old.field, old.slot) = (field.as_ref().clone(), self.slots);
            old.absences.retain(|(path, _)| !path.is_empty());
            old.absences.push((Vec::new(), self.slots + 1));
            self.slots += 2;
        }
        Ok(())
    }

    /// The step of a filter. The columns that it reads get the `mark`.
    fn bind(&mut self, expression: Expression, fields: &Fields, mark: &str) -> Result<BoundStep> {
        let (read, mut inputs) = (columns_read(&expression), Vec::new());
        for &column in &read {
            let own = &mut self.columns[column];
            let conversion = Conversion::new(&own.field, &fields[column], Strictness::Column)?;
            own.field = marks::with(&own.field, mark, "");
            inputs.push((own.slot, conversion));
        }
        let first = read.first().map(|column| fields[*column].name().clone());
        Ok(BoundStep {
            expression,
            inputs,
            column: first.unwrap_or_default(),
            output: None,
            absences: Vec::new(),
            unless: None,
        })
    }

    fn with_schema(self) -> Self {
        let visible = self.columns.iter();
        let visible = visible.map(|own| (Arc::new(own.field.clone()), own.slot));
        let hidden = self.columns.iter().flat_map(|own| {
            own.absences.iter().map(|(below, slot)| {
                let path = [std::slice::from_ref(own.field.name()), below].concat();
                let path = serde_json::Value::from(path).to_string();
                let field = Field::new(format!("{}{path}", marks::ABSENT), DataType::Boolean, true);
                (Arc::new(marks::with(&field, marks::ABSENT, path)), *slot)
            })
        });
        let (fields, outputs): (Vec<FieldRef>, _) = visible.chain(hidden).unzip();
        Self {
            schema: Arc::new(Schema::new(fields)),
            outputs,
            ..self
        }
    }

    pub(super) fn has_filter(&self) -> bool {
        self.steps.iter().any(|step| step.output.is_none())
    }

    /// The slot that tells where a column of the schema is absent.
    pub(super) fn absence_of(&self, column: usize) -> Option<usize> {
        self.columns.get(column)?.own_absence()
    }

    /// The slot of the provider's hidden column with this `mark` and `kind`.
    pub(super) fn hidden(&self, mark: &str, kind: impl Fn(&DataType) -> bool) -> Option<usize> {
        let mut given = self.given.iter();
        given.position(|field| marks::has(field, mark) && kind(field.data_type()))
    }

    /// The `wanted` slots, and all that are needed to filter the rows and to compute those.
    pub(super) fn needed(&self, wanted: impl Iterator<Item = usize>) -> BTreeSet<usize> {
        let mut needed: BTreeSet<_> = wanted.collect();
        for step in self.steps.iter().rev() {
            if (step.output).is_none_or(|slot| needed.range(slot..slot + 2).next().is_some()) {
                needed.extend(
                    step.inputs
                        .iter()
                        .chain(&step.unless)
                        .map(|(slot, _)| *slot),
                );
                needed.extend(step.absences.iter().copied().chain(step.output));
            }
        }
        needed
    }
}

fn columns_read(expression: &Expression) -> Vec<usize> {
    let columns = expression.columns.iter();
    columns
        .map(|(Column::Source(at) | Column::Target(at))| *at)
        .collect()
}
