//! The source stage. Each source becomes a `TableProvider` and a flag that says whether it can be scanned again.

mod arrow_files;
mod arrow_messages;
mod bad_rows;
mod file_kind;
mod file_layout;
mod files;
mod folder;
mod format;
mod glob;
mod inspection;
mod intake;
mod ledger;
mod listing;
mod memory;
mod one_shot;
mod open;
mod other_table;
mod parquet;
mod partitions;
mod provider;
mod range_index;
mod rescannable;
mod same_schema;
mod source_file;
mod spilling;
mod steps;
mod table_folders;
#[cfg(test)]
mod tests;
mod union;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;
use datafusion::common::stats::Precision;
use datafusion::execution::SendableRecordBatchStream;
use futures::FutureExt;
use futures::future::BoxFuture;

use self::arrow_files::ArrowFormat;
pub(crate) use self::bad_rows::BadRows;
pub use self::bad_rows::{BadRow, BadRowListener};
pub(crate) use self::ledger::Ledger;
pub(crate) use self::open::{LazySource, OpenSource};
use self::parquet::ParquetFormat;
pub use self::rescannable::StreamSupplier;
pub use self::same_schema::relaxed;
pub use self::spilling::SpillingTableProvider;
pub(crate) use self::steps::SourceStep;
use self::steps::Steps;
use crate::base::{ExtraColumns, Resources, Result, check_depth, marks, names, working_field};
use crate::expr::{Parameters, Planner, names_in};
use crate::storage::{Snapshot, StoredTable};

/// The rows to merge or insert.
#[must_use]
pub struct Source {
    kind: SourceKind,
    row_count: Option<usize>,
    steps: Vec<SourceStep>,
    pub(crate) parameters: Parameters,
    /// The steps that a merge adds, with the parameters of its own SQL.
    merge_steps: (Vec<SourceStep>, Parameters),
    /// It is one part of many on a cluster, so the numbers of its rows would mislead.
    is_part: bool,
}

/// What a call opens its source with.
pub(crate) struct Opening<'a> {
    /// Files are reached with its options.
    pub(crate) table: &'a StoredTable,
    /// Its columns give their types to values that have none.
    pub(crate) base: &'a Snapshot,
    pub(crate) extra_columns: ExtraColumns,
    pub(crate) widen_types: bool,
    pub(crate) resources: &'a Resources,
    pub(crate) bad_rows: &'a Arc<BadRows>,
    pub(crate) planner: &'a (dyn Fn() -> Planner + Sync),
}

enum SourceKind {
    Provider(Arc<dyn TableProvider>),
    Batches(Vec<RecordBatch>),
    OneShot(BoxFuture<'static, Result<SendableRecordBatchStream>>),
    Supplied(Arc<dyn StreamSupplier>),
    Parquet(Vec<String>),
    ArrowFiles(Vec<String>),
    Lance(String),
}

impl Source {
    fn of(kind: SourceKind) -> Self {
        Self {
            kind,
            row_count: None,
            steps: Vec::new(),
            parameters: Parameters::default(),
            merge_steps: Default::default(),
            is_part: false,
        }
    }

    /// Any provider that can be scanned more than once.
    pub fn provider(provider: Arc<dyn TableProvider>) -> Self {
        Self::of(SourceKind::Provider(provider))
    }

    /// Batches in memory, which are not copied.
    pub fn batches(batches: Vec<RecordBatch>) -> Self {
        Self::of(SourceKind::Batches(batches))
    }

    /// A stream that can be read once.
    pub fn one_shot(stream: SendableRecordBatchStream) -> Self {
        Self::one_shot_later(std::future::ready(Ok(stream)))
    }

    /// A one-shot stream that is opened only once the call has chosen its version of the table.
    #[doc(hidden)]
    pub fn one_shot_later(
        open: impl Future<Output = Result<SendableRecordBatchStream>> + Send + 'static,
    ) -> Self {
        Self::of(SourceKind::OneShot(open.boxed()))
    }

    /// Streams that a supplier opens afresh for each scan.
    #[doc(hidden)]
    pub fn supplied(supplier: Arc<dyn StreamSupplier>) -> Self {
        Self::of(SourceKind::Supplied(supplier))
    }

    /// Parquet files, folders of them, or globs.
    pub fn parquet(paths: Vec<String>) -> Self {
        Self::of(SourceKind::Parquet(paths))
    }

    /// Arrow IPC files in the file or the stream format, folders of them, or globs.
    pub fn arrow_files(paths: Vec<String>) -> Self {
        Self::of(SourceKind::ArrowFiles(paths))
    }

    /// The latest version of a Lance table.
    pub fn lance(uri: impl Into<String>) -> Self {
        Self::of(SourceKind::Lance(uri.into()))
    }

    /// Hints at the size of a stream. A wrong hint never changes a result.
    pub fn with_row_count(self, rows: u64) -> Self {
        Self {
            row_count: rows.try_into().ok(),
            ..self
        }
    }

    /// Leaves out the rows for which an SQL predicate is not TRUE.
    pub fn filter(mut self, predicate: impl Into<String>) -> Self {
        self.steps.push(SourceStep::Filter(predicate.into()));
        self
    }

    /// Adds a column that an SQL expression computes, or replaces the one of that name.
    pub fn with_column(mut self, name: impl Into<String>, expression: impl Into<String>) -> Self {
        self.steps
            .push(SourceStep::Column(name.into(), expression.into()));
        self
    }

