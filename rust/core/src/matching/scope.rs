//! Finds the rows of the table that a merge's scope lets it see.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::BooleanArray;
use arrow::compute::filter_record_batch;
use futures::{StreamExt, TryStreamExt, stream};
use roaring::RoaringBitmap;

use super::prune::FragmentScan;
use crate::base::{AddressSet, Ids, Resources, Result, RowAddress, bail};
use crate::plan::{Plan, target_columns};
use crate::reader::TargetReader;

/// Which of these rows lie in the merge's scope, if it has one.
pub(crate) async fn in_scope(
    plan: &Plan,
    reader: &Arc<TargetReader>,
    addresses: &Ids<RowAddress>,
) -> Result<Option<BooleanArray>> {
    let Some(scope) = &plan.scope else {
        return Ok(None);
    };
    let values = reader.fetch(addresses, &target_columns(scope)).await?;
    scope
        .holds(values.columns().to_vec(), addresses.len())
        .map(Some)
}

/// The live ones among `rows` that lie in the merge's scope. It reads the scope's columns alone, and
/// takes a scope that has none to hold for every row.
pub(crate) async fn live_in_scope(
    plan: &Arc<Plan>,
    reader: &Arc<TargetReader>,
    rows: AddressSet,
    Resources { memory, tasks, .. }: &Resources,
) -> Result<AddressSet> {
    let columns = plan.scope_columns();
    if columns.is_empty() {
        return reader.snapshot.live_rows(rows).await;
    }
    let (scans, width) = (FragmentScan::of_rows(&rows), reader.width(&columns));
    let sizes = scans.iter().map(|scan| scan.bytes(width));
    let at_once = reader
        .snapshot
        .files_at_once(sizes, memory.in_flight(), memory.lanes);
    let (plan, reader, tasks) = (Arc::clone(plan), Arc::clone(reader), tasks.clone());
    let found: Vec<_> = stream::iter(scans)
        .map(move |scan| tasks.spawn(search(Arc::clone(&plan), Arc::clone(&reader), scan)))
        .buffer_unordered(at_once)
        .boxed()
        .try_collect()
        .await?;
    Ok(found.into_iter().collect())
}

async fn search(
    plan: Arc<Plan>,
    reader: Arc<TargetReader>,
    FragmentScan {
        fragment, ranges, ..
    }: FragmentScan,
) -> Result<(u32, RoaringBitmap)> {
    let mut found = RoaringBitmap::new();
    let Some(scope) = &plan.scope else {
        return Ok((fragment, found));
    };
    let columns = target_columns(scope);
    let (mut batches, deleted) = futures::try_join!(
        reader.scan(fragment, ranges.clone(), &columns),
        reader.snapshot.deleted_rows(fragment)
    )?;
    let mut rest = VecDeque::from(ranges);
    while let Some(mut batch) = batches.try_next().await? {
        let mut offsets = take_offsets(&mut rest, batch.num_rows());
        // The scope could fail on a deleted row's values.
        if !deleted.is_empty() {
            let live: Vec<_> = offsets.iter().map(|row| !deleted.contains(*row)).collect();
            let mut is_live = live.iter();
            offsets.retain(|_| is_live.next() == Some(&true));
            batch = filter_record_batch(&batch, &BooleanArray::from(live))?;
        }
        let inside = scope.holds(batch.columns().to_vec(), batch.num_rows())?;
        found.extend(inside.values().set_indices().map(|row| offsets[row]));
    }
    if !rest.is_empty() {
        bail!(Storage, "a data file has fewer rows than its fragment");
    }
    Ok((fragment, found))
}

/// Takes the first `count` offsets out of some `ranges`.
fn take_offsets(ranges: &mut VecDeque<Range<u64>>, count: usize) -> Vec<u32> {
    let mut offsets = Vec::with_capacity(count);
    while offsets.len() < count
        && let Some(Range { start, end }) = ranges.pop_front()
    {
        let cut = end.min(start + (count - offsets.len()) as u64);
        offsets.extend(start as u32..cut as u32);
        if cut < end {
            ranges.push_front(cut..end);
        }
    }
    offsets
}
