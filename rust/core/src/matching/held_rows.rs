//! The source's rows, when they fit in memory.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;

use crate::base::{
    BatchStream, Ids, Ordinal, Result, gather, only_columns, rows_within, stream_of,
};

/// Rows in memory, to be picked by ordinal.
pub(crate) struct HeldRows {
    batches: Vec<RecordBatch>,
    lanes: Vec<HeldLane>,
}

/// Where the rows of one lane lie among the batches.
#[derive(Clone)]
struct HeldLane {
    batches: Range<usize>,
    /// The row at which each of its batches starts, and then its end.
    starts: Vec<u64>,
    /// Which of them has the first of every [`ROWS_PER_MARK`] rows.
    marks: Vec<u32>,
}

const ROWS_PER_MARK: u64 = 256;

impl HeldRows {
    pub(super) fn new(read: impl Iterator<Item = Vec<RecordBatch>>) -> Arc<Self> {
        let (mut batches, mut lanes) = (Vec::new(), Vec::new());
        for lane in read {
            let (mut starts, mut marks, mut end) = (vec![0], Vec::new(), 0);
            for (batch, number) in lane.iter().zip(0..) {
                end += batch.num_rows() as u64;
                starts.push(end);
                marks.resize(end.div_ceil(ROWS_PER_MARK) as usize, number);
            }
            lanes.push(HeldLane {
                batches: batches.len()..batches.len() + lane.len(),
                starts,
                marks,
            });
            batches.extend(lane);
        }
        Arc::new(Self { batches, lanes })
    }

    pub(super) fn lanes(&self) -> Vec<BatchStream> {
        let lanes = self
            .lanes
            .iter()
            .map(|lane| &self.batches[lane.batches.clone()]);
        lanes.map(|batches| stream_of(batches.to_vec())).collect()
    }

    /// The same rows, with values in only these ascending `columns`.
    pub(crate) fn only(&self, columns: &[usize]) -> Result<Arc<Self>> {
        let batches = self
            .batches
            .iter()
            .map(|batch| only_columns(batch, columns));
        Ok(Arc::new(Self {
            batches: batches.collect::<Result<_>>()?,
            lanes: self.lanes.clone(),
        }))
    }

    /// How many of the rows fit in `bytes`, whichever are picked.
    pub(crate) fn rows_within(&self, bytes: usize) -> usize {
        rows_within(&self.batches, bytes)
    }

    pub(crate) fn pick(&self, ordinals: &Ids<Ordinal>) -> Result<RecordBatch> {
        let picks = ordinals.iter().map(|ordinal| {
            let (lane, row) = (&self.lanes[ordinal.lane()], ordinal.row());
            let mut batch = lane.marks[(row / ROWS_PER_MARK) as usize] as usize;
            while lane.starts[batch + 1] <= row {
                batch += 1;
            }
            (
                lane.batches.start + batch,
                (row - lane.starts[batch]) as usize,
            )
        });
        gather(&self.batches, &picks.collect::<Vec<_>>())
    }
}
