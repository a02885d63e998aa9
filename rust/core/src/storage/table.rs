//! A table in its store, and its versions.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow::array::RecordBatchIterator;
use arrow::datatypes::SchemaRef;
use lance::Dataset;
use lance::dataset::WriteParams;
use object_store::path::Path;

use super::errors::lance_error;
use super::location::{Location, TableOptions, check_uri, escaped};
use super::manifest::CheckedCommits;
use super::snapshot::Snapshot;
use super::source_store::SourceStore;
use super::storable::{check_column_name, check_storable};
use super::{features, versions};
use crate::base::{Error, ErrorKind, Result, bail, check_depth, error, lock, working_field};

/// An open table. Clones share their caches.
#[derive(Clone)]
pub(crate) struct StoredTable {
    pub(super) location: Arc<Location>,
    /// The version from which the latest is looked for.
    last_seen: Arc<Mutex<Arc<Dataset>>>,
}

impl StoredTable {
    fn new(location: Location, dataset: Dataset) -> Self {
        Self {
            location: Arc::new(location),
            last_seen: Arc::new(Mutex::new(Arc::new(dataset))),
        }
    }

    pub(crate) async fn open(uri: &str, options: TableOptions) -> Result<Self> {
        let location = Location::new(uri, options).await?;
        let dataset = versions::open(&location, uri).await?;
        Ok(Self::new(location, dataset))
    }

    /// Creates an empty table, and fails if there is one.
    pub(crate) async fn create(
        uri: &str,
        schema: SchemaRef,
        options: TableOptions,
    ) -> Result<Self> {
        check_depth(schema.fields(), "the schema")?;
        if schema.fields().is_empty() {
            bail!(InvalidInput, "a table needs at least one column");
        }
        for field in schema.fields() {
            check_column_name(field.name())?;
            check_storable(&working_field(field))?;
        }
        let location = Location::new(uri, options).await?;
        let handler = CheckedCommits {
            version: Some(1),
            ..CheckedCommits::new(&location, None)
        };
        let params = WriteParams {
            store_params: Some(location.params.clone()),
            session: Some(Arc::clone(&location.session)),
            commit_handler: Some(Arc::new(handler)),
            enable_stable_row_ids: location.options.stable_row_ids,
            ..Default::default()
        };
        let no_rows = RecordBatchIterator::new([], schema);
        match Dataset::write(no_rows, &escaped(uri), Some(params)).await {
            Ok(_) => {}
            Err(
                lance::Error::DatasetAlreadyExists { .. } | lance::Error::CommitConflict { .. },
            ) => {
                bail!(
                    InvalidInput,
                    "a table already exists at {uri}; open it instead"
                )
            }
            Err(cause) => {
                return Err(Error::from(cause).during(format!("cannot create a table at {uri}")));
            }
        }
        let dataset = location.builder(uri).load().await?;
        Ok(Self::new(location, dataset))
    }

    /// Opens the table, or creates it. If another writer creates it first, that one is opened.
    pub(crate) async fn open_or_create(
        uri: &str,
        schema: SchemaRef,
        options: TableOptions,
    ) -> Result<Self> {
        match Self::open(uri, options.clone()).await {
            Err(error) if error.kind() == ErrorKind::TableNotFound => {}
            opened => return opened,
        }
        match Self::create(uri, schema, options.clone()).await {
            Err(refusal) => Self::open(uri, options).await.map_err(|_| refusal),
            created => created,
        }
    }

    pub(crate) fn uri(&self) -> &str {
        &self.location.uri
    }

    pub(crate) async fn latest(&self) -> Result<Snapshot> {
        let seen = Arc::clone(&lock(&self.last_seen));
        Ok(self.remember(versions::latest(&self.location, &seen).await?))
    }

    /// The latest version, unless it has a feature that cannot be written safely.
    pub(crate) async fn latest_writable(&self) -> Result<Snapshot> {
        let latest = self.latest().await?;
        features::check_writable(&latest.dataset).await?;
        Ok(latest)
    }

    /// A version that is known to have existed.
    pub(crate) async fn at(&self, version: u64) -> Result<Snapshot> {
        let seen = Arc::clone(&lock(&self.last_seen));
        if seen.manifest.version == version {
            return Ok(Snapshot::new(seen, &self.location));
        }
        let found = seen.checkout_version(version).await;
        let found = found.map_err(|cause| lance_error(ErrorKind::Storage, &cause))?;
        Ok(Snapshot::new(Arc::new(found), &self.location))
    }

    /// Whether a cleanup has left this version.
    pub(crate) async fn still_has(&self, version: u64) -> Result<bool> {
        let versions = self.latest().await?.dataset.version_refs().await?;
        Ok(versions.iter().any(|listed| listed.version == version))
    }

    /// Removes the versions older than `age`, and the files that only they use.
    pub(crate) async fn cleanup(&self, age: Duration) -> Result<()> {
        // Any longer age reaches back before the first table, and would overflow Lance's clock.
        let age = age.min(Duration::from_secs(50 * 365 * 86_400));
        let age = chrono::Duration::from_std(age)
            .map_err(|cause| error!(InvalidInput, "olderThan: {cause}"))?;
        let latest = self.latest_writable().await?.dataset;
        let removed = latest.cleanup_old_versions(age, Some(false), Some(false));
        let failures = removed.await?.failed_deletes;
        if failures > 0 {
            bail!(
                Storage,
                "the cleanup could not remove {failures} of the files of {}",
                self.uri()
            );
        }
        Ok(())
    }

    /// Undoes the creation of a table to which nothing has been committed since.
    pub(crate) async fn remove_if_new(&self) -> Result<()> {
        let latest = self.latest().await?;
        if latest.version() > 1 || latest.fragments().len() > 0 {
            return Ok(());
        }
        let store = latest.dataset.object_store(None).await?;
        Ok(store
            .delete(&latest.dataset.manifest_location().path)
            .await?)
    }

    /// The store of a source and its path there, reached with this table's options.
    pub(crate) async fn source_store(&self, uri: &str) -> Result<(SourceStore, Path)> {
        check_uri(uri, &self.location.options, ErrorKind::InvalidInput)?;
        let (store, path) = self.location.store(uri).await.map_err(|cause| {
            lance_error(ErrorKind::Source, &cause).during(format!("cannot read {uri}"))
        })?;
        Ok((SourceStore(store), path))
    }

    /// The latest version of another table, reached with this table's options.
    pub(crate) async fn open_other(&self, uri: &str) -> Result<Snapshot> {
        let dataset = versions::open(&self.location, uri).await?;
        Ok(Snapshot::new(Arc::new(dataset), &self.location))
    }

    pub(super) fn remember(&self, dataset: Dataset) -> Snapshot {
        let dataset = Arc::new(dataset);
        *lock(&self.last_seen) = Arc::clone(&dataset);
        Snapshot::new(dataset, &self.location)
    }

    /// The latest version, for maintenance that is to commit through a handler of its own.
    pub(super) async fn load_with(&self, handler: CheckedCommits) -> Result<Dataset> {
        let builder = self.location.builder(self.uri());
        Ok(builder
            .with_commit_handler(Arc::new(handler))
            .load()
            .await?)
    }

    /// The same for a given version.
    pub(super) async fn load_at(&self, handler: CheckedCommits, version: u64) -> Result<Dataset> {
        let builder = self.location.builder(self.uri()).with_version(version);
        Ok(builder
            .with_commit_handler(Arc::new(handler))
            .load()
            .await?)
    }
}
