//! Builds a B-tree from rows that we have sorted.
//!
//! Lance's own sort keeps too little of its memory for merging, and so fails on a few million text
//! keys in small batches. This can go when it keeps more.

use arrow::array::{RecordBatchIterator, RecordBatchReader};
use datafusion::error::DataFusionError;
use futures::StreamExt;
use lance::Dataset;
use lance::index::DatasetIndexExt;
use lance_index::IndexType;
use lance_index::scalar::ScalarIndexParams;
use lance_index::scalar::registry::VALUE_COLUMN_NAME;
use tokio::runtime::Handle;

use crate::base::{Result, sort_by_first_column};

const SORT_BYTES: usize = 512 << 20;

/// The values at `path` with their addresses, sorted in so many `bytes` of memory.
pub(super) async fn sorted_values(
    dataset: &Dataset,
    path: &str,
    bytes: usize,
) -> Result<Box<dyn RecordBatchReader + Send>> {
    let mut scanner = dataset.scan();
    scanner
        .with_row_address()
        .project_with_transform(&[(VALUE_COLUMN_NAME, path)])?;
    let mut sorted = sort_by_first_column(scanner.create_plan().await?, bytes)?;
    let (schema, runtime) = (sorted.schema(), Handle::current());
    // Lance calls the iterator on a thread that may block.
    let batches = std::iter::from_fn(move || runtime.block_on(sorted.next()));
    let batches = RecordBatchIterator::new(batches.map(|batch| Ok(batch?)), schema);
    Ok(Box::new(batches))
}

/// Commits a B-tree on the column at `path`, in place of the index that is `replaced` or as a new one.
pub(super) async fn build_btree(
    dataset: &mut Dataset,
    path: &str,
    replaced: Option<String>,
    settings: &ScalarIndexParams,
) -> Result<()> {
    let sorted = sorted_values(dataset, path, SORT_BYTES).await?;
    let columns = [path];
    let mut build = dataset
        .create_index_builder(&columns, IndexType::BTree, settings)
        .preprocessed_data(sorted);
    if let Some(name) = replaced {
        build = build.name(name).replace(true);
    }
    build.await?;
    Ok(())
}

/// Whether this is the failure of Lance's sort.
pub(super) fn is_out_of_sort_memory(cause: &lance::Error) -> bool {
    let lance::Error::IO { source, .. } = cause else {
        return false;
    };
    matches!(
        source.downcast_ref(),
        Some(DataFusionError::ResourcesExhausted(_))
    )
}
