//! Reads a B-tree's local files. Each function gives `None` if Lance has to read them.

use std::cmp::Ordering;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, make_comparator};
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Schema};
use futures::future::try_join_all;

use super::chunks::FlatColumn;
use super::values::is_flat;
use crate::base::{AddressSet, Ids, Result, cores, even_runs, off_worker, unnamed};

/// So few entries are decoded sooner than they are halved once more.
const ENTRIES_IN_FULL: u64 = 128;

/// All rows of the columns with these `names`, from the file with this `schema`.
pub(in crate::storage) async fn read_whole(
    path: PathBuf,
    schema: Schema,
    names: [&'static str; 3],
) -> Result<Option<RecordBatch>> {
    // Only then is a field's position that of its column.
    if !schema
        .fields()
        .iter()
        .all(|field| is_flat(field.data_type()))
    {
        return Ok(None);
    }
    off_worker(move || {
        let mut arrays = Vec::new();
        for name in names {
            let position = schema.index_of(name)?;
            let kind = schema.field(position).data_type().clone();
            let column = FlatColumn::open(&path, position as u32, kind);
            let Some(mut column) = column.filter(|own| own.is_flat_in(&(0..own.rows()))) else {
                return Ok(None);
            };
            let rows = 0..column.rows();
            arrays.push(column.read(&[rows])?.decode(None)?);
        }
        let rows = arrays[0].len();
        unnamed(arrays, rows).map(Some)
    })
    .await
}

/// The addresses for some `values`. Each of the `pages` has its number, and which values it may hold.
pub(in crate::storage) async fn search_entries(
    path: PathBuf,
    page_rows: u64,
    pages: &[(u64, Range<usize>)],
    values: &ArrayRef,
) -> Result<Option<AddressSet>> {
    if !is_flat(values.data_type()) {
        return Ok(None);
    }
    let parts = even_runs(pages.to_vec(), cores(), |_| 1);
    let searches = parts.into_iter().map(|pages| {
        let (path, values) = (path.clone(), Arc::clone(values));
        off_worker(move || search_file(&path, page_rows, &pages, &values))
    });
    let found: Option<Vec<_>> = try_join_all(searches).await?.into_iter().collect();
    Ok(found.map(|all| {
        all.into_iter()
            .flat_map(AddressSet::into_fragments)
            .collect()
    }))
}

/// This blocks.
fn search_file(
    path: &Path,
    page_rows: u64,
    pages: &[(u64, Range<usize>)],
    values: &ArrayRef,
) -> Result<Option<AddressSet>> {
    let open = |column, kind| FlatColumn::open(path, column, kind);
    let entries = open(0, values.data_type().clone());
    let Some((mut entries, mut addresses)) = entries.zip(open(1, DataType::UInt64)) else {
        return Ok(None);
    };
    let mut found = AddressSet::default();
    for (number, own) in pages {
        let start = number.saturating_mul(page_rows);
        let page = start..entries.rows().min(start.saturating_add(page_rows));
        if !entries.is_flat_in(&page) || !addresses.is_flat_in(&page) {
            return Ok(None);
        }
        for value in own.clone() {
            let rows = rows_with(&mut entries, page.clone(), &values.slice(value, 1))?;
            found.insert_all(&Ids::of(&addresses.read(&[rows])?.decode(None)?));
        }
    }
    Ok(Some(found))
}

/// Those of the `rows` of ascending `entries` that equal the one `value`. Single entries narrow them
/// down, and only the last few are read in full.
fn rows_with(entries: &mut FlatColumn, rows: Range<u64>, value: &ArrayRef) -> Result<Range<u64>> {
    let Range { mut start, mut end } = rows;
    let mut compared = |rows: Range<u64>| {
        let entries = entries.read(&[rows])?.decode(None)?;
        let compare = make_comparator(&entries, value, SortOptions::default())?;
        Result::<Vec<_>>::Ok((0..entries.len()).map(|row| compare(row, 0)).collect())
    };
    while end - start > ENTRIES_IN_FULL {
        let middle = start.midpoint(end);
        match compared(middle..middle + 1)?[0] {
            Ordering::Less => start = middle + 1,
            Ordering::Greater => end = middle,
            Ordering::Equal => break,
        }
    }
    let order = compared(start..end)?;
    let before = |bound| start + order.partition_point(|own| *own < bound) as u64;
    Ok(before(Ordering::Equal)..before(Ordering::Greater))
}
