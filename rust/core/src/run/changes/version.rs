//! Reads the rows of one version in the columns of a later one.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::datatypes::{Field, FieldRef, Fields};
use futures::{StreamExt, stream};

use crate::align::{Conversion, Strictness};
use crate::base::{
    AddressSet, BATCH_ROWS, Ids, Lane, Memory, Result, RowAddress, array_bytes, leniently,
    working_field,
};
use crate::reader::{TargetReader, row_id_column};
use crate::storage::Snapshot;

/// The sizes of blobs are not known before they are read.
const ROWS_WITH_BLOBS: usize = 64;

/// A column that the version lacks reads as NULL, and so does a value that the later type cannot hold.
pub(super) struct VersionReader {
    reader: Arc<TargetReader>,
    memory: Memory,
}

impl VersionReader {
    /// The `snapshot` must have its columns under the names by which they are asked for.
    pub(super) fn new(snapshot: Snapshot, memory: Memory) -> Arc<Self> {
        Arc::new(Self {
            reader: TargetReader::new(snapshot, memory),
            memory,
        })
    }

    /// A version's columns in their working types, but with blobs as bytes.
    pub(super) async fn columns_of(snapshot: &Snapshot) -> Result<Fields> {
        let mut columns = snapshot.working().to_vec();
        for (position, column) in columns.iter_mut().enumerate() {
            if snapshot.has_blob(position) {
                let scanned = snapshot.scan(Some(&[position]), None, None).await?;
                *column = working_field(scanned.schema().field(0));
            }
        }
        Ok(columns.into())
    }

    pub(super) fn snapshot(&self) -> &Snapshot {
        &self.reader.snapshot
    }

    /// The positions of those `fields` that the version has: without blobs, and with.
    fn positions(&self, fields: &[FieldRef]) -> (Vec<usize>, Vec<usize>) {
        let found = fields.iter().filter_map(|field| self.position(field));
        found.partition(|&column| !self.snapshot().has_blob(column))
    }

    fn position(&self, field: &Field) -> Option<usize> {
        Some(self.snapshot().working().find(field.name())?.0)
    }

    /// Runs of positions in `addresses` whose `fields` can be read at once.
    pub(super) fn fitting(
        &self,
        addresses: &Ids<RowAddress>,
        fields: &[FieldRef],
    ) -> Lane<Range<usize>> {
        let (plain, blobs) = self.positions(fields);
        let most_rows = match blobs.is_empty() {
            true => usize::MAX,
            false => ROWS_WITH_BLOBS,
        };
        // Each of the other fields becomes an array of NULLs.
        let missing = fields.iter().filter(|field| self.position(field).is_none());
        let nulls = missing.map(|field| new_null_array(field.data_type(), 1));
        let width: usize = nulls.map(|nulls| array_bytes(&nulls)).sum();
        let most_rows = most_rows.min((self.memory.batch() / width.max(1)).max(1));
        self.reader.fitting(addresses.clone(), &plain, most_rows)
    }

    /// The `fields` of some live rows, of which there must be at least one.
    pub(super) async fn read(
        &self,
        addresses: &Ids<RowAddress>,
        fields: &[FieldRef],
    ) -> Result<Vec<ArrayRef>> {
        let (snapshot, (plain, blobs)) = (self.snapshot(), self.positions(fields));
        let fetched = self.reader.fetch(addresses, &plain).await?;
        let scanned = match blobs.is_empty() {
            true => RecordBatch::new_empty(fetched.schema()),
            false => snapshot.take_with_blobs(addresses, &blobs).await?,
        };
        let stored = |field: &Field| {
            let column = self.position(field)?;
            if let Some(at) = plain.iter().position(|own| *own == column) {
                return Some((snapshot.working()[column].as_ref(), fetched.column(at)));
            }
            let at = blobs.iter().position(|own| *own == column)?;
            Some((scanned.schema_ref().field(at), scanned.column(at)))
        };
        let convert = |field: &FieldRef| {
            if let Some((from, values)) = stored(field) {
                let conversion = Conversion::new(from, field, Strictness::Expression)?;
                if conversion.check_possible().is_ok() {
                    let convert = |values: &[ArrayRef], _| conversion.apply(&values[0]);
                    return Ok(leniently(std::slice::from_ref(values), values.len(), convert)?.0);
                }
            }
            Ok(new_null_array(field.data_type(), addresses.len()))
        };
        fields.iter().map(convert).collect()
    }

    pub(super) async fn row_ids(&self, addresses: &Ids<RowAddress>) -> Result<Vec<ArrayRef>> {
        let column = [row_id_column(self.snapshot())];
        let ids = self.reader.fetch(addresses, &column).await?;
        Ok(ids.columns().to_vec())
    }
}

/// The addresses in ascending order, a batch at a time.
pub(super) fn in_batches(rows: AddressSet) -> Lane<Ids<RowAddress>> {
    let fragments = rows.into_fragments();
    let mut addresses = fragments.flat_map(|(fragment, offsets)| {
        let offsets = offsets.into_iter();
        offsets.map(move |offset| RowAddress::new(fragment, offset))
    });
    let batches = std::iter::from_fn(move || {
        let batch: Ids<_> = addresses.by_ref().take(BATCH_ROWS).collect();
        (batch.len() > 0).then_some(Ok(batch))
    });
    stream::iter(batches).boxed()
}
