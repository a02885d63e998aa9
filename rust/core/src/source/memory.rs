//! Batches in memory, as a `MemTable` with even partitions.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use datafusion::datasource::MemTable;

use super::parts::{nullable, same_columns};
use crate::batch::{batch_bytes, even_runs, split};
use crate::error::Result;
use crate::write::{SMALL_BYTES, SMALL_ROWS};

/// Partitions come out even to within one piece in this many.
const PIECES_PER_PARTITION: usize = 16;

pub(super) fn table(batches: Vec<RecordBatch>, lanes: usize) -> Result<MemTable> {
    let schema = batches.first().map_or_else(
        || Arc::new(Schema::empty()),
        |first| nullable(first.schema_ref()),
    );
    let bytes: usize = batches.iter().map(batch_bytes).sum();
    let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
    let partitions = (rows / SMALL_ROWS).max(bytes / SMALL_BYTES).clamp(1, lanes);
    let piece_bytes = if partitions == 1 {
        usize::MAX
    } else {
        bytes / partitions / PIECES_PER_PARTITION
    };
    let mut pieces = Vec::new();
    for batch in batches {
        pieces.extend(split(same_columns(batch, &schema)?, piece_bytes));
    }
    let mut partitions = even_runs(pieces, partitions, batch_bytes);
    if partitions.is_empty() {
        partitions.push(vec![]);
    }
    Ok(MemTable::try_new(schema, partitions)?)
}