    /// Binds `$name` in this source's filters and computed columns. A list suits `IN ($name)`.
    pub fn parameter(mut self, name: impl Into<String>, value: impl Into<ScalarValue>) -> Self {
        self.parameters.set(name.into(), value.into());
        self
    }

    pub(crate) fn into_part(self) -> Self {
        Self {
            is_part: true,
            ..self
        }
    }

    /// Builds the provider. `replay` asks that a one-shot stream be kept for another scan.
    pub(crate) async fn open(self, replay: bool, opening: &Opening<'_>) -> Result<OpenSource> {
        let planner = || (opening.planner)().with_parameters(self.parameters.clone());
        let opening = &Opening {
            planner: &planner,
            ..*opening
        };
        let Resources { memory, spill, .. } = opening.resources;
        let (memory, steps) = (*memory, self.steps);
        let hint = self.row_count.map_or(Precision::Absent, Precision::Inexact);
        let mut opened = match self.kind {
            SourceKind::Provider(provider) => OpenSource::new("TableProvider", provider),
            SourceKind::Batches(batches) => OpenSource {
                resident: true,
                has_schema: !batches.is_empty(),
                ..OpenSource::new("MemTable", Arc::new(memory::table(batches, memory.lanes)?))
            },
            SourceKind::OneShot(stream) if replay => {
                let provider =
                    SpillingTableProvider::in_space(stream.await?, memory.replay(), spill);
                OpenSource::new("SpillingTableProvider", Arc::new(provider))
            }
            SourceKind::OneShot(stream) => OpenSource {
                replayable: false,
                ..one_shot::provider(stream.await?).into()
            },
            SourceKind::Supplied(supplier) => {
                let mark = (marks::WIDENS.to_string(), String::new());
                let metadata = || {
                    opening
                        .widen_types
                        .then(|| mark.clone())
                        .into_iter()
                        .collect()
                };
                supplier.meet(&|| typed_by(opening.base, &steps).with_metadata(metadata()))?;
                OpenSource {
                    keeps_order: supplier.keeps_order(),
                    ..rescannable::provider(supplier, hint).await?.into()
                }
            }
            SourceKind::Parquet(paths) => {
                files::open::<ParquetFormat>(&paths, filters(&steps), opening).await?
            }
            SourceKind::ArrowFiles(paths) => {
                files::open::<ArrowFormat>(&paths, filters(&steps), opening).await?
            }
            SourceKind::Lance(uri) => other_table::provider(opening.table, &uri, memory)
                .await?
                .into(),
        };
        check_depth(opened.provider.schema().fields(), "the source")?;
        let all = [(steps, self.parameters.clone()), self.merge_steps];
        if all.iter().any(|(steps, _)| !steps.is_empty()) && opened.has_schema {
            let mut bound = Steps::new(opened.provider.schema().fields());
            for (steps, parameters) in all.into_iter().filter(|(steps, _)| !steps.is_empty()) {
                let table = opening.base.working().clone();
                let planner = (opening.planner)().with_parameters(parameters);
                bound = planner
                    .run(move |planner| bound.then(&steps, &table, planner))
                    .await?;
            }
            opened.steps = Arc::new(bound);
        }
        Ok(OpenSource {
            hint,
            is_part: self.is_part,
            bad_rows: Arc::clone(opening.bad_rows),
            extra_columns: opening.extra_columns,
            ..opened
        })
    }
}

/// The filters that come before any step which may replace one of their columns.
fn filters(steps: &[SourceStep]) -> Vec<String> {
    let (mut filters, mut computed) = (Vec::new(), Vec::new());
    for step in steps {
        match step {
            SourceStep::Column(name, _) => computed.push(name),
            SourceStep::Filter(sql) => {
                let is_computed =
                    |word: &String| computed.iter().any(|name| names::same_letters(name, word));
                filters.extend((!names_in(sql).iter().any(is_computed)).then(|| sql.clone()));
            }
            SourceStep::Key(..) | SourceStep::Unchanged(_) => {}
        }
    }
    filters
}

/// The table's columns, without the types of those that the `steps` compute. A column that is only
/// renamed to one of them has its type.
fn typed_by(table: &Snapshot, steps: &[SourceStep]) -> Schema {
    let schema = table.scanned_schema();
    let fields = schema.fields().iter().map(|field| {
        let is_computed = steps.iter().any(|step| {
            matches!(step, SourceStep::Column(name, _) if names::same_letters(name, field.name()))
        });
        match is_computed {
            true => Arc::new(Field::new(field.name(), DataType::Null, true)),
            false => working_field(field),
        }
    });
    let renamed = steps.iter().filter_map(|step| {
        let SourceStep::Column(name, sql) = step else {
            return None;
        };
        let old = sql.trim().trim_matches(['"', '`']);
        let reads = steps.iter().flat_map(|step| match step {
            SourceStep::Filter(sql) | SourceStep::Column(_, sql) => names_in(sql),
            SourceStep::Key(..) | SourceStep::Unchanged(_) => Vec::new(),
        });
        let reads = reads.filter(|word| names::same_letters(word, old)).count();
        let is_new = names::find(schema.fields(), old).ok()?.is_none();
        let column = names::find(schema.fields(), name).ok()??;
        let typed = marks::with(&working_field(schema.field(column)), marks::HELPER, "");
        (reads == 1 && is_new && names_in(sql) == [old]).then(|| Arc::new(typed.with_name(old)))
    });
    Schema::new(fields.chain(renamed).collect::<Vec<_>>())
}
