//! Feeds the three groups of rows to the decider, in parallel lanes.
//!
//! Table rows go in address order, so that each fragment is read front to back.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch, UInt32Array, UInt64Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take_arrays;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use roaring::RoaringBitmap;

use super::decide::Decider;
use super::keys::SourceKeys;
use super::matching::Matches;
use super::matching::scan::in_scope;
use super::ordinals::ordinal;
use super::read::HeldRows;
use super::rows::Rows;
use crate::batch::{BatchStream, Cursor, even_runs, u64_values, unnamed};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::spill::{Sorted, Sorter};
use crate::table::{Addresses, TableReader, address};

/// Fewer table rows than this are not worth a lane of their own.
const ROWS_PER_LANE: u64 = 4096;

/// Sorted rows in lanes, in batches whose `columns` of the target fit in memory too.
pub(super) fn by_address(
    call: &Call,
    sorted: &Arc<Sorted>,
    rows: u64,
    reader: &Arc<TableReader>,
    columns: &[usize],
    most_rows: usize,
) -> Vec<BatchStream> {
    let lanes = ((rows / ROWS_PER_LANE) as usize).clamp(1, call.settings.parallelism);
    let ranges = sorted.even_ranges(lanes).into_iter().map(|range| {
        let (reader, columns) = (Arc::clone(reader), columns.to_vec());
        let batches = sorted
            .stream(range, call.settings.memory.backlog())
            .map_ok(move |batch| {
                let (reader, columns, mut start) = (Arc::clone(&reader), columns.clone(), 0);
                stream::iter(std::iter::from_fn(move || {
                    let rows = reader
                        .batch_rows(&columns)
                        .min(most_rows)
                        .min(batch.num_rows() - start);
                    start += rows;
                    (rows > 0).then(|| Ok(batch.slice(start - rows, rows)))
                }))
            });
        batches.try_flatten().boxed()
    });
    ranges.collect()
}

fn decided(decider: &Arc<Decider>, rows: BoxStream<'static, Result<Rows>>) -> BatchStream {
    let decider = Arc::clone(decider);
    let batches = rows.and_then(move |rows| {
        let decider = Arc::clone(&decider);
        async move {
            tokio::task::yield_now().await;
            decider.decide(rows).await
        }
    });
    batches.try_flatten().boxed()
}

/// Puts the values of matched source rows beside their addresses, when the source is not in memory.
pub(super) struct Pairing {
    /// The lane's pairs, by ordinal.
    pub(super) pairs: Cursor,
    pub(super) output: Arc<Sorter>,
}

impl Pairing {
    async fn pair(&mut self, first: u64, batch: &RecordBatch) -> Result<()> {
        while let Some(pairs) = self
            .pairs
            .next_below(first + batch.num_rows() as u64)
            .await?
        {
            // A row that matches many table rows is repeated, so it goes a batch's worth at a time.
            for start in (0..pairs.num_rows()).step_by(batch.num_rows()) {
                let pairs = pairs.slice(start, batch.num_rows().min(pairs.num_rows() - start));
                let rows = UInt32Array::from_iter_values(
                    u64_values(&pairs, 0)
                        .iter()
                        .map(|ordinal| (ordinal - first) as u32),
                );
                let leading = vec![Arc::clone(pairs.column(1)), Arc::clone(pairs.column(0))];
                self.output.push(unnamed(
                    [leading, take_arrays(batch.columns(), &rows, None)?].concat(),
                    rows.len(),
                )?)?;
            }
        }
        Ok(())
    }
}

