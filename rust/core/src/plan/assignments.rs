//! Compiles a merge's clauses, and collects the source columns that they need.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use datafusion::sql::sqlparser::ast::Expr as SqlExpr;

use super::control_columns::assigned_name;
use super::spec::{ClauseAction, ClauseRows, ClauseSpec, DuplicateKeys, MergeSpec};
use super::{Absence, Action, Assignment, Clause, InheritedColumn, Value};
use crate::align::{Aligner, Conversion, Strictness};
use crate::base::{Result, bail, children, marks, names};
use crate::expr::{Column, Expression, Planner, parse};
use crate::storage::Snapshot;

/// The two sides of a merge, and the source columns that have been asked for so far.
pub(super) struct Binder<'a> {
    pub(super) snapshot: &'a Snapshot,
    /// The keys that are matched with the source's column of their own name.
    pub(super) same_keys: &'a [usize],
    /// With its hidden columns.
    pub(super) source: &'a Fields,
    /// The field that each source column is aligned to, and the same under the source's own name.
    pub(super) seen: Fields,
    pub(super) named: Fields,
    /// For each table column, the source column of that name.
    pub(super) bound: Vec<Option<usize>>,
    pub(super) planner: &'a Planner,
    pub(super) aligner: Aligner,
    pub(super) aligned_at: Vec<Option<usize>>,
}

/// A column of the table, or a child of one.
struct AssignedPart {
    column: usize,
    path: Vec<usize>,
    field: FieldRef,
}

