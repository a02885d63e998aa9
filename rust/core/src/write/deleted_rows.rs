//! A rewritten column needs a value for each deleted row too. Its old one may be a NULL that cannot
//! be written: the table has since been made NOT NULL, or the fragment is older than the column.

use std::sync::Arc;

use arrow::array::{Array, ArrayData, RecordBatch};
use arrow::datatypes::{DataType, SchemaRef};
use futures::{StreamExt, TryStreamExt};

use crate::base::{BatchStream, Result, gather};
use crate::storage::{DeletedRows, Snapshot, has_not_null, to_stored};

/// Passes on `rows`, which are all of a fragment's. In a batch with such a NULL, the deleted rows
/// take the values of `filler`, a single row that is written anyway.
pub(super) fn with_writable_deleted_rows(
    rows: BatchStream,
    table: &Snapshot,
    columns: &[usize],
    deleted: DeletedRows,
    filler: RecordBatch,
) -> Result<BatchStream> {
    let stored = Arc::new(table.stored().project(columns)?);
    let has_null_structs = table.stores_null_structs();
    let mut next = 0;
    let batches = rows.and_then(move |batch| {
        let offsets = next..next + batch.num_rows() as u32;
        next = offsets.end;
        let batch = if deleted.is_empty() || is_writable(&batch, &stored, has_null_structs) {
            Ok(batch)
        } else {
            let pick = |(row, offset)| match deleted.contains(offset) {
                true => (1, 0),
                false => (0, row),
            };
            let picks: Vec<_> = offsets.enumerate().map(pick).collect();
            gather(&[batch, filler.clone()], &picks)
        };
        std::future::ready(batch)
    });
    Ok(batches.boxed())
}

fn is_writable(batch: &RecordBatch, stored: &SchemaRef, has_null_structs: bool) -> bool {
    let mut columns = batch.columns().iter();
    (has_null_structs || !columns.any(|column| has_null_struct(&column.to_data())))
        && (!stored.fields().iter().any(|field| has_not_null(field))
            || to_stored(batch.columns(), stored).is_ok())
}

fn has_null_struct(data: &ArrayData) -> bool {
    matches!(data.data_type(), DataType::Struct(_))
        && (data.null_count() > 0 || data.child_data().iter().any(has_null_struct))
}
