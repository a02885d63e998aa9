//! What the file formats share: even partitions, and errors that name the file.
//!
//! Files are read through Lance's object store, so that they take the table's storage options.
//! DataFusion's file sources are built on another version of that store.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::stats::Precision;
use futures::{StreamExt, stream};
use tokio::sync::OnceCell;

use super::folder::data_files;
use super::format::{AnyResult, Format, Leaves, blocking};
use super::inspection::{Inspected, inspect, inspect_all};
use super::listing::Listed;
use super::parts::{locate_all, nullable};
use super::provider::{Provider, Request, ascending};
use super::range_index::RangeIndex;
use crate::align::names;
use crate::batch::{BatchStream, even_runs, lazily};
use crate::error::{Result, bail, error};
use crate::options::{Extras, Settings};
use crate::table::Table;

#[derive(Clone)]
struct Part {
    file: Arc<Listed>,
    /// The column that the file has only as an index, if the call can use it.
    range_index: Option<Arc<RangeIndex>>,
    position: usize,
    first_row: usize,
    rows: usize,
}

/// What all the reads of one source share.
struct Shared {
    schema: SchemaRef,
    nanos: Arc<Leaves>,
    batch_bytes: usize,
}

pub(super) async fn provider<F: Format>(
    table: &Table,
    uris: &[String],
    settings: &Settings,
) -> Result<Provider> {
    let mut files = Vec::new();
    for uri in uris {
        files.extend(
            data_files(table, uri, F::FORMAT)
                .await?
                .into_iter()
                .map(Arc::new),
        );
    }
    let bytes = files.iter().map(|file| file.size as usize).sum();
    let (inspected, nanos) = inspect_all::<F>(&files).await?;
    let (schema, parts) = combine(inspected, table, settings.extras).await?;
    let rows = parts
        .iter()
        .fold(0, |sum, part| part.rows.saturating_add(sum));
    let partitions = even_runs(parts, settings.parallelism, |part| part.rows);
    let shared = Arc::new(Shared {
        schema: Arc::clone(&schema),
        nanos,
        batch_bytes: settings.memory.batch(),
    });
    Ok(Provider {
        name: F::PROVIDER,
        schema,
        partitions: partitions.len(),
        rows: Precision::Exact(rows),
        bytes: Precision::Inexact(bytes),
        uses_filters: F::USES_FILTERS,
        read: Arc::new(move |partition, request| {
            let by_file = partitions[partition].chunk_by(|a, b| Arc::ptr_eq(&a.file, &b.file));
            let reads = by_file
                .map(|parts| read::<F>(parts.to_vec(), Arc::clone(&shared), Arc::clone(&request)));
            stream::iter(reads.map(lazily).collect::<Vec<_>>())
                .flatten()
                .boxed()
        }),
    })
}

/// The schema that all files have, and their parts.
async fn combine(
    files: Vec<Inspected>,
    table: &Table,
    extras: Extras,
) -> Result<(SchemaRef, Vec<Part>)> {
    let (mut schema, mut parts, target) = (None, Vec::new(), OnceCell::new());
    for Inspected {
        file,
        schema: mut own,
        parts: rows,
    } in files
    {
        let mut range_index = RangeIndex::of(&own).map(Arc::new);
        if let Some(index) = &range_index {
            let target = target.get_or_try_init(|| table.schema()).await?;
            if extras == Extras::Add || names::find(target.fields(), &index.name)?.is_some() {
                index
                    .check_length(rows.iter().sum())
                    .map_err(|error| error.during(&file.name))?;
                own = Arc::new(index.added_to(&own));
            } else {
                range_index = None;
            }
        }
        if let Some(column) = file
            .folder_columns()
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
        let mut first_row = 0;
        for (position, rows) in rows.into_iter().enumerate() {
            parts.push(Part {
                file: Arc::clone(&file),
                range_index: range_index.clone(),
                position,
                first_row,
                rows,
            });
            first_row = rows.saturating_add(first_row);
        }
    }
    let schema =
        schema.ok_or_else(|| error!(InvalidInput, "a file source needs at least one path"))?;
    Ok((schema, parts))
}

/// Reads consecutive parts of one file.
async fn read<F: Format>(
    parts: Vec<Part>,
    shared: Arc<Shared>,
    request: Arc<Request>,
) -> Result<BatchStream> {
    let Part {
        file,
        range_index,
        first_row,
        ..
    } = parts[0].clone();
    let format = inspect::<F>(&file, &shared.nanos).await?;
    let stored = format.schema();
    let own = range_index.as_ref().map_or_else(
        || Arc::clone(&stored),
        |index| Arc::new(index.added_to(&stored)),
    );
    let positions = locate_all(&own, &shared.schema).map_err(|error| error.during(&file.name))?;
    let wanted: Vec<_> = request
        .columns
        .iter()
        .map(|&column| positions[column])
        .collect();
    let (mut columns, order) = ascending(&wanted);
    columns.retain(|&column| column < stored.fields().len());
    // An index needs the position of every row.
    let filter = request.filter.clone().filter(|_| range_index.is_none());
    let declared = filter
        .is_none()
        .then(|| parts.iter().map(|part| part.rows).sum());
    let positions = parts.iter().map(|part| part.position).collect();
    let batches = blocking(&file.name, move || {
        format.read(positions, columns, filter, shared.batch_bytes)
    })
    .await?;
    let batches = stream::try_unfold((batches, 0), move |(mut batches, before)| {
        let (file, range_index) = (Arc::clone(&file), range_index.clone());
        async move {
            blocking(&file.name, move || {
                let batch = batches.next().transpose()?;
                let rows = before + batch.as_ref().map_or(0, RecordBatch::num_rows);
                check_count(rows, declared, batch.is_none())?;
                let batch = match (batch, range_index) {
                    (Some(batch), Some(index)) => Some(index.append(&batch, first_row + before)?),
                    (batch, _) => batch,
                };
                Ok(batch.map(|batch| (batch, (batches, rows))))
            })
            .await
        }
    });
    Ok(batches
        .map(move |batch| Ok(batch?.project(&order)?))
        .boxed())
}

/// Decoders stop where the data stops, whatever the metadata says.
fn check_count(read: usize, declared: Option<usize>, ended: bool) -> AnyResult<()> {
    match declared {
        Some(declared) if read > declared => {
            Err(format!("it has more rows where it declares {declared}").into())
        }
        Some(declared) if ended && read < declared => {
            Err(format!("it has {read} rows where it declares {declared}").into())
        }
        _ => Ok(()),
    }
}
