//! Chooses between moving updated rows and rewriting their changed columns.

use std::sync::Arc;

use crate::base::{AddressSet, Result};
use crate::plan::{Plan, WriteMode};
use crate::reader::TargetReader;
use crate::storage::{FragmentInfo, has_small_dictionary};

/// Rough costs in nanoseconds: of copying a byte in bulk, and of seeking one value of a column.
const COPY: f64 = 2.0;
const SEEK: f64 = 10_000.0;

/// What it counts to lose an index's coverage of the rows, against keeping it.
const INDEX_PENALTY: f64 = 4.0;

/// The plan to decide by, once the `matched` rows are known. If they are going to stay in place, their
/// keys need not be gathered and held.
pub(crate) async fn plan_for_matches(
    plan: &Arc<Plan>,
    reader: &TargetReader,
    matched: &AddressSet,
) -> Result<Arc<Plan>> {
    let stay = plan.updates_just_the_matches() && rewrites_columns(plan, reader, matched).await?;
    Ok(match stay {
        true => Arc::new(plan.without_key_updates()),
        false => Arc::clone(plan),
    })
}

/// Whether the columns of the `updated` rows are to be rewritten.
pub(crate) async fn rewrites_columns(
    plan: &Plan,
    reader: &TargetReader,
    updated: &AddressSet,
) -> Result<bool> {
    let (table, modified, carried) = (&plan.snapshot, plan.modified(), plan.carried());
    // An update that sets only the key has no column to rewrite.
    if modified.is_empty() || plan.spec.write_mode() != WriteMode::Auto {
        return Ok(!modified.is_empty() && plan.spec.write_mode() == WriteMode::RewriteColumns);
    }
    if plan.carries_blob() {
        return Ok(true);
    }
    // A fragment's old and new values together may be too many for a small dictionary.
    let must_move = |&column: &usize| {
        table.has_blob(column) || has_small_dictionary(table.stored().field(column))
    };
    if carried.is_empty() || modified.iter().any(must_move) {
        return Ok(false);
    }
    let touched = table
        .fragments()
        .filter(|fragment| updated.in_fragment(fragment.id()).is_some());
    let touched = touched.map(FragmentInfo::rows).sum::<u64>() as f64;
    let rows = updated.len() as f64;
    let bytes = |columns: &[usize]| reader.width(columns) as f64 * COPY;
    let fetch = (rows * SEEK * carried.len() as f64).min(touched * bytes(&carried));
    let mut moving = fetch + rows * (2.0 * bytes(&carried) + bytes(&modified));
    let mut in_place = touched * bytes(&modified);

    // A rewritten column loses whole fragments from its indices, and a moved row leaves all others.
    if table.has_index_on(&modified).await? {
        in_place *= INDEX_PENALTY;
    } else if !table.has_stable_row_ids() && table.has_index_on(&carried).await? {
        moving *= INDEX_PENALTY;
    }
    Ok(in_place < moving)
}
