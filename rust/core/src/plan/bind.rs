//! Makes a [`Plan`] from a description. Every name and expression is checked before a row is read.

use std::sync::Arc;

use arrow::datatypes::{DataType, Fields};

use super::control_columns::{assigned_name, control_columns};
use super::spec::{ClauseAction, ClauseRows, ClauseSpec, MergeSpec};
use super::{Absence, Action, Assignment, Clause, Plan, Value};
use crate::align::{Aligner, Conversion, Strictness};
use crate::base::{ExtraColumns, Result, bail, children, marks, names, working_field};
use crate::expr::{Column, Expression, Planner};
use crate::storage::{Snapshot, is_json, type_name};

impl Plan {
    /// Binds `spec` to a version of the table and to the `source`'s columns. Without those the source
    /// has no rows, and only by-source clauses remain. SQL is planned on a thread of its own.
    pub(crate) async fn new(
        spec: &Arc<MergeSpec>,
        base: &Snapshot,
        source: Option<&Fields>,
        extra_columns: ExtraColumns,
        planner: Planner,
    ) -> Result<Arc<Self>> {
        let has_sql = spec.scope.is_some()
            || spec
                .clauses
                .iter()
                .any(|clause| clause.expressions().next().is_some());
        let (spec, snapshot, source) = (Arc::clone(spec), base.clone(), source.cloned());
        let bind = move |planner: &Planner| {
            Self::bind(&spec, snapshot, source.as_ref(), extra_columns, planner)
        };
        let plan = if has_sql {
            planner.run(bind).await?
        } else {
            bind(&planner)?
        };
        plan.check_blobs()?;
        Ok(Arc::new(plan))
    }

    fn bind(
        spec: &Arc<MergeSpec>,
        snapshot: Snapshot,
        given: Option<&Fields>,
        extra_columns: ExtraColumns,
        planner: &Planner,
    ) -> Result<Self> {
        let keys = key_columns(spec, &snapshot)?;
        let with_hidden = given.cloned().unwrap_or_default();
        let source = marks::visible(&with_hidden);
        let bound = names::bind(snapshot.working(), &source)?;
        if let Some(&key) = keys
            .iter()
            .find(|&&key| bound[key].is_none() && given.is_some())
        {
            let name = snapshot.working()[key].name();
            bail!(
                InvalidInput,
                "the source has no key column '{name}'{}",
                names::suggestion(source.iter(), name)
            );
        }
        for field in keys.iter().filter_map(|&key| Some(&source[bound[key]?])) {
            if let Some(file) = field.metadata().get(marks::LACKED_BY) {
                bail!(InvalidInput, "{file} has no key column '{}'", field.name());
            }
        }
        let control = control_columns(spec, &snapshot, &source, extra_columns, planner)?;
        let stored = (0..source.len()).filter(|column| !control.contains(column));
        let stored = stored.map(|column| Arc::clone(&source[column])).collect();
        let snapshot = snapshot.admit(&stored, extra_columns)?;
        let snapshot = snapshot.with_direct_reads(spec.tuning().direct_reads != Some(false));
        let bound = names::bind(snapshot.working(), &source)?;

        // Expressions see a column that is matched or stored as it stands in the table.
        let stores_all = spec.clauses.iter().any(ClauseSpec::stores_all);
        let seen = source.iter().enumerate().map(|(position, field)| {
            let column = bound.iter().position(|bound| *bound == Some(position));
            match column.filter(|column| stores_all || keys.contains(column)) {
                Some(column) => Arc::clone(&snapshot.working()[column]),
                None => working_field(field),
            }
        });
        let seen: Fields = seen.collect();
        let named = seen.iter().zip(&source).map(|(seen, own)| {
            let named = seen.as_ref().clone().with_name(own.name());
            let alias = own.metadata().get(marks::ALIAS).into_iter();
            alias.fold(named, |named, alias| {
                marks::with(&named, marks::ALIAS, alias)
            })
        });
        let mut binder = Binder {
            snapshot: &snapshot,
            keys: &keys,
            source: &with_hidden,
            named: named.collect(),
            seen,
            bound,
            planner,
            aligner: Aligner::default(),
            aligned_at: vec![None; source.len()],
        };
        let source_keys = keys
            .iter()
            .filter_map(|&key| binder.bound[key])
            .collect::<Vec<_>>();
        let source_keys = source_keys
            .into_iter()
            .map(|column| binder.align(column))
            .collect::<Result<Vec<_>>>()?;
        binder.aligner.keys.clone_from(&source_keys);
        let ranked = spec.latest_by().iter().filter(|_| given.is_some());
        let latest_by = ranked
            .map(|name| binder.align(names::require(&source, name, "the source")?))
            .collect::<Result<_>>()?;
        let mut group = |group| {
            let clauses = spec.clauses.iter().filter(|clause| clause.rows == group);
            let clauses =
                clauses.filter(|_| given.is_some() || group == ClauseRows::NotMatchedBySource);
            clauses
                .map(|clause| binder.clause(clause))
                .collect::<Result<Vec<_>>>()
        };
        let (matched, not_matched, by_source) = (
            group(ClauseRows::Matched)?,
            group(ClauseRows::NotMatched)?,
            group(ClauseRows::NotMatchedBySource)?,
        );
        let target = ClauseRows::NotMatchedBySource.sides(&source, &snapshot);
        let scope = spec
            .scope
            .as_ref()
            .map(|sql| Expression::condition(sql, target, planner))
            .transpose()?;
        let Binder {
            mut aligner,
            aligned_at,
            ..
        } = binder;
        aligner.acts_by_source = !by_source.is_empty();
        let (spec, aligner) = (Arc::clone(spec), Arc::new(aligner));
        let mut plan = Self {
            spec,
            snapshot,
            aligner,
            aligned_at,
            keys,
            source_keys,
            latest_by,
            matched,
            not_matched,
            by_source,
            scope,
            not_stored: control
                .into_iter()
                .map(|column| source[column].name().clone())
                .collect(),
        };
        let written = plan.writes_while_matching().into_iter().flatten();
        for (position, stored) in written.zip(plan.snapshot.stored().fields()) {
            Arc::make_mut(&mut plan.aligner).write_into(position, stored);
        }
        Ok(plan)
    }
}

