//! Blocks: rows in the form in which the cluster holds and delivers them.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::buffer::Buffer;
use arrow::compute::take_record_batch;
use arrow::datatypes::{Schema, SchemaRef};
use futures::{StreamExt, TryStreamExt};

use super::carried;
use crate::align::Aligner;
use crate::base::{
    AddressSet, BatchStream, Ids, Lane, Resources, Result, RowAddress, Sortable, Sorter, concat,
    decode_batch, encode_batch, error, stream_of, unnamed, with_schema,
};
use crate::decide::UpdateBatch;
use crate::matching::{KeyBatch, MatchTarget};
use crate::write::Remainder;

/// A block is an Arrow IPC stream, followed by the byte of its kind.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum BlockKind {
    /// Source rows, in their working types.
    Source,
    /// The address and the key of table rows.
    Target,
    /// Whole rows of a remainder.
    Rows,
    /// Its updates.
    Updates,
}

pub(super) fn to_block(rows: &RecordBatch, kind: BlockKind) -> Result<Vec<u8>> {
    let mut block = encode_batch(rows)?;
    block.push(kind as u8);
    Ok(block)
}

fn is_of(kind: BlockKind, block: &[u8]) -> bool {
    block.last() == Some(&(kind as u8))
}

fn rows_of(kind: BlockKind, block: &[u8]) -> Result<RecordBatch> {
    match block.split_last() {
        Some((_, rows)) if is_of(kind, block) => decode_batch(rows.into()),
        _ => Err(error!(Internal, "a block came out of its turn")),
    }
}

/// Makes a block of source `rows` in the types of their call's `schema`, and then one of their
/// `key_columns` if there are any. It needs no table.
pub fn to_blocks(
    rows: &RecordBatch,
    schema: &Schema,
    key_columns: &[usize],
) -> Result<Vec<Vec<u8>>> {
    let (wanted, given) = (carried(schema)?, rows.schema_ref().fields());
    let mut aligner = Aligner::default();
    let fields = given.iter().zip(wanted.fields()).enumerate();
    let columns = fields.map(|(column, (given_field, field))| {
        if given_field.data_type() == field.data_type() {
            return Ok(Arc::clone(rows.column(column)));
        }
        let position = aligner.add(given, column, field)?;
        aligner.align_one(position, rows)
    });
    let rows = unnamed(columns.collect::<Result<_>>()?, rows.num_rows())?;
    let mut blocks = vec![to_block(&rows, BlockKind::Source)?];
    if !key_columns.is_empty() {
        blocks.push(to_block(&rows.project(key_columns)?, BlockKind::Source)?);
    }
    Ok(blocks)
}

/// The source rows in a block, whose columns are those of `schema`.
pub(super) fn source_rows(block: &[u8], schema: &SchemaRef) -> Result<RecordBatch> {
    let rows = rows_of(BlockKind::Source, block)?;
    with_schema(Arc::clone(schema), rows.columns().to_vec(), rows.num_rows())
}

pub(super) fn remainder_of(block: &[u8]) -> Result<Remainder> {
    Ok(match is_of(BlockKind::Rows, block) {
        true => Remainder::Rows(rows_of(BlockKind::Rows, block)?),
        false => Remainder::Updates(UpdateBatch::from_batch(rows_of(BlockKind::Updates, block)?)),
    })
}

/// Collects rows by partition.
pub(super) struct Router(Vec<Vec<RecordBatch>>);

impl Router {
    pub(super) fn new(partitions: usize) -> Self {
        Self(vec![vec![]; partitions])
    }

    /// Hashes are cheaper to compute again than to send.
    pub(super) fn add_keys(&mut self, keys: &KeyBatch<RowAddress>) -> Result<()> {
        let columns: Vec<ArrayRef> = [&[keys.ids().to_column()], keys.keys()].concat();
        self.add_by_hash(&unnamed(columns, keys.len())?, keys.hashes())
    }

    pub(super) fn add_by_hash(&mut self, rows: &RecordBatch, hashes: &[u64]) -> Result<()> {
        let count = self.0.len() as u64;
        let partitions = hashes.iter().map(|hash| {
            // Mixed again, since sorters and filters count on a partition's hashes being spread.
            let mixed = (hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
            ((mixed * count) >> 32) as usize
        });
        self.add(rows, partitions)
    }

    /// Sends each row to the next of `partitions`.
    pub(super) fn add(
        &mut self,
        rows: &RecordBatch,
        partitions: impl Iterator<Item = usize>,
    ) -> Result<()> {
        let mut picks = vec![Vec::new(); self.0.len()];
        for (row, partition) in (0u32..).zip(partitions) {
            picks[partition].push(row);
        }
        let picks = self.0.iter_mut().zip(picks);
        for (partition, picks) in picks.filter(|(_, picks)| !picks.is_empty()) {
            partition.push(take_record_batch(rows, &UInt32Array::from(picks))?);
        }
        Ok(())
    }

    /// A block for each partition, which is empty if that has no rows.
    pub(super) fn into_blocks(self, kind: BlockKind) -> Result<Vec<Vec<u8>>> {
        let block = |batches: Vec<_>| {
            concat(&batches)?.map_or(Ok(Vec::new()), |rows| to_block(&rows, kind))
        };
        self.0.into_iter().map(block).collect()
    }
}

/// Reads a partition's blocks of the target, and returns those of the source, which come after
/// them, as a stream. With `lists_rows`, the target also lists its rows, for by-source clauses.
pub(super) async fn unpack(
    blocks: Lane<Buffer>,
    source: &SchemaRef,
    lists_rows: bool,
    resources: &Resources,
) -> Result<(MatchTarget, BatchStream)> {
    let (mut blocks, source) = (blocks.fuse(), Arc::clone(source));
    let mut keys = Sorter::new(resources.memory.keys(), resources);
    let (mut rows, mut first) = (AddressSet::default(), Vec::new());
    while let Some(block) = blocks.try_next().await? {
        if !is_of(BlockKind::Target, &block) {
            first.push(block);
            break;
        }
        let batch = rows_of(BlockKind::Target, &block)?;
        let addresses = Ids::of(batch.column(0));
        if lists_rows {
            rows.insert_all(&addresses);
        }
        keys.push(KeyBatch::new(&addresses, batch.columns()[1..].to_vec())?)
            .await?;
    }
    let rest = stream_of(first).chain(blocks);
    Ok((
        MatchTarget::Keys(keys.finish().await?, rows),
        rest.map(move |block| source_rows(&block?, &source)).boxed(),
    ))
}
