//! Another Lance table as a source, fixed at one version and partitioned by fragment.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::stats::Precision;
use futures::{StreamExt, TryStreamExt};

use super::format::unreadable;
use super::provider::FnProvider;
use crate::base::{Memory, Result, even_runs, lazily, marks, with_schema};
use crate::storage::{FragmentInfo, StoredTable};

pub(super) async fn provider(table: &StoredTable, uri: &str, memory: Memory) -> Result<FnProvider> {
    table.source_store(uri).await?;
    open(table, uri, memory)
        .await
        .map_err(|cause| unreadable(uri, &cause))
}

async fn open(table: &StoredTable, uri: &str, memory: Memory) -> Result<FnProvider> {
    let (snapshot, uri) = (table.open_other(uri).await?, uri.to_string());
    let all: Vec<_> = (0..snapshot.stored().fields().len()).collect();
    // Only a stream's schema shows JSON columns in the form in which they arrive.
    let schema = snapshot
        .scan_fragments(&[], &all, None, memory)
        .await?
        .schema();
    let mut fields = schema.fields().to_vec();
    let position = Field::new(marks::POSITION, DataType::UInt64, true);
    fields.push(Arc::new(marks::with(&position, marks::POSITION, "")));
    let schema = Arc::new(Schema::new(fields));
    let named = Arc::clone(&schema);
    let rows: Vec<_> = snapshot.fragments().map(FragmentInfo::rows).collect();
    let partitions = even_runs((0..rows.len()).collect(), memory.lanes, |&at| {
        rows[at] as usize
    });
    let count = snapshot.count_rows().await?;
    Ok(FnProvider {
        name: "LanceProvider",
        schema,
        partitions: partitions.len(),
        rows: Precision::Exact(count as usize),
        bytes: Precision::Inexact(snapshot.fragments().map(FragmentInfo::bytes).sum()),
        uses_filters: true,
        read: Arc::new(move |partition, request| {
            let (snapshot, fragments, uri) =
                (snapshot.clone(), partitions[partition].clone(), uri.clone());
            let named = Arc::clone(&named);
            let batches = lazily(async move {
                // A scan needs a column even if only its rows are counted.
                let columns = if request.columns.is_empty() {
                    &[0][..]
                } else {
                    &request.columns
                };
                let batches =
                    snapshot.scan_fragments(&fragments, columns, request.filter.clone(), memory);
                let named = Arc::new(named.project(columns)?);
                let batches = batches.await?.map(move |batch| {
                    let batch = batch?;
                    with_schema(
                        Arc::clone(&named),
                        batch.columns().to_vec(),
                        batch.num_rows(),
                    )
                });
                Ok(batches.boxed())
            });
            batches
                .map_err(move |cause| unreadable(&uri, &cause))
                .boxed()
        }),
    })
}