impl Binder<'_> {
    pub(super) fn align(&mut self, column: usize) -> Result<usize> {
        Ok(*self.aligned_at[column].insert(self.aligner.add(
            self.source,
            column,
            &self.seen[column],
        )?))
    }

    /// Aligns some source columns to the types of as many of the table's.
    pub(super) fn align_as(&mut self, inputs: &[usize], columns: &[usize]) -> Result<Vec<usize>> {
        let table = self.snapshot.working();
        let pairs = inputs.iter().zip(columns);
        pairs
            .map(|(input, column)| self.aligner.add(self.source, *input, &table[*column]))
            .collect()
    }

    fn align_inputs(&mut self, expression: Expression) -> Result<Expression> {
        for column in &expression.columns {
            if let Column::Source(column) = column {
                self.align(*column)?;
            }
        }
        Ok(expression)
    }

    pub(super) fn condition(&mut self, sql: &str, rows: ClauseRows) -> Result<Expression> {
        let sides = rows.sides(&self.named, self.snapshot);
        self.align_inputs(Expression::condition(sql, sides, self.planner)?)
    }

    pub(super) fn clause(&mut self, clause: &ClauseSpec) -> Result<Clause> {
        let condition = clause.condition.as_ref();
        let condition = condition.map(|sql| self.condition(sql, clause.rows));
        let condition = condition.transpose()?;
        let action = match clause.action {
            ClauseAction::UpdateAll | ClauseAction::InsertAll => Action::Write(self.assign_all()?),
            ClauseAction::Update | ClauseAction::Insert => Action::Write(self.assign(clause)?),
            ClauseAction::Delete => Action::Delete,
            ClauseAction::DoNothing => Action::Nothing,
            ClauseAction::Fail => Action::Fail,
        };
        Ok(Clause { condition, action })
    }

    fn assign_all(&mut self) -> Result<Vec<Assignment>> {
        let mut assignments = Vec::new();
        for (column, field) in self.snapshot.working().iter().enumerate() {
            let Some(bound) = self.bound[column] else {
                continue;
            };
            let position = self.align(bound)?;
            // Float keys match across both zeros and all NaNs, so their bits may still change.
            let is_same_key = self.same_keys.contains(&column) && !field.data_type().is_floating();
            let conversion = Arc::clone(self.aligner.conversion(position));
            assignments.push(Assignment {
                column,
                path: Vec::new(),
                value: Value::Aligned(position),
                conversion,
                is_same_key,
                absences: self.absences(bound, &self.whole(column))?,
            });
        }
        Ok(assignments)
    }

    fn assign(&mut self, clause: &ClauseSpec) -> Result<Vec<Assignment>> {
        let mut assignments: Vec<Assignment> = Vec::new();
        for (name, sql) in clause.values() {
            let to = self.assigned(name)?;
            let overlaps = |other: &Assignment| {
                other.column == to.column && other.path.iter().zip(&to.path).all(|(a, b)| a == b)
            };
            if assignments.iter().any(overlaps) {
                bail!(InvalidInput, "a clause sets the column '{name}' twice");
            }
            let sides = clause.rows.sides(&self.named, self.snapshot);
            let expression = Expression::value(sql, sides, &to.field, self.planner)?;
            let absences = match (expression.is_column, &*expression.columns) {
                (true, &[Column::Source(source)]) => self.absences(source, &to)?,
                _ => self.absent_inputs(&expression, &to)?,
            };
            let (value, conversion) = self.value(expression, &to.field)?;
            assignments.push(Assignment {
                column: to.column,
                path: to.path,
                value,
                conversion,
                is_same_key: false,
                absences,
            });
        }
        Ok(assignments)
    }

    fn whole(&self, column: usize) -> AssignedPart {
        AssignedPart {
            column,
            path: Vec::new(),
            field: Arc::clone(&self.snapshot.working()[column]),
        }
    }

    /// What a clause sets: the column of this very `name`, or else what the name says as SQL.
    fn assigned(&self, name: &str) -> Result<AssignedPart> {
        let table = self.snapshot.working();
        let name = assigned_name(table, name)?;
        let dotted = match names::find(table, name)? {
            Some(_) => None,
            None => parse(name).ok(),
        };
        let Some(SqlExpr::CompoundIdentifier(parts)) = dotted else {
            return Ok(self.whole(names::require(table, name, "the table")?));
        };
        let mut to = self.whole(names::require(table, &parts[0].value, "the table")?);
        for part in &parts[1..] {
            let owner = to.field.name();
            let DataType::Struct(children) = to.field.data_type() else {
                bail!(
                    InvalidInput,
                    "{owner} is not a struct, so it has no '{}'",
                    part.value
                );
            };
            let child = names::require(children, &part.value, owner)?;
            let named = format!("{owner}.{}", children[child].name());
            to.field = Arc::new(children[child].as_ref().clone().with_name(named));
            to.path.push(child);
        }
        Ok(to)
    }

    /// The columns of `unchangedWhen` that the merge reads, if a key's later rows replace its earlier ones.
    pub(super) fn inherited(&mut self, spec: &MergeSpec) -> Result<Vec<InheritedColumn>> {
        let mut inherited: Vec<InheritedColumn> = Vec::new();
        let latest_wins =
            !spec.latest_by().is_empty() || spec.duplicate_keys() == DuplicateKeys::KeepLast;
        for (name, _) in spec.unchanged_when().iter().filter(|_| latest_wins) {
            let column = names::find(&self.named, name)?;
            let Some((column, value)) = column.and_then(|own| Some((own, self.aligned_at[own]?)))
            else {
                continue;
            };
            let (mut aligned, mut absent) = (vec![value], None);
            for (hidden, below) in self.flags_of(column) {
                let flag = self
                    .aligner
                    .add(self.source, hidden, &self.source[hidden])?;
                aligned.push(flag);
                absent = absent.or(below.is_empty().then_some(flag));
            }
            aligned.sort_unstable();
            let absent = absent.filter(|own| inherited.iter().all(|other| other.absent != *own));
            inherited.extend(absent.map(|absent| InheritedColumn { absent, aligned }));
        }
        Ok(inherited)
    }

    /// The hidden columns that tell where a part of a `source` column is absent, with the names that
    /// lead to that part.
    fn flags_of(&self, source: usize) -> Vec<(usize, Vec<String>)> {
        let hidden = self.source.iter().enumerate().skip(self.seen.len());
        let own = hidden.filter_map(|(hidden, field)| {
            let names = marks::absent_path(field)?;
            (names[0] == *self.source[source].name()).then(|| (hidden, names[1..].to_vec()))
        });
        own.collect()
    }

    /// What tells where the `source` column lacks a value for a part of the table. A row without its
    /// key is a bad one.
    fn absences(&mut self, source: usize, to: &AssignedPart) -> Result<Vec<Absence>> {
        let mut absences = Vec::new();
        if self.same_keys.contains(&to.column) {
            return Ok(absences);
        }
        for (hidden, names) in self.flags_of(source) {
            let mut inside = Arc::clone(&to.field);
            let below = names.iter().map(|name| {
                let is_struct = matches!(inside.data_type(), DataType::Struct(_));
                let all = Fields::from(children(inside.data_type()));
                let child = names::find(&all, name).ok()?.filter(|_| is_struct)?;
                inside = Arc::clone(&all[child]);
                Some(child)
            });
            if let Some(path) = to.path.iter().copied().map(Some).chain(below).collect() {
                let aligned = self
                    .aligner
                    .add(self.source, hidden, &self.source[hidden])?;
                absences.push(Absence { path, aligned });
            }
        }
        Ok(absences)
    }

    /// What tells where a source column that a computed value reads is absent as a whole.
    fn absent_inputs(&mut self, value: &Expression, to: &AssignedPart) -> Result<Vec<Absence>> {
        let mut absences = Vec::new();
        for column in &value.columns {
            if let Column::Source(source) = column {
                absences.extend(self.absences(*source, to)?);
            }
        }
        absences.retain(|absence| absence.path == to.path);
        Ok(absences)
    }

    /// The names in the columns that an expression reads, at any depth.
    fn names_read(&self, expression: &Expression) -> Vec<String> {
        let inputs = expression.columns.iter().map(|column| match *column {
            Column::Source(column) => &self.seen[column],
            Column::Target(column) => &self.snapshot.working()[column],
        });
        let mut pending: Vec<_> = inputs.flat_map(|own| children(own.data_type())).collect();
        let mut names = Vec::new();
        while let Some(field) = pending.pop() {
            pending.extend(children(field.data_type()));
            names.push(field.name().clone());
        }
        names
    }

    fn value(&mut self, expression: Expression, to: &FieldRef) -> Result<(Value, Arc<Conversion>)> {
        // Only the aligner knows which of a struct's children the source lacks, and so must keep.
        if let (true, &[Column::Source(source)]) = (expression.is_column, &*expression.columns)
            && Arc::ptr_eq(&self.seen[source], to)
        {
            let position = self.align(source)?;
            let conversion = Arc::clone(self.aligner.conversion(position));
            return Ok((Value::Aligned(position), conversion));
        }
        let strictness = if expression.is_column {
            Strictness::Column
        } else {
            Strictness::Expression
        };
        let conversion = Conversion::new(&expression.result, to, strictness)?;
        conversion.check_possible()?;
        check_children(&expression.result, to, &self.names_read(&expression))?;
        let value = Value::Computed(self.align_inputs(expression)?);
        Ok((value, Arc::new(conversion)))
    }
}

/// Refuses a struct that an expression builds with a child that would be dropped. What becomes of the
/// children that it only passes on, which are `given`, was settled with the source's extra columns.
fn check_children(built: &Field, to: &Field, given: &[String]) -> Result<()> {
    let (own, wanted) = (children(built.data_type()), children(to.data_type()));
    let is_struct = |field: &Field| matches!(field.data_type(), DataType::Struct(_));
    let by_name = is_struct(built) && is_struct(to);
    let wanted = Fields::from(wanted);
    for (position, child) in own.iter().enumerate() {
        let place = match by_name {
            true => names::find(&wanted, child.name())?,
            false => Some(position),
        };
        match place.and_then(|place| wanted.get(place)) {
            // A map's key and value go by their places.
            Some(_) if matches!(to.data_type(), DataType::Map(..)) => {}
            Some(to) => check_children(child, to, given)?,
            None if by_name && !given.contains(child.name()) => bail!(
                InvalidInput,
                "'{}' has no child '{}', which its value has; name the children with named_struct{}",
                to.name(),
                child.name(),
                names::suggestion(wanted.iter(), child.name())
            ),
            None => {}
        }
    }
    Ok(())
}
