//! The source stage. Each source becomes a `TableProvider` and a flag that says whether it can be scanned again.

mod arrow_files;
mod arrow_messages;
mod file_kind;
mod files;
mod folder;
mod format;

mod inspection;
mod listing;
mod memory;
mod one_shot;
mod open;
mod other_table;
mod parquet;
mod provider;
mod range_index;
mod rescannable;
mod same_schema;
mod source_file;
mod spilling;
mod table_folders;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::catalog::TableProvider;
use datafusion::common::stats::Precision;
use datafusion::execution::SendableRecordBatchStream;
use futures::FutureExt;
use futures::future::BoxFuture;

use self::arrow_files::ArrowFormat;
pub(crate) use self::open::{LazySource, OpenSource};
use self::parquet::ParquetFormat;
pub use self::rescannable::StreamSupplier;
pub use self::same_schema::relaxed;
pub use self::spilling::SpillingTableProvider;
use crate::base::{ExtraColumns, Memory, Result, SpillSpace, check_depth};
use crate::storage::StoredTable;

/// The rows to merge or insert.
#[must_use]
pub struct Source {
    kind: SourceKind,
    row_count: Option<usize>,
}

enum SourceKind {
    Provider(Arc<dyn TableProvider>),
    Batches(Vec<RecordBatch>),
    OneShot(BoxFuture<'static, Result<SendableRecordBatchStream>>),
    Supplied(Arc<dyn StreamSupplier>),
    Parquet(Vec<String>),
    ArrowFiles(Vec<String>),
    Lance(String),
}

impl Source {
    fn of(kind: SourceKind) -> Self {
        Self {
            kind,
            row_count: None,
        }
    }

    /// Any provider that can be scanned more than once.
    pub fn provider(provider: Arc<dyn TableProvider>) -> Self {
        Self::of(SourceKind::Provider(provider))
    }

    /// Batches in memory, which are not copied.
    pub fn batches(batches: Vec<RecordBatch>) -> Self {
        Self::of(SourceKind::Batches(batches))
    }

    /// A stream that can be read once.
    pub fn one_shot(stream: SendableRecordBatchStream) -> Self {
        Self::one_shot_later(std::future::ready(Ok(stream)))
    }

    /// A one-shot stream that is opened only once the call has chosen its version of the table.
    #[doc(hidden)]
    pub fn one_shot_later(
        open: impl Future<Output = Result<SendableRecordBatchStream>> + Send + 'static,
    ) -> Self {
        Self::of(SourceKind::OneShot(open.boxed()))
    }

    /// Streams that a supplier opens afresh for each scan.
    #[doc(hidden)]
    pub fn supplied(supplier: Arc<dyn StreamSupplier>) -> Self {
        Self::of(SourceKind::Supplied(supplier))
    }

    /// Parquet files, or folders of them.
    pub fn parquet(paths: Vec<String>) -> Self {
        Self::of(SourceKind::Parquet(paths))
    }

    /// Arrow IPC files in the file or the stream format, or folders of them.
    pub fn arrow_files(paths: Vec<String>) -> Self {
        Self::of(SourceKind::ArrowFiles(paths))
    }

    /// The latest version of a Lance table.
    pub fn lance(uri: impl Into<String>) -> Self {
        Self::of(SourceKind::Lance(uri.into()))
    }

    /// Hints at the size of a stream. A wrong hint never changes a result.
    pub fn with_row_count(self, rows: u64) -> Self {
        Self {
            row_count: rows.try_into().ok(),
            ..self
        }
    }

    /// Builds the provider. `replay` asks that a one-shot stream be kept for another scan.
    /// Files are reached with the options of `table`.
    pub(crate) async fn open(
        self,
        table: &StoredTable,
        replay: bool,
        extra_columns: ExtraColumns,
        memory: Memory,
        spill: &SpillSpace,
    ) -> Result<OpenSource> {
        let hint = self.row_count.map_or(Precision::Absent, Precision::Inexact);
        let mut opened = match self.kind {
            SourceKind::Provider(provider) => OpenSource::new("TableProvider", provider),
            SourceKind::Batches(batches) => OpenSource {
                resident: true,
                has_schema: !batches.is_empty(),
                ..OpenSource::new("MemTable", Arc::new(memory::table(batches, memory.lanes)?))
            },
            SourceKind::OneShot(stream) if replay => {
                let provider =
                    SpillingTableProvider::in_space(stream.await?, memory.replay(), spill);
                OpenSource::new("SpillingTableProvider", Arc::new(provider))
            }
            SourceKind::OneShot(stream) => OpenSource {
                replayable: false,
                ..one_shot::provider(stream.await?).into()
            },
            SourceKind::Supplied(supplier) => rescannable::provider(supplier, hint).await?.into(),
            SourceKind::Parquet(paths) => {
                files::provider::<ParquetFormat>(table, &paths, extra_columns, memory)
                    .await?
                    .into()
            }
            SourceKind::ArrowFiles(paths) => {
                files::provider::<ArrowFormat>(table, &paths, extra_columns, memory)
                    .await?
                    .into()
            }
            SourceKind::Lance(uri) => other_table::provider(table, &uri, memory).await?.into(),
        };
        opened.hint = hint;
        check_depth(opened.schema().fields(), "the source")?;
        Ok(opened)
    }
}
