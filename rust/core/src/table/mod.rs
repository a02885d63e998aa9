//! An open table.

mod addresses;
mod compaction;
mod damage;
mod features;
mod indices;
mod location;
mod maintenance;
mod read;
mod scan;
mod versions;

use std::sync::{Arc, Mutex};

use arrow::array::RecordBatchIterator;
use arrow::datatypes::{Schema, SchemaRef};
use lance::Dataset;
use lance::dataset::WriteParams;
use lance_io::object_store::ObjectStore;
use object_store::path::Path;

pub(crate) use self::addresses::{Addresses, address, fragment_of};
pub(crate) use self::damage::{blame_file, scan_blaming, unreadable_index};
pub(crate) use self::indices::has_deferred_remaps;
pub use self::location::TableOptions;
use self::location::{Location, check_uri, escaped};
pub(crate) use self::read::{TableReader, deletions_of, fragment_bytes};
pub(crate) use self::scan::select_columns;
use crate::align::{check_column_name, check_depth, check_storable, working_field};
use crate::call::lock;
use crate::commit::{Publisher, marker};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::merge::SummaryCache;
use crate::{InsertBuilder, MergeInsertBuilder};

/// A Lance table. Every call starts from its latest version. Clones share their caches.
#[derive(Clone)]
pub struct Table(Arc<Shared>);

struct Shared {
    location: Location,
    last_seen: Mutex<Arc<Dataset>>,
    summaries: SummaryCache,
}

impl std::fmt::Debug for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Table").field(&self.0.location.uri).finish()
    }
}

impl Table {
    fn new(location: Location, dataset: Dataset) -> Self {
        let summaries = SummaryCache::new(location.options.cache_bytes / 2);
        Self(Arc::new(Shared {
            location,
            last_seen: Mutex::new(Arc::new(dataset)),
            summaries,
        }))
    }

    /// Opens the table at a path, or at a `file:` or `s3:` URI.
    pub async fn open(uri: &str, options: TableOptions) -> Result<Self> {
        let location = Location::new(uri, options).await?;
        let dataset = versions::open(&location, uri).await?;
        Ok(Self::new(location, dataset))
    }

    /// Creates an empty table, unless there is one.
    pub async fn create(uri: &str, schema: SchemaRef, options: TableOptions) -> Result<Self> {
        check_depth(schema.fields(), "the schema")?;
        if schema.fields().is_empty() {
            bail!(InvalidInput, "a table needs at least one column");
        }
        for field in schema.fields() {
            check_column_name(field.name())?;
            check_storable(&working_field(field))?;
        }
        let location = Location::new(uri, options).await?;
        let publisher = Publisher {
            version: Some(1),
            ..Publisher::new(&location.handler, location.options.sync_to_disk, None)
        };
        let params = WriteParams {
            store_params: Some(location.params.clone()),
            session: Some(Arc::clone(&location.session)),
            commit_handler: Some(Arc::new(publisher)),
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

    /// Starts a merge on the given key columns.
    pub fn merge_insert(
        &self,
        keys: impl IntoIterator<Item = impl Into<String>>,
    ) -> MergeInsertBuilder {
        MergeInsertBuilder::new(self.clone(), keys.into_iter().map(Into::into).collect())
    }

    /// Starts an insert.
    pub fn insert(&self) -> InsertBuilder {
        InsertBuilder::new(self.clone())
    }

    /// The latest version's number.
    pub async fn version(&self) -> Result<u64> {
        Ok(self.latest().await?.manifest.version)
    }

    /// The latest version's schema, as a scan returns it.
    pub async fn schema(&self) -> Result<Schema> {
        let stored = Schema::from(self.latest().await?.schema());
        let fields = stored
            .fields()
            .iter()
            .map(|field| lance_arrow::json::lance_json_to_arrow_json(field));
        Ok(Schema::new_with_metadata(
            fields.collect::<Vec<_>>(),
            stored.metadata,
        ))
    }

    /// The rows in the latest version.
    pub async fn count_rows(&self) -> Result<u64> {
        Ok(self.latest().await?.count_rows(None).await? as u64)
    }

    /// The greatest version that was committed for `app_id` with `idempotent`.
    pub async fn last_committed(&self, app_id: &str) -> Result<Option<i64>> {
        marker::last_committed(&*self.latest().await?, app_id)
    }

    pub(crate) async fn latest(&self) -> Result<Arc<Dataset>> {
        let seen = Arc::clone(&lock(&self.0.last_seen));
        let dataset = versions::latest(&self.0.location, &seen).await?;
        Ok(self.remember(dataset))
    }

    /// The latest version, unless it has a feature that cannot be written safely.
    pub(crate) async fn latest_writable(&self) -> Result<Arc<Dataset>> {
        let dataset = self.latest().await?;
        features::check_writable(&dataset).await?;
        Ok(dataset)
    }

    pub(crate) async fn pinned(&self, version: u64) -> Result<Arc<Dataset>> {
        let seen = Arc::clone(&lock(&self.0.last_seen));
        if seen.manifest.version == version {
            return Ok(seen);
        }
        let found = seen.checkout_version(version).await;
        Ok(self.remember(found.map_err(|cause| Error::caused_by(ErrorKind::Storage, &cause))?))
    }

    pub(crate) fn remember(&self, dataset: Dataset) -> Arc<Dataset> {
        let dataset = Arc::new(dataset);
        *lock(&self.0.last_seen) = Arc::clone(&dataset);
        dataset
    }

    pub(crate) fn summaries(&self) -> &SummaryCache {
        &self.0.summaries
    }

    pub(crate) fn syncs(&self) -> bool {
        self.0.location.options.sync_to_disk
    }

    /// A commit handler for the version after `base`.
    pub(crate) fn publisher(&self, base: &Dataset) -> Publisher {
        Publisher::new(&self.0.location.handler, self.syncs(), Some(base.clone()))
    }

    /// The store of a source, reached with this table's options.
    pub(crate) async fn store_for(&self, uri: &str) -> Result<(Arc<ObjectStore>, Path)> {
        let location = &self.0.location;
        check_uri(uri, &location.options, ErrorKind::InvalidInput)?;
        location.store(uri).await.map_err(|cause| {
            Error::caused_by(ErrorKind::Source, &cause).during(format!("cannot read {uri}"))
        })
    }

    pub(crate) async fn open_other(&self, uri: &str) -> Result<Dataset> {
        versions::open(&self.0.location, uri).await
    }
}
