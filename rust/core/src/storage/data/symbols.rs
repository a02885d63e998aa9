//! Compresses a page of text with FSST, which replaces strings of up to 8 bytes by one-byte codes.
//!
//! Lance's own compressor takes several times as long to train, which it does for each page, and
//! clears a buffer of twice the page's size. The result has the same format.

use arrow::array::OffsetSizeTrait;
use fsst::Compressor;
use lance_encoding::buffer::LanceBuffer;
use lance_encoding::data::{BlockInfo, VariableWidthBlock};

/// A stored symbol table has a header word, then the symbols as words, then a byte for each length.
const TABLE_BYTES: usize = 8 + 256 * 8 + 256;
/// The header without its low byte, which counts the symbols: "FSST", and the flag for compressed.
const TABLE_HEADER: u64 = 0x4653_5354 << 32 | 1 << 24;

/// How many values to train on, and to compress in one step.
const VALUES_AT_ONCE: usize = 1024;

/// The share of size that is given up for the speed of [`ShortSymbols`].
const TOLERANCE: f64 = 1.03;

/// The values as codes, and their symbol table. `None` if the codes would take more room.
pub(super) fn compress<O: OffsetSizeTrait>(
    text: &VariableWidthBlock,
) -> Option<(VariableWidthBlock, Vec<u8>)> {
    let bytes = text.data.as_ref();
    let offsets = text.offsets.borrow_to_typed_slice::<O>();
    let value = |ends: &[O]| &bytes[ends[0].as_usize()..ends[1].as_usize()];
    let filled = || offsets.windows(2).filter(|ends| ends[0] != ends[1]);
    let sample = filled().step_by(filled().count() / VALUES_AT_ONCE + 1);
    let mut coder = Coder::train(&sample.map(value).collect());

    let mut codes = Vec::with_capacity(bytes.len());
    let mut code_offsets = Vec::with_capacity(offsets.len());
    code_offsets.push(O::zero());
    let (mut rest, mut values) = (offsets.windows(2).map(value), Vec::new());
    while rest.len() > 0 {
        values.clear();
        values.extend(rest.by_ref().take(VALUES_AT_ONCE));
        let (step, ends) = coder.encode(&values);
        let start = codes.len();
        if start + step.len() >= bytes.len() {
            return None;
        }
        code_offsets.extend(ends.iter().map(|end| O::usize_as(start + *end as usize)));
        codes.extend_from_slice(step);
    }
    let codes = VariableWidthBlock {
        data: LanceBuffer::from(codes),
        offsets: LanceBuffer::reinterpret_vec(code_offsets),
        bits_per_offset: text.bits_per_offset,
        num_values: text.num_values,
        block_info: BlockInfo::new(),
    };
    Some((codes, coder.stored_table()))
}

/// A symbol table, and buffers for the codes of a few values, which may be twice their size.
struct Coder {
    table: Compressor,
    /// Present if the longer symbols save next to nothing.
    short: Option<ShortSymbols>,
    codes: Vec<u8>,
    ends: Vec<u64>,
}

impl Coder {
    fn train(sample: &Vec<&[u8]>) -> Self {
        let mut coder = Self {
            table: Compressor::train(sample),
            short: None,
            codes: Vec::new(),
            ends: Vec::new(),
        };
        let trial: Vec<_> = sample.iter().step_by(4).copied().collect();
        let with_all = coder.encode(&trial).0.len();
        coder.short = Some(ShortSymbols::of(&coder.table));
        if coder.encode(&trial).0.len() as f64 > with_all as f64 * TOLERANCE {
            coder.short = None;
        }
        coder
    }

    /// The codes of all the values, and where those of each end.
    fn encode(&mut self, values: &[&[u8]]) -> (&[u8], &[u64]) {
        self.ends.clear();
        if let Some(short) = &self.short {
            let room = values.iter().map(|value| 2 * value.len()).sum();
            self.codes.resize(self.codes.len().max(room), 0);
            short.encode(values, &mut self.codes, &mut self.ends);
        } else {
            self.codes.clear();
            self.table
                .compress_bulk_into::<{ Compressor::DEFAULT_BULK_LANES }>(
                    values,
                    &mut self.codes,
                    &mut self.ends,
                );
        }
        let end = self.ends.last().map_or(0, |end| *end as usize);
        (&self.codes[..end], &self.ends)
    }

