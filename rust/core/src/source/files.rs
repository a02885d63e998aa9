//! What the file formats share: one schema, even partitions, and errors that name the file.
//!
//! DataFusion's file sources are built on another version of `object_store` than the table's.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Fields, Schema, SchemaRef};
use datafusion::common::stats::Precision;
use futures::{StreamExt, stream};

use super::Opening;
use super::file_layout::{FileLayout, hidden_fields};
use super::folder::data_files;
use super::format::{AnyResult, Format, Leaves, blocking};
use super::inspection::{Inspected, inspect, inspect_all};
use super::listing::Listed;
use super::open::OpenSource;
use super::partitions::{folder_fields, may_pass};
use super::provider::{FnProvider, Origin, ScanRequest};
use super::range_index::RangeIndex;
use super::union::SchemaUnion;
use crate::base::{
    BatchStream, ExtraColumns, Result, bail, even_runs, lazily, marks, names, room_for,
};

/// Rows of a file that can be read on their own.
#[derive(Clone)]
struct Section {
    file: Arc<Listed>,
    /// The column that the file has only as an index, if the call can use it.
    range_index: Option<Arc<RangeIndex>>,
    position: usize,
    /// Where it starts in its file, and in the source.
    first: (usize, u64),
    rows: usize,
}

/// What all the reads of one source share.
struct ReadSettings {
    schema: SchemaRef,
    nanos: Arc<Leaves>,
    batch_bytes: usize,
}

/// The files at `uris`, less those whose folders show that no row passes the `filters`.
pub(super) async fn open<F: Format>(
    uris: &[String],
    filters: Vec<String>,
    opening: &Opening<'_>,
) -> Result<OpenSource> {
    let (mut files, memory) = (Vec::new(), opening.resources.memory);
    for uri in uris {
        let found = data_files(opening.table, uri, F::FORMAT).await?;
        files.extend(found.into_iter().map(Arc::new));
    }
    let (files, folders, is_empty) = select::<F>(files, filters, opening).await?;
    let (inspected, nanos) = inspect_all::<F>(&files).await?;
    let (schema, mut sections) = combine(inspected, &folders, opening)?;
    sections.retain(|_| !is_empty);
    let bytes = files.iter().map(|file| file.size as usize).sum();
    let rows = sections
        .iter()
        .fold(0, |sum, section| section.rows.saturating_add(sum));
    let origin = origin(&sections);
    let partitions = even_runs(sections, memory.lanes, |section| section.rows);
    let settings = Arc::new(ReadSettings {
        schema: Arc::clone(&schema),
        nanos,
        batch_bytes: room_for(schema.fields().len(), memory.batch()),
    });
    let provider = FnProvider {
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
    };
    Ok(OpenSource {
        origin: Some(origin),
        ..provider.into()
    })
}

/// The files that the `filters` may want, and the columns that folders name. If they want none, the
/// first stays for its schema, and the flag is set.
async fn select<F: Format>(
    mut files: Vec<Arc<Listed>>,
    filters: Vec<String>,
    opening: &Opening<'_>,
) -> Result<(Vec<Arc<Listed>>, Fields, bool)> {
    let Some(first) = files.first().cloned() else {
        bail!(InvalidInput, "a file source needs at least one path");
    };
    if files.iter().all(|file| file.folder_values.is_empty()) {
        return Ok((files, Fields::empty(), false));
    }
    let sample = inspect::<F>(&first, &Arc::default()).await?.schema();
    let folders = folder_fields(&files, sample.fields(), opening.base.working())?;
    if !filters.is_empty() {
        let (all, fields) = (files.clone(), folders.clone());
        let planner = (opening.planner)();
        let wanted = planner.run(move |planner| Ok(may_pass(&all, &fields, &filters, planner)));
        let wanted = wanted.await?;
        let mut wanted = wanted.values().iter();
        files.retain(|_| wanted.next() == Some(true));
    }
    Ok(match files.is_empty() {
        true => (vec![first], folders, true),
        false => (files, folders, false),
    })
}

