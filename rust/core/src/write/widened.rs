//! Writes the stored values of widened columns again, in their new types.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};

use super::deleted_rows::with_writable_deleted_rows;
use crate::align::{Conversion, Strictness};
use crate::base::{BATCH_ROWS, Resources, Result, RowAddress, capped, unnamed};
use crate::reader::TargetReader;
use crate::storage::{FileWriter, FragmentInfo, Snapshot, WidenedFile};

/// The writer's snapshot, which widens `base`, with a file of its widened columns in each fragment.
pub(crate) async fn write_widened(base: &Snapshot, writer: &FileWriter) -> Result<Snapshot> {
    let Resources { memory, tasks, .. } = &writer.resources;
    let (reader, widened) = (
        TargetReader::new(base.clone(), *memory),
        writer.snapshot.widened_columns(),
    );
    // A fragment that is older than a column reads it as NULL, in any type.
    let held_by = |fragment: FragmentInfo<'_>| {
        let is_held = |column: &usize| {
            let mut fields = base.field_ids(&[*column]).into_iter();
            fields.any(|field| fragment.file_of(field).is_some())
        };
        let columns: Vec<_> = widened.iter().copied().filter(is_held).collect();
        (!columns.is_empty() && fragment.rows() > 0).then(|| (fragment.id(), columns))
    };
    let parts: Vec<_> = base.fragments().filter_map(held_by).collect();
    let width = reader.width(widened);
    let sizes = base.fragments().map(|own| 4 * own.rows() as usize * width);
    let at_once = base.files_at_once(sizes, memory.in_flight(), memory.lanes);
    let writes = parts.into_iter().map(|(fragment, columns)| {
        let (reader, writer) = (Arc::clone(&reader), writer.clone());
        tasks.spawn_to_end(widen_fragment(reader, writer, fragment, columns))
    });
    let files = stream::iter(writes).buffered(at_once).boxed();
    let files = files.try_collect().await?;
    Ok(writer.snapshot.with_widened_files(files))
}

async fn widen_fragment(
    reader: Arc<TargetReader>,
    writer: FileWriter,
    fragment: u32,
    columns: Vec<usize>,
) -> Result<WidenedFile> {
    let (base, table) = (&reader.snapshot, &writer.snapshot);
    let conversions = columns.iter().map(|&column| {
        let (from, to) = (&base.working()[column], &table.working()[column]);
        Conversion::new(from, to, Strictness::Column)
    });
    let conversions = conversions.collect::<Result<Vec<_>>>()?;
    let widen = move |batch: RecordBatch| {
        let values = conversions.iter().zip(batch.columns());
        let values = values.map(|(conversion, old)| conversion.apply(old));
        unnamed(values.collect::<Result<_>>()?, batch.num_rows())
    };
    let (rows, deleted) = (base.rows_in(fragment)?, base.deleted_rows(fragment).await?);
    let live = (0..rows as u32).find(|offset| !deleted.contains(*offset));
    let filler = [RowAddress::new(fragment, live.unwrap_or(0))];
    let filler = filler.into_iter().collect();
    let filler = widen(reader.fetch(&filler, &columns).await?)?;
    let whole = std::iter::once(0..rows).collect();
    let old = reader.scan(fragment, whole, &columns).await?;
    let old = capped(old, writer.resources.memory.batch(), BATCH_ROWS);
    let new = old.map(move |batch| widen(batch?)).boxed();
    let new = with_writable_deleted_rows(new, table, &columns, deleted, filler)?;
    let file = writer.write_columns(&columns, new, rows).await?;
    Ok(WidenedFile {
        fragment,
        columns,
        file,
    })
}
