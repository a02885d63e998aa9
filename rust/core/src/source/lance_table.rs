//! Another Lance table as a source, pinned to one version and partitioned by fragment.

use std::sync::Arc;

use datafusion::common::stats::Precision;
use futures::{StreamExt, TryStreamExt};
use lance::Dataset;
use lance::dataset::scanner::Scanner;
use lance_core::datatypes::BlobHandling;

use super::format::unreadable;
use super::provider::Provider;
use crate::batch::{even_runs, lazily};
use crate::error::Result;
use crate::memory::Memory;
use crate::options::Settings;
use crate::table::{Table, scan_blaming, select_columns};

pub(super) async fn provider(table: &Table, uri: &str, settings: &Settings) -> Result<Provider> {
    table.store_for(uri).await?;
    open(table, uri, settings)
        .await
        .map_err(|cause| unreadable(uri, &cause))
}

fn scanner(dataset: &Dataset, columns: &[usize], memory: Memory) -> Result<Scanner> {
    let mut scanner = dataset.scan();
    scanner.blob_handling(BlobHandling::AllBinary);
    select_columns(&mut scanner, dataset, columns)?;
    scanner
        .io_buffer_size(memory.file() as u64)
        .batch_size_bytes(memory.batch() as u64);
    scanner
        .batch_readahead(2)
        .fragment_readahead(1)
        .use_scalar_index(false);
    Ok(scanner)
}

async fn open(table: &Table, uri: &str, settings: &Settings) -> Result<Provider> {
    let (dataset, memory, uri) = (
        Arc::new(table.open_other(uri).await?),
        settings.memory,
        uri.to_string(),
    );
    let all: Vec<_> = (0..dataset.schema().fields.len()).collect();
    let mut whole = scanner(&dataset, &all, memory)?;
    // Only a stream's schema shows JSON columns in the form in which they arrive.
    let schema = lance_io::stream::RecordBatchStream::schema(
        &whole.with_fragments(vec![]).try_into_stream().await?,
    );
    let partitions = even_runs(dataset.fragments().to_vec(), settings.parallelism, |f| {
        f.physical_rows.unwrap_or(1)
    });
    Ok(Provider {
        name: "LanceProvider",
        schema,
        partitions: partitions.len(),
        rows: Precision::Exact(dataset.count_rows(None).await?),
        bytes: Precision::Inexact(
            dataset
                .fragments()
                .iter()
                .map(crate::table::fragment_bytes)
                .sum(),
        ),
        uses_filters: true,
        read: Arc::new(move |partition, request| {
            let (dataset, fragments, uri) = (
                Arc::clone(&dataset),
                partitions[partition].clone(),
                uri.clone(),
            );
            let batches = lazily(async move {
                // A scan needs a column even if only its rows are counted.
                let mut scanner = scanner(
                    &dataset,
                    if request.columns.is_empty() {
                        &[0]
                    } else {
                        &request.columns
                    },
                    memory,
                )?;
                scanner.with_fragments(fragments);
                if let Some(filter) = &request.filter {
                    scanner.filter_expr(filter.clone());
                }
                Ok(scan_blaming(dataset, &scanner).await?.err_into().boxed())
            });
            batches
                .map_err(move |cause| unreadable(&uri, &cause))
                .boxed()
        }),
    })
}