/// The inserts of one lane of the source.
pub(super) fn not_matched(
    decider: &Arc<Decider>,
    (number, lane): (usize, BatchStream),
    keys: &Arc<SourceKeys>,
    matches: &Matches,
    pairing: Option<Pairing>,
) -> BatchStream {
    let sets = (Arc::clone(keys), Arc::clone(&matches.source_rows));
    let rows = stream::try_unfold(
        (lane, pairing, sets, ordinal(number, 0)),
        |(mut lane, mut pairing, sets, first)| async move {
            let Some(batch) = lane.try_next().await? else {
                return Ok(None);
            };
            if let Some(pairing) = &mut pairing {
                pairing.pair(first, &batch).await?;
            }
            let (end, (keys, matched)) = (first + batch.num_rows() as u64, &sets);
            let new = BooleanBuffer::collect_bool(batch.num_rows(), |row| {
                !matched.contains(first + row as u64) && !keys.dropped.contains(first + row as u64)
            });
            let all = Rows {
                source: Some((UInt64Array::from_iter_values(first..end), batch)),
                ..Rows::default()
            };
            Ok(Some((
                all.filter(&BooleanArray::new(new, None))?,
                (lane, pairing, sets, end),
            )))
        },
    );
    decided(decider, rows.boxed())
}

/// The updates of matched rows. `pairs` holds addresses and ordinals, and the source's values
/// unless those are `held`.
pub(super) fn matched(
    call: &Call,
    decider: &Arc<Decider>,
    pairs: &Arc<Sorted>,
    count: u64,
    held: Option<&Arc<HeldRows>>,
) -> Vec<BatchStream> {
    let most_rows = held.map_or(usize::MAX, |held| {
        held.rows_within(call.settings.memory.batch())
    });
    let lanes = by_address(
        call,
        pairs,
        count,
        &decider.reader,
        &decider.plan.read_by_clauses(),
        most_rows,
    );
    let lanes = lanes.into_iter().map(|lane| {
        let held = held.cloned();
        let rows = lane.map(move |pairs| {
            let pairs = pairs?;
            let values = match &held {
                Some(held) => held.pick(u64_values(&pairs, 1))?,
                None => unnamed(pairs.columns()[2..].to_vec(), pairs.num_rows())?,
            };
            let source = Some((pairs.column(1).as_primitive().clone(), values));
            Ok(Rows {
                source,
                addresses: Some(pairs.column(0).as_primitive().clone()),
                ..Rows::default()
            })
        });
        decided(decider, rows.boxed())
    });
    lanes.collect()
}

/// The updates of the `candidates` that are live and in scope.
pub(super) fn by_source(
    call: &Call,
    decider: &Arc<Decider>,
    candidates: Addresses,
) -> Vec<BatchStream> {
    let fragments = candidates.0.into_iter().collect();
    let lanes = even_runs(fragments, call.settings.parallelism, |(_, offsets)| {
        offsets.len() as usize
    });
    let lanes = lanes.into_iter().map(|fragments| {
        let own = Arc::clone(decider);
        let rows = stream::iter(fragments)
            .then(move |(fragment, offsets)| live_rows(Arc::clone(&own), fragment, offsets));
        decided(decider, rows.try_flatten().boxed())
    });
    lanes.collect()
}

async fn live_rows(
    decider: Arc<Decider>,
    fragment: u32,
    offsets: RoaringBitmap,
) -> Result<BoxStream<'static, Result<Rows>>> {
    let live = offsets - RoaringBitmap::from(decider.reader.deletions(fragment).await?.as_ref());
    let rows = stream::try_unfold(
        (decider, live.into_iter()),
        move |(decider, mut live)| async move {
            let (plan, reader) = (&decider.plan, &decider.reader);
            let batch_rows = reader.batch_rows(&plan.read_by_clauses());
            let addresses = UInt64Array::from_iter_values(
                live.by_ref()
                    .take(batch_rows)
                    .map(|offset| address(fragment, offset)),
            );
            if addresses.is_empty() {
                return Ok::<_, Error>(None);
            }
            let mut rows = Rows {
                addresses: Some(addresses),
                ..Rows::default()
            };
            if let Some(inside) = in_scope(plan, reader, rows.addresses()).await? {
                rows = rows.filter(&inside)?;
            }
            Ok(Some((rows, (decider, live))))
        },
    );
    Ok(rows.boxed())
}
