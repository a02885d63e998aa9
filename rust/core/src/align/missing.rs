//! Completes rows that have only some of the table's columns.

use std::sync::Arc;

use arrow::array::{Array, new_null_array};
use arrow::datatypes::Fields;
use futures::{StreamExt, TryStreamExt, stream};

use crate::base::{BatchStream, Memory, array_bytes, room_for, unnamed};

/// Gives batches that hold these `columns` all the table's `fields`, with NULL in the others.
pub(crate) fn fill_missing(
    input: BatchStream,
    columns: &[usize],
    fields: &Fields,
    memory: Memory,
) -> BatchStream {
    let position = |column| columns.iter().position(|given| *given == column);
    let layout: Arc<[_]> = (0..fields.len())
        .map(|column| (position(column), fields[column].data_type().clone()))
        .collect();
    let missing = layout.iter().filter(|(position, _)| position.is_none());
    let null_width: usize = missing
        .map(|(_, kind)| array_bytes(&new_null_array(kind, 1)))
        .sum();
    let step = (room_for(fields.len(), memory.batch()) / null_width.max(1)).max(1);
    let filled = input.map_ok(move |batch| {
        let layout = Arc::clone(&layout);
        stream::iter((0..batch.num_rows()).step_by(step)).map(move |start| {
            let rows = step.min(batch.num_rows() - start);
            let columns = layout.iter().map(|(position, kind)| match position {
                Some(position) => batch.column(*position).slice(start, rows),
                None => new_null_array(kind, rows),
            });
            unnamed(columns.collect(), rows)
        })
    });
    filled.try_flatten().boxed()
}
