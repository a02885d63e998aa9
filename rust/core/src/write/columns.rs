//! Rewrites some columns of a fragment into a new file, and leaves its rows where they are.

use std::future::ready;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, MutableArrayData, RecordBatch, make_array};
use futures::{StreamExt, TryStreamExt, stream};
use lance_table::format::{DataFile, Fragment};
use roaring::RoaringBitmap;

use super::data::write_data;
use super::deleted_rows::mended;
use crate::align::Layout;
use crate::batch::{
    BATCH_ROWS, BatchStream, Cursor, capped, gather, stream_of, u64_values, unnamed,
};
use crate::call::Call;
use crate::error::{Result, bail, error};
use crate::table::{TableReader, address};

/// The id that Lance gives a field whose values have moved to another file.
const TOMBSTONE: i32 = -2;

/// New values of some columns, for all rows of one fragment.
#[derive(Clone, Debug)]
pub(crate) struct ColumnPatch {
    pub(crate) file: DataFile,
    /// The rows that were updated.
    pub(crate) offsets: RoaringBitmap,
}

impl ColumnPatch {
    pub(crate) fn apply(&self, fragment: &mut Fragment, layout: &Layout, columns: &[usize]) {
        let replaced = layout.field_ids(columns);
        for file in &mut fragment.files {
            let ids = file.fields.iter();
            let ids = ids.map(|id| {
                if replaced.contains(id) {
                    TOMBSTONE
                } else {
                    *id
                }
            });
            file.fields = ids.collect();
        }
        drop_unused_files(fragment, &layout.dataset.schema().field_ids());
        fragment.files.push(self.file.clone());
    }
}

/// Lance takes a file for corrupt if it holds none of the `live` fields. Ids below the tombstone are
/// those of hidden columns.
pub(crate) fn drop_unused_files(fragment: &mut Fragment, live: &[i32]) {
    let is_used = |id: &i32| *id < TOMBSTONE || live.contains(id);
    fragment
        .files
        .retain(|file| file.fields.iter().any(is_used));
}

/// Gives an uncommitted fragment a file with these `values` of `columns`, one for each of its rows.
pub(crate) async fn replace_columns(
    call: &Arc<Call>,
    layout: &Layout,
    fragment: &mut Fragment,
    columns: &[usize],
    values: BatchStream,
) -> Result<()> {
    let written = write_data(call, layout, columns, values, None, false).await?;
    let patch = ColumnPatch {
        file: only_file(&written, fragment)?,
        offsets: RoaringBitmap::new(),
    };
    patch.apply(fragment, layout, columns);
    Ok(())
}

fn only_file(written: &[Fragment], fragment: &Fragment) -> Result<DataFile> {
    match written {
        [whole] if whole.physical_rows == fragment.physical_rows && whole.files.len() == 1 => {
            Ok(whole.files[0].clone())
        }
        _ => bail!(
            Internal,
            "a rewritten column does not have the rows of its fragment"
        ),
    }
}

/// `updates` holds the address and then the `columns` of the rows at `offsets`, in address order.
pub(crate) async fn rewrite_columns(
    call: Arc<Call>,
    reader: Arc<TableReader>,
    (id, offsets): (u32, RoaringBitmap),
    columns: Vec<usize>,
    updates: BatchStream,
    sync: bool,
) -> Result<ColumnPatch> {
    let (layout, fragment) = (&reader.layout, reader.fragment(id)?);
    let rows = fragment.metadata().physical_rows.unwrap_or(0) as u64;
    let patched = if offsets.len() == rows {
        updates
            .map(|batch| batch.and_then(|batch| values(&batch)))
            .boxed()
    } else {
        let old = reader
            .scan(
                id,
                vec![Range {
                    start: 0,
                    end: rows,
                }],
                &columns,
                reader.batch_rows(&columns),
            )
            .await?;
        let mut updates = updates.try_filter(|batch| ready(batch.num_rows() > 0));
        let first = updates.try_next().await?;
        let first = first.ok_or_else(|| error!(Internal, "a rewrite without updates"))?;
        let stand_in = gather(&[values(&first)?], &[(0, 0)])?;
        let updates = Cursor::new(stream_of(vec![first]).chain(updates).boxed());
        let patched = patch(old, updates, address(id, 0), call.settings.memory.batch());
        mended(
            patched,
            layout,
            &columns,
            reader.deletions(id).await?,
            stand_in,
        )?
    };
    let written = write_data(&call, layout, &columns, patched, None, sync).await?;
    let file = only_file(&written, fragment.metadata())?;
    call.rows_written.add(offsets.len() as usize);
    Ok(ColumnPatch { file, offsets })
}

fn values(updates: &RecordBatch) -> Result<RecordBatch> {
    unnamed(updates.columns()[1..].to_vec(), updates.num_rows())
}

/// Replaces the updated rows of `old`, whose first row is at the address `start`.
fn patch(old: BatchStream, updates: Cursor, start: u64, batch_bytes: usize) -> BatchStream {
    let old = capped(old, batch_bytes, BATCH_ROWS);
    let state = (old, None::<RecordBatch>, updates, start);
    let batches = stream::try_unfold(state, |(mut old, rest, mut updates, start)| async move {
        let batch = match rest {
            Some(rest) => rest,
            None => match old.try_next().await? {
                Some(batch) => batch,
                None => return Ok(None),
            },
        };
        let rows = batch.num_rows();
        let Some(new) = updates.next_below(start + rows as u64).await? else {
            return Ok(Some((batch, (old, None, updates, start + rows as u64))));
        };
        // Stop after the last of these updates, since more may follow for the same old batch.
        let addresses = u64_values(&new, 0);
        let done = addresses.last().map(|last| (last - start) as usize + 1);
        let done = done.ok_or_else(|| error!(Internal, "an empty batch of updates"))?;
        let columns = batch
            .columns()
            .iter()
            .zip(&new.columns()[1..])
            .map(|(old, new)| splice(old, new, addresses, start));
        let spliced = unnamed(columns.collect(), done)?;
        let rest = (done < rows).then(|| batch.slice(done, rows - done));
        Ok(Some((spliced, (old, rest, updates, start + done as u64))))
    });
    batches.boxed()
}

/// The rows of `old` up to the last of `addresses`, with `new` in those places.
fn splice(old: &ArrayRef, new: &ArrayRef, addresses: &[u64], start: u64) -> ArrayRef {
    let (old, new) = (old.to_data(), new.to_data());
    let mut spliced = MutableArrayData::new(vec![&old, &new], false, old.len());
    let (mut old_row, mut new_row) = (0, 0);
    for run in addresses.chunk_by(|a, b| a + 1 == *b) {
        let first = (run[0] - start) as usize;
        spliced.extend(0, old_row, first);
        spliced.extend(1, new_row, new_row + run.len());
        (old_row, new_row) = (first + run.len(), new_row + run.len());
    }
    make_array(spliced.freeze())
}
