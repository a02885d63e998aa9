//! Turns a stream of rows into data files.

mod dictionaries;
mod null_structs;
mod output;
mod pages;
mod read_back;
mod splitter;
mod symbols;
mod text;

use std::sync::Arc;

use arrow::array::Array;
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};
use lance::Dataset;
use lance::dataset::write::write_fragments_internal;
use lance::dataset::{WriteMode, WriteParams};
use lance::datatypes::Schema;
use lance_arrow::json::has_arrow_json_fields;
use lance_file::writer::FileWriterOptions;
use lance_table::format::Fragment;

use self::pages::PageWriter;
pub(super) use self::read_back::read_back;
use self::read_back::{unstorable, unusual_columns};
use self::splitter::FileSplitter;
pub(super) use self::symbols::StoredSymbols;
use self::text::Encodings;
use super::edit::{NewFile, NewFragment};
use super::snapshot::{FragmentInfo, Snapshot};
use super::storable::{has_boolean_in_struct, has_list_in_struct, has_small_dictionary};
use super::stored::to_stored;
use super::uncommitted::UncommittedFiles;
use crate::base::{
    BatchStream, ErrorKind, Resources, Result, Tasks, bail, catching, copied, detached,
    to_datafusion, with_first_error, with_schema,
};

/// Lance's own page size suits an object store. On local disk smaller pages cost readers little,
/// and are written faster and in less memory.
const REMOTE_PAGE_BYTES: usize = 8 << 20;
const LOCAL_PAGE_BYTES: usize = 2 << 20;
const LEAST_PAGE_BYTES: usize = 64 << 10;

/// Writes rows in their working types into data files for a snapshot.
///
/// A write fails when the call stops. It must not be dropped before it has returned, since only
/// then are all its files in `files`.
#[derive(Clone)]
pub(crate) struct FileWriter {
    pub(crate) snapshot: Snapshot,
    pub(crate) resources: Resources,
    pub(crate) files: UncommittedFiles,
}

impl FileWriter {
    /// Writes rows with all the table's columns into fragments of at most `most_rows`.
    pub(crate) async fn write_rows(
        &self,
        rows: BatchStream,
        most_rows: usize,
    ) -> Result<Vec<NewFragment>> {
        let columns: Vec<_> = (0..self.snapshot.working().len()).collect();
        let fragments = self.write(&columns, rows, Some(most_rows)).await?;
        Ok(fragments.into_iter().map(NewFragment).collect())
    }

    /// Writes the `values` of some `columns` for each of a fragment's `rows` into one file.
    pub(crate) async fn write_columns(
        &self,
        columns: &[usize],
        values: BatchStream,
        rows: u64,
    ) -> Result<NewFile> {
        match self.write(columns, values, None).await?.as_slice() {
            [whole] if FragmentInfo(whole).rows() == rows && whole.files.len() == 1 => {
                Ok(NewFile(whole.files[0].clone()))
            }
            _ => bail!(
                Internal,
                "a rewritten column does not have the rows of its fragment"
            ),
        }
    }

    /// Without `most_rows`, all rows go into one file.
    async fn write(
        &self,
        columns: &[usize],
        input: BatchStream,
        most_rows: Option<usize>,
    ) -> Result<Vec<Fragment>> {
        let snapshot = &self.snapshot;
        let mut encoder = FileEncoder::new(self, columns, most_rows).await?;
        let rows = until_stopped(
            self.resources.tasks.clone(),
            cut_at(encoder.most_rows, input),
        );
        // A failure of the input is not the fault of a column.
        let (rows, input_error) = with_first_error(rows);
        let written = catching(encoder.write(rows, most_rows.is_none())).await;
        let fragments = written.map_err(|failure| {
            if let Some(cause) = input_error() {
                return cause;
            }
            let suspects = unusual_columns(snapshot, columns);
            let by_lance = match failure.kind() {
                ErrorKind::Internal | ErrorKind::UnsupportedTable => true,
                ErrorKind::Storage => !failure.is_io(),
                _ => false,
            };
            if by_lance && !suspects.is_empty() {
                unstorable(snapshot, &suspects, failure)
            } else {
                failure
            }
        })?;
        read_back(snapshot, columns, &fragments).await?;
        Ok(fragments)
    }
}

