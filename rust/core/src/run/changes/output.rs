//! Turns changed rows into what the reader asked for: its columns, filter and limit.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use futures::{StreamExt, TryStreamExt, stream};

use super::version::VersionReader;
use crate::align::{Conversion, Strictness};
use crate::base::{BatchStream, Ids, Lane, Result, RowAddress, bail, names, with_schema};
use crate::expr::{Column, Expression, Planner};
use crate::run::scan::ScanSpec;
use crate::storage::lance_json_to_arrow_json;

const COMMIT_VERSION: &str = "_commit_version";
const CHANGE_TYPE: &str = "_change_type";

/// Rows that one version changed in one way.
#[derive(Clone)]
pub(super) struct ChangedRun {
    pub(super) version: u64,
    pub(super) kind: &'static str,
    /// Of the version that has the rows.
    pub(super) reader: Arc<VersionReader>,
    pub(super) addresses: Ids<RowAddress>,
}

impl ChangedRun {
    fn with_rows(&self, addresses: Ids<RowAddress>) -> Self {
        Self {
            addresses,
            ..self.clone()
        }
    }

    /// Parts whose `fields` can be read at once. None is empty.
    fn parts(self, fields: &[FieldRef]) -> Lane<Self> {
        let parts = self.reader.fitting(&self.addresses, fields);
        let part = move |start, rows| self.with_rows(self.addresses.slice(start, rows));
        parts.map_ok(move |own| part(own.start, own.len())).boxed()
    }

    async fn read(&self, fields: &[FieldRef]) -> Result<Vec<ArrayRef>> {
        let is_stored = |field: &&FieldRef| !is_added(field);
        let stored: Vec<_> = fields.iter().filter(is_stored).cloned().collect();
        let mut stored = self
            .reader
            .read(&self.addresses, &stored)
            .await?
            .into_iter();
        let rows = self.addresses.len();
        let column = |field: &FieldRef| -> Option<ArrayRef> {
            match field.name().as_str() {
                COMMIT_VERSION => Some(Arc::new(Int64Array::from_value(self.version as i64, rows))),
                CHANGE_TYPE => Some(Arc::new(StringArray::new_repeated(self.kind, rows))),
                _ => stored.next(),
            }
        };
        Ok(fields.iter().filter_map(column).collect())
    }
}

fn is_added(field: &Field) -> bool {
    [COMMIT_VERSION, CHANGE_TYPE].contains(&field.name().as_str())
}

/// A [`ScanSpec`], bound to the columns of the changes.
pub(super) struct ChangeOutput {
    fields: Vec<FieldRef>,
    /// The same, with JSON as text.
    shown: SchemaRef,
    /// With the columns that it reads.
    filter: Option<(Expression, Vec<FieldRef>)>,
    pub(super) limit: u64,
}

impl ChangeOutput {
    pub(super) async fn new(columns: &Fields, spec: ScanSpec, planner: Planner) -> Result<Self> {
        if let Some(taken) = columns.iter().find(|column| is_added(column)) {
            bail!(
                InvalidInput,
                "changes adds a column '{}', and the table has one of its own; rename that with Lance's alter_columns",
                taken.name()
            );
        }
        let added = [
            Field::new(COMMIT_VERSION, DataType::Int64, false),
            Field::new(CHANGE_TYPE, DataType::Utf8, false),
        ];
        let all: Fields = columns.iter().cloned().chain(added.map(Arc::new)).collect();
        let mut fields = all.to_vec();
        if let Some(chosen) = &spec.columns {
            fields.clear();
            for name in chosen {
                let field = &all[names::require(&all, name, "the table")?];
                if fields.contains(field) {
                    bail!(InvalidInput, "the column '{name}' is listed twice");
                }
                fields.push(Arc::clone(field));
            }
        }
        let mut filter = None;
        if let Some(sql) = spec.filter {
            let (planner, readable) = (planner.with_parameters(spec.parameters), all.clone());
            let planned = planner.run(move |planner| Expression::filter(&sql, &readable, planner));
            let planned = planned.await;
            let condition = planned.map_err(|error| error.during("cannot use the filter"))?;
            let field = |(Column::Source(at) | Column::Target(at)): &Column| Arc::clone(&all[*at]);
            let inputs = condition.columns.iter().map(field).collect();
            filter = Some((condition, inputs));
        }
        let shown = fields.iter().map(|field| lance_json_to_arrow_json(field));
        Ok(Self {
            shown: Arc::new(Schema::new(shown.collect::<Vec<_>>())),
            fields,
            filter,
            limit: spec.limit.unwrap_or(u64::MAX),
        })
    }

    pub(super) fn schema(&self) -> SchemaRef {
        Arc::clone(&self.shown)
    }

    /// Reads the filter's columns first, and the others only for the rows that are returned.
    pub(super) fn read(self: Arc<Self>, runs: Lane<ChangedRun>) -> BatchStream {
        let (fields, runs) = (self.fields.clone(), Arc::clone(&self).filtered(runs));
        let parts = limited(runs, self.limit).map_ok(move |run| run.parts(&fields));
        let batches = parts.try_flatten().and_then(move |run| {
            let this = Arc::clone(&self);
            async move { this.batch(&run).await }
        });
        batches.boxed()
    }

    fn filtered(self: Arc<Self>, runs: Lane<ChangedRun>) -> Lane<ChangedRun> {
        let Some(filter) = self.filter.clone().map(Arc::new) else {
            return runs;
        };
        let inputs = filter.1.clone();
        let parts = runs.map_ok(move |run| run.parts(&inputs)).try_flatten();
        let passed = parts.and_then(move |run| {
            let filter = Arc::clone(&filter);
            async move {
                let (condition, inputs) = &*filter;
                let holds = condition.holds(run.read(inputs).await?, run.addresses.len())?;
                let passed = holds.values().set_indices();
                Ok(run.with_rows(passed.map(|row| run.addresses.get(row)).collect()))
            }
        });
        passed.boxed()
    }

    async fn batch(&self, run: &ChangedRun) -> Result<RecordBatch> {
        let mut arrays = run.read(&self.fields).await?;
        let fields = self.fields.iter().zip(self.shown.fields());
        for (values, (field, shown)) in arrays.iter_mut().zip(fields) {
            if field != shown {
                *values = Conversion::new(field, shown, Strictness::Column)?.apply(values)?;
            }
        }
        with_schema(self.schema(), arrays, run.addresses.len())
    }
}

/// The first `limit` rows. No later version is looked at.
fn limited(runs: Lane<ChangedRun>, limit: u64) -> Lane<ChangedRun> {
    let runs = stream::try_unfold((runs, limit), |(mut runs, left)| async move {
        if left == 0 {
            return Ok(None);
        }
        Ok(runs.try_next().await?.map(|run| {
            let rows = left.min(run.addresses.len() as u64);
            let first = run.with_rows(run.addresses.slice(0, rows as usize));
            (first, (runs, left - rows))
        }))
    });
    runs.boxed()
}
