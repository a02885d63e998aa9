//! Rewrites some columns of a fragment into a new file, and leaves its rows where they are.

use std::future::ready;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt, try_join};
use roaring::RoaringBitmap;

use super::deleted_rows::with_writable_deleted_rows;
use crate::base::{
    BATCH_ROWS, Cursor, Lane, Result, RowAddress, RowId, capped, error, gather, stream_of, unnamed,
    with_replaced,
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
            let start = RowAddress::new(fragment, 0).bits();
            with_writable_deleted_rows(
                with_replaced(old, start, updates, (0..columns.len()).collect()),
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
