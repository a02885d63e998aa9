//! Blocks: the rows of one side that one task sends to one partition.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int32Array, LargeBinaryArray, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::{DataType, Field, Fields, Schema};
use futures::{StreamExt, TryStreamExt, stream};

use crate::base::{
    AddressSet, BatchStream, Ids, Resources, Result, RowAddress, Sorter, concat, decode_batch,
    encode_batch, error, stream_of, unnamed,
};
use crate::matching::{KeyBatch, MatchTarget};

/// A block is an Arrow IPC stream, followed by the byte of its side.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum BlockSide {
    /// Source rows, in their working types.
    Source = 0,
    /// The address and the key of table rows.
    Target = 1,
}

/// Collects rows by partition.
pub(super) struct Router(Vec<Vec<RecordBatch>>);

impl Router {
    pub(super) fn new(partitions: usize) -> Self {
        Self(vec![vec![]; partitions])
    }

    /// Hashes are cheaper to compute again than to send.
    pub(super) fn add_keys(&mut self, keys: &KeyBatch<RowAddress>) -> Result<()> {
        let columns = [&[keys.ids().to_column()], keys.keys()].concat();
        self.add(&unnamed(columns, keys.len())?, keys.hashes())
    }

    pub(super) fn add(&mut self, rows: &RecordBatch, hashes: &[u64]) -> Result<()> {
        let mut picks = vec![Vec::new(); self.0.len()];
        for (row, hash) in (0u32..).zip(hashes) {
            // Mixed again, since sorters and filters count on a partition's hashes being spread.
            let mixed = (hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
            picks[((mixed * self.0.len() as u64) >> 32) as usize].push(row);
        }
        for (partition, picks) in self
            .0
            .iter_mut()
            .zip(picks)
            .filter(|(_, picks)| !picks.is_empty())
        {
            partition.push(take_record_batch(rows, &UInt32Array::from(picks))?);
        }
        Ok(())
    }

    /// A row for each partition that has rows: its number, and its block.
    pub(super) fn into_blocks(self, side: BlockSide) -> Result<RecordBatch> {
        let (mut partitions, mut blocks) = (Vec::new(), Vec::new());
        for (partition, batches) in (0..).zip(self.0) {
            if let Some(rows) = concat(&batches)? {
                let mut block = encode_batch(&rows)?;
                block.push(side as u8);
                partitions.push(partition);
                blocks.push(block);
            }
        }
        let fields = vec![
            Field::new("partition", DataType::Int32, false),
            Field::new("block", DataType::LargeBinary, false),
        ];
        let columns: Vec<ArrayRef> = vec![
            Arc::new(Int32Array::from(partitions)),
            Arc::new(LargeBinaryArray::from_iter_values(blocks)),
        ];
        Ok(RecordBatch::try_new(
            Arc::new(Schema::new(fields)),
            columns,
        )?)
    }
}

/// The column in which a partition gets its blocks.
pub(super) fn block_fields() -> Fields {
    vec![Field::new("block", DataType::LargeBinary, true)].into()
}

/// Reads a partition's blocks of the target, and returns those of the source, which come after
/// them, as a stream. With `lists_rows`, the target also lists its rows, for by-source clauses.
pub(super) async fn unpack(
    blocks: BatchStream,
    lists_rows: bool,
    resources: &Resources,
) -> Result<(MatchTarget, BatchStream)> {
    let blocks = blocks.map_ok(|batch| {
        let blocks = batch.column(0).as_binary::<i64>().clone();
        stream::iter(0..batch.num_rows()).map(move |row| {
            let (side, rows) = blocks
                .value(row)
                .split_last()
                .ok_or_else(|| error!(Internal, "an empty block"))?;
            Result::<_>::Ok((*side == BlockSide::Source as u8, decode_batch(rows.into())?))
        })
    });
    let mut blocks = blocks.try_flatten().fuse().boxed();
    let mut keys = Sorter::new(resources.memory.keys(), resources);
    let (mut rows, mut first) = (AddressSet::default(), Vec::new());
    while let Some((is_source, batch)) = blocks.try_next().await? {
        if is_source {
            first.push(batch);
            break;
        }
        let addresses = Ids::of(batch.column(0));
        if lists_rows {
            rows.insert_all(&addresses);
        }
        keys.push(KeyBatch::new(&addresses, batch.columns()[1..].to_vec())?)
            .await?;
    }
    let rest = blocks.map(|block| match block? {
        (true, batch) => Ok(batch),
        _ => Err(error!(
            Internal,
            "a block of the target came after one of the source"
        )),
    });
    Ok((
        MatchTarget::Keys(keys.finish().await?, rows),
        stream_of(first).chain(rest).boxed(),
    ))
}
