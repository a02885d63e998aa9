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
use super::read_back::{read_back, unstorable, unusual_columns};
use super::runs::Runs;
use super::text::Encodings;
use crate::align::{
    Layout, has_boolean_in_struct, has_list_in_struct, has_small_dictionary, to_stored,
};
use crate::batch::{BatchStream, copied, detached, with_schema};
use crate::call::{Call, lock};
use crate::error::{Error, ErrorKind, Result, catching};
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
    let mut files = DataFiles {
        call,
        dataset,
        schema,
        page_bytes,
        most_rows: most_rows.unwrap_or(u32::MAX as usize),
        most_bytes: most_rows.map_or(i64::MAX as usize, |_| {
            WriteParams::default().max_bytes_per_file
        }),
        sync,
        encodings: Encodings::of(dataset.manifest.data_storage_format.lance_file_format())
            .filter(|_| !needs_lance),
        stored,
    };
    // A failure of the input is not the fault of a column.
    let of_input = Arc::new(Mutex::new(None));
    let noted = Arc::clone(&of_input);
    let rows = until_stopped(call, cut_at(files.most_rows, input))
        .inspect_err(move |error: &Error| *lock(&noted) = Some(error.clone()));
    let written = catching(files.write(rows.boxed(), most_rows.is_none())).await;
    let fragments = written.map_err(|failure| {
        if let Some(cause) = lock(&of_input).take() {
            return cause;
        }
        let suspects = unusual_columns(layout, columns);
        let by_lance = match failure.kind() {
            ErrorKind::Internal | ErrorKind::UnsupportedTable => true,
            ErrorKind::Storage => !failure.is_io(),
            _ => false,
        };
        if by_lance && !suspects.is_empty() {
            unstorable(layout, &suspects, failure)
        } else {
            failure
        }
    })?;
    read_back(layout, columns, &fragments).await?;
    Ok(fragments)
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
    /// Absent if only Lance's own writer can write the columns.
    encodings: Option<Encodings>,
    stored: SchemaRef,
}

impl DataFiles<'_> {
    async fn write(&mut self, input: BatchStream, one_file: bool) -> Result<Vec<Fragment>> {
        let stored = Arc::clone(&self.stored);
        if !stored
            .fields()
            .iter()
            .any(|field| has_small_dictionary(field) || has_list_in_struct(field.data_type()))
        {
            let rows = input.map(move |batch| to_stored(batch?.columns(), &stored));
            return self.write_stored(rows.boxed()).await;
        }
        let (runs, page_bytes) = (Runs::of(input, stored, self.most_rows), self.page_bytes);
        let mut fragments = Vec::new();
        while let Some(run) = Runs::next_run(&runs, self.call, page_bytes, one_file).await? {
            self.page_bytes = run.page_bytes;
            fragments.extend(self.write_stored(run.rows).await?);
        }
        Ok(fragments)
    }

    async fn write_stored(&self, rows: BatchStream) -> Result<Vec<Fragment>> {
        match &self.encodings {
            Some(encodings) => self.write_pages(rows, encodings).await,
            None => self.write_through_lance(rows).await,
        }
    }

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
    async fn write_through_lance(&self, input: BatchStream) -> Result<Vec<Fragment>> {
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
                data_cache_bytes: Some(self.page_bytes.saturating_mul(fields) as u64),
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
            to_datafusion(Arc::clone(&self.stored), input.boxed()),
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

/// No batch reaches across a multiple of `rows`, so that no writer has to slice one.
fn cut_at(rows: usize, input: BatchStream) -> BatchStream {
    let mut passed = 0;
    let pieces = input.map_ok(move |batch| {
        let (mut pieces, mut start) = (Vec::new(), 0);
        while start < batch.num_rows() {
            let length = (batch.num_rows() - start).min(rows - passed % rows);
            pieces.push(Ok(batch.slice(start, length)));
            (start, passed) = (start + length, passed + length);
        }
        stream::iter(pieces)
    });
    pieces.try_flatten().boxed()
}

/// The stream fails when the call stops.
fn until_stopped(call: &Arc<Call>, input: BatchStream) -> BatchStream {
    let state = (Arc::clone(call), input.fuse());
    let batches = stream::try_unfold(state, |(call, mut input)| async move {
        let Some(batch) = call.unless_stopped(input.try_next()).await? else {
            return Ok(None);
        };
        // Lance ends a page by the size of its arrays' buffers, and a slice has its parent's.
        let columns = batch.columns().iter().map(|array| {
            if has_boolean_in_struct(array.data_type()) {
                copied(array)
            } else {
                detached(array)
            }
        });
        let columns = columns.collect();
        let batch = with_schema(batch.schema(), columns, batch.num_rows())?;
        Ok(Some((batch, (call, input))))
    });
    batches.boxed()
}
