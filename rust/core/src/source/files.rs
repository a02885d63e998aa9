//! What the file formats share: even partitions, and errors that name the file.
//!
//! Files are read through Lance's object store, so that they take the table's storage options.
//! DataFusion's file sources are built on another version of that store.

use std::sync::{Arc, LazyLock};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::stats::Precision;
use datafusion::logical_expr::Expr;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Semaphore;

use super::listing::{Listed, list};
use super::parts::{locate_all, nullable};
use super::provider::{Provider, Request, ascending};
use super::source_file::SourceFile;
use crate::batch::{BatchStream, even_runs, lazily};
use crate::error::{Error, ErrorKind, Result, bail, error};
use crate::options::Settings;
use crate::table::Table;

pub(super) type AnyResult<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
pub(super) type Batches =
    Box<dyn Iterator<Item = std::result::Result<RecordBatch, arrow::error::ArrowError>> + Send>;

/// A decoder blocks on reads that need blocking threads of their own, so decoders must not take all.
static DECODERS: LazyLock<Semaphore> = LazyLock::new(|| {
    Semaphore::new(2 * std::thread::available_parallelism().map_or(1, usize::from))
});

/// A file format. Its methods block.
pub(super) trait Format: Sized + Send + Sync + 'static {
    const PROVIDER: &'static str;
    const EXTENSIONS: &'static [&'static str];
    const USES_FILTERS: bool;

    /// Reads a file's metadata.
    fn inspect(file: SourceFile) -> AnyResult<Self>;

    fn schema(&self) -> SchemaRef;

    /// The rows of each part that can be read on its own.
    fn parts(&self) -> Vec<usize>;

    /// Reads consecutive parts. `columns` ascend, and are the file's own.
    fn read(
        &self,
        parts: Vec<usize>,
        columns: Vec<usize>,
        filter: Option<Expr>,
        batch_bytes: usize,
    ) -> AnyResult<Batches>;
}

impl Listed {
    async fn inspect<F: Format>(&self) -> Result<F> {
        if self.size == 0 {
            bail!(Source, "cannot read {}: it is empty", self.name);
        }
        let reader = self
            .store
            .open_with_size(&self.path, self.size as usize)
            .await
            .map_err(|e| unreadable(&self.name, &e))?;
        let file = SourceFile::new(reader.into(), self.size);
        blocking(&self.name, || F::inspect(file)).await
    }
}

pub(super) fn unreadable(name: &str, cause: &(dyn std::error::Error + 'static)) -> Error {
    error!(
        Source,
        "cannot read {name}: {}",
        Error::caused_by(ErrorKind::Source, cause)
    )
}

/// A decoder that panics on a damaged file fails like one that returns an error.
async fn blocking<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> AnyResult<T> + Send + 'static,
) -> Result<T> {
    let permit = DECODERS.acquire().await;
    let outcome = tokio::task::spawn_blocking(move || {
        let _held = permit;
        work()
    })
    .await
    .map_err(|cause| unreadable(name, &cause))?;
    outcome.map_err(|cause| unreadable(name, cause.as_ref()))
}

#[derive(Clone)]
struct Part {
    file: Arc<Listed>,
    index: usize,
    rows: usize,
}

pub(super) async fn provider<F: Format>(
    table: &Table,
    uris: &[String],
    settings: &Settings,
) -> Result<Provider> {
    let mut files = Vec::new();
    for uri in uris {
        files.extend(
            list(table, uri, F::EXTENSIONS)
                .await?
                .into_iter()
                .map(Arc::new),
        );
    }
    let bytes = files.iter().map(|file| file.size as usize).sum();
    let inspections = files.into_iter().map(|file| async move {
        file.inspect::<F>()
            .await
            .map(|format| (file, format.schema(), format.parts()))
    });
    let mut inspections = stream::iter(inspections).buffered(16).boxed();
    let (mut schema, mut parts) = (None, Vec::new());
    while let Some((file, own, rows)) = inspections.try_next().await? {
        if let Some(column) = file
            .folder_columns
            .iter()
            .find(|column| own.column_with_name(column).is_none())
        {
            bail!(
                InvalidInput,
                "{} has the column '{column}' only in its folder's name, which is not read; write the column into the files, or list them one by one to do without it",
                file.name
            );
        }
        locate_all(&own, schema.get_or_insert_with(|| nullable(&own)))
            .map_err(|error| error.during(&file.name))?;
        parts.extend(rows.into_iter().enumerate().map(|(index, rows)| Part {
            file: Arc::clone(&file),
            index,
            rows,
        }));
    }
    let schema =
        schema.ok_or_else(|| error!(InvalidInput, "a file source needs at least one path"))?;
    let rows = parts.iter().map(|part| part.rows).sum();
    let partitions = even_runs(parts, settings.parallelism, |part| part.rows);
    let batch_bytes = settings.memory.batch();
    Ok(Provider {
        name: F::PROVIDER,
        schema: Arc::clone(&schema),
        partitions: partitions.len(),
        rows: Precision::Exact(rows),
        bytes: Precision::Inexact(bytes),
        uses_filters: F::USES_FILTERS,
        read: Arc::new(move |partition, request| {
            let by_file = partitions[partition].chunk_by(|a, b| Arc::ptr_eq(&a.file, &b.file));
            let reads = by_file.map(|parts| {
                read::<F>(
                    parts.to_vec(),
                    Arc::clone(&schema),
                    Arc::clone(&request),
                    batch_bytes,
                )
            });
            stream::iter(reads.map(lazily).collect::<Vec<_>>())
                .flatten()
                .boxed()
        }),
    })
}

async fn read<F: Format>(
    parts: Vec<Part>,
    schema: SchemaRef,
    request: Arc<Request>,
    batch_bytes: usize,
) -> Result<BatchStream> {
    let file = Arc::clone(&parts[0].file);
    let format = file.inspect::<F>().await?;
    let positions =
        locate_all(&format.schema(), &schema).map_err(|error| error.during(&file.name))?;
    let wanted: Vec<_> = request
        .columns
        .iter()
        .map(|&column| positions[column])
        .collect();
    let (columns, order) = ascending(&wanted);
    let indices = parts.iter().map(|part| part.index).collect();
    let batches = blocking(&file.name, move || {
        format.read(indices, columns, request.filter.clone(), batch_bytes)
    })
    .await?;
    let batches = stream::try_unfold(batches, move |mut batches| {
        let file = Arc::clone(&file);
        async move {
            blocking(&file.name, move || {
                Ok(batches.next().transpose()?.map(|batch| (batch, batches)))
            })
            .await
        }
    });
    Ok(batches
        .map(move |batch| Ok(batch?.project(&order)?))
        .boxed())
}
