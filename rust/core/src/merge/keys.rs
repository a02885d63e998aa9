//! Keys in the form in which both sides are compared.
//!
//! A batch of keys holds each row's hash, then the row's ordinal or address, then the key columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::buffer::ScalarBuffer;
use arrow::compute::filter_record_batch;
use arrow::datatypes::DataType;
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

/// The commonest kind of key: one column of 32 or 64 bits, which is hashed in a single step.
enum Words {
    Narrow(ScalarBuffer<u32>),
    Wide(ScalarBuffer<u64>),
}

impl Words {
    fn of(keys: &[ArrayRef]) -> Option<Self> {
        let [key] = keys else { return None };
        // An interval of 64 bits is aligned to only 32.
        let width = key
            .data_type()
            .primitive_width()
            .filter(|_| !matches!(key.data_type(), DataType::Interval(_)))?;
        let data = key.to_data();
        let (values, start, rows) = (data.buffers()[0].clone(), data.offset(), data.len());
        match width {
            4 => Some(Self::Narrow(ScalarBuffer::new(values, start, rows))),
            8 => Some(Self::Wide(ScalarBuffer::new(values, start, rows))),
            _ => None,
        }
    }
}

#[inline]
fn mix(value: u64) -> u64 {
    let product = u128::from(value ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

/// The same in every process of one build, so that Spark's executors agree on it.
pub(super) fn hash(keys: &[ArrayRef], rows: usize) -> Result<Vec<u64>> {
    if let Some(words) = Words::of(keys) {
        let mut hashes: Vec<_> = match &words {
            Words::Narrow(values) => values.iter().map(|value| mix(u64::from(*value))).collect(),
            Words::Wide(values) => values.iter().map(|value| mix(*value)).collect(),
        };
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

    pub(super) fn without_dropped(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let kept = u64_values(batch, ROW)
            .iter()
            .map(|ordinal| Some(!self.dropped.contains(*ordinal)));
        Ok(filter_record_batch(batch, &kept.collect::<BooleanArray>())?)
    }
}

/// Words with three bits set. Looking one up is cheaper than making it.
static PATTERNS: [u64; 4096] = {
    let (mut patterns, mut i) = ([0; 4096], 0);
    while i < patterns.len() {
        let random = (i as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        patterns[i] = 1 << (i % 64) | 1 << (i / 64) | 1 << (random >> 58);
        i += 1;
    }
    patterns
};

/// A Bloom filter whose probe reads one word.
pub(super) struct HashFilter(Vec<u64>);

impl HashFilter {
    /// Small filters get more bits for each key, as long as they stay in the processor's cache.
    pub(super) fn new(keys: usize, most_bytes: usize) -> Self {
        let words = (keys / 4).max(keys.min(1 << 15)).max(1024);
        Self(vec![0; words.min(most_bytes / 16).next_power_of_two()])
    }

    #[inline]
    fn slot(words: &[u64], hash: u64) -> (usize, u64) {
        (
            hash as usize & (words.len() - 1),
            PATTERNS[(hash >> 32) as usize % PATTERNS.len()],
        )
    }

    /// Returns whether the hash may have been there already.
    pub(super) fn insert(&mut self, hash: u64) -> bool {
        let (word, bits) = Self::slot(&self.0, hash);
        let before = self.0[word];
        self.0[word] |= bits;
        before & bits == bits
    }

    /// The positions of the hashes that may have been inserted.
    pub(super) fn select(&self, hashes: impl Iterator<Item = u64>) -> Vec<u32> {
        let (words, mut kept) = (self.0.as_slice(), Vec::new());
        assert!(
            !words.is_empty(),
            "lets the compiler drop the bounds check below"
        );
        for (row, hash) in hashes.enumerate() {
            let (word, bits) = Self::slot(words, hash);
            if !words[word] & bits == 0 {
                kept.push(row as u32);
            }
        }
        kept
    }

    /// The rows whose key may have been inserted. Every target key passes through here.
    pub(super) fn select_keys(&self, keys: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        Ok(
            match Words::of(keys).filter(|_| keys[0].null_count() == 0) {
                Some(Words::Narrow(values)) => {
                    self.select(values.iter().map(|value| mix(u64::from(*value))))
                }
                Some(Words::Wide(values)) => self.select(values.iter().map(|value| mix(*value))),
                None => self.select(hash(keys, rows)?.into_iter()),
            },
        )
    }
}