fn key_columns(spec: &MergeSpec, snapshot: &Snapshot) -> Result<Vec<usize>> {
    let mut keys = Vec::new();
    for name in &spec.keys {
        let key = names::require(snapshot.working(), name, "the table")
            .map_err(|error| error.during("in the keys"))?;
        let field = &snapshot.working()[key];
        if field.data_type().is_nested()
            || field.data_type() == &DataType::Null
            || is_json(field)
            || snapshot.has_blob(key)
        {
            let kind = if snapshot.has_blob(key) {
                "a blob".to_string()
            } else {
                type_name(field)
            };
            bail!(
                InvalidInput,
                "the key '{name}' is {kind}, but a key must be of a scalar type"
            );
        }
        if keys.contains(&key) {
            bail!(InvalidInput, "the key '{name}' is listed twice");
        }
        keys.push(key);
    }
    Ok(keys)
}

/// Compiles clauses, and collects the source columns that they need.
struct Binder<'a> {
    snapshot: &'a Snapshot,
    keys: &'a [usize],
    /// With its hidden columns.
    source: &'a Fields,
    /// The field that each source column is aligned to, and the same under the source's own name.
    seen: Fields,
    named: Fields,
    /// For each table column, the source column of that name.
    bound: Vec<Option<usize>>,
    planner: &'a Planner,
    aligner: Aligner,
    aligned_at: Vec<Option<usize>>,
}

impl Binder<'_> {
    fn align(&mut self, column: usize) -> Result<usize> {
        Ok(*self.aligned_at[column].insert(self.aligner.add(
            self.source,
            column,
            &self.seen[column],
        )?))
    }

    fn align_inputs(&mut self, expression: Expression) -> Result<Expression> {
        for column in &expression.columns {
            if let Column::Source(column) = column {
                self.align(*column)?;
            }
        }
        Ok(expression)
    }

    fn clause(&mut self, clause: &ClauseSpec) -> Result<Clause> {
        let sides = clause.rows.sides(&self.named, self.snapshot);
        let condition = clause
            .condition
            .as_ref()
            .map(|sql| Expression::condition(sql, sides, self.planner))
            .transpose()?;
        let condition = condition
            .map(|condition| self.align_inputs(condition))
            .transpose()?;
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
            let is_same_key = self.keys.contains(&column) && !field.data_type().is_floating();
            let conversion = Arc::clone(self.aligner.conversion(position));
            assignments.push(Assignment {
                column,
                value: Value::Aligned(position),
                conversion,
                is_same_key,
                absences: self.absences(bound, column)?,
            });
        }
        Ok(assignments)
    }

    fn assign(&mut self, clause: &ClauseSpec) -> Result<Vec<Assignment>> {
        let table = self.snapshot.working();
        let mut assignments: Vec<Assignment> = Vec::new();
        for (name, sql) in clause.values() {
            let column = names::require(table, assigned_name(table, name)?, "the table")?;
            if assignments.iter().any(|other| other.column == column) {
                bail!(InvalidInput, "a clause sets the column '{name}' twice");
            }
            let sides = clause.rows.sides(&self.named, self.snapshot);
            let expression = Expression::value(sql, sides, &table[column], self.planner)?;
            let absences = match (expression.is_column, &*expression.columns) {
                (true, &[Column::Source(source)]) => self.absences(source, column)?,
                _ => Vec::new(),
            };
            let (value, conversion) = self.value(expression, column)?;
            assignments.push(Assignment {
                column,
                value,
                conversion,
                is_same_key: false,
                absences,
            });
        }
        Ok(assignments)
    }

    /// What tells where the `source` column lacks a value for the table's `column`. A row without its
    /// key is a bad one.
    fn absences(&mut self, source: usize, column: usize) -> Result<Vec<Absence>> {
        let mut absences = Vec::new();
        let hidden = self.source.iter().enumerate().skip(self.seen.len());
        for (hidden, field) in hidden.filter(|_| !self.keys.contains(&column)) {
            let names = marks::absent_path(field).unwrap_or_default();
            if names.first() != Some(self.source[source].name()) {
                continue;
            }
            let mut inside = Arc::clone(&self.snapshot.working()[column]);
            let path = names[1..].iter().map(|name| {
                let is_struct = matches!(inside.data_type(), DataType::Struct(_));
                let all = Fields::from(children(inside.data_type()));
                let child = names::find(&all, name).ok()?.filter(|_| is_struct)?;
                inside = Arc::clone(&all[child]);
                Some(child)
            });
            if let Some(path) = path.collect() {
                let aligned = self.aligner.add(self.source, hidden, field)?;
                absences.push(Absence { path, aligned });
            }
        }
        Ok(absences)
    }

    fn value(&mut self, expression: Expression, column: usize) -> Result<(Value, Arc<Conversion>)> {
        let to = &self.snapshot.working()[column];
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
        let value = Value::Computed(self.align_inputs(expression)?);
        Ok((value, Arc::new(conversion)))
    }
}
