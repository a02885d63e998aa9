//! Keeps indices up to date, and builds anew those that Lance fails to maintain.
//!
//! Each workaround names its fault, and can go when Lance has fixed that.

use std::sync::Arc;

use arrow::datatypes::DataType;
use lance::Dataset;
use lance::Error::{Arrow, InvalidInput, NotFound, Unprocessable};
use lance::index::{DatasetIndexExt, DatasetIndexInternalExt};
use lance_core::datatypes::format_field_path;
use lance_index::metrics::NoOpMetricsCollector;
use lance_index::optimize::OptimizeOptions;
use lance_index::{Index, IndexType};
use lance_table::format::IndexMetadata;
use lance_table::system_index::frag_reuse::FRAG_REUSE_INDEX_NAME;
use lance_table::system_index::is_system_index;

use super::btree_build::{build_btree, is_out_of_sort_memory};
use super::damage::unreadable_index;
use super::equality_index::is_btree;
use super::errors::lance_error;
use super::manifest::CheckedCommits;
use super::snapshot::Snapshot;
use super::storable::{has_small_dictionary, has_vectors};
use super::table::StoredTable;
use super::upkeep::{Upkeep, lagging_indices};
use crate::base::{ErrorKind, Result, bail};

/// Whether a compaction has left the indices to be remapped later. If a plain compaction by Lance
/// follows, they lose rows and show no sign of it, so no lookup relies on them.
pub(super) async fn has_deferred_remaps(dataset: &Dataset) -> Result<bool> {
    let indices = dataset.load_indices().await?;
    Ok(indices
        .iter()
        .any(|index| index.name == FRAG_REUSE_INDEX_NAME))
}

/// The segments of the indices that users made.
pub(super) async fn of_users(dataset: &Dataset) -> Result<Vec<IndexMetadata>> {
    let mut indices = dataset.load_indices().await?.to_vec();
    indices.retain(|index| !is_system_index(index) && !index.fields.is_empty());
    Ok(indices)
}

/// One that covers none may have no files: a vector index waits for enough rows to train on.
pub(super) fn covers_rows(index: &IndexMetadata) -> bool {
    index
        .fragment_bitmap
        .as_ref()
        .is_none_or(|fragments| !fragments.is_empty())
}

async fn covering_rows(dataset: &Dataset) -> Result<Vec<IndexMetadata>> {
    Ok(of_users(dataset)
        .await?
        .into_iter()
        .filter(covers_rows)
        .collect())
}

async fn open(dataset: &Dataset, index: &IndexMetadata) -> Result<Arc<dyn Index>> {
    // Each commit of ours moves `dataset` to the latest version, with the other writers' work.
    let current = dataset.load_indices().await?;
    if current.iter().all(|other| other.uuid != index.uuid) {
        bail!(
            CommitConflict,
            "another writer has replaced the index {}",
            index.name
        );
    }
    let column = dataset.schema().field_path(index.fields[0])?;
    let opened = dataset.open_generic_index(&column, &index.uuid, &NoOpMetricsCollector);
    opened
        .await
        .map_err(|cause| unreadable_index(dataset, index, cause.into()))
}

pub(super) async fn kind_of(dataset: &Dataset, index: &IndexMetadata) -> Result<IndexType> {
    Ok(open(dataset, index).await?.index_type())
}

/// Lance's compaction leaves behind an index that it cannot open, with no more than a warning.
pub(super) async fn check_readable(dataset: &Dataset) -> Result<()> {
    for index in covering_rows(dataset).await? {
        open(dataset, &index).await?;
    }
    Ok(())
}

/// One segment of each index.
pub(super) async fn by_name(dataset: &Dataset) -> Result<Vec<IndexMetadata>> {
    let mut indices = of_users(dataset).await?;
    indices.sort_by(|a, b| a.name.cmp(&b.name));
    indices.dedup_by(|a, b| a.name == b.name);
    Ok(indices)
}

