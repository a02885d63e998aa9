//! Loads a table's latest version, and tells a missing table from a damaged or replaced one.

use lance::Dataset;

use super::location::{Location, not_found};
use crate::base::{Error, ErrorKind, Result, bail, catching, error};

pub(super) async fn open(location: &Location, uri: &str) -> Result<Dataset> {
    load(location, uri, location.builder(uri).load()).await
}

/// The latest version of the table of which `seen` is a version.
pub(super) async fn latest(location: &Location, seen: &Dataset) -> Result<Dataset> {
    let checkout = async {
        let mut dataset = seen.clone();
        dataset.checkout_latest().await.map(|()| dataset)
    };
    let dataset = match load(location, &location.uri, checkout).await {
        Err(error) if error.kind() == ErrorKind::TableNotFound => {
            bail!(TableNotFound, "the table at {} is gone", location.uri)
        }
        loaded => loaded?,
    };
    // Lance caches some things by version number, which a table that was written anew uses again.
    let (old, new) = (&seen.manifest, &dataset.manifest);
    if new.version <= old.version && new.timestamp_nanos != old.timestamp_nanos {
        location.session.file_metadata_cache().clear().await;
    }
    Ok(dataset)
}

async fn load(
    location: &Location,
    uri: &str,
    loading: impl Future<Output = lance::Result<Dataset>> + Send,
) -> Result<Dataset> {
    let loaded = catching(Box::pin(async {
        let dataset = loading.await.map_err(|cause| match cause {
            lance::Error::NotFound { .. } => {
                error!(TableNotFound, "there is no Lance table at {uri}")
            }
            cause => not_found(uri, cause),
        })?;
        // A manifest of zeros decodes without an error.
        if dataset.manifest.version != dataset.manifest_location().version {
            bail!(Storage, "it does not hold the version that its name says");
        }
        Ok(dataset)
    }));
    match loaded.await {
        Err(failure)
            if !matches!(
                failure.kind(),
                ErrorKind::TableNotFound | ErrorKind::UnsupportedTable
            ) =>
        {
            Err(name_manifest(location, uri, failure).await)
        }
        loaded => loaded,
    }
}

/// If the store can say which manifest is the latest, that is the file that failed.
async fn name_manifest(location: &Location, uri: &str, failure: Error) -> Error {
    if let Ok((store, root)) = location.store(uri).await
        && let Ok(latest) = location
            .handler
            .resolve_latest_location(&root, &store)
            .await
    {
        let failure = failure.with_kind(ErrorKind::Storage);
        return failure.during(format!("cannot read {}", latest.path));
    }
    failure
}
