//! Source rows that share a key.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::row::{RowConverter, Rows, SortField};
use futures::{StreamExt, TryStreamExt, stream};
use hashbrown::hash_map::Entry;
use hashbrown::{HashMap, HashSet};

use super::bloom::HashFilter;
use super::keys::{KeyBatch, SourceKeys};
use crate::base::{
    ALL_KEYS, Error, Lane, Memory, Ordinal, OrdinalSet, Result, Sortable, concat, error,
};
use crate::plan::{DuplicateKeys, Plan};

/// The error for two source rows with the key of this `row`.
pub(crate) fn duplicate_key(plan: &Plan, keys: &[ArrayRef], row: usize) -> Error {
    if plan.spec.repeated_matches.is_some() {
        let key = match plan.addressed {
            Some(_) => String::new(),
            None => format!(" with the key {}", plan.show_key(keys, row)),
        };
        return error!(
            DuplicateKey,
            "more than one source row matches a table row{key}; leave one of them in the source"
        );
    }
    error!(
        DuplicateKey,
        "more than one source row with the key {} would act; choose one with duplicateKeys or latestBy",
        plan.show_key(keys, row)
    )
}

impl SourceKeys {
    /// The same keys, with all but one row of each dropped if the plan chooses among them.
    pub(crate) async fn deduplicated(mut self, plan: &Plan, memory: Memory) -> Result<Self> {
        if !plan.spec.drops_duplicates() {
            return Ok(self);
        }
        let first_wins =
            plan.latest_by.is_empty() && plan.spec.duplicate_keys() == DuplicateKeys::KeepFirst;
        let ranks = |batch: &KeyBatch<Ordinal>| Ok(batch.ranks()[..plan.latest_by.len()].to_vec());
        self.dropped = self.losers(ranks, first_wins, memory).await?;
        Ok(self)
    }

    /// All rows but the one of each key that is greatest, or else `least`, by some `ranks` and then by its ordinal.
    pub(super) async fn losers(
        &self,
        ranks: impl Fn(&KeyBatch<Ordinal>) -> Result<Vec<ArrayRef>>,
        least: bool,
        memory: Memory,
    ) -> Result<OrdinalSet> {
        let mut losers = OrdinalSet::new(&self.lane_rows);
        let mut suspects = Suspects::new(self, memory);
        while let Some(batch) = suspects.next(|row| !losers.contains(row)).await? {
            let (ordinals, keys) = (batch.ids(), comparable(batch.keys())?);
            let ranks = comparable(&[ranks(&batch)?, vec![ordinals.to_column()]].concat())?;
            let mut winners = HashMap::new();
            for (row, key) in keys.iter().enumerate() {
                match winners.entry(key) {
                    Entry::Vacant(entry) => drop(entry.insert(row)),
                    Entry::Occupied(mut entry) => {
                        let wins = (ranks.row(row) > ranks.row(*entry.get())) != least;
                        losers.insert(ordinals.get(if wins { entry.insert(row) } else { row }));
                    }
                }
            }
        }
        Ok(losers)
    }

    /// The error that names a key which two of the rows that `count` share, if there is one.
    pub(crate) async fn find_duplicate(
        &self,
        plan: &Plan,
        count: impl Fn(Ordinal) -> bool + Sync,
        memory: Memory,
    ) -> Result<Option<Error>> {
        let mut suspects = Suspects::new(self, memory);
        while let Some(batch) = suspects.next(&count).await? {
            let (ordinals, keys) = (batch.ids(), comparable(batch.keys())?);
            let mut seen = HashSet::new();
            let repeats = |&row: &usize| count(ordinals.get(row)) && !seen.insert(keys.row(row));
            if let Some(row) = (0..batch.len()).find(repeats) {
                return Ok(Some(duplicate_key(plan, batch.keys(), row)));
            }
        }
        Ok(None)
    }
}

/// Reads the rows whose key may be repeated, and few others.
pub(super) struct Suspects {
    /// Each with the number of its range of hashes. A range has several if one key overfills it.
    parts: Lane<(usize, Vec<KeyBatch<Ordinal>>)>,
    /// The rows of the last range so far.
    earlier: (usize, Vec<KeyBatch<Ordinal>>),
    memory: Memory,
}

impl Suspects {
    pub(super) fn new(keys: &SourceKeys, memory: Memory) -> Self {
        let sorted = Arc::clone(&keys.sorted);
        let ranges = stream::iter(sorted.ranges(ALL_KEYS, memory.keys() / 2)).enumerate();
        let parts = ranges.flat_map(move |(number, range)| {
            let parts = sorted.parts(range, memory.keys());
            parts.map_ok(move |part| (number, part))
        });
        Self {
            parts: parts.boxed(),
            earlier: Default::default(),
            memory,
        }
    }

    /// More rows, together with all earlier ones of their keys that still `matter`.
    pub(super) async fn next(
        &mut self,
        matter: impl Fn(Ordinal) -> bool,
    ) -> Result<Option<KeyBatch<Ordinal>>> {
        while let Some((range, mut batches)) = self.parts.try_next().await? {
            let (last_range, earlier) = std::mem::take(&mut self.earlier);
            for batch in earlier.into_iter().filter(|_| range == last_range) {
                batches.push(batch.retain(&matter)?);
            }
            batches.retain(|batch| batch.len() > 0);
            self.earlier = (range, batches.clone());
            if let Some(suspects) = with_repeated_hashes(batches, self.memory)? {
                return Ok(Some(suspects));
            }
        }
        Ok(None)
    }
}

/// The rows whose hash may occur more than once.
fn with_repeated_hashes(
    batches: Vec<KeyBatch<Ordinal>>,
    memory: Memory,
) -> Result<Option<KeyBatch<Ordinal>>> {
    let mut seen = HashFilter::new(batches.iter().map(KeyBatch::len).sum(), usize::MAX);
    let hashes = batches.iter().flat_map(KeyBatch::hashes);
    let again: Vec<u64> = hashes.copied().filter(|hash| seen.insert(*hash)).collect();
    if again.is_empty() {
        return Ok(None);
    }
    let mut suspected = HashFilter::new(again.len() * 4, memory.sort());
    again.iter().for_each(|hash| _ = suspected.insert(*hash));
    let suspects = batches.into_iter().map(|batch| {
        let rows = UInt32Array::from(suspected.select(batch.hashes().iter().copied()));
        take_record_batch(&batch.into_batch(), &rows)
    });
    Ok(concat(&suspects.collect::<Result<Vec<_>, _>>()?)?.map(KeyBatch::from_batch))
}

/// Rows that compare as their columns do, with NULL least.
pub(super) fn comparable(columns: &[ArrayRef]) -> Result<Rows> {
    let fields = columns
        .iter()
        .map(|column| SortField::new(column.data_type().clone()));
    let converter = RowConverter::new(fields.collect())
        .map_err(|cause| error!(InvalidInput, "cannot order by a column: {cause}"))?;
    Ok(converter.convert_columns(columns)?)
}
