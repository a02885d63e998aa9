//! Brings the rows of each group of clauses together, in lanes.

use std::future::ready;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take_arrays;
use futures::channel::mpsc;
use futures::future::BoxFuture;
use futures::{FutureExt, SinkExt, StreamExt, TryStreamExt, stream};
use roaring::RoaringBitmap;

use super::clauses::Clauses;
use super::rows::ClauseBatch;
use crate::base::{
    AddressSet, BATCH_ROWS, BatchStream, Cursor, Ids, Lane, Memory, Ordinal, Resources, Result,
    RowAddress, RowId, Sorted, bail, even_runs, only_columns, sort,
};
use crate::matching::{
    HeldRows, MatchedRows, Matches, OrdinalPairs, PairBatch, Pairs, SourceKeys, SourceRows,
    in_scope,
};

/// The lanes of the three groups. A group without clauses or rows may have none.
pub(super) struct ClauseInputs {
    pub(super) not_matched: Vec<Lane<ClauseBatch>>,
    /// Ready once the lanes above have been read to their end.
    pub(super) matched: BoxFuture<'static, Result<Vec<Lane<ClauseBatch>>>>,
    pub(super) by_source: Vec<Lane<ClauseBatch>>,
}

pub(super) async fn clause_inputs(
    clauses: &Clauses,
    (keys, source): (&Arc<SourceKeys>, &SourceRows),
    Matches {
        pairs,
        matched,
        unmatched,
    }: Matches,
    resources: &Resources,
) -> Result<ClauseInputs> {
    let (plan, memory) = (&clauses.plan, resources.memory);
    let has_new =
        keys.rows() > matched.source.len() + keys.dropped.len() && !plan.not_matched.is_empty();
    let mut pairing = None;
    let matched_lanes = match (pairs, source) {
        _ if matched.pairs == 0 || plan.matched.is_empty() => ready(Ok(vec![])).boxed(),
        (Pairs::ByAddress(pairs), SourceRows::Held(held)) => ready(matched_rows(
            clauses,
            &pairs,
            matched.pairs,
            Some(held),
            memory,
        ))
        .boxed(),
        (Pairs::ByOrdinal(pairs), _) => {
            let (sender, with_values) = mpsc::channel(memory.lanes);
            pairing = Some((pairs, sender));
            let sorted = sort(
                with_values.map(Ok).boxed(),
                memory.sort() * 2,
                resources.clone(),
            );
            let (clauses, count) = (clauses.clone(), matched.pairs);
            let sorted = resources.tasks.spawn(sorted);
            async move { matched_rows(&clauses, &sorted.await?, count, None, memory) }.boxed()
        }
        (Pairs::ByAddress(_), _) => bail!(Internal, "the pairs are not in the source's order"),
    };
    let lanes = match has_new || pairing.is_some() {
        true => source.lanes(plan, memory).await?,
        false => vec![],
    };
    let lanes = lanes.into_iter().enumerate().map(|(number, lane)| {
        let pairing = pairing.as_ref().map(|(pairs, output)| Pairing {
            pairs: Cursor::new(pairs.stream(Ordinal::range_of(number), memory.backlog() / 2)),
            columns: plan.aligned_for_matches(),
            output: output.clone(),
        });
        new_rows(number, lane, keys, &matched, pairing)
    });
    Ok(ClauseInputs {
        not_matched: lanes.collect(),
        matched: matched_lanes,
        by_source: if plan.by_source.is_empty() {
            vec![]
        } else {
            unmatched_rows(clauses, unmatched, memory)
        },
    })
}

/// Puts the values of matched source rows beside their pairs, when the source is not in memory.
struct Pairing {
    /// The pairs of one lane of the source.
    pairs: Cursor<OrdinalPairs>,
    /// The aligned columns whose values they need.
    columns: Vec<usize>,
    output: mpsc::Sender<PairBatch>,
}

impl Pairing {
    /// `first` is the batch's first row.
    async fn pair(&mut self, first: Ordinal, batch: &RecordBatch) -> Result<()> {
        let end = Ordinal::new(first.lane(), first.row() + batch.num_rows() as u64);
        let batch = only_columns(batch, &self.columns)?;
        while let Some(pairs) = self.pairs.next_below(end.bits()).await? {
            let (ordinals, addresses) = (pairs.ordinals(), pairs.addresses());
            // A row that matches many table rows is repeated, so it goes a batch's worth at a time.
            for start in (0..ordinals.len()).step_by(batch.num_rows()) {
                let count = batch.num_rows().min(ordinals.len() - start);
                let ordinals = ordinals.slice(start, count);
                let rows = UInt32Array::from_iter_values(
                    ordinals.iter().map(|own| (own.row() - first.row()) as u32),
                );
                let values = take_arrays(batch.columns(), &rows, None)?;
                let pairs = PairBatch::new(&addresses.slice(start, count), &ordinals, values)?;
                // A sort that has ended reports its own failure.
                _ = self.output.send(pairs).await;
            }
        }
        Ok(())
    }
}

