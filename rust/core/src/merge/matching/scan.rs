//! Scans the target's keys, and drops the rows that cannot match before the join sees them.

use std::sync::{Arc, Mutex};

use arrow::array::{BooleanArray, RecordBatch, UInt32Array};
use arrow::compute::{filter_record_batch, take_arrays};
use futures::{StreamExt, TryStreamExt, stream};

use super::narrow::Piece;
use super::prefilter::Prefilter;
use super::summaries::SummaryKey;
use super::summary::Summarizer;
use crate::batch::{BatchStream, lazily, u64_column, u64_values, unnamed};
use crate::call::{Call, lock};
use crate::error::Result;
use crate::merge::keys::{ROW, canonical_columns, hash};
use crate::merge::plan::{Plan, target_columns};
use crate::table::{Table, TableReader, address};

/// Pieces that one lane reads at once when it would otherwise mostly wait: on an object store, or
/// for few rows. Large local pieces go one by one, which takes less memory.
const PIECES_AT_ONCE: usize = 4;
const FEW_ROWS: u64 = 16 * 1024;

/// Yields batches of keys for the live rows in scope. Lanes take pieces from one queue.
pub(in crate::merge) struct TargetScan {
    pub(in crate::merge) call: Arc<Call>,
    pub(in crate::merge) table: Table,
    pub(in crate::merge) plan: Arc<Plan>,
    pub(in crate::merge) reader: Arc<TableReader>,
    pub(in crate::merge) filter: Option<Prefilter>,
    pub(in crate::merge) queue: Mutex<std::vec::IntoIter<Piece>>,
}

/// How far the scan of a piece has come.
struct Position {
    piece: Piece,
    /// For each range, the rows in the ranges before it.
    before: Vec<u64>,
    rows_done: u64,
    summary: Option<(SummaryKey, Summarizer)>,
}

impl Position {
    fn offset(&self, row: u32) -> u32 {
        let row = self.rows_done + u64::from(row);
        let range = self.before.partition_point(|before| *before <= row) - 1;
        (self.piece.ranges[range].start + row - self.before[range]) as u32
    }
}

impl TargetScan {
    pub(in crate::merge) fn lane(self: &Arc<Self>) -> BatchStream {
        let (queued, scan) = (Arc::clone(self), Arc::clone(self));
        let pieces = stream::iter(std::iter::from_fn(move || lock(&queued.queue).next()));
        let all_small = lock(&self.queue)
            .as_slice()
            .iter()
            .all(|piece| piece.rows() < FEW_ROWS);
        let at_once = if all_small || self.reader.is_remote() {
            PIECES_AT_ONCE
        } else {
            1
        };
        pieces
            .flat_map_unordered(at_once, move |piece| lazily(Arc::clone(&scan).piece(piece)))
            .boxed()
    }

    async fn piece(self: Arc<Self>, mut piece: Piece) -> Result<BatchStream> {
        let batch_rows = self
            .reader
            .batch_rows(&self.plan.keys)
            .max(self.call.settings.memory.batch() >> 8);
        let batches = self
            .reader
            .scan(
                piece.fragment,
                piece.ranges.clone(),
                &self.plan.keys,
                batch_rows,
            )
            .await?;
        let before = piece
            .ranges
            .iter()
            .scan(0, |rows, range| {
                Some(std::mem::replace(rows, *rows + range.end - range.start))
            })
            .collect();
        let summary = piece
            .summarize
            .take()
            .map(|key| (key, Summarizer::new(piece.rows() as usize)));
        let position = Position {
            piece,
            before,
            rows_done: 0,
            summary,
        };
        let keys = stream::try_unfold(
            (self, batches, position),
            |(scan, mut batches, mut position)| async move {
                while let Some(batch) = batches.try_next().await? {
                    if let Some(keys) = scan.sift(&batch, &mut position).await? {
                        return Ok(Some((keys, (scan, batches, position))));
                    }
                }
                if let Some((key, summarizer)) = position.summary {
                    scan.table.summaries().insert(key, summarizer.finish());
                }
                Ok(None)
            },
        );
        Ok(keys.boxed())
    }

    /// The cheapest test comes first, so that deletions and the scope are read for few rows.
    async fn sift(
        &self,
        batch: &RecordBatch,
        position: &mut Position,
    ) -> Result<Option<RecordBatch>> {
        let rows = batch.num_rows();
        self.call.rows_scanned.add(rows);
        let keys = canonical_columns(batch, &(0..batch.num_columns()).collect::<Vec<_>>());
        if let Some((_, summarizer)) = &mut position.summary {
            summarizer.add(&keys, rows)?;
        }
        let mut kept = match &self.filter {
            Some(filter) => filter.select(&keys, rows)?,
            None => (0..rows as u32).collect(),
        };
        let fragment = position.piece.fragment;
        if !kept.is_empty() {
            let deleted = self.reader.deletions(fragment).await?;
            if !deleted.is_empty() {
                kept.retain(|row| !deleted.contains(position.offset(*row)));
            }
        }
        let addresses = u64_column(
            kept.iter()
                .map(|row| address(fragment, position.offset(*row)))
                .collect::<Vec<_>>(),
        );
        position.rows_done += rows as u64;
        if kept.is_empty() {
            return Ok(None);
        }
        let count = kept.len();
        let keys = if count < rows {
            take_arrays(&keys, &UInt32Array::from(kept), None)?
        } else {
            keys
        };
        let keys = unnamed(
            [vec![u64_column(hash(&keys, count)?), addresses], keys].concat(),
            count,
        )?;
        Ok(Some(
            match in_scope(&self.plan, &self.reader, u64_values(&keys, ROW)).await? {
                Some(inside) => filter_record_batch(&keys, &inside)?,
                None => keys,
            },
        ))
    }
}

/// Which of these rows lie in the merge's scope, if it has one.
pub(in crate::merge) async fn in_scope(
    plan: &Plan,
    reader: &Arc<TableReader>,
    addresses: &[u64],
) -> Result<Option<BooleanArray>> {
    let Some(scope) = &plan.scope else {
        return Ok(None);
    };
    let values = reader.fetch(addresses, &target_columns(scope)).await?;
    scope
        .holds(values.columns().to_vec(), addresses.len())
        .map(Some)
}
