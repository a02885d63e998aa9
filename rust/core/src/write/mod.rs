//! The write stage: stores decided rows in new data files, which are not yet part of the table.

mod columns;
mod copies;
mod deleted_rows;
mod mode;
mod remainder;
mod rows;
#[cfg(test)]
mod tests;
mod updates;
mod widened;

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};

pub(crate) use self::copies::with_copies;
pub(crate) use self::mode::{plan_for_matches, rewrites_columns};
pub(crate) use self::remainder::{Remainder, write_remainder};
pub(crate) use self::rows::RowWriter;
use self::rows::WrittenLane;
use self::updates::{PartialUpdates, whole_rows};
pub(crate) use self::widened::write_widened;
use crate::base::Result;
use crate::decide::{Decisions, Effects, UpdateDecisions};
use crate::plan::{Plan, WriteMode};
use crate::reader::TargetReader;
use crate::storage::Edit;

/// Decisions that have all been read. Files with many whole rows are written by then. Small
/// remainders and updates of only some columns are not, so that a run can still refuse cheaply.
pub(crate) struct StagedWrite {
    pub(crate) effects: Effects,
    plan: Arc<Plan>,
    writer: RowWriter,
    lanes: Vec<WrittenLane>,
    partial: Option<PartialUpdates>,
}

/// Reads `decisions` to their end.
pub(crate) async fn stage(
    plan: &Arc<Plan>,
    reader: &Arc<TargetReader>,
    decisions: Decisions,
    writer: RowWriter,
) -> Result<StagedWrite> {
    let inserts = decisions
        .inserts
        .into_iter()
        .map(|lane| lane.map_ok(|batch| batch.0).boxed());
    let mut lanes = writer.start(inserts.collect()).await?;
    let UpdateDecisions { groups, then } = decisions.then.await?;
    let mut partial = None;
    if plan.kept_by_move().is_empty() && plan.spec.write_mode() != WriteMode::RewriteColumns {
        for group in groups {
            let whole = group.into_iter().map(|lane| whole_rows(plan, reader, lane));
            lanes.extend(writer.start(whole.collect()).await?);
        }
    } else {
        partial =
            Some(PartialUpdates::collect(plan, reader, groups, &writer.files.resources).await?);
    }
    Ok(StagedWrite {
        effects: then.await?,
        plan: Arc::clone(plan),
        writer,
        lanes,
        partial,
    })
}

impl StagedWrite {
    /// Writes what is left, and returns what a commit has to change.
    pub(crate) async fn finish(mut self) -> Result<Edit> {
        let Effects {
            updated, deleted, ..
        } = self.effects;
        let mut edit = Edit {
            deleted,
            ..self.plan.empty_edit()
        };
        match self.partial.filter(|_| !updated.is_empty()) {
            Some(partial) if partial.stay_in_place(&updated).await? => {
                edit.rewritten = partial.rewrite_columns(updated, &self.writer).await?;
            }
            Some(partial) => {
                edit.deleted.add(&updated);
                let rows = partial.moved_rows(updated.len());
                if self.plan.snapshot.has_stable_row_ids() {
                    // Lance gives fresh ids only to a fragment's last rows, so new rows get their own files.
                    let writer = RowWriter {
                        keeps_row_ids: true,
                        ..self.writer.clone()
                    };
                    edit.new_fragments = writer.write(rows).await?;
                } else {
                    self.lanes.extend(self.writer.start(rows).await?);
                }
            }
            None => edit.deleted.add(&updated),
        }
        edit.new_fragments
            .extend(self.writer.finish(self.lanes).await?);
        Ok(edit)
    }
}
