//! Source rows that share a key.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::row::{RowConverter, Rows, SortField};
use hashbrown::hash_map::Entry;
use hashbrown::{HashMap, HashSet};

use super::bloom::HashFilter;
use super::keys::{FIRST_KEY, HASH, ROW, SourceKeys, show_key};
use super::ordinals::RowSet;
use super::plan::Plan;
use super::spec::DuplicateKeys;
use crate::batch::{concat, u64_values};
use crate::error::{Error, Result, error};
use crate::memory::Memory;
use crate::spill::Sorted;

pub(super) fn duplicate_key(plan: &Plan, keys: &[ArrayRef], row: usize) -> Error {
    error!(
        DuplicateKey,
        "more than one source row with the key {} would act; choose one with duplicateKeys or latestBy",
        show_key(plan, keys, row)
    )
}

/// Marks all but one row of each key as dropped.
pub(super) async fn drop_all_but_one(plan: &Plan, keys: &SourceKeys, memory: Memory) -> Result<()> {
    let first_wins =
        plan.latest_by.is_empty() && plan.spec.duplicate_keys() == DuplicateKeys::KeepFirst;
    each_suspects(&keys.store, memory, |batch| {
        let (key_columns, rank_columns) = batch.columns()[FIRST_KEY..].split_at(plan.keys.len());
        let ordinals = u64_values(batch, ROW);
        let ranks = comparable(&[rank_columns, &[Arc::clone(batch.column(ROW))]].concat())?;
        let key_rows = comparable(key_columns)?;
        let mut winners = HashMap::new();
        for (row, key) in key_rows.iter().enumerate() {
            match winners.entry(key) {
                Entry::Vacant(entry) => drop(entry.insert(row)),
                Entry::Occupied(mut entry) => {
                    let wins = (ranks.row(row) > ranks.row(*entry.get())) != first_wins;
                    keys.dropped
                        .insert_all(&[ordinals[if wins { entry.insert(row) } else { row }]]);
                }
            }
        }
        Ok(())
    })
    .await
}

/// Fails if two of the `acting` rows, or of all rows, share a key.
pub(super) async fn refuse(
    plan: &Plan,
    keys: &SourceKeys,
    acting: Option<&RowSet>,
    memory: Memory,
) -> Result<()> {
    each_suspects(&keys.store, memory, |batch| {
        let key_columns = &batch.columns()[FIRST_KEY..FIRST_KEY + plan.keys.len()];
        let key_rows = comparable(key_columns)?;
        let mut seen = HashSet::new();
        let mut rows = key_rows.iter().zip(u64_values(batch, ROW));
        match rows.position(|(key, ordinal)| {
            acting.is_none_or(|acting| acting.contains(*ordinal)) && !seen.insert(key)
        }) {
            Some(row) => Err(duplicate_key(plan, key_columns, row)),
            None => Ok(()),
        }
    })
    .await
}

/// Rows that compare as their columns do, with NULL least.
fn comparable(columns: &[ArrayRef]) -> Result<Rows> {
    let fields = columns
        .iter()
        .map(|column| SortField::new(column.data_type().clone()));
    let converter = RowConverter::new(fields.collect())
        .map_err(|cause| error!(InvalidInput, "cannot order by a column: {cause}"))?;
    Ok(converter.convert_columns(columns)?)
}

/// Visits batches that together hold every repeated key, each key in one batch, and few other rows.
async fn each_suspects(
    store: &Sorted,
    memory: Memory,
    mut visit: impl FnMut(&RecordBatch) -> Result<()>,
) -> Result<()> {
    for range in store.ranges(Sorted::ALL, memory.keys() / 2) {
        let batches = store.load(&range)?;
        let rows = batches.iter().map(RecordBatch::num_rows).sum();
        let mut seen = HashFilter::new(rows, usize::MAX);
        let hashes = batches.iter().flat_map(|batch| u64_values(batch, HASH));
        let again: Vec<u64> = hashes.copied().filter(|hash| seen.insert(*hash)).collect();
        if !again.is_empty() {
            let mut suspected = HashFilter::new(again.len() * 4, memory.sort());
            again.iter().for_each(|hash| _ = suspected.insert(*hash));
            let suspects = batches.iter().map(|batch| {
                take_record_batch(
                    batch,
                    &UInt32Array::from(suspected.select(u64_values(batch, HASH).iter().copied())),
                )
            });
            concat(&suspects.collect::<Result<Vec<_>, _>>()?)?
                .iter()
                .try_for_each(&mut visit)?;
        }
        tokio::task::yield_now().await;
    }
    Ok(())
}
