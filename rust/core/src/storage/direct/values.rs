//! Turns chunks into an array, with Lance's codecs and our own loop for compressed text.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    ArrayData, ArrayRef, GenericBinaryArray, GenericStringArray, NullBufferBuilder,
    OffsetSizeTrait, make_array,
};
use arrow::buffer::{MutableBuffer, OffsetBuffer};
use arrow::datatypes::DataType;
use lance_encoding::buffer::LanceBuffer;
use lance_encoding::compression::{
    DecompressionStrategy, DefaultDecompressionStrategy, MiniBlockDecompressor,
};
use lance_encoding::data::{DataBlock, VariableWidthBlock};
use lance_encoding::format::metadata::compressive_encoding::Compression;
use lance_encoding::format::metadata::page_layout::Layout;
use lance_encoding::format::metadata::{PageLayout, RepDefLayer};

use super::chunks::little_endian;
use crate::base::{Error, Result, error};
use crate::storage::data::StoredSymbols;
use crate::storage::read::Sieve;

/// Whether each value of this type is one run of bytes.
pub(super) fn is_flat(kind: &DataType) -> bool {
    use DataType::{Binary, LargeBinary, LargeUtf8, Utf8};
    matches!(kind, Utf8 | LargeUtf8 | Binary | LargeBinary) || width_of(kind).is_some()
}

fn width_of(kind: &DataType) -> Option<usize> {
    match kind {
        DataType::FixedSizeBinary(width @ 1..) => Some(*width as usize),
        other => other.primitive_width(),
    }
}

/// How the chunks of one page decode.
pub(super) struct PageCodec {
    /// The size of a chunk's word, and of the lengths of the buffers in it.
    pub(super) word_bytes: usize,
    buffers: usize,
    values: Box<dyn MiniBlockDecompressor>,
    /// Present if the values are codes for these.
    symbols: Option<StoredSymbols>,
}

impl PageCodec {
    /// `None` for a page with large values, NULLs, lists or a dictionary.
    pub(super) fn of(layout: &PageLayout, rows: u64) -> Option<Self> {
        let Layout::MiniBlockLayout(layout) = layout.layout.as_ref()? else {
            return None;
        };
        let is_plain = layout.layers == [RepDefLayer::RepdefAllValidItem as i32]
            && layout.num_items == rows
            && layout.rep_compression.is_none()
            && layout.def_compression.is_none()
            && layout.dictionary.is_none();
        let encoding = layout.value_compression.as_ref().filter(|_| is_plain)?;
        let symbols = match encoding.compression.as_ref()? {
            Compression::Fsst(fsst) => {
                StoredSymbols::read(&fsst.symbol_table).zip(fsst.values.as_deref())
            }
            Compression::PackedStruct(_) | Compression::FixedSizeList(_) => return None,
            _ => None,
        };
        let (symbols, codes) = symbols.unzip();
        let codecs = DefaultDecompressionStrategy::default();
        let values = codecs.create_miniblock_decompressor(codes.unwrap_or(encoding), &codecs);
        Some(Self {
            word_bytes: if layout.has_large_chunk { 4 } else { 2 },
            buffers: usize::from(u8::try_from(layout.num_buffers).ok()?),
            values: values.ok()?,
            symbols,
        })
    }
}

/// Some rows of a column, in the chunks that hold them.
pub(super) struct EncodedRows {
    pub(super) kind: DataType,
    pub(super) chunks: Vec<EncodedChunk>,
}

pub(super) struct EncodedChunk {
    pub(super) codec: Arc<PageCodec>,
    pub(super) bytes: LanceBuffer,
    pub(super) values: u64,
    /// Positions among its values.
    pub(super) wanted: Vec<Range<usize>>,
}

fn damaged() -> Error {
    error!(Storage, "a chunk does not hold the values that it should")
}

impl EncodedChunk {
    /// A chunk starts with two bytes for its levels, and the lengths of its buffers. Each buffer
    /// starts at a multiple of eight.
    fn unpack(&self) -> Result<DataBlock> {
        let codec = &self.codec;
        let mut end = 2 + codec.buffers * codec.word_bytes;
        let lengths = self.bytes.get(2..end).ok_or_else(damaged)?;
        let buffers = lengths.chunks_exact(codec.word_bytes).map(|length| {
            let (start, length) = (end.next_multiple_of(8), little_endian(length) as usize);
            end = start + length;
            (end <= self.bytes.len()).then(|| self.bytes.slice_with_length(start, length))
        });
        let buffers = buffers.collect::<Option<_>>().ok_or_else(damaged)?;
        Ok(codec.values.decompress(buffers, self.values)?)
    }
}

