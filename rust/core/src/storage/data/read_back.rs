//! Reads new files back where Lance may have written what it cannot read. This can go when
//! its writer refuses such layouts.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use lance::dataset::fragment::{FileFragment, FragReadConfig};
use lance_table::format::Fragment;

use crate::base::{Error, ErrorKind, Result, catching};
use crate::storage::snapshot::{FragmentInfo, Snapshot};
use crate::storage::storable::is_unusual;
use crate::storage::types::type_name;

/// As in Lance's scans, unless the rows are wide.
const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 4 << 20;

/// Those of `columns` that deserve the cost.
pub(super) fn unusual_columns(snapshot: &Snapshot, columns: &[usize]) -> Vec<usize> {
    let unusual = |&column: &usize| is_unusual(snapshot.stored().field(column));
    columns.iter().copied().filter(unusual).collect()
}

/// Refuses the write, in the name of the columns that Lance failed on.
pub(super) fn unstorable(snapshot: &Snapshot, columns: &[usize], failure: Error) -> Error {
    let names = columns.iter().map(|&column| {
        let field = snapshot.stored().field(column);
        format!("'{}' ({})", field.name(), type_name(field))
    });
    failure.with_kind(ErrorKind::UnsupportedTable).during(format!(
        "Lance cannot store these rows in the column {}; give it a plainer type, or no lance-encoding setting",
        names.collect::<Vec<_>>().join(" or ")
    ))
}

/// Fails unless the unusual ones of `columns` can be decoded from `fragments`.
pub(in crate::storage) async fn read_back(
    snapshot: &Snapshot,
    columns: &[usize],
    fragments: &[Fragment],
) -> Result<()> {
    for column in unusual_columns(snapshot, columns) {
        for fragment in fragments {
            match catching(decode(snapshot, column, fragment)).await {
                Err(failure) if !failure.is_io() => {
                    return Err(unstorable(snapshot, &[column], failure));
                }
                outcome => outcome?,
            }
        }
    }
    Ok(())
}

async fn decode(snapshot: &Snapshot, column: usize, fragment: &Fragment) -> Result<()> {
    let width = FragmentInfo(fragment).bytes() / fragment.physical_rows.unwrap_or(1).max(1);
    let batch_rows = (BATCH_BYTES / width.max(1)).clamp(1, BATCH_ROWS);
    let reader = FileFragment::new(Arc::clone(&snapshot.dataset), fragment.clone())
        .open(&snapshot.project(&[column]), FragReadConfig::default())
        .await?;
    let mut batches = reader.read_all(batch_rows as u32).await?.buffered(1);
    while batches.try_next().await?.is_some() {}
    Ok(())
}
