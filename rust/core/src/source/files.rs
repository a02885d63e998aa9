//! What the file formats share: even partitions, and errors that name the file.
//!
//! DataFusion's file sources are built on another version of `object_store` than the table's.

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
use super::provider::{FnProvider, ScanRequest};
use super::range_index::RangeIndex;
use super::same_schema::{locate_all, nullable};
use crate::base::{
    BatchStream, ExtraColumns, Memory, Result, bail, distinct_ascending, error, even_runs, lazily,
    names, room_for,
};
use crate::storage::StoredTable;

/// Rows of a file that can be read on their own.
#[derive(Clone)]
struct Section {
    file: Arc<Listed>,
    /// The column that the file has only as an index, if the call can use it.
    range_index: Option<Arc<RangeIndex>>,
    position: usize,
    first_row: usize,
    rows: usize,
}

/// What all the reads of one source share.
struct ReadSettings {
    schema: SchemaRef,
    nanos: Arc<Leaves>,
    batch_bytes: usize,
}

pub(super) async fn provider<F: Format>(
    table: &StoredTable,
    uris: &[String],
    extra_columns: ExtraColumns,
    memory: Memory,
) -> Result<FnProvider> {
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
    let (schema, sections) = combine(inspected, table, extra_columns).await?;
    let rows = sections
        .iter()
        .fold(0, |sum, section| section.rows.saturating_add(sum));
    let partitions = even_runs(sections, memory.lanes, |section| section.rows);
    let settings = Arc::new(ReadSettings {
        schema: Arc::clone(&schema),
        nanos,
        batch_bytes: room_for(schema.fields().len(), memory.batch()),
    });
    Ok(FnProvider {
        name: F::PROVIDER,
        schema,
        partitions: partitions.len(),
        rows: Precision::Exact(rows),
        bytes: Precision::Inexact(bytes),
        uses_filters: F::USES_FILTERS,
        read: Arc::new(move |partition, request| {
            let by_file = partitions[partition].chunk_by(|a, b| Arc::ptr_eq(&a.file, &b.file));
            let reads = by_file.map(|sections| {
                read::<F>(
                    sections.to_vec(),
                    Arc::clone(&settings),
                    Arc::clone(&request),
                )
            });
            stream::iter(reads.map(lazily).collect::<Vec<_>>())
                .flatten()
                .boxed()
        }),
    })
}

/// The schema that all files have, and their sections.
async fn combine(
    files: Vec<Inspected>,
    table: &StoredTable,
    extra_columns: ExtraColumns,
) -> Result<(SchemaRef, Vec<Section>)> {
    let (mut schema, mut sections, target) = (None, Vec::new(), OnceCell::new());
    for Inspected {
        file,
        schema: mut own,
        sections: rows,
    } in files
    {
        let mut range_index = RangeIndex::of(&own).map(Arc::new);
        if let Some(index) = &range_index {
            let target = target.get_or_try_init(|| table.latest()).await?;
            if extra_columns == ExtraColumns::Add
                || names::find(target.stored().fields(), &index.name)?.is_some()
            {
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
            sections.push(Section {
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
    Ok((schema, sections))
}

/// Reads consecutive sections of one file.
async fn read<F: Format>(
    sections: Vec<Section>,
    settings: Arc<ReadSettings>,
    request: Arc<ScanRequest>,
) -> Result<BatchStream> {
    let Section {
        file,
        range_index,
        first_row,
        ..
    } = sections[0].clone();
    let format = inspect::<F>(&file, &settings.nanos).await?;
    let stored = format.schema();
    let own = range_index.as_ref().map_or_else(
        || Arc::clone(&stored),
        |index| Arc::new(index.added_to(&stored)),
    );
    let positions = locate_all(&own, &settings.schema).map_err(|error| error.during(&file.name))?;
    let wanted: Vec<_> = request
        .columns
        .iter()
        .map(|&column| positions[column])
        .collect();
    let (mut columns, order) = distinct_ascending(&wanted);
    columns.retain(|&column| column < stored.fields().len());
    // An index needs the position of every row.
    let filter = request.filter.clone().filter(|_| range_index.is_none());
    let declared = filter
        .is_none()
        .then(|| sections.iter().map(|section| section.rows).sum());
    let positions = sections.iter().map(|section| section.position).collect();
    let batches = blocking(&file.name, move || {
        format.read(positions, columns, filter, settings.batch_bytes)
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
