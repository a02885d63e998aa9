//! Compresses text columns into Lance's FSST pages, with the `fsst-rs` crate.
//!
//! Lance's own compressor takes ten times as long to train, which it does for each page, and
//! clears a buffer of twice the page's size. The pages have the same format either way.

use std::sync::Arc;

use arrow::array::OffsetSizeTrait;
use arrow::datatypes::DataType;
use fsst::Compressor;
use lance_core::datatypes::Field;
use lance_core::{Error, Result};
use lance_encoding::buffer::LanceBuffer;
use lance_encoding::compression::{
    self as lance_codecs, BlockCompressor, CompressionStrategy, field_metadata_params,
};
use lance_encoding::data::{BlockInfo, DataBlock, VariableWidthBlock};
use lance_encoding::encoder::structural::{PrimitiveFieldEncoding, PrimitivePageEncoding};
use lance_encoding::encoder::{
    ColumnIndexSequence, FieldEncoder, FieldEncodingContext, FieldEncodingStrategy,
};
use lance_encoding::encodings::logical::primitive::fullzip::{
    PerValueCompressor, PerValueDataBlock,
};
use lance_encoding::encodings::logical::primitive::miniblock::{
    MiniBlockCompressed, MiniBlockCompressionContext, MiniBlockCompressor,
};
use lance_encoding::encodings::physical::binary::{BinaryMiniBlockEncoder, VariableEncoder};
use lance_encoding::format::EncodingUtils;
use lance_encoding::format::metadata::CompressiveEncoding;
use lance_encoding::statistics::{GetStat, Stat};
use lance_file::version::ConcreteFileVersion;
use lance_file::versions::{v2_1, v2_2};

/// The pages to which Lance applies FSST: by their size, and by their longest value.
const LEAST_PAGE_BYTES: u64 = 32 << 10;
const LONGEST_VALUE: std::ops::RangeInclusive<u64> = 5..=32 << 10;

/// A stored symbol table has a header word, then the symbols as words, then a byte for each length.
const TABLE_BYTES: usize = 8 + 256 * 8 + 256;
/// The header without its low byte, which counts the symbols: "FSST", and the flag for compressed.
const TABLE_HEADER: u64 = 0x4653_5354 << 32 | 1 << 24;

/// How many values to train on, and to compress in one step.
const VALUES_AT_ONCE: usize = 4096;

/// Lance's encodings for a file version, except for text whose schema asks for no special one.
#[derive(Debug)]
pub(super) struct Encodings {
    lance: Arc<dyn FieldEncodingStrategy>,
    text: PrimitiveFieldEncoding,
}

impl Encodings {
    /// `None` for a version that lays out its pages in another way.
    pub(super) fn of(version: ConcreteFileVersion) -> Option<Self> {
        let codecs = Arc::new(TextCodecs(version));
        let (lance, pages) = match version {
            ConcreteFileVersion::V2_1 => (
                v2_1::encoding_strategy(Default::default()),
                vec![PrimitivePageEncoding::dense_u16(codecs)],
            ),
            ConcreteFileVersion::V2_2 => (
                v2_2::encoding_strategy(Default::default()),
                vec![
                    PrimitivePageEncoding::constant(),
                    PrimitivePageEncoding::dense_u32(codecs),
                ],
            ),
            _ => return None,
        };
        let text = PrimitiveFieldEncoding::new(pages);
        Some(Self { lance, text })
    }
}

impl FieldEncodingStrategy for Encodings {
    fn create_field_encoder(
        &self,
        field: &Field,
        columns: &mut ColumnIndexSequence,
        context: &FieldEncodingContext<'_>,
    ) -> Result<Box<dyn FieldEncoder>> {
        let mut settings = field
            .metadata
            .keys()
            .chain(context.root_field_metadata.keys());
        if matches!(field.data_type(), DataType::Utf8 | DataType::LargeUtf8)
            && !settings.any(|key| key.starts_with("lance-encoding:"))
            && let Some(encoder) = self.text.try_create(field, columns, context)?
        {
            return Ok(encoder);
        }
        self.lance.create_field_encoder(field, columns, context)
    }
}

/// The codecs of a text column. Besides its values, those are for its null and list levels, and
/// for a dictionary that Lance may choose for a page.
#[derive(Debug)]
struct TextCodecs(ConcreteFileVersion);

impl CompressionStrategy for TextCodecs {
    fn create_miniblock_compressor(
        &self,
        field: &Field,
        data: &DataBlock,
    ) -> Result<Box<dyn MiniBlockCompressor>> {
        if suits_fsst(data) {
            return Ok(Box::new(Fsst));
        }
        let params = field_metadata_params(field);
        lance_codecs::try_variable_width_miniblock(field, data, &params)?
            .or_else(|| lance_codecs::try_fixed_u8_rle_miniblock(data, &params))
            .or_else(|| lance_codecs::try_bitpacking_miniblock(data))
            .or_else(|| lance_codecs::try_raw_fixed_width_miniblock(data))
            .ok_or_else(|| unexpected(data))
    }

    fn create_per_value(
        &self,
        field: &Field,
        data: &DataBlock,
    ) -> Result<Box<dyn PerValueCompressor>> {
        if suits_fsst(data) {
            return Ok(Box::new(Fsst));
        }
        lance_codecs::try_variable_width_per_value(field, data, &field_metadata_params(field))?
            .ok_or_else(|| unexpected(data))
    }

