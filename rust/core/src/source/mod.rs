//! Sources. Each becomes a `TableProvider` and a flag that says whether it can be scanned again.

mod arrow_files;
mod arrow_messages;
mod file_kind;
mod files;
mod folder;
mod format;
mod input;
mod inspection;
mod lance_table;
mod listing;
mod memory;
mod one_shot;
mod parquet;
mod parts;
mod provider;
mod range_index;
mod rescannable;
mod source_file;
mod spilling;
mod table_folders;

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::catalog::TableProvider;
use datafusion::common::stats::Precision;
use datafusion::execution::SendableRecordBatchStream;
use futures::FutureExt;
use futures::future::BoxFuture;

use self::input::checked;
pub(crate) use self::input::{Aligned, Input, LazyInput};
pub use self::parts::relaxed;
pub use self::rescannable::StreamSupplier;
pub use self::spilling::SpillingTableProvider;
use self::{arrow_files::ArrowFormat, parquet::ParquetFormat};
use crate::align::check_depth;
use crate::call::Call;
use crate::error::Result;
use crate::table::Table;

/// The rows to merge or insert.
#[must_use]
pub struct Source {
    kind: Kind,
    row_count: Option<usize>,
}

enum Kind {
    Provider(Arc<dyn TableProvider>),
    Batches(Vec<RecordBatch>),
    OneShot(BoxFuture<'static, Result<SendableRecordBatchStream>>),
    Supplied(Arc<dyn StreamSupplier>),
    Parquet(Vec<String>),
    ArrowFiles(Vec<String>),
    Lance(String),
}

impl Source {
    fn of(kind: Kind) -> Self {
        Self {
            kind,
            row_count: None,
        }
    }

    /// Any provider that can be scanned more than once.
    pub fn provider(provider: Arc<dyn TableProvider>) -> Self {
        Self::of(Kind::Provider(provider))
    }

    /// Batches in memory, which are not copied.
    pub fn batches(batches: Vec<RecordBatch>) -> Self {
        Self::of(Kind::Batches(batches))
    }

    /// A stream that can be read once.
    pub fn one_shot(stream: SendableRecordBatchStream) -> Self {
        Self::one_shot_later(std::future::ready(Ok(stream)))
    }

    /// A one-shot stream that is opened only once the call has pinned its version of the table.
    #[doc(hidden)]
    pub fn one_shot_later(
        open: impl Future<Output = Result<SendableRecordBatchStream>> + Send + 'static,
    ) -> Self {
        Self::of(Kind::OneShot(open.boxed()))
    }

    /// Streams that a supplier opens afresh for each scan.
    #[doc(hidden)]
    pub fn supplied(supplier: Arc<dyn StreamSupplier>) -> Self {
        Self::of(Kind::Supplied(supplier))
    }

    /// Parquet files, or folders of them.
    pub fn parquet(paths: Vec<String>) -> Self {
        Self::of(Kind::Parquet(paths))
    }

    /// Arrow IPC files in the file or the stream format, or folders of them.
    pub fn arrow_files(paths: Vec<String>) -> Self {
        Self::of(Kind::ArrowFiles(paths))
    }

    /// The latest version of a Lance table.
    pub fn lance(uri: impl Into<String>) -> Self {
        Self::of(Kind::Lance(uri.into()))
    }

    /// Hints at the size of a stream. A wrong hint never changes a result.
    pub fn with_row_count(self, rows: u64) -> Self {
        Self {
            row_count: rows.try_into().ok(),
            ..self
        }
    }

    /// Builds the provider. `replay` asks that a one-shot stream be kept for another scan.
    pub(crate) async fn open(self, call: &Call, table: &Table, replay: bool) -> Result<Input> {
        let (lanes, memory) = (call.settings.parallelism, call.settings.memory);
        let hint = self.row_count.map_or(Precision::Absent, Precision::Inexact);
        let mut input = match self.kind {
            Kind::Provider(provider) => Input::new("TableProvider", provider),
            Kind::Batches(batches) => Input {
                resident: true,
                has_schema: !batches.is_empty(),
                ..Input::new("MemTable", Arc::new(memory::table(batches, lanes)?))
            },
            Kind::OneShot(stream) if replay => {
                let provider =
                    SpillingTableProvider::in_space(stream.await?, memory.replay(), &call.spill);
                Input::new("SpillingTableProvider", Arc::new(provider))
            }
            Kind::OneShot(stream) => Input {
                replayable: false,
                ..one_shot::provider(stream.await?).into()
            },
            Kind::Supplied(supplier) => rescannable::provider(supplier, hint).await?.into(),
            Kind::Parquet(paths) => files::provider::<ParquetFormat>(table, &paths, &call.settings)
                .await?
                .into(),
            Kind::ArrowFiles(paths) => {
                files::provider::<ArrowFormat>(table, &paths, &call.settings)
                    .await?
                    .into()
            }
            Kind::Lance(uri) => lance_table::provider(table, &uri, &call.settings)
                .await?
                .into(),
        };
        input.hint = hint;
        check_depth(input.schema().fields(), "the source")?;
        Ok(input)
    }
}
