//! A one-shot stream that can be scanned again.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{Array, ArrayData, RecordBatch};
use arrow::datatypes::{DataType, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Mutex;

use super::open::checked;
use super::provider::FnProvider;
use crate::base::{BatchStream, Error, Extent, Result, SpillFile, SpillSpace, batch_bytes};

/// Makes a one-shot stream re-scannable. A scan replays what earlier scans read, however far they
/// came, and then reads on from the stream. Batches are kept in memory up to a limit, and then in a
/// temp file that has no name. The provider has one partition and no statistics.
#[derive(Debug)]
pub struct SpillingTableProvider(FnProvider);

impl SpillingTableProvider {
    /// Keeps 100 MB in memory, and the rest in the system's temp folder.
    pub fn new(stream: SendableRecordBatchStream) -> Self {
        Self::with_limit(stream, 100_000_000, std::env::temp_dir())
    }

    /// Keeps `memory_bytes` in memory, and the rest in `folder`.
    pub fn with_limit(
        stream: SendableRecordBatchStream,
        memory_bytes: usize,
        folder: impl Into<PathBuf>,
    ) -> Self {
        Self::in_space(
            stream,
            memory_bytes,
            &SpillSpace::new(folder.into(), Default::default()),
        )
    }

    pub(super) fn in_space(
        stream: SendableRecordBatchStream,
        memory_bytes: usize,
        space: &SpillSpace,
    ) -> Self {
        let schema = stream.schema();
        let log = Arc::new(Mutex::new(ReplayLog {
            unread: checked(stream, Arc::clone(&schema)).fuse(),
            memory_left: memory_bytes,
            entries: Vec::new(),
            file: space.file(),
            writing: None,
            failure: None,
        }));
        Self(FnProvider {
            name: "SpillingTableProvider",
            schema,
            partitions: 1,
            rows: Precision::Absent,
            bytes: Precision::Absent,
            uses_filters: false,
            read: Arc::new(move |_, request| {
                let batches =
                    stream::try_unfold((Arc::clone(&log), 0), |(log, position)| async move {
                        let batch = log.lock().await.get(position).await?;
                        Ok::<_, Error>(batch.map(|batch| (batch, (log, position + 1))))
                    });
                batches
                    .map(move |batch| Ok(batch?.project(&request.columns)?))
                    .boxed()
            }),
        })
    }
}

enum Logged {
    Held(RecordBatch),
    Spilled(Extent),
}

struct ReplayLog {
    unread: stream::Fuse<BatchStream>,
    memory_left: usize,
    entries: Vec<Logged>,
    file: Arc<SpillFile>,
    /// The entry that is on its way to the file while the next batch is read.
    writing: Option<(usize, BoxFuture<'static, Result<Extent>>)>,
    /// Repeated to later scans, which would otherwise take a broken stream for a short one.
    failure: Option<Error>,
}

impl ReplayLog {
    async fn get(&mut self, position: usize) -> Result<Option<RecordBatch>> {
        match (self.entries.get(position), &self.failure) {
            (Some(Logged::Held(batch)), _) => Ok(Some(batch.clone())),
            (Some(Logged::Spilled(extent)), _) => self.file.read(*extent).await.map(Some),
            (None, Some(failure)) => Err(failure.clone()),
            (None, None) => self
                .read_on()
                .await
                .inspect_err(|error| self.failure = Some(error.clone())),
        }
    }

    /// A batch is logged before anything is awaited, so a dropped scan loses none.
    async fn read_on(&mut self) -> Result<Option<RecordBatch>> {
        let Some(batch) = self.unread.try_next().await? else {
            self.end_write().await?;
            return Ok(None);
        };
        let bytes = batch_bytes(&batch)
            + batch
                .columns()
                .iter()
                .map(|column| overhead(&column.to_data()))
                .sum::<usize>();
        let position = self.entries.len();
        self.entries.push(Logged::Held(batch.clone()));
        match self.memory_left.checked_sub(bytes) {
            Some(left) => self.memory_left = left,
            None => {
                self.end_write().await?;
                self.writing = Some((position, self.file.write(batch.clone())));
            }
        }
        Ok(Some(batch))
    }

    async fn end_write(&mut self) -> Result<()> {
        if let Some((position, write)) = &mut self.writing {
            let (position, extent) = (*position, write.await);
            self.writing = None;
            self.entries[position] = Logged::Spilled(extent?);
        }
        Ok(())
    }
}

/// What an array holds besides its own rows: above all, whole dictionaries.
fn overhead(array: &ArrayData) -> usize {
    let children = array.child_data().iter();
    256 + match array.data_type() {
        DataType::Dictionary(..) => children
            .map(ArrayData::get_buffer_memory_size)
            .sum::<usize>(),
        _ => children.map(overhead).sum(),
    }
}

#[async_trait]
impl TableProvider for SpillingTableProvider {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn table_type(&self) -> TableType {
        self.0.table_type()
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        self.0.scan(state, projection, filters, limit).await
    }
}
