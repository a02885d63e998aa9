//! Inserts: align, write, commit.

use std::sync::Arc;

use arrow::datatypes::Fields;
use async_trait::async_trait;
use futures::{FutureExt, StreamExt, TryStreamExt};
use lance::Dataset;
use tokio_util::sync::CancellationToken;

use crate::align::{Aligner, Layout, names};
use crate::call::Call;
use crate::commit::{self, Changes, Draft, Job};
use crate::error::{Result, bail};
use crate::options::{Extras, WriteOptions};
use crate::report::{Phase, ProgressListener, RowCounts, WriteResult};
use crate::setters::write_option_setters;
use crate::source::{LazyInput, Source};
use crate::table::Table;
use crate::write::RowWriter;

/// Appends rows to a table, in the source's order and in one commit.
#[derive(Clone)]
#[must_use]
pub struct InsertBuilder {
    pub(crate) table: Table,
    pub(crate) options: WriteOptions,
    pub(crate) listener: Option<Arc<dyn ProgressListener>>,
    pub(crate) cancel: CancellationToken,
    pub(crate) overwrite: bool,
}

impl InsertBuilder {
    pub(crate) fn new(table: Table) -> Self {
        Self {
            table,
            options: WriteOptions::default(),
            listener: None,
            cancel: CancellationToken::new(),
            overwrite: false,
        }
    }

    /// Replaces all the table's rows. Its schema, indices and markers stay.
    pub fn overwrite(self) -> Self {
        Self {
            overwrite: true,
            ..self
        }
    }

    write_option_setters!();

    /// Runs on any source.
    pub async fn execute_source(self, source: Source) -> Result<WriteResult> {
        let Self {
            table,
            options,
            listener,
            cancel,
            overwrite,
        } = self;
        Call::run(options.settings()?, listener, &cancel, move |call| {
            let job = Insert {
                call: Arc::clone(&call),
                table: table.clone(),
                input: LazyInput::new(source, false),
                overwrite,
            };
            async move { commit::run(&call, &table, job).await }.boxed()
        })
        .await
    }
}

pub(crate) struct Insert {
    pub(crate) call: Arc<Call>,
    pub(crate) table: Table,
    pub(crate) input: LazyInput,
    pub(crate) overwrite: bool,
}

#[async_trait]
impl Job for Insert {
    type Evidence = ();

    fn reads_table(&self) -> bool {
        false
    }

    async fn attempt(&mut self, base: &Arc<Dataset>) -> Result<(Draft, ())> {
        let call = &self.call;
        let input = self.input.get(call, &self.table).await?;
        let schema = input.schema();
        let (layout, aligner, columns) = bind(
            base,
            input.has_schema.then(|| schema.fields()),
            call.settings.extras,
        )?;
        call.start_reading(input.row_count().await?);
        call.enter(Phase::Read).await?;
        call.enter(Phase::Write).await?;
        let writer = RowWriter {
            call: Arc::clone(call),
            layout: Arc::clone(&layout),
            sync: self.table.syncs(),
            dry_run: false,
            keeps_row_ids: false,
        };
        let lanes = input
            .lanes(call, &Arc::new(aligner))
            .await?
            .into_iter()
            .map(|lane| {
                let call = Arc::clone(call);
                let batches = lane.map_ok(move |aligned| {
                    call.rows_read.add(aligned.batch.num_rows());
                    aligned.batch
                });
                writer.widen(batches.boxed(), columns.clone())
            });
        let new_fragments = writer.finish(writer.start(lanes.collect()).await?).await?;
        call.end_reading();
        let rows = RowCounts {
            source: call.rows_read.get(),
            inserted: call.rows_read.get(),
            ..RowCounts::default()
        };
        let changes = Changes {
            new_fragments,
            overwrite: self.overwrite,
            ..Changes::default()
        };
        Ok((
            Draft {
                layout,
                changes,
                rows,
                dry_run: false,
            },
            (),
        ))
    }

    async fn repair(
        &mut self,
        draft: &mut Draft,
        _: &mut (),
        base: &Dataset,
        later: &Arc<Dataset>,
    ) -> Result<bool> {
        Ok(still_fits(draft, base, later))
    }

    fn check_replayable(&self) -> Result<()> {
        self.input.check_replayable()
    }
}

/// The table with the source's columns admitted, and the table column that each aligned one fills.
/// Without a `source` schema the source has no rows.
pub(crate) fn bind(
    base: &Arc<Dataset>,
    source: Option<&Fields>,
    extras: Extras,
) -> Result<(Arc<Layout>, Aligner, Vec<usize>)> {
    let fields = source.cloned().unwrap_or_default();
    let layout = Layout::new(Arc::clone(base)).admit(&fields, extras)?;
    let (mut aligner, mut columns) = (Aligner::default(), Vec::new());
    for (column, bound) in names::bind(&layout.working, &fields)?
        .into_iter()
        .enumerate()
    {
        if let Some(bound) = bound {
            aligner.add(&fields, bound, &layout.working[column])?;
            columns.push(column);
        }
    }
    if columns.is_empty() && source.is_some() {
        bail!(InvalidInput, "the source has none of the table's columns");
    }
    Ok((Arc::new(layout), aligner, columns))
}

/// Whether new fragments fit a later version: it has the same columns, or more that are nullable.
pub(crate) fn still_fits(draft: &Draft, base: &Dataset, later: &Dataset) -> bool {
    let (old, new) = (&base.schema().fields, &later.schema().fields);
    let widened = new.starts_with(old) && new[old.len()..].iter().all(|field| field.nullable);
    let same_files = base.manifest.data_storage_format == later.manifest.data_storage_format;
    draft.same_format(base, later) || (widened && same_files && !draft.layout.evolved)
}
