//! Updates of only some columns wait until their number is known, which decides how they are stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};

use super::attempt::Attempt;
use super::matching::Matches;
use super::spec::WriteMode;
use super::updates::{kept_columns, moved_rows, rewrites_columns};
use crate::align::to_stored;
use crate::batch::BatchStream;
use crate::commit::Changes;
use crate::error::Result;
use crate::spill::{Sorted, Sorter};
use crate::table::{Addresses, address};
use crate::write::{ColumnPatch, Written, rewrite_columns};

pub(super) struct Waiting<'a> {
    attempt: &'a Attempt,
    updates: Arc<Sorter>,
    /// Where the address and the modified columns are in a batch of updates.
    modified: Vec<usize>,
    /// The columns are already known to be rewritten, so only those positions wait, and not the key.
    trimmed: bool,
}

impl<'a> Waiting<'a> {
    /// `None` if the updates are whole new rows, which can go straight to the writers.
    pub(super) async fn if_needed(attempt: &'a Attempt, matches: &Matches) -> Result<Option<Self>> {
        let Attempt {
            call, plan, reader, ..
        } = attempt;
        if kept_columns(plan, reader).is_empty()
            && plan.spec.write_mode() != WriteMode::RewriteColumns
        {
            return Ok(None);
        }
        let updated = plan.updated();
        let modified = plan.modified().into_iter();
        let modified = modified.map(|column| 1 + updated.partition_point(|other| *other < column));
        Ok(Some(Self {
            attempt,
            updates: Arc::new(Sorter::new(&call.spill, call.settings.memory.keys())),
            modified: std::iter::once(0).chain(modified).collect(),
            trimmed: plan.updates_just_the_matches()
                && rewrites_columns(plan, reader, &matches.target_rows).await?,
        }))
    }

    /// Takes lanes of an address and the plan's updated columns. A dry run only checks them.
    pub(super) async fn collect(&self, lanes: Vec<BatchStream>) -> Result<()> {
        let Attempt {
            call,
            plan,
            dry_run,
            ..
        } = self.attempt;
        let schema = Arc::new(plan.layout.stored.project(&plan.updated())?);
        let lanes = lanes.into_iter().map(|lane| {
            let (sorter, kept) = (
                Arc::clone(&self.updates),
                self.trimmed.then(|| self.modified.clone()),
            );
            let checked = dry_run.then(|| Arc::clone(&schema));
            let collect = move |updates: RecordBatch| match (&checked, &kept) {
                (Some(schema), _) => to_stored(&updates.columns()[1..], schema).map(drop),
                (None, Some(kept)) => sorter.push(updates.project(kept)?),
                (None, None) => sorter.push(updates),
            };
            lane.try_for_each(move |updates| std::future::ready(collect(updates)))
        });
        call.in_parallel(lanes).await.map(drop)
    }

    /// Stores the updates of the `updated` rows.
    pub(super) async fn write(
        self,
        updated: Addresses,
        written: &mut Vec<Written>,
        changes: &mut Changes,
    ) -> Result<()> {
        let Attempt {
            call, plan, reader, ..
        } = self.attempt;
        let updates = self.updates.finish(call.settings.memory.batch())?;
        if self.trimmed || rewrites_columns(plan, reader, &updated).await? {
            changes.patches = self.patch_fragments(&updates, updated).await?;
            return Ok(());
        }
        changes.deletions.union(&updated);
        let keeps_row_ids = reader.layout.dataset.manifest.uses_stable_row_ids();
        let writer = self.attempt.writer(keeps_row_ids);
        let moved = writer
            .start(moved_rows(call, plan, reader, &updates, updated.len()))
            .await?;
        if keeps_row_ids {
            // Lance gives fresh ids only to a fragment's last rows, so new rows get their own files.
            changes.new_fragments = writer.finish(moved).await?;
        } else {
            written.extend(moved);
        }
        Ok(())
    }

    async fn patch_fragments(
        &self,
        updates: &Arc<Sorted>,
        updated: Addresses,
    ) -> Result<BTreeMap<u32, ColumnPatch>> {
        let Attempt {
            call, plan, reader, ..
        } = self.attempt;
        let patches = updated.0.into_iter().map(|(fragment, offsets)| {
            let mut values = updates.stream(
                address(fragment, 0)..=address(fragment, u32::MAX),
                call.settings.memory.backlog(),
            );
            if !self.trimmed {
                let modified = self.modified.clone();
                values = values
                    .map(move |batch| Ok(batch?.project(&modified)?))
                    .boxed();
            }
            let patch = call.spawn_to_end(rewrite_columns(
                Arc::clone(call),
                Arc::clone(reader),
                (fragment, offsets),
                plan.modified(),
                values,
                self.attempt.table.syncs(),
            ));
            async move { Ok((fragment, patch.await?)) }
        });
        stream::iter(patches)
            .buffer_unordered(call.settings.parallelism)
            .boxed()
            .try_collect()
            .await
    }
}
