//! An open table.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::execution::SendableRecordBatchStream;

use super::insert::InsertBuilder;
use super::merge::MergeInsertBuilder;
use super::statement::StatementBuilder;
use crate::base::Result;
use crate::commit::{last_committed, last_state};
use crate::matching::SummaryCache;
use crate::run::{
    AutoMaintenance, Commit, Maintenance, ScanSpec, WriteCall, history, restore, scan_changes,
    scan_table,
};
use crate::storage::{StoredTable, TableOptions, Upkeep};

/// A Lance table. Every call starts from its latest version. Clones share their caches.
#[derive(Clone)]
pub struct Table {
    pub(crate) stored: StoredTable,
    pub(super) summaries: Arc<SummaryCache>,
    maintenance: Option<Arc<AutoMaintenance>>,
}

impl std::fmt::Debug for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Table").field(&self.stored.uri()).finish()
    }
}

impl Table {
    fn new(stored: StoredTable, options: &TableOptions) -> Self {
        Self {
            stored,
            // The other half of the cache is the storage layer's.
            summaries: Arc::new(SummaryCache::new(options.cache_bytes / 2)),
            maintenance: options.auto_maintenance.then(Arc::default),
        }
    }

    /// Opens the table at a path, or at a `file:`, `s3:`, `az:`, `abfss:` or `gs:` URI.
    pub async fn open(uri: &str, options: TableOptions) -> Result<Self> {
        let stored = StoredTable::open(uri, options.clone()).await?;
        Ok(Self::new(stored, &options))
    }

    /// Creates an empty table, unless there is one.
    pub async fn create(uri: &str, schema: SchemaRef, options: TableOptions) -> Result<Self> {
        let stored = StoredTable::create(uri, schema, options.clone()).await?;
        Ok(Self::new(stored, &options))
    }

    /// Opens the table, or creates it if there is none. Of several callers that race, one creates it.
    pub async fn open_or_create(
        uri: &str,
        schema: SchemaRef,
        options: TableOptions,
    ) -> Result<Self> {
        let stored = StoredTable::open_or_create(uri, schema, options.clone()).await?;
        Ok(Self::new(stored, &options))
    }

    pub(super) fn write_call(&self) -> WriteCall {
        WriteCall {
            maintenance: self.maintenance.clone(),
            ..WriteCall::new(self.stored.clone())
        }
    }

    /// Starts a merge on the given key columns.
    pub fn merge_insert(
        &self,
        keys: impl IntoIterator<Item = impl Into<String>>,
    ) -> MergeInsertBuilder {
        MergeInsertBuilder::new(self, keys.into_iter().map(Into::into).collect())
    }

    /// Starts a merge from a `MERGE INTO` statement, whose names of the two sides only qualify columns.
    pub fn merge(&self, sql: impl Into<String>) -> MergeInsertBuilder {
        let mut merge = MergeInsertBuilder::new(self, Vec::new());
        merge.spec.sql = Some(sql.into());
        merge
    }

    /// Starts a delete of the rows for which an SQL predicate is TRUE.
    pub fn delete(&self, predicate: impl Into<String>) -> StatementBuilder {
        StatementBuilder::new(self, None, predicate.into())
    }

    /// Starts an update of those rows. Values are pairs of a column and an expression.
    pub fn update(
        &self,
        values: &[(&str, &str)],
        predicate: impl Into<String>,
    ) -> StatementBuilder {
        StatementBuilder::new(self, Some(values), predicate.into())
    }

    /// Starts an insert.
    pub fn insert(&self) -> InsertBuilder {
        InsertBuilder {
            call: self.write_call(),
            overwrite: false,
        }
    }

    /// The latest version's number.
    pub async fn version(&self) -> Result<u64> {
        Ok(self.stored.latest().await?.version())
    }

    /// The latest version's schema, as a scan returns it.
    pub async fn schema(&self) -> Result<Schema> {
        Ok(self.stored.latest().await?.scanned_schema())
    }

    /// The rows in the latest version.
    pub async fn count_rows(&self) -> Result<u64> {
        self.stored.latest().await?.count_rows().await
    }

    /// The greatest version that was committed for `app_id` with `idempotent`.
    pub async fn last_committed(&self, app_id: &str) -> Result<Option<i64>> {
        last_committed(&self.stored.latest().await?, app_id)
    }

    /// The state that was committed with that version, if any was.
    pub async fn last_state(&self, app_id: &str) -> Result<Option<BTreeMap<String, String>>> {
        last_state(&self.stored.latest().await?, app_id)
    }

    /// The versions that `cleanup` has left, newest first.
    pub async fn history(&self) -> Result<Vec<Commit>> {
        history(&self.stored).await
    }

    /// Commits a version that equals an earlier one, without copying data, and returns its number.
    pub async fn restore(&self, version: u64) -> Result<u64> {
        restore(&self.stored, version).await
    }

    /// Reads the rows that the versions after `after`, up to and with `up_to`, changed.
    pub async fn changes(&self, after: u64, up_to: u64) -> Result<SendableRecordBatchStream> {
        scan_changes(&self.stored, ScanSpec::default(), after, up_to).await
    }

    /// Reads the table, or some columns, the rows that pass an SQL filter, or an earlier version.
    #[doc(hidden)]
    pub async fn scan(
        &self,
        columns: Option<&[String]>,
        filter: Option<&str>,
        version: Option<u64>,
    ) -> Result<SendableRecordBatchStream> {
        let spec = ScanSpec {
            columns: columns.map(<[String]>::to_vec),
            filter: filter.map(String::from),
            ..ScanSpec::default()
        };
        scan_table(&self.stored, spec, version).await
    }

    /// Builds the indices that make small merges on these key columns cheap, unless they exist.
    pub async fn create_index(
        &self,
        keys: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<()> {
        let keys = keys.into_iter().map(Into::into).collect();
        Maintenance::CreateIndex(keys).run(&self.stored).await
    }

    /// Rewrites small fragments, and those with many deleted rows, into full ones.
    pub async fn compact(&self) -> Result<()> {
        Maintenance::Compact(Upkeep::All).run(&self.stored).await
    }

    /// Adds the rows that the indices do not cover yet.
    pub async fn optimize_indices(&self) -> Result<()> {
        Maintenance::OptimizeIndices(Upkeep::All)
            .run(&self.stored)
            .await
    }

    /// Rewrites the files that hold deleted or overwritten values, so that `cleanup` can remove those.
    pub async fn purge_deleted(&self) -> Result<()> {
        Maintenance::PurgeDeleted.run(&self.stored).await
    }

    /// Removes the versions older than `older_than`, and the files that only they use. The latest
    /// version, tagged versions and the files of running calls stay.
    pub async fn cleanup(&self, older_than: Duration) -> Result<()> {
        crate::run::cleanup(&self.stored, older_than).await
    }
}
