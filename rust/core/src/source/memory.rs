//! Batches in memory, as a `MemTable` with even partitions.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use datafusion::datasource::MemTable;

use super::same_schema::{nullable, same_columns};
use crate::base::{Result, SMALL_BYTES, SMALL_ROWS, batch_bytes};

pub(super) fn table(batches: Vec<RecordBatch>, lanes: usize) -> Result<MemTable> {
    let schema = batches.first().map_or_else(
        || Arc::new(Schema::empty()),
        |first| nullable(first.schema_ref()),
    );
    let bytes: usize = batches.iter().map(batch_bytes).sum();
    let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
    let partitions = (rows / SMALL_ROWS).max(bytes / SMALL_BYTES).clamp(1, lanes);
    let share = bytes.div_ceil(partitions).max(1);
    let (mut partitions, mut before) = (vec![Vec::new(); partitions], 0);
    for batch in batches {
        let mut rest = same_columns(batch, &schema)?;
        // A batch is cut only where a partition ends.
        while rest.num_rows() > 0 {
            let (partition, left) = ((before / share).min(partitions.len() - 1), rest.num_rows());
            let room = ((partition + 1) * share).saturating_sub(before) as f64
                / batch_bytes(&rest).max(1) as f64;
            let rows = if partition + 1 == partitions.len() {
                left
            } else {
                ((room * left as f64).ceil() as usize).clamp(1, left)
            };
            let slice = rest.slice(0, rows);
            before += batch_bytes(&slice);
            partitions[partition].push(slice);
            rest = rest.slice(rows, left - rows);
        }
    }
    Ok(MemTable::try_new(schema, partitions)?)
}
