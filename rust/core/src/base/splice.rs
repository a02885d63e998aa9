//! Puts new values into some rows of a stream.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, MutableArrayData, RecordBatch, make_array};
use futures::{StreamExt, TryStreamExt, stream};

use super::batch::{u64_values, unnamed};
use super::spill::{Cursor, Sortable};
use super::streams::BatchStream;

/// The rows of `old`, which are numbered from `first`. Each of the `new` rows has such a number, and
/// then its values for some `columns`.
pub(crate) fn with_replaced<B: Sortable>(
    old: BatchStream,
    first: u64,
    new: Cursor<B>,
    columns: Vec<usize>,
) -> BatchStream {
    let columns = Arc::<[usize]>::from(columns);
    let state = (old, None::<RecordBatch>, new, first);
    let batches = stream::try_unfold(state, move |(mut old, rest, mut new, start)| {
        let columns = Arc::clone(&columns);
        async move {
            let batch = match rest {
                Some(rest) => rest,
                None => match old.try_next().await? {
                    Some(batch) => batch,
                    None => return Ok(None),
                },
            };
            let (rows, end) = (batch.num_rows(), start + batch.num_rows() as u64);
            let Some(values) = new.next_below(end).await?.map(B::into_batch) else {
                return Ok(Some((batch, (old, None, new, end))));
            };
            // Stop after the last of these rows, since more may follow for the same old batch.
            let numbers = u64_values(&values, 0);
            let end = numbers[numbers.len() - 1] + 1;
            let done = (end - start) as usize;
            let mut all = batch.slice(0, done).columns().to_vec();
            for (column, new) in columns.iter().zip(&values.columns()[1..]) {
                all[*column] = splice(&all[*column], new, numbers, start);
            }
            let rest = (done < rows).then(|| batch.slice(done, rows - done));
            Ok(Some((unnamed(all, done)?, (old, rest, new, end))))
        }
    });
    batches.boxed()
}

/// The rows of `old`, which are numbered from `start` up to the last of `numbers`, with `new` in those places.
fn splice(old: &ArrayRef, new: &ArrayRef, numbers: &[u64], start: u64) -> ArrayRef {
    let (old, new) = (old.to_data(), new.to_data());
    let mut spliced = MutableArrayData::new(vec![&old, &new], false, old.len());
    let (mut old_row, mut new_row) = (0, 0);
    for run in numbers.chunk_by(|a, b| a + 1 == *b) {
        let first = (run[0] - start) as usize;
        spliced.extend(0, old_row, first);
        spliced.extend(1, new_row, new_row + run.len());
        (old_row, new_row) = (first + run.len(), new_row + run.len());
    }
    make_array(spliced.freeze())
}
