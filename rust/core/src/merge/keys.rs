//! Keys in the form in which both sides are compared.
//!
//! A batch of keys holds each row's hash, then the row's ordinal or address, then the key columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use datafusion::common::hash_utils::{RandomState, create_hashes};

use super::ordinals::RowSet;
use super::plan::Plan;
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

    pub(super) fn without_dropped(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let kept = u64_values(batch, ROW)
            .iter()
            .map(|ordinal| Some(!self.dropped.contains(*ordinal)));
        Ok(filter_record_batch(batch, &kept.collect::<BooleanArray>())?)
    }
}

/// A Bloom filter whose probe reads one word.
pub(super) struct HashFilter(Vec<u64>);

impl HashFilter {
    /// Small filters get more bits for each key, as long as they stay in the processor's cache.
    pub(super) fn new(keys: usize, most_bytes: usize) -> Self {
        let words = (keys / 4).max(keys.min(1 << 15)).max(512);
        Self(vec![0; words.min(most_bytes / 16).next_power_of_two()])
    }

    fn slot(&self, hash: u64) -> (usize, u64) {
        let bits = 1 << (hash & 63) | 1 << (hash >> 6 & 63) | 1 << (hash >> 12 & 63);
        ((hash >> 18) as usize & (self.0.len() - 1), bits)
    }

    /// Returns whether the hash may have been there already.
    pub(super) fn insert(&mut self, hash: u64) -> bool {
        let (word, bits) = self.slot(hash);
        let before = self.0[word];
        self.0[word] |= bits;
        before & bits == bits
    }

    pub(super) fn may_contain(&self, hash: u64) -> bool {
        let (word, bits) = self.slot(hash);
        self.0[word] & bits == bits
    }
}