/// The schema that holds all files, and their sections.
fn combine(
    files: Vec<Inspected>,
    folders: &Fields,
    opening: &Opening<'_>,
) -> Result<(SchemaRef, Vec<Section>)> {
    let (mut union, mut sections, mut before) = (SchemaUnion::default(), Vec::new(), 0u64);
    let table = opening.base.working();
    for Inspected {
        file,
        schema,
        sections: rows,
    } in files
    {
        let mut own = schema.fields().to_vec();
        let mut range_index = RangeIndex::of(&schema).map(Arc::new);
        if let Some(index) = &range_index {
            let fits = index.check_length(rows.iter().sum());
            if opening.extra_columns == ExtraColumns::Add
                || names::find(table, &index.name)?.is_some()
            {
                fits.map_err(|error| error.during(&file.name))?;
                own.push(Arc::new(index.field()));
            } else if fits.is_ok() {
                own.push(Arc::new(marks::with(&index.field(), marks::HELPER, "")));
            } else {
                range_index = None;
            }
        }
        for (_, name, _) in &file.folder_values {
            if !own.iter().any(|own| names::same_letters(own.name(), name)) {
                own.extend(folders.find(name).map(|(_, field)| Arc::clone(field)));
            }
        }
        union.add(&file.name, &own.into(), table)?;
        let mut first_row = 0usize;
        for (position, rows) in rows.into_iter().enumerate() {
            sections.push(Section {
                file: Arc::clone(&file),
                range_index: range_index.clone(),
                position,
                first: (first_row, before),
                rows,
            });
            first_row = first_row.saturating_add(rows);
            before = before.saturating_add(rows as u64);
        }
    }
    let mut fields = union.fields().to_vec();
    fields.extend(hidden_fields().map(Arc::new));
    Ok((Arc::new(Schema::new(fields)), sections))
}

fn origin(sections: &[Section]) -> Origin {
    let firsts = sections.iter().filter(|section| section.position == 0);
    let starts: Vec<_> = firsts
        .map(|section| (section.first.1, Arc::clone(&section.file)))
        .collect();
    Arc::new(move |row| {
        let (start, file) = &starts[starts.partition_point(|(start, _)| *start <= row) - 1];
        format!("row {} of {}", row - start, file.name)
    })
}

/// Reads those of some consecutive sections of one file that the request may want.
async fn read<F: Format>(
    mut sections: Vec<Section>,
    settings: Arc<ReadSettings>,
    request: Arc<ScanRequest>,
) -> Result<BatchStream> {
    let Section {
        file, range_index, ..
    } = sections[0].clone();
    let format = Arc::new(inspect::<F>(&file, &settings.nanos).await?);
    let layout = FileLayout::new(
        (&settings.schema, &request.columns),
        (&file, format.schema().fields()),
        range_index.as_ref(),
    );
    let layout = Arc::new(layout?);
    if let Some(filter) = request.filter.clone() {
        let (format, schema) = (Arc::clone(&format), Arc::clone(&settings.schema));
        let wanted = blocking(&file.name, move || Ok(format.may_pass(&filter, &schema))).await?;
        let wanted = wanted.unwrap_or_default();
        sections.retain(|section| wanted.get(section.position) != Some(&false));
    }
    let runs = sections.chunk_by(|a, b| a.position + 1 == b.position);
    let runs = runs.map(|run| {
        let (format, layout) = (Arc::clone(&format), Arc::clone(&layout));
        lazily(read_run(format, layout, run.to_vec(), settings.batch_bytes))
    });
    Ok(stream::iter(runs.collect::<Vec<_>>()).flatten().boxed())
}

async fn read_run<F: Format>(
    format: Arc<F>,
    layout: Arc<FileLayout>,
    sections: Vec<Section>,
    batch_bytes: usize,
) -> Result<BatchStream> {
    let Section { file, first, .. } = sections[0].clone();
    let declared = sections.iter().map(|section| section.rows).sum();
    let positions = sections.iter().map(|section| section.position).collect();
    let columns = layout.columns.clone();
    let batches = blocking(&file.name, move || {
        format.read(positions, columns, batch_bytes)
    })
    .await?;
    let batches = stream::try_unfold((batches, 0), move |(mut batches, before)| {
        let (file, layout) = (Arc::clone(&file), Arc::clone(&layout));
        async move {
            blocking(&file.name, move || {
                let batch = batches.next().transpose()?;
                let rows = before + batch.as_ref().map_or(0, RecordBatch::num_rows);
                check_count(rows, declared, batch.is_none())?;
                let first = (first.0 + before, first.1 + before as u64);
                let batch = batch.map(|batch| layout.apply(&batch, first)).transpose()?;
                Ok(batch.map(|batch| (batch, (batches, rows))))
            })
            .await
        }
    });
    Ok(batches.boxed())
}

/// Decoders stop where the data stops, whatever the metadata says.
fn check_count(read: usize, declared: usize, ended: bool) -> AnyResult<()> {
    if read > declared {
        return Err(format!("it has more rows where it declares {declared}").into());
    }
    if ended && read < declared {
        return Err(format!("it has {read} rows where it declares {declared}").into());
    }
    Ok(())
}
