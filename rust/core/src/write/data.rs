//! Hands rows to Lance's file writer.

use std::sync::{Arc, Mutex};

use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};
use lance::Dataset;
use lance::dataset::write::write_fragments_internal;
use lance::dataset::{WriteMode, WriteParams};
use lance_encoding::constants::RLE_THRESHOLD_META_KEY;
use lance_file::writer::FileWriterOptions;
use lance_table::format::Fragment;

use crate::align::{Layout, to_stored};
use crate::batch::{BatchStream, detached};
use crate::call::{Call, lock};
use crate::error::{Error, Result};
use crate::exec::to_datafusion;

/// Lance's own page size, which suits an object store and spreads the cost of training a text
/// compressor. Numbers on local disk gain nothing from it, and are written faster in small pages.
const PAGE_BYTES: usize = 8 << 20;
const SMALL_PAGE_BYTES: usize = 1 << 20;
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
    let dataset = writing_view(layout, columns);
    let (store, root) = (
        dataset.object_store(None).await?,
        dataset.branch_location().path,
    );
    let schema = lance::datatypes::Schema {
        fields: columns
            .iter()
            .map(|&column| dataset.schema().fields[column].clone())
            .collect(),
        metadata: dataset.schema().metadata.clone(),
    };
    let stored = Arc::new(layout.stored.project(columns)?);
    let numbers = store.is_local()
        && stored
            .fields()
            .iter()
            .all(|field| field.data_type().is_primitive());
    let fields = schema.fields_pre_order().count();
    let page = (call.settings.memory.file() * 2 / fields).clamp(
        LEAST_PAGE_BYTES,
        if numbers {
            SMALL_PAGE_BYTES
        } else {
            PAGE_BYTES
        },
    );
    let options = FileWriterOptions {
        data_cache_bytes: Some((page * fields) as u64),
        keep_original_array: Some(true),
        ..Default::default()
    };
    let params = WriteParams {
        mode: WriteMode::Append,
        max_rows_per_file: most_rows.unwrap_or(u32::MAX as usize),
        max_bytes_per_file: if most_rows.is_some() {
            WriteParams::default().max_bytes_per_file
        } else {
            i64::MAX as usize
        },
        file_writer_options: Some(options),
        ..Default::default()
    };
    // Lance may pass the input's error on as text, so it is kept here as well.
    let failure = Arc::new(Mutex::new(None));
    let noted = Arc::clone(&failure);
    let rows = stored_rows(call, input, Arc::clone(&stored))
        .inspect_err(move |error: &Error| *lock(&noted) = Some(error.clone()));
    let format = dataset.manifest.data_storage_format.lance_file_format();
    let written = write_fragments_internal(
        format,
        Some(&dataset),
        store,
        &root,
        schema,
        to_datafusion(stored, rows.boxed()),
        params,
        None,
    )
    .await;
    let (fragments, _) =
        written.map_err(|cause| lock(&failure).take().unwrap_or_else(|| cause.into()))?;
    call.files
        .add_data(
            &dataset,
            fragments
                .iter()
                .flat_map(|fragment| &fragment.files)
                .collect(),
            sync,
        )
        .await?;
    Ok(fragments)
}

/// The table as the file writer should see it. The committed schema is not affected.
fn writing_view(layout: &Layout, columns: &[usize]) -> Dataset {
    let mut view = layout.dataset.as_ref().clone();
    for (column, field) in Arc::make_mut(&mut view.manifest)
        .schema
        .fields
        .iter_mut()
        .enumerate()
    {
        field.nullable |= !columns.contains(&column);
        // Without a threshold, Lance lists all runs of a page even if hardly any value repeats.
        if layout.stored.field(column).data_type().is_primitive() {
            field
                .metadata
                .entry(RLE_THRESHOLD_META_KEY.to_string())
                .or_insert_with(|| "0.95".to_string());
        }
    }
    view
}

/// The stream fails when the call stops, which makes Lance remove what it has written.
fn stored_rows(call: &Arc<Call>, input: BatchStream, schema: SchemaRef) -> BatchStream {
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