/// The segments that Lance cannot read through a deferred remap: those of an FM index, and those of
/// an HNSW graph if the compaction drops rows.
pub(super) async fn needing_remap(dataset: &Dataset) -> Result<Vec<(IndexMetadata, IndexType)>> {
    use IndexType::{Fm, IvfHnswFlat, IvfHnswPq, IvfHnswSq};
    let mut found = Vec::new();
    for index in covering_rows(dataset).await? {
        let kind = kind_of(dataset, &index).await?;
        if matches!(kind, Fm | IvfHnswFlat | IvfHnswPq | IvfHnswSq) {
            found.push((index, kind));
        }
    }
    Ok(found)
}

impl StoredTable {
    /// Adds the rows that the indices do not cover yet. It may commit more than once.
    pub(crate) async fn optimize_indices(&self, base: &Snapshot, upkeep: Upkeep) -> Result<()> {
        let handler = CheckedCommits::for_maintenance(base).await?;
        let mut dataset = self.load_with(handler).await?;
        for index in with_outdated_zones(&dataset).await? {
            rebuild(&mut dataset, &index).await?;
        }
        match upkeep {
            Upkeep::All => optimize_all(&mut dataset).await,
            Upkeep::WhatPays => extend_lagging(&mut dataset).await,
        }
    }
}

/// Lance fails to split or join the partitions of a vector column whose name it has to quote.
async fn can_only_append(dataset: &Dataset, index: &IndexMetadata) -> Result<bool> {
    if !dataset.schema().field_path(index.fields[0])?.contains('`') {
        return Ok(false);
    }
    if covers_rows(index) {
        return Ok(kind_of(dataset, index).await?.is_vector());
    }
    // It may not open yet. An append would leave the stale entries of a scalar index to be found.
    let field = dataset.schema().field_by_id(index.fields[0]);
    Ok(field.is_some_and(|field| has_vectors(&field.into())))
}

async fn extend_lagging(dataset: &mut Dataset) -> Result<()> {
    for (index, segments) in lagging_indices(dataset).await? {
        let options = if can_only_append(dataset, &index).await? {
            OptimizeOptions::append()
        } else if covers_rows(&index) && kind_of(dataset, &index).await?.is_scalar() {
            // With stable row ids, a mere append leaves a moved row's old entries to be found too.
            let least = usize::from(dataset.manifest.uses_stable_row_ids());
            OptimizeOptions::merge(segments.max(least))
        } else {
            OptimizeOptions::default()
        };
        optimize_alone(dataset, &index, options).await?;
    }
    Ok(())
}

async fn optimize_all(dataset: &mut Dataset) -> Result<()> {
    let (mut usual, mut quoted) = (Vec::new(), Vec::new());
    for index in by_name(dataset).await? {
        if can_only_append(dataset, &index).await? {
            quoted.push(index);
        } else {
            usual.push(index);
        }
    }
    for index in &quoted {
        optimize_alone(dataset, index, OptimizeOptions::append()).await?;
    }
    let names = usual.iter().map(|index| index.name.clone()).collect();
    match dataset
        .optimize_indices(&OptimizeOptions::default().index_names(names))
        .await
    {
        Err(Arrow { .. } | InvalidInput { .. } | NotFound { .. } | Unprocessable { .. }) => {}
        Err(cause) if is_out_of_sort_memory(&cause) => {}
        outcome => return Ok(outcome?),
    }
    for index in &usual {
        optimize_alone(dataset, index, OptimizeOptions::default()).await?;
    }
    Ok(())
}

/// The zone maps and Bloom filters that still have zones of a fragment whose column has since been
/// rewritten. Lance would cover that fragment again, and keep its old NULLs beside the new ones.
async fn with_outdated_zones(dataset: &Dataset) -> Result<Vec<IndexMetadata>> {
    let mut found: Vec<IndexMetadata> = Vec::new();
    for index in covering_rows(dataset).await? {
        let (opened, covered) = (open(dataset, &index).await?, &index.fragment_bitmap);
        if matches!(
            opened.index_type(),
            IndexType::ZoneMap | IndexType::BloomFilter
        ) && let Some(covered) = covered
            && found.iter().all(|other| other.name != index.name)
        {
            let outdated = opened.calculate_included_frags().await? - covered;
            if dataset
                .fragments()
                .iter()
                .any(|live| outdated.contains(live.id as u32))
            {
                found.push(index);
            }
        }
    }
    Ok(found)
}

