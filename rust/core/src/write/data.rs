//! Turns a stream of rows into data files.

use std::sync::{Arc, Mutex};

use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};
use lance::Dataset;
use lance::dataset::write::write_fragments_internal;
use lance::dataset::{WriteMode, WriteParams};
use lance::datatypes::Schema;
use lance_arrow::json::has_arrow_json_fields;
use lance_file::writer::FileWriterOptions;
use lance_table::format::Fragment;

use super::pages::PageWriter;
use super::text::Encodings;
use crate::align::{Layout, to_stored};
use crate::batch::{BatchStream, detached};
use crate::call::{Call, lock};
use crate::error::{Error, Result};
use crate::exec::to_datafusion;

/// Lance's own page size suits an object store. On local disk smaller pages cost readers little,
/// and are written faster and in less memory.
const REMOTE_PAGE_BYTES: usize = 8 << 20;
const LOCAL_PAGE_BYTES: usize = 2 << 20;
const LEAST_PAGE_BYTES: usize = 64 << 10;

/// Writes some of the table's `columns`, given in their working types, into files of `most_rows`,
/// or else into one file.
pub(super) async fn write_data(
    call: &Arc<Call>,
    layout: &Layout,
    columns: &[usize],
    input: BatchStream,
    most_rows: Option<usize>,
    sync: bool,
) -> Result<Vec<Fragment>> {
    let dataset = &layout.dataset;
    let schema = Schema {
        metadata: dataset.schema().metadata.clone(),
        ..layout.project(columns)
    };
    let stored = Arc::new(layout.stored.project(columns)?);
    let largest_page = if dataset.object_store(None).await?.is_local() {
        LOCAL_PAGE_BYTES
    } else {
        REMOTE_PAGE_BYTES
    };
    let page_bytes = (call.settings.memory.file() * 2 / schema.fields_pre_order().count())
        .clamp(LEAST_PAGE_BYTES, largest_page);
    let needs_lance = stored
        .fields()
        .iter()
        .any(|field| has_arrow_json_fields(field))
        || columns.iter().any(|&column| layout.has_blob(column));
    let files = DataFiles {
        call,
        dataset,
        schema,
        page_bytes,
        most_rows: most_rows.unwrap_or(u32::MAX as usize),
        most_bytes: most_rows.map_or(i64::MAX as usize, |_| {
            WriteParams::default().max_bytes_per_file
        }),
        sync,
    };
    let rows = stored_rows(call, input, Arc::clone(&stored));
    match Encodings::of(dataset.manifest.data_storage_format.lance_file_format()) {
        Some(encodings) if !needs_lance => files.write_pages(rows, &encodings).await,
        _ => files.write_through_lance(rows, stored).await,
    }
}

/// Where and how to write. The call learns of each finished file, and removes it after a failure.
struct DataFiles<'a> {
    call: &'a Call,
    dataset: &'a Dataset,
    schema: Schema,
    page_bytes: usize,
    most_rows: usize,
    most_bytes: usize,
    sync: bool,
}

impl DataFiles<'_> {
    async fn write_pages(
        &self,
        mut input: BatchStream,
        encodings: &Encodings,
    ) -> Result<Vec<Fragment>> {
        let (mut fragments, mut next) = (Vec::new(), input.try_next().await?);
        while next.is_some() {
            let mut writer =
                PageWriter::create(self.dataset, &self.schema, encodings, self.page_bytes).await?;
            while writer.rows() < self.most_rows
                && writer.bytes().await? < self.most_bytes
                && let Some(batch) = next.take()
            {
                let rows = batch.num_rows().min(self.most_rows - writer.rows());
                writer.write(&batch.slice(0, rows)).await?;
                next = match batch.num_rows() - rows {
                    0 => {
                        drop(batch);
                        input.try_next().await?
                    }
                    left => Some(batch.slice(rows, left)),
                };
            }
            let mut fragment = Fragment::new(0).with_physical_rows(writer.rows());
            fragment.files.push(writer.finish().await?);
            self.record(std::slice::from_ref(&fragment)).await?;
            fragments.push(fragment);
        }
        Ok(fragments)
    }

    /// For blobs, JSON text and the other file versions. Lance removes its files if it fails.
    async fn write_through_lance(
        &self,
        input: BatchStream,
        stored: SchemaRef,
    ) -> Result<Vec<Fragment>> {
        // Lance refuses to leave out a NOT NULL column. The committed schema is not affected.
        let mut view = self.dataset.clone();
        for field in &mut Arc::make_mut(&mut view.manifest).schema.fields {
            field.nullable |= self.schema.field_by_id(field.id).is_none();
        }
        let fields = self.schema.fields_pre_order().count();
        let params = WriteParams {
            mode: WriteMode::Append,
            max_rows_per_file: self.most_rows,
            max_bytes_per_file: self.most_bytes,
            file_writer_options: Some(FileWriterOptions {
                data_cache_bytes: Some((self.page_bytes * fields) as u64),
                keep_original_array: Some(true),
                ..Default::default()
            }),
            ..Default::default()
        };
        // Lance may pass the input's error on as text, so it is kept here as well.
        let failure = Arc::new(Mutex::new(None));
        let noted = Arc::clone(&failure);
        let input = input.inspect_err(move |error: &Error| *lock(&noted) = Some(error.clone()));
        let written = write_fragments_internal(
            view.manifest.data_storage_format.lance_file_format(),
            Some(&view),
            view.object_store(None).await?,
            &view.branch_location().path,
            self.schema.clone(),
            to_datafusion(stored, input.boxed()),
            params,
            None,
        )
        .await;
        let (fragments, _) =
            written.map_err(|cause| lock(&failure).take().unwrap_or_else(|| cause.into()))?;
        self.record(&fragments).await?;
        Ok(fragments)
    }

    async fn record(&self, fragments: &[Fragment]) -> Result<()> {
        let files = fragments.iter().flat_map(|fragment| &fragment.files);
        self.call
            .files
            .add_data(self.dataset, files.collect(), self.sync)
            .await
    }
}

/// The stream has no empty batch, and fails when the call stops.
fn stored_rows(call: &Arc<Call>, input: BatchStream, schema: SchemaRef) -> BatchStream {
    let input = input.try_filter(|batch| std::future::ready(batch.num_rows() > 0));
    let batches = stream::try_unfold(
        (Arc::clone(call), input.fuse(), schema),
        |(call, mut input, schema)| async move {
            let Some(batch) = call.unless_stopped(input.try_next()).await? else {
                return Ok(None);
            };
            // Lance ends a page by the size of its arrays' buffers, and a slice has its parent's.
            let columns: Vec<_> = batch.columns().iter().map(detached).collect();
            Ok(Some((to_stored(&columns, &schema)?, (call, input, schema))))
        },
    );
    batches.boxed()
}
