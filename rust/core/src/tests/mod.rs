//! Tests of what Java cannot reach: failing stores, overlapping writers and the providers.
//! The merge's semantics are tested through Java, from the cases in `tests/cases`.

mod faults;
mod providers;
mod races;
mod store;
mod writers;

use std::path::Path;
use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, RecordBatch};
use arrow::datatypes::Int64Type;
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;

use crate::batch::stream_of;
use crate::exec::to_datafusion;
use crate::{MergeInsertBuilder, Table, TableOptions};

/// A batch of `(id, v)`.
fn batch(rows: impl IntoIterator<Item = (i64, i64)>) -> RecordBatch {
    let (ids, values): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    let column = |values| Arc::new(Int64Array::from(values)) as _;
    RecordBatch::try_from_iter_with_nullable([
        ("id", column(ids), true),
        ("v", column(values), true),
    ])
    .unwrap()
}

fn pairs(batches: &[RecordBatch]) -> Vec<(i64, i64)> {
    let column = |batch: &RecordBatch, i: usize| {
        batch
            .column(i)
            .as_primitive::<Int64Type>()
            .values()
            .to_vec()
    };
    batches
        .iter()
        .flat_map(|batch| column(batch, 0).into_iter().zip(column(batch, 1)))
        .collect()
}

fn stream(batches: Vec<RecordBatch>) -> SendableRecordBatchStream {
    to_datafusion(batches[0].schema(), stream_of(batches))
}

async fn table_of(folder: &Path, rows: impl IntoIterator<Item = (i64, i64)>) -> Table {
    let rows = batch(rows);
    let options = TableOptions::default().sync_to_disk(false);
    let table = Table::create(folder.to_str().unwrap(), rows.schema(), options)
        .await
        .unwrap();
    table.insert().execute_batches(vec![rows]).await.unwrap();
    table
}

/// The table's rows in the order in which they are stored.
async fn stored_rows(table: &Table) -> Vec<(i64, i64)> {
    pairs(
        &table
            .scan(None, None, None)
            .await
            .unwrap()
            .try_collect::<Vec<_>>()
            .await
            .unwrap(),
    )
}

async fn sorted_rows(table: &Table) -> Vec<(i64, i64)> {
    let mut rows = stored_rows(table).await;
    rows.sort_unstable();
    rows
}

fn upsert(table: &Table) -> MergeInsertBuilder {
    table
        .merge_insert(["id"])
        .when_matched_update_all(None)
        .when_not_matched_insert_all(None)
}

fn add_up(table: &Table) -> MergeInsertBuilder {
    table
        .merge_insert(["id"])
        .when_matched_update(None, &[("v", "target.v + source.v")])
        .when_not_matched_insert_all(None)
}