/// The rows of the source's lane of this `number` that are neither matched nor dropped.
fn new_rows(
    number: usize,
    lane: BatchStream,
    keys: &Arc<SourceKeys>,
    matched: &Arc<MatchedRows>,
    pairing: Option<Pairing>,
) -> Lane<ClauseBatch> {
    let start = (lane, pairing, (Arc::clone(keys), Arc::clone(matched)), 0);
    let rows = stream::try_unfold(
        start,
        move |(mut lane, mut pairing, sets, first)| async move {
            let Some(batch) = lane.try_next().await? else {
                return Ok(None);
            };
            if let Some(pairing) = &mut pairing {
                pairing.pair(Ordinal::new(number, first), &batch).await?;
            }
            let (end, (keys, matched)) = (first + batch.num_rows() as u64, &sets);
            let ordinals: Ids<_> = (first..end).map(|row| Ordinal::new(number, row)).collect();
            let is_new = BooleanBuffer::collect_bool(batch.num_rows(), |row| {
                !matched.source.contains(ordinals.get(row))
                    && !keys.dropped.contains(ordinals.get(row))
            });
            let new = ClauseBatch::new(Some((ordinals, batch)), None)
                .filter(&BooleanArray::new(is_new, None))?;
            Ok(Some((new, (lane, pairing, sets, end))))
        },
    );
    rows.boxed()
}

/// The `count` pairs, which bring the source's values unless those are `held`.
fn matched_rows(
    clauses: &Clauses,
    pairs: &Arc<Sorted<PairBatch>>,
    count: u64,
    held: Option<&Arc<HeldRows>>,
    memory: Memory,
) -> Result<Vec<Lane<ClauseBatch>>> {
    let held = held.map(|held| held.only(&clauses.plan.aligned_for_matches()));
    let held = held.transpose()?;
    let most_rows = held
        .as_ref()
        .map_or(usize::MAX, |held| held.rows_within(memory.batch()));
    let lanes =
        clauses
            .reader
            .lanes_by_address(pairs, count, &clauses.plan.read_by_clauses(), most_rows);
    let lanes = lanes.into_iter().map(|lane| {
        let held = held.clone();
        let rows = lane.map(move |pairs| {
            let pairs = pairs?;
            let values = match &held {
                Some(held) => held.pick(&pairs.ordinals())?,
                None => pairs.values()?,
            };
            Ok(ClauseBatch::new(
                Some((pairs.ordinals(), values)),
                Some(pairs.addresses()),
            ))
        });
        rows.boxed()
    });
    Ok(lanes.collect())
}

/// Those of the `candidates` that are live and in scope.
fn unmatched_rows(
    clauses: &Clauses,
    candidates: AddressSet,
    memory: Memory,
) -> Vec<Lane<ClauseBatch>> {
    let fragments = candidates.into_fragments().collect();
    let lanes = even_runs(fragments, memory.lanes, |(_, offsets)| {
        offsets.len() as usize
    });
    let lanes = lanes.into_iter().map(|fragments| {
        let clauses = clauses.clone();
        let rows = stream::iter(fragments).then(move |(fragment, offsets)| {
            unmatched_in_fragment(clauses.clone(), fragment, offsets)
        });
        rows.try_flatten().boxed()
    });
    lanes.collect()
}

async fn unmatched_in_fragment(
    clauses: Clauses,
    fragment: u32,
    offsets: RoaringBitmap,
) -> Result<Lane<ClauseBatch>> {
    let live = offsets
        - clauses
            .reader
            .snapshot
            .deleted_rows(fragment)
            .await?
            .to_bitmap();
    let (reader, columns) = (Arc::clone(&clauses.reader), clauses.plan.read_by_clauses());
    let mut live = live
        .into_iter()
        .map(move |offset| RowAddress::new(fragment, offset));
    let batches = std::iter::from_fn(move || {
        let batch: Ids<_> = live.by_ref().take(BATCH_ROWS).collect();
        (batch.len() > 0).then_some(batch)
    });
    let parts = stream::iter(batches).flat_map(move |batch| {
        let parts = reader.fitting(batch.clone(), &columns, usize::MAX);
        parts.map_ok(move |part| batch.slice(part.start, part.len()))
    });
    let rows = parts.and_then(move |addresses| {
        let Clauses { plan, reader, .. } = clauses.clone();
        async move {
            // A statement's predicate has chosen these rows already, if it reads any column.
            let inside = match plan.spec.statement.is_some() && !plan.scope_columns().is_empty() {
                true => None,
                false => in_scope(&plan, &reader, &addresses).await?,
            };
            let rows = ClauseBatch::new(None, Some(addresses));
            match inside {
                Some(inside) => rows.filter(&inside),
                None => Ok(rows),
            }
        }
    });
    Ok(rows.boxed())
}
