//! The encodings of a data file: Lance's, with our FSST compressor for text.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, UInt64Type};
use lance_core::datatypes::Field;
use lance_core::{Error, Result};
use lance_encoding::compression::{
    self as lance_codecs, BlockCompressor, CompressionStrategy, field_metadata_params,
};
use lance_encoding::data::DataBlock;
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

use super::symbols::ColumnSymbols;

/// The pages to which Lance applies FSST: by their size, and by their longest value.
const LEAST_PAGE_BYTES: u64 = 32 << 10;
const LONGEST_VALUE: std::ops::RangeInclusive<u64> = 5..=32 << 10;

/// Lance's encodings for a file version, except for text whose schema asks for no special one.
#[derive(Debug)]
pub(super) struct Encodings {
    lance: Arc<dyn FieldEncodingStrategy>,
    version: ConcreteFileVersion,
}

impl Encodings {
    /// `None` for a version that lays out its pages in another way.
    pub(super) fn of(version: ConcreteFileVersion) -> Option<Self> {
        let lance = match version {
            ConcreteFileVersion::V2_1 => v2_1::encoding_strategy(Default::default()),
            ConcreteFileVersion::V2_2 => v2_2::encoding_strategy(Default::default()),
            _ => return None,
        };
        Some(Self { lance, version })
    }

    /// The encoding of one text column.
    fn text(&self) -> PrimitiveFieldEncoding {
        let codecs = Arc::new(TextCodecs(self.version, Fsst::default()));
        PrimitiveFieldEncoding::new(match self.version {
            ConcreteFileVersion::V2_1 => vec![PrimitivePageEncoding::dense_u16(codecs)],
            _ => vec![
                PrimitivePageEncoding::constant(),
                PrimitivePageEncoding::dense_u32(codecs),
            ],
        })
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
            && let Some(encoder) = self.text().try_create(field, columns, context)?
        {
            return Ok(encoder);
        }
        self.lance.create_field_encoder(field, columns, context)
    }
}

/// The codecs of a text column. Besides its values, those are for its null and list levels, and
/// for a dictionary that Lance may choose for a page.
#[derive(Debug)]
struct TextCodecs(ConcreteFileVersion, Fsst);

impl CompressionStrategy for TextCodecs {
    fn create_miniblock_compressor(
        &self,
        field: &Field,
        data: &DataBlock,
    ) -> Result<Box<dyn MiniBlockCompressor>> {
        if suits_fsst(data) {
            return Ok(Box::new(self.1.clone()));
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
            return Ok(Box::new(self.1.clone()));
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
    let stat = |stat| text.expect_single_stat::<UInt64Type>(stat);
    stat(Stat::DataSize) >= LEAST_PAGE_BYTES && LONGEST_VALUE.contains(&stat(Stat::MaxLength))
}

#[derive(Clone, Default)]
struct Fsst(Arc<ColumnSymbols>);

impl fmt::Debug for Fsst {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Fsst")
    }
}

impl Fsst {
    /// Compresses the values, unless they would grow, and has `store` lay them out.
    fn encode<T>(
        &self,
        data: DataBlock,
        store: impl FnOnce(DataBlock) -> Result<(T, CompressiveEncoding)>,
    ) -> Result<(T, CompressiveEncoding)> {
        let compressed = match &data {
            DataBlock::VariableWidth(text) if text.bits_per_offset == 32 => {
                self.0.compress::<i32>(text)
            }
            DataBlock::VariableWidth(text) => self.0.compress::<i64>(text),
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
        self.encode(data, |values| {
            BinaryMiniBlockEncoder::default().compress(context, values)
        })
    }
}

impl PerValueCompressor for Fsst {
    fn compress(&self, data: DataBlock) -> Result<(PerValueDataBlock, CompressiveEncoding)> {
        self.encode(data, |values| {
            PerValueCompressor::compress(&VariableEncoder::default(), values)
        })
    }
}