/// Works around the faults with which one index would hold up the others.
async fn optimize_alone(
    dataset: &mut Dataset,
    index: &IndexMetadata,
    options: OptimizeOptions,
) -> Result<()> {
    let alone = |options: OptimizeOptions| options.index_names(vec![index.name.clone()]);
    let is_child = dataset
        .schema()
        .fields
        .iter()
        .all(|column| column.id != index.fields[0]);
    let field = dataset.schema().field_by_id(index.fields[0]).cloned();
    match dataset.optimize_indices(&alone(options)).await {
        // When Lance has to build an index on a struct's child again, it looks for a column of that name.
        Err(InvalidInput { .. }) if is_child && rebuild(dataset, index).await? => {}
        Err(cause)
            if is_out_of_sort_memory(&cause)
                && is_btree(index)
                && rebuild(dataset, index).await? => {}
        // When it joins small partitions of vectors, it misses the temp file of one without new rows.
        Err(NotFound { .. }) => {
            dataset
                .optimize_indices(&alone(OptimizeOptions::append()))
                .await?
        }
        // A vector index that has lost all its rows is trained anew, and may find too few for that.
        Err(Unprocessable { message, .. }) => {
            log::warn!("the index {} is left as it is: {message}", index.name);
        }
        Err(cause @ Arrow { .. })
            if field
                .as_ref()
                .is_some_and(|field| has_small_dictionary(&field.into())) =>
        {
            return Err(lance_error(ErrorKind::UnsupportedTable, &cause).during(format!(
                "the column of the index '{}' has more different values than its dictionary's indices allow; \
                 give it wider indices or a plain type with Lance's alter_columns",
                index.name
            )));
        }
        outcome => outcome?,
    }
    Ok(())
}

/// A full-text index of Lance 0.27 or earlier makes a compaction panic, or loses its rows in it.
/// Returns whether there was one.
pub(super) async fn rebuild_legacy_text_indices(dataset: &mut Dataset) -> Result<bool> {
    let mut rebuilt = false;
    for index in by_name(dataset).await? {
        let folder = dataset.indices_dir().join(index.uuid.to_string());
        let store = dataset.object_store(None).await?;
        if store.exists(&folder.join("tokens.lance")).await? {
            rebuilt |= rebuild(dataset, &index).await?;
        }
    }
    Ok(rebuilt)
}

/// Replaces a scalar index by one with the same name and settings. False for a vector index.
pub(super) async fn rebuild(dataset: &mut Dataset, index: &IndexMetadata) -> Result<bool> {
    if index.fields.len() > 1
        || !kind_of(dataset, index)
            .await
            .is_ok_and(|kind| kind.is_scalar())
    {
        return Ok(false);
    }
    let column = dataset.schema().field_path(index.fields[0])?;
    let opened = dataset.open_scalar_index(&column, &index.uuid, &NoOpMetricsCollector);
    let settings = opened.await?.derive_index_params()?;
    let name = Some(index.name.clone());
    if is_btree(index) {
        build_btree(dataset, &column, name, &settings).await?;
    } else {
        let column = path_without_items(dataset, index.fields[0]);
        dataset
            .create_index(&[&column], IndexType::Scalar, name, &settings, true)
            .await?;
    }
    log::info!("built the index {} of {} again", index.name, dataset.uri());
    Ok(true)
}

/// The path by which an index on a field is asked for, which leaves out the items of lists.
fn path_without_items(dataset: &Dataset, field: i32) -> String {
    let fields = dataset.schema().field_ancestry_by_id(field);
    let (mut names, mut is_item) = (Vec::new(), false);
    for field in fields.into_iter().flatten() {
        names.extend((!is_item).then_some(field.name.as_str()));
        is_item = matches!(
            field.data_type(),
            DataType::List(_) | DataType::LargeList(_)
        );
    }
    format_field_path(&names)
}