impl EncodedRows {
    pub(super) fn bytes(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.bytes.len()).sum()
    }

    fn rows(&self) -> usize {
        let wanted = self.chunks.iter().flat_map(|chunk| &chunk.wanted);
        wanted.map(Range::len).sum()
    }

    /// Compressed values that the `sieve` does not let through become NULL.
    pub(super) fn decode(&self, sieve: Option<&dyn Sieve>) -> Result<ArrayRef> {
        fn text<O: OffsetSizeTrait>(bytes: GenericBinaryArray<O>) -> Result<ArrayRef> {
            Ok(Arc::new(GenericStringArray::try_from_binary(bytes)?))
        }
        match &self.kind {
            DataType::Utf8 => text(self.variable::<i32>(sieve)?),
            DataType::LargeUtf8 => text(self.variable::<i64>(sieve)?),
            DataType::Binary => Ok(Arc::new(self.variable::<i32>(sieve)?)),
            DataType::LargeBinary => Ok(Arc::new(self.variable::<i64>(sieve)?)),
            other => self.fixed(width_of(other).ok_or_else(damaged)?),
        }
    }

    fn fixed(&self, width: usize) -> Result<ArrayRef> {
        let rows = self.rows();
        let mut values = MutableBuffer::with_capacity(rows * width);
        for chunk in &self.chunks {
            let block = chunk.unpack()?.as_fixed_width();
            let block = block.filter(|block| block.bits_per_value == 8 * width as u64);
            let block = block.ok_or_else(damaged)?.data;
            for rows in &chunk.wanted {
                let bytes = block.get(rows.start * width..rows.end * width);
                values.extend_from_slice(bytes.ok_or_else(damaged)?);
            }
        }
        let array = ArrayData::builder(self.kind.clone()).len(rows);
        Ok(make_array(array.add_buffer(values.into()).build()?))
    }

    fn variable<O: OffsetSizeTrait>(
        &self,
        sieve: Option<&dyn Sieve>,
    ) -> Result<GenericBinaryArray<O>> {
        let rows = self.rows();
        let values: u64 = self.chunks.iter().map(|chunk| chunk.values).sum();
        let stored = (self.bytes() as u64 * rows as u64 / values.max(1)) as usize;
        let mut decoded = DecodedText {
            bytes: Vec::with_capacity(if sieve.is_some() { 0 } else { 2 * stored }),
            nulls: NullBufferBuilder::new(rows),
            offsets: Vec::with_capacity(rows + 1),
            scratch: Vec::new(),
        };
        decoded.offsets.push(O::zero());
        for chunk in &self.chunks {
            let block = chunk.unpack()?.as_variable_width().ok_or_else(damaged)?;
            let appended = match block.bits_per_offset {
                32 => decoded.append::<i32>(chunk, &block, sieve),
                _ => decoded.append::<i64>(chunk, &block, sieve),
            };
            appended.ok_or_else(damaged)?;
            if O::from_usize(decoded.bytes.len()).is_none() {
                return Err(error!(ResourceLimit, "a batch has over 2 GiB of text"));
            }
        }
        let offsets = OffsetBuffer::new(decoded.offsets.into());
        Ok(GenericBinaryArray::try_new(
            offsets,
            decoded.bytes.into(),
            decoded.nulls.finish(),
        )?)
    }
}

struct DecodedText<O> {
    bytes: Vec<u8>,
    offsets: Vec<O>,
    nulls: NullBufferBuilder,
    /// Room for a chunk's codes to expand into, which need not be cleared for the next.
    scratch: Vec<u8>,
}

impl<O: OffsetSizeTrait> DecodedText<O> {
    /// `None` if the `block` is damaged. `I` is the type of its offsets.
    fn append<I: OffsetSizeTrait>(
        &mut self,
        chunk: &EncodedChunk,
        block: &VariableWidthBlock,
        sieve: Option<&dyn Sieve>,
    ) -> Option<()> {
        let offsets = block.offsets.borrow_to_typed_slice::<I>();
        let (bytes, symbols) = (block.data.as_ref(), chunk.codec.symbols.as_ref());
        for rows in &chunk.wanted {
            let offsets = offsets.get(rows.start..=rows.end)?;
            let Some((symbols, sieve)) = symbols.zip(sieve) else {
                self.append_values(bytes, offsets, symbols)?;
                continue;
            };
            let (mut prefixes, mut kept) = (Vec::with_capacity(rows.len()), Vec::new());
            for (ends, row) in offsets.windows(2).zip(0..) {
                let prefix = symbols.prefix(bytes.get(ends[0].as_usize()..ends[1].as_usize())?);
                prefixes.push(prefix.unwrap_or_else(|| {
                    kept.push(row);
                    0
                }));
            }
            kept.extend(sieve.select(&prefixes));
            kept.sort_unstable();
            kept.dedup();
            let mut done = 0;
            for run in kept.chunk_by(|a, b| a + 1 == *b) {
                let first = run[0] as usize;
                self.append_nulls(first - done);
                done = first + run.len();
                self.append_values(bytes, &offsets[first..=done], Some(symbols))?;
            }
            self.append_nulls(rows.len() - done);
        }
        Some(())
    }

    fn append_nulls(&mut self, count: usize) {
        let end = O::usize_as(self.bytes.len());
        self.offsets.extend(std::iter::repeat_n(end, count));
        self.nulls.append_n_nulls(count);
    }

    fn append_values<I: OffsetSizeTrait>(
        &mut self,
        bytes: &[u8],
        offsets: &[I],
        symbols: Option<&StoredSymbols>,
    ) -> Option<()> {
        let (base, first) = (self.bytes.len(), offsets[0].as_usize());
        let mut values = bytes.get(first..offsets[offsets.len() - 1].as_usize())?;
        let ends = offsets[1..].iter().map(|end| end.as_usize() - first);
        self.nulls.append_n_non_nulls(ends.len());
        match symbols {
            Some(symbols) => {
                let each_end = |end| self.offsets.push(O::usize_as(base + end));
                values = symbols.expand(values, ends, &mut self.scratch, each_end)?;
            }
            None => self.offsets.extend(ends.map(|end| O::usize_as(base + end))),
        }
        self.bytes.extend_from_slice(values);
        Some(())
    }
}
