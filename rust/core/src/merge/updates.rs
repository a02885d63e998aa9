//! Chooses between moving updated rows and rewriting their changed columns, and completes moved rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::ArrayRef;
use futures::{StreamExt, TryStreamExt};
use lance::index::DatasetIndexExt;

use super::lanes::by_address;
use super::plan::Plan;
use super::spec::WriteMode;
use crate::align::has_small_dictionary;
use crate::batch::{BatchStream, u64_values, unnamed};
use crate::call::Call;
use crate::error::Result;
use crate::spill::Sorted;
use crate::table::{Addresses, TableReader};

/// Rough costs in nanoseconds: of copying a byte in bulk, and of seeking one value of a column.
const COPY: f64 = 2.0;
const SEEK: f64 = 10_000.0;

/// What it counts to lose an index's coverage of the rows, against keeping it.
const INDEX_PENALTY: f64 = 4.0;

pub(super) async fn rewrites_columns(
    plan: &Plan,
    reader: &TableReader,
    updated: &Addresses,
) -> Result<bool> {
    let (modified, carried) = (plan.modified(), plan.carried());
    // An update that sets only the key has no column to rewrite.
    if modified.is_empty() || plan.spec.write_mode() != WriteMode::Auto {
        return Ok(!modified.is_empty() && plan.spec.write_mode() == WriteMode::RewriteColumns);
    }
    if plan.carries_blob() {
        return Ok(true);
    }
    // A fragment's old and new values together may be too many for a small dictionary.
    let must_move = |&column: &usize| {
        plan.layout.has_blob(column) || has_small_dictionary(plan.layout.stored.field(column))
    };
    if carried.is_empty() || modified.iter().any(must_move) {
        return Ok(false);
    }
    let dataset = &reader.layout.dataset;
    let touched = dataset
        .fragments()
        .iter()
        .filter(|fragment| updated.0.contains_key(&(fragment.id as u32)));
    let touched = touched
        .filter_map(|fragment| fragment.physical_rows)
        .sum::<usize>() as f64;
    let rows = updated.len() as f64;
    let bytes = |columns: &[usize]| reader.width(columns) as f64 * COPY;
    let fetch = (rows * SEEK * carried.len() as f64).min(touched * bytes(&carried));
    let mut moving = fetch + rows * (2.0 * bytes(&carried) + bytes(&modified));
    let mut in_place = touched * bytes(&modified);
    let indices = dataset.load_indices().await?;
    let indexed = |columns: &[usize]| {
        let ids = reader.layout.field_ids(columns);
        indices
            .iter()
            .any(|index| index.fields.iter().any(|field| ids.contains(field)))
    };
    // A rewritten column loses whole fragments from its indices, and a moved row leaves all others.
    if indexed(&modified) {
        in_place *= INDEX_PENALTY;
    } else if indexed(&carried) && !dataset.manifest.uses_stable_row_ids() {
        moving *= INDEX_PENALTY;
    }
    Ok(in_place < moving)
}

/// Completes updated rows with the columns that they keep, and with their stable ids if any.
pub(super) fn whole_rows(
    plan: &Plan,
    reader: &Arc<TableReader>,
    updates: BatchStream,
) -> BatchStream {
    let (reader, updated, fetched) = (
        Arc::clone(reader),
        Arc::new(plan.updated()),
        Arc::new(kept_columns(plan, reader)),
    );
    let rows = updates.and_then(move |updates| {
        let (reader, updated, fetched) = (
            Arc::clone(&reader),
            Arc::clone(&updated),
            Arc::clone(&fetched),
        );
        async move {
            let kept = reader.fetch(u64_values(&updates, 0), &fetched).await?;
            let columns = updated
                .iter()
                .zip(&updates.columns()[1..])
                .chain(fetched.iter().zip(kept.columns()));
            let in_order: BTreeMap<&usize, &ArrayRef> = columns.collect();
            unnamed(
                in_order.into_values().cloned().collect(),
                updates.num_rows(),
            )
        }
    });
    rows.boxed()
}

/// What a moved row takes from its old place.
pub(super) fn kept_columns(plan: &Plan, reader: &TableReader) -> Vec<usize> {
    let row_id = reader
        .layout
        .dataset
        .manifest
        .uses_stable_row_ids()
        .then(|| reader.row_id());
    plan.carried().into_iter().chain(row_id).collect()
}

pub(super) fn moved_rows(
    call: &Call,
    plan: &Plan,
    reader: &Arc<TableReader>,
    updates: &Arc<Sorted>,
    rows: u64,
) -> Vec<BatchStream> {
    let lanes = by_address(
        call,
        updates,
        rows,
        reader,
        &kept_columns(plan, reader),
        usize::MAX,
    );
    lanes
        .into_iter()
        .map(|lane| whole_rows(plan, reader, lane))
        .collect()
}
