//! The end of a write that has only some of a merge's keys. It leaves to another writer what is better
//! stored together with the rest: rows too few for a file, and updates of only some columns.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt};

use super::StagedWrite;
use super::rows::{RowWriter, WrittenLane};
use super::updates::PartialUpdates;
use crate::base::{ALL_KEYS, AddressSet, Lane, Result, RowCounts, Sorter, stream_of};
use crate::decide::{Effects, UpdateBatch};
use crate::plan::Plan;
use crate::reader::TargetReader;
use crate::storage::Edit;

/// Rows that are decided, and still to be written.
pub(crate) enum Remainder {
    /// With all the table's columns.
    Rows(RecordBatch),
    Updates(UpdateBatch),
}

impl StagedWrite {
    /// Writes no more. Returns the edit so far, the rows whose updates remain, and all that remains.
    pub(crate) fn hand_over(self) -> (Edit, AddressSet, Lane<Remainder>) {
        let Effects {
            mut updated,
            deleted,
            ..
        } = self.effects;
        let mut edit = Edit {
            deleted,
            ..self.plan.empty_edit()
        };
        let mut pending = Vec::new();
        for lane in self.lanes {
            match lane {
                WrittenLane::Fragments(written) => edit.new_fragments.extend(written),
                WrittenLane::Pending(batches) => pending.extend(batches),
            }
        }
        let rows = stream_of(pending).map_ok(Remainder::Rows);
        let Some(partial) = self.partial else {
            edit.deleted.add(&std::mem::take(&mut updated));
            return (edit, updated, rows.boxed());
        };
        let backlog = self.writer.files.resources.memory.backlog();
        let updates = partial.sorted.stream(ALL_KEYS, backlog);
        let all = rows.chain(updates.map_ok(Remainder::Updates));
        (edit, updated, all.boxed())
    }
}

/// Writes what other writers have handed over. To rewrite a fragment's columns, it needs all its updates.
pub(crate) async fn write_remainder(
    plan: &Arc<Plan>,
    mut remainder: Lane<Remainder>,
    writer: RowWriter,
) -> Result<Edit> {
    let resources = &writer.files.resources;
    let mut sorter = Sorter::new(resources.memory.keys(), resources);
    let (mut rows, mut updated) = (Vec::new(), AddressSet::default());
    while let Some(part) = remainder.try_next().await? {
        match part {
            Remainder::Rows(batch) => rows.push(batch),
            Remainder::Updates(batch) => {
                updated.insert_all(&batch.addresses());
                sorter.push(batch).await?;
            }
        }
    }
    let staged = StagedWrite {
        effects: Effects {
            updated,
            deleted: AddressSet::default(),
            counts: RowCounts::default(),
        },
        plan: Arc::clone(plan),
        lanes: vec![WrittenLane::Pending(rows)],
        partial: Some(PartialUpdates {
            plan: Arc::clone(plan),
            reader: TargetReader::new(plan.snapshot.clone(), resources.memory),
            sorted: sorter.finish().await?,
        }),
        writer,
    };
    staged.finish().await
}
