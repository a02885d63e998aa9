//! The driver's plan for what the partitions of a merge have left: it chooses how updates are stored,
//! and cuts them by address, so that each fragment is read by one task and files are even.

use std::sync::Arc;

use futures::StreamExt;
use prost::Message;

use super::blocks::remainder_of;
use super::driver::Rounds;
use super::round::{HeldBlocks, HeldSize, PartitionJob, RoundWork};
use crate::base::{AddressSet, Error, ErrorKind, Result, RowAddress, RowId, even_runs, stream_of};
use crate::commit::PreparedChange;
use crate::plan::Plan;
use crate::write::{rewrites_columns, write_remainder};

/// Which partition writes which part of the remainder.
#[derive(Message)]
pub(super) struct RemainderCuts {
    /// The least address of each partition after the first.
    #[prost(fixed64, repeated, tag = "1")]
    starts: Vec<u64>,
    /// Whole rows are spread over this many partitions, from the first on.
    #[prost(uint64, tag = "2")]
    row_partitions: u64,
}

impl RemainderCuts {
    pub(super) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::decode(bytes).map_err(|cause| Error::caused_by(ErrorKind::Internal, &cause))
    }

    pub(super) fn partitions(&self) -> usize {
        (self.starts.len() + 1).max(self.row_partitions as usize)
    }

    pub(super) fn of_update(&self, row: RowAddress) -> usize {
        self.starts.partition_point(|start| *start <= row.bits())
    }

    /// For the whole rows that this partition of the merge has left.
    pub(super) fn of_rows(&self, sender: usize) -> usize {
        sender % (self.row_partitions as usize).max(1)
    }
}

/// Cuts `rows` into runs of equal length.
fn even_starts(rows: &AddressSet, runs: usize) -> Vec<u64> {
    let length = rows.len().div_ceil(runs as u64).max(1);
    let (mut starts, mut next) = (Vec::new(), length);
    for (fragment, offsets) in rows.fragments() {
        while let Some(offset) = u32::try_from(next).ok().and_then(|at| offsets.select(at)) {
            starts.push(RowAddress::new(fragment, offset).bits());
            next += length;
        }
        next -= offsets.len();
    }
    starts
}

/// Cuts fragments, each given with its rows, into runs of about equal length.
fn fragment_starts(fragments: &[(u32, u64)], runs: usize) -> Vec<u64> {
    let runs = even_runs(fragments.to_vec(), runs, |(_, rows)| *rows as usize);
    let later = runs.iter().skip(1);
    later
        .map(|run| RowAddress::new(run[0].0, 0).bits())
        .collect()
}

impl Rounds {
    /// Writes a remainder that has updates of some rows, and `row_bytes` of whole rows.
    pub(super) async fn finish(
        &self,
        plan: &Arc<Plan>,
        held: HeldSize,
        updated: &AddressSet,
        row_bytes: u64,
    ) -> Result<Vec<PreparedChange>> {
        let (size, reader) = (self.driver.size, self.reader(plan));
        let in_place = !updated.is_empty() && rewrites_columns(plan, &reader, updated).await?;
        let (job, bytes, starts) = if in_place {
            let touched = updated
                .fragments()
                .map(|(id, _)| Ok((id, self.base.rows_in(id)?)));
            let touched = touched.collect::<Result<Vec<_>>>()?;
            let rows: u64 = touched.iter().map(|(_, rows)| rows).sum();
            let bytes = rows * reader.width(&plan.modified()) as u64;
            (
                PartitionJob::RewriteColumns,
                bytes,
                fragment_starts(&touched, size.tasks_for(bytes)),
            )
        } else {
            let width = reader.width(&plan.updated()) + reader.width(&plan.carried());
            let bytes = updated.len() * width as u64;
            (
                PartitionJob::MoveRows,
                bytes,
                even_starts(updated, size.tasks_for(bytes)),
            )
        };
        if size.driver_receives(held.bytes + bytes) {
            return Ok(vec![self.finish_on_driver(plan).await?]);
        }
        let cuts = RemainderCuts {
            starts,
            row_partitions: size.tasks_for(row_bytes) as u64,
        };
        let work = RoundWork::Finish {
            partitions: cuts.partitions(),
        };
        let writing = self.with(job, &self.base);
        let (results, _) = writing.run(work, vec![cuts.encode_to_vec()]).await?;
        Ok(results.into_iter().map(|result| result.change).collect())
    }

    async fn finish_on_driver(&self, plan: &Arc<Plan>) -> Result<PreparedChange> {
        let blocks = HeldBlocks::Remainder;
        let blocks = self.ask(RoundWork::Fetch { blocks }, Vec::new()).await?;
        let remainder = stream_of(blocks).map(|block| remainder_of(&block?));
        let writer = self.driver.call.execution.row_writer(&plan.snapshot);
        Ok(PreparedChange {
            base_version: self.base.version(),
            edit: write_remainder(plan, remainder.boxed(), writer).await?,
            ..PreparedChange::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moved_rows_are_cut_evenly_across_fragments() {
        let rows = AddressSet::from_iter([(1, (0..5).collect()), (4, (10..17).collect())]);
        let start = |fragment, offset| RowAddress::new(fragment, offset).bits();

        assert_eq!(even_starts(&rows, 3), [start(1, 4), start(4, 13)]);
        assert_eq!(even_starts(&rows, 1), [0; 0]);
        assert_eq!(even_starts(&rows, 99).len(), 11);
    }
}
