//! Names the file behind a failed read, which Lance's errors seldom do.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use datafusion::execution::SendableRecordBatchStream;
use futures::{StreamExt, TryStreamExt};
use lance::Dataset;
use lance::dataset::fragment::{FileFragment, FragReadConfig};
use lance::dataset::scanner::Scanner;
use lance::index::{DatasetIndexExt, DatasetIndexInternalExt};
use lance_index::metrics::NoOpMetricsCollector;
use lance_io::stream::RecordBatchStream;
use lance_table::format::{DataFile, Fragment, IndexMetadata};
use lance_table::io::deletion::deletion_file_path;
use lance_table::system_index::is_system_index;
use object_store::path::Path;

use super::indices::covers_rows;
use super::read::allow_nulls;
use super::snapshot::Snapshot;
use crate::base::{Error, ErrorKind, Result, catching, to_datafusion};

/// How long the search for a damaged file may delay an error.
const LONGEST_SEARCH: Duration = Duration::from_secs(10);

/// A failure to read `files`, whatever Lance took it for.
pub(super) fn unreadable(dataset: &Dataset, files: &[String], failure: Error) -> Error {
    match failure.kind() {
        ErrorKind::Aborted | ErrorKind::ResourceLimit => failure,
        _ => failure.with_kind(ErrorKind::Storage).during(format!(
            "cannot read {} of the table at {}",
            files.join(" or "),
            dataset.uri()
        )),
    }
}

pub(super) fn data_file(file: &DataFile) -> String {
    format!("data/{}", file.path)
}

pub(super) fn deletion_file(fragment: &Fragment) -> Vec<String> {
    let name = |file| deletion_file_path(&Path::default(), fragment.id, file).to_string();
    fragment.deletion_file.iter().map(name).collect()
}

/// The files of an index, or else its folder.
pub(super) fn unreadable_index(dataset: &Dataset, index: &IndexMetadata, failure: Error) -> Error {
    let names = index.files.iter().flatten().map(|file| file.path.as_str());
    let files = format!(
        "the index {} in _indices/{} ({})",
        index.name,
        index.uuid,
        names.collect::<Vec<_>>().join(", ")
    );
    unreadable(dataset, &[files], failure)
}

impl Snapshot {
    /// Looks for a file that cannot be read, after Lance has failed at work that reads many. Returns
    /// the error of that file, or else `failure`.
    pub(crate) async fn name_damaged_file(&self, failure: Error) -> Error {
        let is_lances = std::error::Error::source(&failure).is_some();
        if !is_lances || failure.kind() == ErrorKind::CommitConflict {
            return failure;
        }
        match tokio::time::timeout(LONGEST_SEARCH, read_everything(&self.dataset)).await {
            Ok(Err(damage)) => damage,
            _ => failure,
        }
    }
}

/// Starts a scan of `snapshot`, whose failure names the damaged file if there is one.
pub(super) async fn scan_naming_damage(
    snapshot: Snapshot,
    scanner: &Scanner,
) -> Result<SendableRecordBatchStream> {
    let batches = match catching(async { Ok(scanner.try_into_stream().await?) }).await {
        Ok(batches) => batches,
        Err(failure) => return Err(snapshot.name_damaged_file(failure).await),
    };
    let schema = batches.schema();
    let batches = AssertUnwindSafe(batches)
        .catch_unwind()
        .map(|batch| match batch {
            Ok(batch) => Ok(batch?),
            Err(panic) => Err(Error::panicked(panic.as_ref())),
        });
    let named = batches.or_else(move |failure| {
        let snapshot = snapshot.clone();
        async move { Err(snapshot.name_damaged_file(failure).await) }
    });
    Ok(to_datafusion(schema, named.boxed()))
}

/// The quick checks come first: most damage shows when a file is opened.
async fn read_everything(dataset: &Arc<Dataset>) -> Result<()> {
    for index in dataset.load_indices().await?.iter() {
        let opened = catching(open_index(dataset, index)).await;
        opened.map_err(|failure| unreadable_index(dataset, index, failure))?;
    }
    for whole in [false, true] {
        for fragment in dataset.fragments().iter() {
            let own = FileFragment::new(Arc::clone(dataset), fragment.clone());
            let deletions = catching(async { Ok(own.get_deletion_vector().await?) }).await;
            deletions.map_err(|failure| unreadable(dataset, &deletion_file(fragment), failure))?;
            for file in &fragment.files {
                let read = catching(read_file(dataset, fragment, file, whole)).await;
                read.map_err(|failure| unreadable(dataset, &[data_file(file)], failure))?;
            }
        }
    }
    Ok(())
}

async fn open_index(dataset: &Dataset, index: &IndexMetadata) -> Result<()> {
    if let Some(field) = index
        .fields
        .first()
        .filter(|_| !is_system_index(index) && covers_rows(index))
    {
        let column = dataset.schema().field_path(*field)?;
        let opened = dataset.open_generic_index(&column, &index.uuid, &NoOpMetricsCollector);
        opened.await?.prewarm().await?;
    }
    Ok(())
}

async fn read_file(
    dataset: &Arc<Dataset>,
    fragment: &Fragment,
    file: &DataFile,
    whole: bool,
) -> Result<()> {
    let mut schema = file.schema(dataset.schema());
    schema.fields.iter_mut().for_each(allow_nulls);
    if schema.fields.is_empty() {
        return Ok(());
    }
    let alone = Fragment {
        files: vec![file.clone()],
        ..fragment.clone()
    };
    let reader = FileFragment::new(Arc::clone(dataset), alone)
        .open(&schema, FragReadConfig::default())
        .await?;
    if whole {
        let mut batches = reader.read_all(1024).await?.buffered(1);
        while batches.try_next().await?.is_some() {}
    }
    Ok(())
}
