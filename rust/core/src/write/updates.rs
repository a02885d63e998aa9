//! Updates of only some columns. They are sorted by address and held until their number is known,
//! which decides how they are stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::ArrayRef;
use futures::{StreamExt, TryStreamExt, stream};

use super::columns::ColumnRewrite;
use super::mode::rewrites_columns;
use super::rows::RowWriter;
use crate::base::{
    AddressSet, BatchStream, Lane, Resources, Result, RowAddress, Sorted, sort, unnamed,
};
use crate::decide::UpdateBatch;
use crate::plan::Plan;
use crate::reader::TargetReader;
use crate::storage::RewrittenColumns;

pub(super) struct PartialUpdates {
    pub(super) plan: Arc<Plan>,
    pub(super) reader: Arc<TargetReader>,
    pub(super) sorted: Arc<Sorted<UpdateBatch>>,
}

/// Leaves out the values of keys that are set to themselves.
fn modified_values(plan: &Plan, updates: Lane<UpdateBatch>) -> Lane<UpdateBatch> {
    let (updated, modified) = (plan.updated(), plan.modified().into_iter());
    let positions: Vec<_> = modified
        .map(|column| updated.partition_point(|other| *other < column))
        .collect();
    updates.map(move |batch| batch?.project(&positions)).boxed()
}

impl PartialUpdates {
    pub(super) async fn collect(
        plan: &Arc<Plan>,
        reader: &Arc<TargetReader>,
        groups: Vec<Vec<Lane<UpdateBatch>>>,
        resources: &Resources,
    ) -> Result<Self> {
        let tasks = resources.tasks.clone();
        let updates = stream::iter(groups).flat_map(move |lanes| tasks.interleave(lanes));
        Ok(Self {
            plan: Arc::clone(plan),
            reader: Arc::clone(reader),
            sorted: sort(updates.boxed(), resources.memory.keys(), resources.clone()).await?,
        })
    }

    /// Whether the `updated` rows get their columns rewritten, rather than being moved.
    pub(super) async fn stay_in_place(&self, updated: &AddressSet) -> Result<bool> {
        rewrites_columns(&self.plan, &self.reader, updated).await
    }

    pub(super) async fn rewrite_columns(
        &self,
        updated: AddressSet,
        writer: &RowWriter,
    ) -> Result<BTreeMap<u32, RewrittenColumns>> {
        let Resources { memory, tasks, .. } = &writer.files.resources;
        let (table, width) = (
            &self.reader.snapshot,
            self.reader.width(&self.plan.modified()),
        );
        // A rewrite holds the old values as stored and decoded, the updates, and the new pages.
        let sizes = table
            .fragments()
            .filter(|fragment| updated.in_fragment(fragment.id()).is_some())
            .map(|fragment| 4 * fragment.rows() as usize * width);
        let at_once = table.files_at_once(sizes, memory.in_flight(), memory.lanes);
        let rewrites = updated.into_fragments().map(|(fragment, offsets)| {
            let updates = self
                .sorted
                .stream(RowAddress::range_of(fragment), memory.backlog());
            let rewrite = ColumnRewrite {
                fragment,
                offsets,
                columns: self.plan.modified(),
                updates: modified_values(&self.plan, updates),
            };
            let written =
                tasks.spawn_to_end(rewrite.write(Arc::clone(&self.reader), writer.files.clone()));
            async move {
                let columns = written.await?;
                writer.rows_written.add(columns.updated.len() as usize);
                Ok((fragment, columns))
            }
        });
        stream::iter(rewrites)
            .buffer_unordered(at_once)
            .boxed()
            .try_collect()
            .await
    }

    /// The updated rows, of which there are `count`, with all their columns.
    pub(super) fn moved_rows(&self, count: u64) -> Vec<BatchStream> {
        let lanes = self.reader.lanes_by_address(
            &self.sorted,
            count,
            &self.plan.kept_by_move(),
            usize::MAX,
        );
        lanes
            .into_iter()
            .map(|lane| whole_rows(&self.plan, &self.reader, lane))
            .collect()
    }
}

/// Completes updated rows with the columns that they keep, and with their stable ids if any.
pub(super) fn whole_rows(
    plan: &Plan,
    reader: &Arc<TargetReader>,
    updates: Lane<UpdateBatch>,
) -> BatchStream {
    let shared = Arc::new((Arc::clone(reader), plan.updated(), plan.kept_by_move()));
    let rows = updates.and_then(move |updates| {
        let shared = Arc::clone(&shared);
        async move {
            let (reader, updated, kept) = &*shared;
            let old = reader.fetch(&updates.addresses(), kept).await?;
            let columns = updated
                .iter()
                .zip(updates.values())
                .chain(kept.iter().zip(old.columns()));
            let in_order: BTreeMap<&usize, &ArrayRef> = columns.collect();
            unnamed(in_order.into_values().cloned().collect(), old.num_rows())
        }
    });
    rows.boxed()
}
