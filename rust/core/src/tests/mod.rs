//! Tests of what Java cannot reach: failing stores and overlapping writers. Each stage has its own.
//! The merge's semantics are tested through Java, from the cases in `tests/cases`.

mod faults;
mod fixture;
mod races;
mod remote;
mod rival;
mod structure;
mod writers;

use std::path::Path;
use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, RecordBatch};
use arrow::datatypes::Int64Type;
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;

pub(crate) use self::fixture::{Fixture, Matched, open_source, rows_of};
pub(crate) use self::rival::Rival;
use crate::api::{MergeInsertBuilder, Table};
use crate::base::{stream_of, to_datafusion};
use crate::storage::{Hook, TableOptions, hooked};

/// A batch of `(id, v)`.
pub(crate) fn batch(rows: impl IntoIterator<Item = (i64, i64)>) -> RecordBatch {
    let (ids, values): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    let column = |values| Arc::new(Int64Array::from(values)) as _;
    RecordBatch::try_from_iter_with_nullable([
        ("id", column(ids), true),
        ("v", column(values), true),
    ])
    .unwrap()
}

pub(crate) fn pairs(batches: &[RecordBatch]) -> Vec<(i64, i64)> {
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

pub(crate) fn stream(batches: Vec<RecordBatch>) -> SendableRecordBatchStream {
    to_datafusion(batches[0].schema(), stream_of(batches))
}

pub(crate) async fn table_of(folder: &Path, rows: impl IntoIterator<Item = (i64, i64)>) -> Table {
    let rows = batch(rows);
    let options = TableOptions::default().sync_to_disk(false);
    let table = Table::create(folder.to_str().unwrap(), rows.schema(), options)
        .await
        .unwrap();
    table.insert().execute_batches(vec![rows]).await.unwrap();
    table
}

/// The table's rows in the order in which they are stored.
pub(crate) async fn stored_rows(table: &Table) -> Vec<(i64, i64)> {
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

pub(crate) async fn sorted_rows(table: &Table) -> Vec<(i64, i64)> {
    let mut rows = stored_rows(table).await;
    rows.sort_unstable();
    rows
}

pub(crate) fn upsert(table: &Table) -> MergeInsertBuilder {
    table
        .merge_insert(["id"])
        .when_matched_update_all(None)
        .when_not_matched_insert_all(None)
}

pub(crate) fn add_up(table: &Table) -> MergeInsertBuilder {
    table
        .merge_insert(["id"])
        .when_matched_update(None, &[("v", "target.v + source.v")])
        .when_not_matched_insert_all(None)
}

pub(crate) async fn open_hooked(folder: &Path, hook: Arc<dyn Hook>) -> Table {
    let (uri, options) = hooked(folder, hook);
    Table::open(&uri, options.sync_to_disk(false))
        .await
        .unwrap()
}
