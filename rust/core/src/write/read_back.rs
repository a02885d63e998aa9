//! Reads new files back where Lance may have written what it cannot read.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use lance::dataset::fragment::{FileFragment, FragReadConfig};
use lance_table::format::Fragment;

use crate::align::{Layout, is_unusual, type_name};
use crate::error::{Error, ErrorKind, Result, catching};

/// As in Lance's scans, unless the rows are wide.
const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 4 << 20;

/// Those of `columns` that deserve the cost.
pub(super) fn unusual_columns(layout: &Layout, columns: &[usize]) -> Vec<usize> {
    let unusual = |&column: &usize| is_unusual(layout.stored.field(column));
    columns.iter().copied().filter(unusual).collect()
}

/// Refuses the write, in the name of the columns that Lance failed on.
pub(super) fn unstorable(layout: &Layout, columns: &[usize], failure: Error) -> Error {
    let names = columns.iter().map(|&column| {
        let field = layout.stored.field(column);
        format!("'{}' ({})", field.name(), type_name(field))
    });
    failure.with_kind(ErrorKind::UnsupportedTable).during(format!(
        "Lance cannot store these rows in the column {}; give it a plainer type, or no lance-encoding setting",
        names.collect::<Vec<_>>().join(" or ")
    ))
}

/// Fails unless the unusual ones of `columns` can be decoded from `fragments`.
pub(crate) async fn read_back(
    layout: &Layout,
    columns: &[usize],
    fragments: &[Fragment],
) -> Result<()> {
    for column in unusual_columns(layout, columns) {
        for fragment in fragments {
            match catching(decode(layout, column, fragment)).await {
                Err(failure) if !failure.is_io() => {
                    return Err(unstorable(layout, &[column], failure));
                }
                outcome => outcome?,
            }
        }
    }
    Ok(())
}

async fn decode(layout: &Layout, column: usize, fragment: &Fragment) -> Result<()> {
    let width = crate::table::fragment_bytes(fragment) / fragment.physical_rows.unwrap_or(1).max(1);
    let batch_rows = (BATCH_BYTES / width.max(1)).clamp(1, BATCH_ROWS);
    let reader = FileFragment::new(Arc::clone(&layout.dataset), fragment.clone())
        .open(&layout.project(&[column]), FragReadConfig::default())
        .await?;
    let mut batches = reader.read_all(batch_rows as u32).await?.buffered(1);
    while batches.try_next().await?.is_some() {}
    Ok(())
}
