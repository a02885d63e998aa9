//! The outcome of a match.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use futures::TryStreamExt;

use super::keys::SourceKeys;
use crate::base::{
    AddressSet, Ids, Lane, Ordinal, OrdinalSet, Resources, Result, RowAddress, Sortable, Sorted,
    Sorter, unnamed,
};

/// What the match stage gives the decide stage.
pub(crate) struct Matches {
    pub(crate) pairs: Pairs,
    pub(crate) matched: Arc<MatchedRows>,
    /// For by-source clauses, the target's other rows. Some may be deleted or outside the scope.
    pub(crate) unmatched: AddressSet,
}

/// The rows of both sides that are in some pair. It is small enough to travel between processes.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct MatchedRows {
    pub(crate) source: OrdinalSet,
    pub(crate) target: AddressSet,
    pub(crate) pairs: u64,
}

impl MatchedRows {
    /// Whether no row of either side is in two pairs.
    pub(crate) fn is_one_to_one(&self) -> bool {
        self.pairs == self.source.len() && self.pairs == self.target.len()
    }

    /// The matches of a source that has the lanes of this one, and then those of `next`.
    pub(crate) fn followed_by(mut self, next: Self) -> Self {
        self.source.lanes.extend(next.source.lanes);
        self.target.add(&next.target);
        self.pairs += next.pairs;
        self
    }
}

/// The order in which the pairs are going to be read.
#[derive(Clone, Copy)]
pub(crate) enum PairOrder {
    ByAddress,
    ByOrdinal,
}

/// All pairs of a match.
pub(crate) enum Pairs {
    ByAddress(Arc<Sorted<PairBatch>>),
    ByOrdinal(Arc<Sorted<OrdinalPairs>>),
}

/// Pairs of a table row and a source row, which sort by address. They may bring the source's values.
pub(crate) struct PairBatch(RecordBatch);

impl PairBatch {
    pub(crate) fn new(
        addresses: &Ids<RowAddress>,
        ordinals: &Ids<Ordinal>,
        values: Vec<ArrayRef>,
    ) -> Result<Self> {
        let ids = vec![addresses.to_column(), ordinals.to_column()];
        unnamed([ids, values].concat(), addresses.len()).map(Self)
    }

    pub(crate) fn addresses(&self) -> Ids<RowAddress> {
        Ids::of(self.0.column(0))
    }

    pub(crate) fn ordinals(&self) -> Ids<Ordinal> {
        Ids::of(self.0.column(1))
    }

    /// The source rows' aligned columns, if the pairs were made with them.
    pub(crate) fn values(&self) -> Result<RecordBatch> {
        unnamed(self.0.columns()[2..].to_vec(), self.0.num_rows())
    }
}

impl Sortable for PairBatch {
    fn into_batch(self) -> RecordBatch {
        self.0
    }

    fn from_batch(batch: RecordBatch) -> Self {
        Self(batch)
    }
}

/// Pairs that sort by ordinal.
pub(crate) struct OrdinalPairs(RecordBatch);

impl OrdinalPairs {
    fn of(pairs: PairBatch) -> Result<Self> {
        Ok(Self(pairs.0.project(&[1, 0])?))
    }

    pub(crate) fn ordinals(&self) -> Ids<Ordinal> {
        Ids::of(self.0.column(0))
    }

    pub(crate) fn addresses(&self) -> Ids<RowAddress> {
        Ids::of(self.0.column(1))
    }
}

impl Sortable for OrdinalPairs {
    fn into_batch(self) -> RecordBatch {
        self.0
    }

    fn from_batch(batch: RecordBatch) -> Self {
        Self(batch)
    }
}

/// Sorts the pairs of a join, and lists their rows.
pub(crate) async fn collect_pairs(
    pairs: Lane<PairBatch>,
    keys: &SourceKeys,
    order: PairOrder,
    resources: &Resources,
) -> Result<(Pairs, MatchedRows)> {
    Ok(match order {
        PairOrder::ByAddress => {
            let (sorted, matched) = collect_as(pairs, keys, Ok, resources).await?;
            (Pairs::ByAddress(sorted), matched)
        }
        PairOrder::ByOrdinal => {
            let (sorted, matched) = collect_as(pairs, keys, OrdinalPairs::of, resources).await?;
            (Pairs::ByOrdinal(sorted), matched)
        }
    })
}

async fn collect_as<B: Sortable>(
    mut pairs: Lane<PairBatch>,
    keys: &SourceKeys,
    arrange: fn(PairBatch) -> Result<B>,
    resources: &Resources,
) -> Result<(Arc<Sorted<B>>, MatchedRows)> {
    let mut sorter = Sorter::new(resources.memory.sort(), resources);
    let mut matched = MatchedRows {
        source: OrdinalSet::new(&keys.lane_rows),
        ..MatchedRows::default()
    };
    while let Some(batch) = pairs.try_next().await? {
        let (addresses, ordinals) = (batch.addresses(), batch.ordinals());
        matched.pairs += addresses.len() as u64;
        matched.target.insert_all(&addresses);
        ordinals.iter().for_each(|row| matched.source.insert(row));
        sorter.push(arrange(batch)?).await?;
    }
    Ok((sorter.finish().await?, matched))
}