/// The settings of one write.
struct FileEncoder<'a> {
    writer: &'a FileWriter,
    dataset: &'a Dataset,
    schema: Schema,
    stored: SchemaRef,
    page_bytes: usize,
    most_rows: usize,
    most_bytes: usize,
    /// Absent if Lance's own writer is to write the columns.
    encodings: Option<Encodings>,
}

impl<'a> FileEncoder<'a> {
    async fn new(
        writer: &'a FileWriter,
        columns: &[usize],
        most_rows: Option<usize>,
    ) -> Result<Self> {
        let (snapshot, dataset) = (&writer.snapshot, &writer.snapshot.dataset);
        let schema = Schema {
            metadata: dataset.schema().metadata.clone(),
            ..snapshot.project(columns)
        };
        let stored = Arc::new(snapshot.stored().project(columns)?);
        let largest_page = match dataset.object_store(None).await?.is_local() {
            true => LOCAL_PAGE_BYTES,
            false => REMOTE_PAGE_BYTES,
        };
        let page_bytes = (writer.resources.memory.file() * 2 / schema.fields_pre_order().count())
            .clamp(LEAST_PAGE_BYTES, largest_page);
        let needs_lance = !snapshot.location.options.own_text_compression
            || stored
                .fields()
                .iter()
                .any(|field| has_arrow_json_fields(field))
            || columns.iter().any(|&column| snapshot.has_blob(column));
        Ok(Self {
            writer,
            dataset,
            schema,
            stored,
            page_bytes,
            most_rows: most_rows.unwrap_or(u32::MAX as usize),
            most_bytes: most_rows.map_or(i64::MAX as usize, |_| {
                WriteParams::default().max_bytes_per_file
            }),
            encodings: Encodings::of(snapshot.file_version()).filter(|_| !needs_lance),
        })
    }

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
        let (resources, page_bytes) = (&self.writer.resources, self.page_bytes);
        let (mut splitter, mut fragments) =
            (FileSplitter::new(input, stored, self.most_rows), Vec::new());
        while let Some(file) = splitter.next_file(resources, page_bytes, one_file).await? {
            self.page_bytes = file.page_bytes;
            fragments.extend(self.write_stored(file.rows).await?);
            splitter = file.rest.get().await?.splitter;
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
            let mut writer = PageWriter::create(
                &self.writer.snapshot,
                &self.schema,
                encodings,
                self.page_bytes,
            )
            .await?;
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

    /// For blobs, JSON text, the other file versions, and when our text compression is off. Lance
    /// removes its files if it fails.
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
        let (input, input_error) = with_first_error(input);
        let written = write_fragments_internal(
            view.manifest.data_storage_format.lance_file_format(),
            Some(&view),
            view.object_store(None).await?,
            &view.branch_location().path,
            self.schema.clone(),
            to_datafusion(Arc::clone(&self.stored), input),
            params,
            None,
        )
        .await;
        let (fragments, _) =
            written.map_err(|cause| input_error().unwrap_or_else(|| cause.into()))?;
        self.record(&fragments).await?;
        Ok(fragments)
    }

    async fn record(&self, fragments: &[Fragment]) -> Result<()> {
        let files = fragments
            .iter()
            .flat_map(|fragment| &fragment.files)
            .collect();
        let sync = self.writer.snapshot.location.options.sync_to_disk;
        self.writer.files.add_data(self.dataset, files, sync).await
    }
}

/// No batch reaches across a multiple of `rows`, so that no writer has to slice one.
fn cut_at(rows: usize, input: BatchStream) -> BatchStream {
    let mut passed = 0;
    let slices = input.map_ok(move |batch| {
        let (mut slices, mut start) = (Vec::new(), 0);
        while start < batch.num_rows() {
            let length = (batch.num_rows() - start).min(rows - passed % rows);
            slices.push(Ok(batch.slice(start, length)));
            (start, passed) = (start + length, passed + length);
        }
        stream::iter(slices)
    });
    slices.try_flatten().boxed()
}

/// The stream fails when the call stops.
fn until_stopped(tasks: Tasks, input: BatchStream) -> BatchStream {
    let state = (tasks, input.fuse());
    let batches = stream::try_unfold(state, |(tasks, mut input)| async move {
        let Some(batch) = tasks.unless_stopped(input.try_next()).await? else {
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
        Ok(Some((batch, (tasks, input))))
    });
    batches.boxed()
}
