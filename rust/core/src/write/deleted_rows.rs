//! A rewritten column needs a value for each deleted row too. Its old one may be NULL where the
//! table has since been made NOT NULL.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt};

use crate::align::{has_not_null, to_stored};
use crate::batch::{BatchStream, gather};
use crate::error::Result;
use crate::table::{TableReader, fragment_of};

/// Passes on `old`, all rows of a fragment's `columns`. In a batch that breaks NOT NULL, the deleted
/// rows take the values of the row at the address `live`, which is in the same fragment.
pub(super) fn storable(
    old: BatchStream,
    reader: Arc<TableReader>,
    live: u64,
    columns: Vec<usize>,
) -> BatchStream {
    let stored = &reader.layout.stored;
    if !columns.iter().any(|&at| has_not_null(stored.field(at))) {
        return old;
    }
    let mut next = 0;
    let batches = old.and_then(move |batch| {
        let (reader, columns, first) = (Arc::clone(&reader), columns.clone(), next);
        next += batch.num_rows() as u32;
        async move { mend(batch, first, &reader, live, &columns).await }
    });
    batches.boxed()
}

async fn mend(
    batch: RecordBatch,
    first: u32,
    reader: &Arc<TableReader>,
    live: u64,
    columns: &[usize],
) -> Result<RecordBatch> {
    let deleted = reader.deletions(fragment_of(live)).await?;
    let stored = Arc::new(reader.layout.stored.project(columns)?);
    if deleted.is_empty() || to_stored(batch.columns(), &stored).is_ok() {
        return Ok(batch);
    }
    let pick = |row: usize| match deleted.contains(first + row as u32) {
        true => (1, 0),
        false => (0, row),
    };
    let picks: Vec<_> = (0..batch.num_rows()).map(pick).collect();
    gather(&[batch, reader.fetch(&[live], columns).await?], &picks)
}