    fn create_block_compressor(
        &self,
        field: &Field,
        data: &DataBlock,
    ) -> Result<Box<dyn BlockCompressor>> {
        // Version 2.1 has neither run lengths nor general compression for blocks.
        let (newer, params) = (
            self.0 != ConcreteFileVersion::V2_1,
            field_metadata_params(field),
        );
        if newer && let Some(codec) = lance_codecs::try_fixed_u8_rle_block(data, &params)? {
            return Ok(codec);
        }
        if let Some(codec) = lance_codecs::try_bitpacking_block(data) {
            return Ok(codec);
        }
        if newer && let Some(codec) = lance_codecs::try_general_block(data, &params)? {
            return Ok(codec);
        }
        lance_codecs::try_raw_block(data).ok_or_else(|| unexpected(data))
    }
}

fn unexpected(data: &DataBlock) -> Error {
    Error::internal(format!("a text column has a {} block", data.name()))
}

fn suits_fsst(data: &DataBlock) -> bool {
    let DataBlock::VariableWidth(text) = data else {
        return false;
    };
    let stat = |stat| text.expect_single_stat::<arrow::datatypes::UInt64Type>(stat);
    stat(Stat::DataSize) >= LEAST_PAGE_BYTES && LONGEST_VALUE.contains(&stat(Stat::MaxLength))
}

#[derive(Debug)]
struct Fsst;

impl Fsst {
    /// Compresses the values, unless they would grow, and has `store` lay them out.
    fn encode<T>(
        data: DataBlock,
        store: impl FnOnce(DataBlock) -> Result<(T, CompressiveEncoding)>,
    ) -> Result<(T, CompressiveEncoding)> {
        let compressed = match &data {
            DataBlock::VariableWidth(text) if text.bits_per_offset == 32 => compress::<i32>(text),
            DataBlock::VariableWidth(text) => compress::<i64>(text),
            other => return Err(unexpected(other)),
        };
        let Some((codes, table)) = compressed else {
            return store(data);
        };
        drop(data);
        let (stored, layout) = store(DataBlock::VariableWidth(codes))?;
        Ok((stored, EncodingUtils::fsst(layout, table)))
    }
}

impl MiniBlockCompressor for Fsst {
    fn compress(
        &self,
        context: MiniBlockCompressionContext,
        data: DataBlock,
    ) -> Result<(MiniBlockCompressed, CompressiveEncoding)> {
        Self::encode(data, |values| {
            BinaryMiniBlockEncoder::default().compress(context, values)
        })
    }
}

impl PerValueCompressor for Fsst {
    fn compress(&self, data: DataBlock) -> Result<(PerValueDataBlock, CompressiveEncoding)> {
        Self::encode(data, |values| {
            PerValueCompressor::compress(&VariableEncoder::default(), values)
        })
    }
}

/// The values as codes, and their symbol table. `None` if the codes would take more room.
fn compress<O: OffsetSizeTrait>(
    text: &VariableWidthBlock,
) -> Option<(VariableWidthBlock, Vec<u8>)> {
    let (bytes, offsets) = (
        text.data.as_ref(),
        text.offsets.borrow_to_typed_slice::<O>(),
    );
    let value = |ends: &[O]| &bytes[ends[0].as_usize()..ends[1].as_usize()];
    let filled = || offsets.windows(2).filter(|ends| ends[0] != ends[1]);
    let sample = filled().step_by(filled().count() / VALUES_AT_ONCE + 1);
    let compressor = Compressor::train(&sample.map(value).collect());

    let (mut codes, mut code_offsets) = (
        Vec::with_capacity(bytes.len()),
        Vec::with_capacity(offsets.len()),
    );
    code_offsets.push(O::zero());
    let (mut rest, mut values) = (offsets.windows(2).map(value), Vec::new());
    // The compressor needs room for twice its input, so it gets a small buffer of its own.
    let (mut step, mut ends) = (Vec::new(), Vec::new());
    while rest.len() > 0 {
        values.extend(rest.by_ref().take(VALUES_AT_ONCE));
        compressor.compress_bulk_into::<{ Compressor::DEFAULT_BULK_LANES }>(
            &values, &mut step, &mut ends,
        );
        let start = codes.len();
        if start + step.len() >= bytes.len() {
            return None;
        }
        code_offsets.extend(ends.drain(..).map(|end| O::usize_as(start + end as usize)));
        codes.append(&mut step);
        values.clear();
    }
    let codes = VariableWidthBlock {
        data: LanceBuffer::from(codes),
        offsets: LanceBuffer::reinterpret_vec(code_offsets),
        bits_per_offset: text.bits_per_offset,
        num_values: text.num_values,
        block_info: BlockInfo::new(),
    };
    Some((codes, stored_table(&compressor)))
}

fn stored_table(compressor: &Compressor) -> Vec<u8> {
    let symbols = compressor.symbol_table();
    let words = std::iter::once(TABLE_HEADER | symbols.len() as u64)
        .chain(symbols.iter().map(|symbol| symbol.to_u64()));
    let mut table: Vec<_> = words.flat_map(u64::to_le_bytes).collect();
    table.extend(compressor.symbol_lengths());
    table.resize(TABLE_BYTES, 0);
    table
}
