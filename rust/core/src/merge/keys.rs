//! Keys in the form in which both sides are compared.
//!
//! A batch of keys holds each row's hash, then the row's ordinal or address, then the key columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use datafusion::common::hash_utils::{RandomState, create_hashes};

use super::ordinals::RowSet;
use super::plan::Plan;
use super::words::Words;
use crate::align::canonical;
use crate::batch::{show, u64_values};
use crate::error::Result;
use crate::spill::Sorted;

pub(super) const HASH: usize = 0;
pub(super) const ROW: usize = 1;
pub(super) const FIRST_KEY: usize = 2;

pub(super) fn canonical_columns(batch: &RecordBatch, columns: &[usize]) -> Vec<ArrayRef> {
    columns
        .iter()
        .map(|&column| canonical(batch.column(column)))
        .collect()
}

/// The same in every process of one build, so that Spark's executors agree on it.
pub(super) fn hash(keys: &[ArrayRef], rows: usize) -> Result<Vec<u64>> {
    if let Some(words) = Words::of(keys) {
        let mut hashes = words.hashes();
        if let Some(nulls) = keys[0].nulls() {
            (!nulls.inner())
                .set_indices()
                .for_each(|row| hashes[row] = 0);
        }
        return Ok(hashes);
    }
    let mut hashes = vec![0; rows];
    create_hashes(
        keys,
        &RandomState::with_seed(0x6c61_6e63_656d_7267),
        &mut hashes,
    )?;
    Ok(hashes)
}

/// One row's key, for a message.
pub(super) fn show_key(plan: &Plan, keys: &[ArrayRef], row: usize) -> String {
    let parts = plan.keys.iter().zip(keys).map(|(&column, values)| {
        format!(
            "{} = {}",
            plan.layout.working[column].name(),
            show(values, row)
        )
    });
    format!("({})", parts.collect::<Vec<_>>().join(", "))
}

/// The keys of the source rows that can match, followed by their `latestBy` columns.
pub(super) struct SourceKeys {
    pub(super) store: Arc<Sorted>,
    /// The rows in each lane of the source, whether they can match or not.
    pub(super) lane_rows: Vec<u64>,
    /// Rows that gave way to another row of their key.
    pub(super) dropped: RowSet,
}

impl SourceKeys {
    pub(super) fn rows(&self) -> u64 {
        self.lane_rows.iter().sum()
    }

    /// The keys as numbers, in no order. `None` if they are of another kind, or not all in memory.
    pub(super) fn words(&self, plan: &Plan) -> Option<Vec<u64>> {
        let mut all = Vec::new();
        for batch in self.store.held()? {
            let words = Words::of(&batch.columns()[FIRST_KEY..][..plan.keys.len()])?;
            all.extend((0..words.len()).map(|row| words.get(row)));
        }
        Some(all)
    }

    pub(super) fn without_dropped(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let kept = u64_values(batch, ROW)
            .iter()
            .map(|ordinal| Some(!self.dropped.contains(*ordinal)));
        Ok(filter_record_batch(batch, &kept.collect::<BooleanArray>())?)
    }
}
