//! Gives the row that is kept of a key the values which it lacks, from the key's latest row that has them.
//!
//! That row is its *donor*. The values travel through two sorts, so any number of them fit in memory.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{not, take_record_batch};
use futures::TryStreamExt;
use hashbrown::HashMap;

use super::duplicates::{Suspects, comparable};
use super::keys::{KeyBatch, SourceKeys};
use super::source_rows::SourceRows;
use crate::base::{
    BatchStream, Cursor, Ids, Memory, Ordinal, OrdinalSet, Resources, Result, RowId, Sortable,
    Sorted, Sorter, unnamed, with_replaced,
};
use crate::plan::Plan;

/// Rows of the source that sort by their ordinal, and something for each.
pub(crate) struct ByOrdinal(RecordBatch);

impl Sortable for ByOrdinal {
    fn into_batch(self) -> RecordBatch {
        self.0
    }

    fn from_batch(batch: RecordBatch) -> Self {
        Self(batch)
    }
}

/// New values of some aligned columns, for some rows.
pub(crate) struct Inheritance {
    columns: Vec<usize>,
    values: Arc<Sorted<ByOrdinal>>,
}

impl Inheritance {
    /// The source's lane of this `number`, with the values in their places.
    pub(super) fn apply(&self, number: usize, lane: BatchStream, memory: Memory) -> BatchStream {
        let values = self
            .values
            .stream(Ordinal::range_of(number), memory.backlog() / 2);
        let first = Ordinal::new(number, 0).bits();
        with_replaced(lane, first, Cursor::new(values), self.columns.clone())
    }
}

/// The source's `rows`, completed in each of the plan's inherited columns.
pub(crate) async fn with_inherited(
    plan: &Arc<Plan>,
    keys: &SourceKeys,
    rows: SourceRows,
    resources: &Resources,
) -> Result<SourceRows> {
    let mut all = Vec::new();
    for (position, column) in plan.inherited.iter().enumerate() {
        if let Some(donors) = donors(plan, keys, position, resources).await? {
            let (lanes, columns) = (
                rows.lanes(plan, resources.memory).await?,
                column.aligned.clone(),
            );
            let values = values_of(&donors, lanes, &columns, resources).await?;
            all.push(Inheritance { columns, values });
        }
    }
    Ok(match all.is_empty() {
        true => rows,
        false => SourceRows::Completed(Box::new(rows), all),
    })
}

/// Each donor of the inherited column at `position`, with the ordinal of the row that takes its value.
async fn donors(
    plan: &Plan,
    keys: &SourceKeys,
    position: usize,
    resources: &Resources,
) -> Result<Option<Arc<Sorted<ByOrdinal>>>> {
    if keys.dropped.is_empty() {
        return Ok(None);
    }
    let (memory, latest_by) = (resources.memory, plan.latest_by.len());
    let ranks = |batch: &KeyBatch<Ordinal>| {
        let has_value: ArrayRef = Arc::new(not(batch.ranks()[latest_by + position].as_boolean())?);
        Ok([&[has_value], &batch.ranks()[..latest_by]].concat())
    };
    // The best row of a key is the one that is kept, unless only another has a value.
    let others = keys.losers(ranks, false, memory).await?;
    let mut served = OrdinalSet::new(&keys.lane_rows);
    let mut sorter = Sorter::new(memory.sort(), resources);
    let matters = |row| !keys.dropped.contains(row) || !others.contains(row);
    let mut suspects = Suspects::new(keys, memory);
    while let Some(batch) = suspects.next(matters).await? {
        let (ordinals, values) = (batch.ids(), comparable(batch.keys())?);
        let rows = || ordinals.iter().zip(values.iter());
        let kept = rows().filter(|(row, _)| !keys.dropped.contains(*row));
        let kept: HashMap<_, _> = kept.map(|(row, key)| (key, row)).collect();
        let (mut donors, mut heirs) = (Vec::new(), Vec::new());
        for (donor, key) in rows().filter(|(row, _)| keys.dropped.contains(*row) && matters(*row)) {
            if let Some(&heir) = kept.get(&key).filter(|heir| !served.contains(**heir)) {
                served.insert(heir);
                donors.push(donor);
                heirs.push(heir);
            }
        }
        let count = donors.len();
        let columns = [donors, heirs].map(|rows| Ids::from_iter(rows).to_column());
        sorter
            .push(ByOrdinal(unnamed(columns.into(), count)?))
            .await?;
    }
    match served.is_empty() {
        true => Ok(None),
        false => sorter.finish().await.map(Some),
    }
}

/// The values of the `donors` in some `columns`, under the ordinals of the rows that take them.
async fn values_of(
    donors: &Arc<Sorted<ByOrdinal>>,
    lanes: Vec<BatchStream>,
    columns: &[usize],
    resources: &Resources,
) -> Result<Arc<Sorted<ByOrdinal>>> {
    let memory = resources.memory;
    let mut sorter = Sorter::new(memory.sort(), resources);
    for (number, mut lane) in lanes.into_iter().enumerate() {
        let mut donors = Cursor::new(donors.stream(Ordinal::range_of(number), memory.backlog()));
        let mut first = Ordinal::new(number, 0).bits();
        while let Some(batch) = lane.try_next().await? {
            let end = first + batch.num_rows() as u64;
            while let Some(ByOrdinal(pairs)) = donors.next_below(end).await? {
                let rows = Ids::<Ordinal>::of(pairs.column(0));
                let rows: UInt32Array =
                    rows.iter().map(|row| (row.bits() - first) as u32).collect();
                let values = take_record_batch(&batch.project(columns)?, &rows)?;
                let values = [&pairs.columns()[1..], values.columns()].concat();
                sorter.push(ByOrdinal(unnamed(values, rows.len())?)).await?;
            }
            first = end;
        }
    }
    sorter.finish().await
}
