//! Rewrites some columns of a fragment into a new file, and leaves its rows where they are.

use std::future::ready;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, MutableArrayData, RecordBatch, make_array};
use futures::{StreamExt, TryStreamExt, stream, try_join};
use roaring::RoaringBitmap;

use super::deleted_rows::with_writable_deleted_rows;
use crate::base::{
    BATCH_ROWS, BatchStream, Cursor, Ids, Lane, Result, RowAddress, RowId, capped, error, gather,
    stream_of, unnamed,
};
use crate::decide::UpdateBatch;
use crate::reader::TargetReader;
use crate::storage::{FileWriter, RewrittenColumns};

/// New values of some columns, for some rows of one fragment.
pub(super) struct ColumnRewrite {
    pub(super) fragment: u32,
    pub(super) offsets: RoaringBitmap,
    pub(super) columns: Vec<usize>,
    /// The values of `columns` for the rows at `offsets`, in address order.
    pub(super) updates: Lane<UpdateBatch>,
}

impl ColumnRewrite {
    /// Writes the columns for all the fragment's rows, with the old values of those not updated.
    pub(super) async fn write(
        self,
        reader: Arc<TargetReader>,
        writer: FileWriter,
    ) -> Result<RewrittenColumns> {
        let Self {
            fragment,
            offsets,
            columns,
            updates,
        } = self;
        let table = &reader.snapshot;
        let rows = table.rows_in(fragment)?;
        let all = if offsets.len() == rows {
            updates.map(|batch| values(&batch?)).boxed()
        } else {
            let whole = vec![Range {
                start: 0,
                end: rows,
            }];
            let (old, deleted) = try_join!(
                reader.scan(fragment, whole, &columns),
                table.deleted_rows(fragment)
            )?;
            let mut updates = updates.try_filter(|batch| ready(batch.addresses().len() > 0));
            let first = updates.try_next().await?;
            let first = first.ok_or_else(|| error!(Internal, "a rewrite without updates"))?;
            let filler = gather(&[values(&first)?], &[(0, 0)])?;
            let updates = Cursor::new(stream_of(vec![first]).chain(updates).boxed());
            let old = capped(old, writer.resources.memory.batch(), BATCH_ROWS);
            with_writable_deleted_rows(
                with_updates(old, updates, fragment),
                table,
                &columns,
                deleted,
                filler,
            )?
        };
        let file = writer.write_columns(&columns, all, rows).await?;
        Ok(RewrittenColumns {
            file,
            updated: offsets,
        })
    }
}

fn values(updates: &UpdateBatch) -> Result<RecordBatch> {
    unnamed(updates.values().to_vec(), updates.addresses().len())
}

/// Replaces the updated rows of `old`, which has all rows of a fragment.
fn with_updates(old: BatchStream, updates: Cursor<UpdateBatch>, fragment: u32) -> BatchStream {
    let state = (old, None::<RecordBatch>, updates, 0);
    let batches = stream::try_unfold(
        state,
        move |(mut old, rest, mut updates, start)| async move {
            let batch = match rest {
                Some(rest) => rest,
                None => match old.try_next().await? {
                    Some(batch) => batch,
                    None => return Ok(None),
                },
            };
            let (rows, end) = (batch.num_rows(), start + batch.num_rows() as u32);
            let Some(new) = updates
                .next_below(RowAddress::new(fragment, end).bits())
                .await?
            else {
                return Ok(Some((batch, (old, None, updates, end))));
            };
            // Stop after the last of these updates, since more may follow for the same old batch.
            let addresses = new.addresses();
            let end = addresses.get(addresses.len() - 1).offset() + 1;
            let done = (end - start) as usize;
            let columns = batch.columns().iter().zip(new.values());
            let spliced = unnamed(
                columns
                    .map(|(old, new)| splice(old, new, &addresses, start))
                    .collect(),
                done,
            )?;
            let rest = (done < rows).then(|| batch.slice(done, rows - done));
            Ok(Some((spliced, (old, rest, updates, end))))
        },
    );
    batches.boxed()
}

/// The rows of `old`, which begins at the offset `start`, up to the last of `addresses`, with `new`
/// in those places.
fn splice(old: &ArrayRef, new: &ArrayRef, addresses: &Ids<RowAddress>, start: u32) -> ArrayRef {
    let (old, new) = (old.to_data(), new.to_data());
    let mut spliced = MutableArrayData::new(vec![&old, &new], false, old.len());
    let mut old_row = 0;
    for run in addresses.runs(|a, b| a.offset() + 1 == b.offset()) {
        let first = (addresses.get(run.start).offset() - start) as usize;
        spliced.extend(0, old_row, first);
        spliced.extend(1, run.start, run.end);
        old_row = first + run.len();
    }
    make_array(spliced.freeze())
}
