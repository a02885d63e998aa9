//! Streams that a supplier opens afresh for each scan.

use std::sync::{Arc, Mutex};

use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::common::stats::Precision;
use datafusion::execution::SendableRecordBatchStream;
use futures::StreamExt;

use super::open::checked;
use super::provider::FnProvider;
use super::same_schema::{locate, locate_all, nullable};
use crate::base::{Result, lazily, lock};

/// Opens the partitions of a source, any number of times.
#[doc(hidden)]
#[async_trait]
pub trait StreamSupplier: Send + Sync {
    /// The number of partitions, at least one.
    fn partitions(&self) -> usize;

    /// The schema of a supplier that can leave columns out. Otherwise its first stream gives it.
    fn projectable_schema(&self) -> Option<SchemaRef>;

    /// Whether two streams of a partition can be expected to have their rows in one order.
    fn keeps_order(&self) -> bool {
        true
    }

    /// Shows the table's columns before any stream is opened. Those that the source computes have no type.
    fn meet(&self, _table: &dyn Fn() -> Schema) -> Result<()> {
        Ok(())
    }

    /// Opens a partition, with all its columns or at least the named ones.
    async fn open(
        &self,
        partition: usize,
        columns: Option<Vec<String>>,
    ) -> Result<SendableRecordBatchStream>;
}

pub(super) async fn provider(
    supplier: Arc<dyn StreamSupplier>,
    rows: Precision<usize>,
) -> Result<FnProvider> {
    // The stream that was opened for its schema also serves the first scan.
    let (schema, first) = match supplier.projectable_schema() {
        Some(schema) => (nullable(&schema), None),
        None => {
            let stream = supplier.open(0, None).await?;
            (nullable(&stream.schema()), Some(stream))
        }
    };
    let (projectable, first) = (first.is_none(), Mutex::new(first));
    Ok(FnProvider {
        name: "RescannableProvider",
        schema: Arc::clone(&schema),
        partitions: supplier.partitions(),
        rows,
        bytes: Precision::Absent,
        uses_filters: false,
        read: Arc::new(move |partition, request| {
            let opened = lock(&first).take_if(|_| partition == 0);
            let (supplier, schema) = (Arc::clone(&supplier), Arc::clone(&schema));
            lazily(async move {
                let wanted = schema.project(&request.columns)?;
                let names = projectable.then(|| {
                    wanted
                        .fields()
                        .iter()
                        .map(|field| field.name().clone())
                        .collect()
                });
                let stream = match opened {
                    Some(stream) => stream,
                    None => supplier.open(partition, names).await?,
                };
                let given = stream.schema();
                let columns = if projectable {
                    locate(&given, &wanted)?
                } else {
                    let all = locate_all(&given, &schema)?;
                    request.columns.iter().map(|&column| all[column]).collect()
                };
                Ok(checked(stream, given)
                    .map(move |batch| Ok(batch?.project(&columns)?))
                    .boxed())
            })
        }),
    })
}
