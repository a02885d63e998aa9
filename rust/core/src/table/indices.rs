//! Keeps indices up to date, and builds anew those that Lance fails to maintain.

use lance::Dataset;
use lance::index::{DatasetIndexExt, DatasetIndexInternalExt};
use lance_index::IndexType;
use lance_index::metrics::NoOpMetricsCollector;
use lance_index::optimize::OptimizeOptions;
use lance_table::format::IndexMetadata;
use lance_table::system_index::frag_reuse::FRAG_REUSE_INDEX_NAME;
use lance_table::system_index::is_system_index;

use super::unreadable_index;
use crate::error::Result;

/// Whether a compaction has left the indices to be remapped later. If a plain compaction by Lance
/// follows, they lose rows and show no sign of it, so no lookup relies on them.
pub(crate) async fn has_deferred_remaps(dataset: &Dataset) -> Result<bool> {
    let indices = dataset.load_indices().await?;
    Ok(indices
        .iter()
        .any(|index| index.name == FRAG_REUSE_INDEX_NAME))
}

/// The segments of the indices that users made.
async fn of_users(dataset: &Dataset) -> Result<Vec<IndexMetadata>> {
    let mut indices = dataset.load_indices().await?.to_vec();
    indices.retain(|index| !is_system_index(index) && !index.fields.is_empty());
    Ok(indices)
}

async fn kind_of(dataset: &Dataset, index: &IndexMetadata) -> Result<IndexType> {
    let column = dataset.schema().field_path(index.fields[0])?;
    let opened = dataset.open_generic_index(&column, &index.uuid, &NoOpMetricsCollector);
    Ok(opened.await?.index_type())
}

/// Lance's compaction leaves behind an index that it cannot open, with no more than a warning.
pub(super) async fn check_readable(dataset: &Dataset) -> Result<()> {
    for index in of_users(dataset).await? {
        let opened = kind_of(dataset, &index).await;
        opened.map_err(|failure| unreadable_index(dataset, &index, failure))?;
    }
    Ok(())
}

/// One segment of each index.
async fn by_name(dataset: &Dataset) -> Result<Vec<IndexMetadata>> {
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
    for index in of_users(dataset).await? {
        let kind = kind_of(dataset, &index).await?;
        if matches!(kind, Fm | IvfHnswFlat | IvfHnswPq | IvfHnswSq) {
            found.push((index, kind));
        }
    }
    Ok(found)
}

pub(super) async fn optimize(dataset: &mut Dataset) -> Result<()> {
    let (mut usual, mut quoted) = (Vec::new(), Vec::new());
    for index in by_name(dataset).await? {
        if dataset.schema().field_path(index.fields[0])?.contains('`')
            && kind_of(dataset, &index).await?.is_vector()
        {
            quoted.push(index.name);
        } else {
            usual.push(index.name);
        }
    }
    if quoted.is_empty() {
        return optimize_with(dataset, &OptimizeOptions::default()).await;
    }
    // Lance fails to split or join the partitions of a vector column whose name it has to quote.
    optimize_with(dataset, &OptimizeOptions::append().index_names(quoted)).await?;
    optimize_with(dataset, &OptimizeOptions::default().index_names(usual)).await
}

async fn optimize_with(dataset: &mut Dataset, options: &OptimizeOptions) -> Result<()> {
    let failure = match dataset.optimize_indices(options).await {
        Err(failure @ lance::Error::InvalidInput { .. }) => failure,
        Err(lance::Error::Unprocessable { .. }) => return optimize_singly(dataset, options).await,
        outcome => return Ok(outcome?),
    };
    // When Lance has to build an index on a struct's child again, it looks for a column of that name.
    let mut rebuilt = false;
    for index in by_name(dataset).await? {
        let mut columns = dataset.schema().fields.iter();
        if columns.all(|column| column.id != index.fields[0]) {
            rebuilt |= rebuild(dataset, &index).await?;
        }
    }
    if !rebuilt {
        return Err(failure.into());
    }
    Ok(dataset.optimize_indices(options).await?)
}

/// A vector index that has lost all its rows is trained anew, and may find too few vectors for that.
/// It is left as it is, so that the others are not held up.
async fn optimize_singly(dataset: &mut Dataset, options: &OptimizeOptions) -> Result<()> {
    for index in by_name(dataset).await? {
        let wanted = options.index_names.as_ref();
        if wanted.is_some_and(|names| !names.contains(&index.name)) {
            continue;
        }
        let alone = options.clone().index_names(vec![index.name.clone()]);
        match dataset.optimize_indices(&alone).await {
            Err(lance::Error::Unprocessable { message, .. }) => {
                log::warn!("the index {} is left as it is: {message}", index.name);
            }
            outcome => outcome?,
        }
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
async fn rebuild(dataset: &mut Dataset, index: &IndexMetadata) -> Result<bool> {
    if index.fields.len() > 1 || !kind_of(dataset, index).await?.is_scalar() {
        return Ok(false);
    }
    let column = dataset.schema().field_path(index.fields[0])?;
    let opened = dataset.open_scalar_index(&column, &index.uuid, &NoOpMetricsCollector);
    let settings = opened.await?.derive_index_params()?;
    let name = Some(index.name.clone());
    dataset
        .create_index(&[&column], IndexType::Scalar, name, &settings, true)
        .await?;
    log::info!("built the index {} of {} again", index.name, dataset.uri());
    Ok(true)
}
