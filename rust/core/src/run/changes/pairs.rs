//! Pairs the rows that left a version with those that came, and compares them.

use std::collections::hash_map::RandomState;
use std::hash::BuildHasher;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{FieldRef, Fields};
use arrow::row::{RowConverter, SortField};
use futures::{StreamExt, TryStreamExt, stream, try_join};

use super::rows::BothVersions;
use super::version::{VersionReader, in_batches};
use crate::align::canonical;
use crate::base::{
    ALL_KEYS, AddressSet, Ids, Lane, Resources, Result, RowAddress, RowId, Sortable, Sorter,
    differing, u64_column, u64_values, unnamed,
};

/// What a row has kept if it has moved.
pub(super) enum RowIdentity {
    StableId,
    Values(Vec<FieldRef>),
}

impl RowIdentity {
    /// All the `columns` that can be hashed, which leaves out maps.
    pub(super) fn of_values(columns: &Fields) -> Self {
        let can_hash = |column: &&FieldRef| {
            RowConverter::supports_fields(&[SortField::new(column.data_type().clone())])
        };
        Self::Values(columns.iter().filter(can_hash).cloned().collect())
    }

    fn fields(&self) -> &[FieldRef] {
        match self {
            Self::StableId => &[],
            Self::Values(fields) => fields,
        }
    }

    async fn read(&self, version: &VersionReader, rows: &Ids<RowAddress>) -> Result<Vec<ArrayRef>> {
        match self {
            Self::StableId => version.row_ids(rows).await,
            Self::Values(fields) => version.read(rows, fields).await,
        }
    }
}

/// Rows of the earlier version, each with a row of the later one. It sorts by the earlier.
pub(super) struct AddressPairs(RecordBatch);

impl Sortable for AddressPairs {
    fn into_batch(self) -> RecordBatch {
        self.0
    }

    fn from_batch(batch: RecordBatch) -> Self {
        Self(batch)
    }
}

impl AddressPairs {
    pub(super) fn new(old: &Ids<RowAddress>, new: &Ids<RowAddress>) -> Result<Self> {
        unnamed(vec![old.to_column(), new.to_column()], old.len()).map(Self)
    }

    /// The rows of the earlier version, and those of the later one.
    pub(super) fn sides(&self) -> [Ids<RowAddress>; 2] {
        [0, 1].map(|side| Ids::of(self.0.column(side)))
    }

    /// The pairs whose rows differ in one of the `columns`.
    pub(super) async fn differing(
        &self,
        [earlier, later]: BothVersions<'_>,
        columns: &[FieldRef],
    ) -> Result<Self> {
        let ([old, new], mut found) = (self.sides(), Vec::new());
        let mut outer = earlier.fitting(&old, columns);
        while let Some(run) = outer.try_next().await? {
            let mut inner = later.fitting(&new.slice(run.start, run.len()), columns);
            while let Some(part) = inner.try_next().await? {
                let (start, rows) = (run.start + part.start, part.len());
                let (old, new) = (old.slice(start, rows), new.slice(start, rows));
                let (old, new) = try_join!(earlier.read(&old, columns), later.read(&new, columns))?;
                let mut any = BooleanBuffer::new_unset(rows);
                for (old, new) in old.iter().zip(&new) {
                    any = &any | &differing(old, new)?;
                }
                found.extend(any.set_indices().map(|row| start + row));
            }
        }
        let [old, new] = [old, new].map(|side| found.iter().map(|&row| side.get(row)).collect());
        Self::new(&old, &new)
    }
}

/// For some rows: the two halves of a hash of their identity, their side, and their address. With
/// 128 bits, equal hashes can be taken for equal identities, which then need not be held.
struct Fingerprints(RecordBatch);

/// One row of those.
type Fingerprint = [u64; 4];

impl Sortable for Fingerprints {
    fn into_batch(self) -> RecordBatch {
        self.0
    }

    fn from_batch(batch: RecordBatch) -> Self {
        Self(batch)
    }
}

impl Fingerprints {
    fn new(
        identities: &[ArrayRef],
        hashers: &[RandomState; 2],
        side: usize,
        addresses: &Ids<RowAddress>,
    ) -> Result<Self> {
        let rows = addresses.len();
        let sides = u64_column(vec![side as u64; rows]);
        let mut values: Vec<_> = identities.iter().map(canonical).collect();
        if values.is_empty() {
            values.push(u64_column(vec![0; rows]));
        }
        let kinds = values.iter().map(|own| own.data_type().clone());
        let encoded = RowConverter::new(kinds.map(SortField::new).collect())?;
        let encoded = encoded.convert_columns(&values)?;
        let [high, low] = hashers.each_ref().map(|hasher| {
            let hashes = encoded.iter().map(|row| hasher.hash_one(row));
            u64_column(hashes.collect::<Vec<_>>())
        });
        unnamed(vec![high, low, sides, addresses.to_column()], rows).map(Self)
    }

    fn rows(&self) -> impl Iterator<Item = Fingerprint> {
        let columns = [0, 1, 2, 3].map(|column| u64_values(&self.0, column));
        (0..self.0.num_rows()).map(move |row| columns.map(|values| values[row]))
    }
}

/// Pairs rows of the two `sides` that have the same identity, each at most once. Several rows of one
/// identity are paired in the order of their addresses.
pub(super) async fn pair(
    versions: BothVersions<'_>,
    sides: [AddressSet; 2],
    identity: &RowIdentity,
    resources: &Resources,
) -> Result<Lane<AddressPairs>> {
    let hashers = [RandomState::new(), RandomState::new()];
    let mut sorter = Sorter::new(resources.memory.sort(), resources);
    for (side, rows) in sides.into_iter().enumerate() {
        let mut batches = in_batches(rows);
        while let Some(batch) = batches.try_next().await? {
            let mut parts = versions[side].fitting(&batch, identity.fields());
            while let Some(part) = parts.try_next().await? {
                let rows = batch.slice(part.start, part.len());
                let values = identity.read(versions[side], &rows).await?;
                let fingerprints = Fingerprints::new(&values, &hashers, side, &rows)?;
                sorter.push(fingerprints).await?;
            }
        }
    }
    let sorted = sorter.finish().await?;
    let batches = sorted.stream(ALL_KEYS, resources.memory.backlog());
    // The rows of a batch's last hash wait for the next batch, which may have more of them.
    let mut held: Vec<Fingerprint> = Vec::new();
    let batches = batches.map_ok(Some).chain(stream::iter([Ok(None)]));
    let pairs = batches.map(move |batch| {
        let mut complete = held.len();
        if let Some(batch) = batch? {
            held.extend(batch.rows());
            let last = held.last().map_or(0, |row| row[0]);
            complete = held.partition_point(|row| row[0] < last);
        }
        let rest = held.split_off(complete);
        pairs_among(std::mem::replace(&mut held, rest))
    });
    Ok(pairs.boxed())
}

fn pairs_among(mut rows: Vec<Fingerprint>) -> Result<AddressPairs> {
    rows.sort_unstable();
    let pairs = rows.chunk_by(|a, b| a[..2] == b[..2]).flat_map(|same| {
        let (old, new) = same.split_at(same.partition_point(|row| row[2] == 0));
        let address = |row: &Fingerprint| RowAddress::from_bits(row[3]);
        old.iter().map(address).zip(new.iter().map(address))
    });
    let (old, new): (Vec<_>, Vec<_>) = pairs.unzip();
    AddressPairs::new(&Ids::from_iter(old), &Ids::from_iter(new))
}