    fn stored_table(&self) -> Vec<u8> {
        let symbols = self.table.symbol_table();
        let words = std::iter::once(TABLE_HEADER | symbols.len() as u64)
            .chain(symbols.iter().map(|symbol| symbol.to_u64()));
        let mut table: Vec<_> = words.flat_map(u64::to_le_bytes).collect();
        table.extend(self.table.symbol_lengths());
        table.resize(TABLE_BYTES, 0);
        table
    }
}

/// Encodes with only the symbols of one and two bytes, which are all that ids, hashes and tokens
/// have use for. No lookup then depends on the one before it, which makes it twice as fast.
///
/// An entry holds, from its low byte up: two bytes of output, how many of them count, and whether
/// they stand for the next input byte too.
struct ShortSymbols {
    by_byte: [u32; 1 << 8],
    by_pair: Vec<u32>,
}

impl ShortSymbols {
    fn of(table: &Compressor) -> Self {
        let of_length = |wanted| {
            let symbols = table.symbol_table().iter().zip(0..);
            let with_lengths = symbols.zip(table.symbol_lengths());
            with_lengths.filter_map(move |(symbol, length)| (*length == wanted).then_some(symbol))
        };
        let mut by_byte =
            std::array::from_fn(|byte| u32::from_le_bytes([fsst::ESCAPE_CODE, byte as u8, 2, 0]));
        for (symbol, code) in of_length(1) {
            by_byte[usize::from(symbol.first_byte())] = u32::from_le_bytes([code, 0, 1, 0]);
        }
        let mut by_pair = by_byte.repeat(1 << 8);
        for (symbol, code) in of_length(2) {
            by_pair[usize::from(symbol.first2())] = u32::from_le_bytes([code, 0, 1, 1]);
        }
        Self { by_byte, by_pair }
    }

    /// `codes` must have two bytes for each byte of the values.
    fn encode(&self, values: &[&[u8]], codes: &mut [u8], ends: &mut Vec<u64>) {
        let (by_pair, mut end) = (&self.by_pair[..1 << 16], 0);
        for value in values {
            // All ones, or zero for the second byte of a pair, which then adds nothing.
            let mut mask = u32::MAX;
            let mut emit = |entry: u32| {
                let entry = entry & mask;
                codes[end..end + 2].copy_from_slice(&(entry as u16).to_le_bytes());
                end += usize::from((entry >> 16) as u8);
                mask = (entry >> 24).wrapping_sub(1);
            };
            for pair in value.windows(2) {
                emit(by_pair[usize::from(u16::from_le_bytes([pair[0], pair[1]]))]);
            }
            if let Some(last) = value.last() {
                emit(self.by_byte[usize::from(*last)]);
            }
            ends.push(end as u64);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn ids_get_short_symbols_and_prose_all_and_any_bytes_come_back() {
        let mut random = rand::rngs::StdRng::seed_from_u64(5);
        let mut values = |parts: &[&[u8]]| -> Vec<Vec<u8>> {
            let value = |length| {
                let picks = (0..length).map(|_| parts[random.random_range(0..parts.len())]);
                picks.flatten().copied().collect()
            };
            (0..41).cycle().take(1000).map(value).collect()
        };
        let bytes: Vec<u8> = (0..=255).collect();
        let ids = values(&b"\x000123456789abcdefghijk".chunks(1).collect::<Vec<_>>());
        let prose = values(&[b"the order ", b"has shipped", b"\0", b", ", b"x"]);
        let others = values(&bytes.chunks(1).collect::<Vec<_>>());

        for (sample, is_short) in [(&ids, true), (&prose, false)] {
            let mut coder = Coder::train(&sample.iter().map(Vec::as_slice).collect());
            assert_eq!(coder.short.is_some(), is_short);
            let table = coder.table.clone();
            for values in [&ids, &prose, &others] {
                let slices: Vec<_> = values.iter().map(Vec::as_slice).collect();
                let (codes, ends) = coder.encode(&slices);
                let starts = std::iter::once(&0).chain(ends);
                let decoded = starts.zip(ends).map(|(start, end)| {
                    table
                        .decompressor()
                        .decompress(&codes[*start as usize..*end as usize])
                });
                assert_eq!(&decoded.collect::<Vec<_>>(), values);
            }
        }
    }
}
