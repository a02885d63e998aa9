//! Compresses text with FSST, which replaces strings of up to 8 bytes by one-byte codes.
//!
//! Lance's own compressor takes several times as long to train, which it does for each page, and
//! clears a buffer of twice the page's size. The result has the same format.

use std::sync::{Arc, Mutex};

use arrow::array::OffsetSizeTrait;
use fsst::{Compressor, ESCAPE_CODE};
use lance_encoding::buffer::LanceBuffer;
use lance_encoding::data::{BlockInfo, VariableWidthBlock};

use crate::base::{ShortSymbols, lock};

/// A stored symbol table has a header word, then the symbols as words, then a byte for each length.
const TABLE_BYTES: usize = 8 + 256 * 8 + 256;
/// The header without its low byte, which counts the symbols: "FSST", and the flag for compressed.
const TABLE_HEADER: u64 = 0x4653_5354 << 32 | 1 << 24;

/// How many values to train on, and to compress in one step.
const VALUES_AT_ONCE: usize = 1024;

/// The share of size that is given up for the speed of [`ShortSymbols`], or to spare a training.
const TOLERANCE: f64 = 1.03;

/// The most text that one training serves, in case other symbols have become better meanwhile.
const BYTES_PER_TRAINING: usize = 32 << 20;

/// Compresses the pages of one column. A page keeps the last one's symbols while they do as well.
#[derive(Default)]
pub(super) struct ColumnSymbols(Mutex<Option<Training>>);

#[derive(Clone)]
struct Training {
    coder: Arc<Coder>,
    /// The codes that it took for a byte of its sample.
    ratio: f64,
    bytes_served: usize,
}

impl ColumnSymbols {
    /// The values as codes, and their symbol table. `None` if the codes would take more room.
    pub(super) fn compress<O: OffsetSizeTrait>(
        &self,
        text: &VariableWidthBlock,
    ) -> Option<(VariableWidthBlock, Vec<u8>)> {
        let bytes = text.data.as_ref();
        let offsets = text.offsets.borrow_to_typed_slice::<O>();
        let value = |ends: &[O]| &bytes[ends[0].as_usize()..ends[1].as_usize()];
        let filled = || offsets.windows(2).filter(|ends| ends[0] != ends[1]);
        let sample = filled().step_by(filled().count() / (2 * VALUES_AT_ONCE) + 1);
        let coder = self.coder_for(&sample.map(value).collect::<Vec<_>>(), bytes.len());

        let mut codes = Vec::with_capacity(bytes.len());
        let mut code_offsets = Vec::with_capacity(offsets.len());
        code_offsets.push(O::zero());
        let (mut rest, mut values) = (offsets.windows(2).map(value), Vec::new());
        let mut buffers = Default::default();
        while rest.len() > 0 {
            values.clear();
            values.extend(rest.by_ref().take(VALUES_AT_ONCE));
            let (step, ends) = coder.encode(&values, &mut buffers);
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

    /// For a page of this many `bytes`. Pages may be compressed at once, so none waits for a training.
    fn coder_for(&self, sample: &[&[u8]], bytes: usize) -> Arc<Coder> {
        let last = lock(&self.0).clone();
        // Text that has changed for the better may do better still with new symbols.
        let serves = |last: &Training| {
            let change = last.coder.ratio(sample) / last.ratio;
            last.bytes_served < BYTES_PER_TRAINING && change.max(change.recip()) <= TOLERANCE
        };
        let mut training = last.filter(serves).unwrap_or_else(|| Coder::train(sample));
        training.bytes_served += bytes;
        let coder = Arc::clone(&training.coder);
        *lock(&self.0) = Some(training);
        coder
    }
}

enum Coder {
    Short(Box<ShortSymbols>),
    Long(Box<Compressor>),
}

impl Coder {
    /// Trains on the values at odd positions, and is tried on others.
    fn train(sample: &[&[u8]]) -> Training {
        let first = usize::from(sample.len() > 1);
        let lesson = sample[first..]
            .iter()
            .step_by(2)
            .copied()
            .collect::<Vec<_>>();
        let tried = |coder: Self| Training {
            ratio: coder.ratio(sample),
            coder: Arc::new(coder),
            bytes_served: 0,
        };
        let short = Box::new(ShortSymbols::train(&lesson));
        let long = short.has_rivals.then(|| Compressor::train(&lesson));
        let short = tried(Self::Short(short));
        let long = long.map(|long| tried(Self::Long(Box::new(long))));
        long.filter(|long| long.ratio * TOLERANCE < short.ratio)
            .unwrap_or(short)
    }

    fn ratio(&self, sample: &[&[u8]]) -> f64 {
        let trial: Vec<_> = sample.iter().step_by(2).copied().collect();
        let codes = self.encode(&trial, &mut Default::default()).0.len();
        codes as f64 / trial.iter().map(|value| value.len()).sum::<usize>() as f64
    }

    /// The codes of all the values, and where those of each end.
    fn encode<'a>(
        &self,
        values: &[&[u8]],
        (codes, ends): &'a mut (Vec<u8>, Vec<u64>),
    ) -> (&'a [u8], &'a [u64]) {
        ends.clear();
        match self {
            Self::Short(table) => table.encode(values, codes, ends),
            Self::Long(table) => {
                codes.clear();
                table.compress_bulk_into::<{ Compressor::DEFAULT_BULK_LANES }>(values, codes, ends);
            }
        }
        (&codes[..ends.last().map_or(0, |end| *end as usize)], ends)
    }

    fn stored_table(&self) -> Vec<u8> {
        let (symbols, lengths): (Vec<_>, Vec<_>) = match self {
            Self::Short(table) => table.symbols.iter().copied().unzip(),
            Self::Long(table) => {
                let symbols = table.symbol_table().iter().map(|symbol| symbol.to_u64());
                symbols.zip(table.symbol_lengths().iter().copied()).unzip()
            }
        };
        let words = std::iter::once(TABLE_HEADER | symbols.len() as u64).chain(symbols);
        let mut table: Vec<_> = words.flat_map(u64::to_le_bytes).collect();
        table.extend(lengths);
        table.resize(TABLE_BYTES, 0);
        table
    }
}

/// A page's symbol table, read once. Lance reads it again for each chunk, and clears eight times the
/// chunk's size.
pub(in crate::storage) struct StoredSymbols {
    symbols: [[u8; 8]; 256],
    /// Zero for a code without a symbol.
    lengths: [u8; 256],
}

impl StoredSymbols {
    /// `None` if the table is damaged, or says that the values are not compressed.
    pub(in crate::storage) fn read(table: &[u8]) -> Option<Self> {
        let (header, rest) = table.split_first_chunk()?;
        let count = usize::from(header[0]);
        let (symbols, lengths) = (rest.get(..8 * count)?, rest.get(8 * count..9 * count)?);
        let is_sound = u64::from_le_bytes(*header) & TABLE_HEADER == TABLE_HEADER
            && lengths.iter().all(|length| (1..=8).contains(length));
        let mut read = Self {
            symbols: [[0; 8]; 256],
            lengths: [0; 256],
        };
        read.lengths[..count].copy_from_slice(lengths);
        let stored = symbols
            .as_chunks()
            .0
            .iter()
            .zip(lengths)
            .filter(|_| is_sound);
        for (own, (symbol, length)) in read.symbols.iter_mut().zip(stored) {
            *own = (u64::from_le_bytes(*symbol) & u64::MAX >> (64 - 8 * length)).to_le_bytes();
        }
        is_sound.then_some(read)
    }

    /// The first eight bytes of a value, unless it is shorter or they need an escape.
    #[inline]
    pub(in crate::storage) fn prefix(&self, codes: &[u8]) -> Option<u64> {
        let add = |(bytes, bits, is_plain): (u64, u32, bool), code: &u8| {
            let (symbol, length) = (
                self.symbols[usize::from(*code)],
                self.lengths[usize::from(*code)],
            );
            let bytes = bytes | u64::from_le_bytes(symbol).unbounded_shl(bits);
            (
                bytes,
                bits + 8 * u32::from(length),
                is_plain & (length != 0),
            )
        };
        // Five codes nearly always suffice, and a fixed number takes no branch.
        let (mut found, mut rest) = match codes.split_first_chunk::<5>() {
            Some((first, rest)) => (first.iter().fold((0, 0, true), add), rest.iter()),
            None => ((0, 0, true), codes.iter()),
        };
        while found.1 < 64 {
            found = add(found, rest.next()?);
        }
        found.2.then_some(found.0)
    }

    /// The text of the values whose `codes` have these `ends`, and through `each_end` where each
    /// ends in it. `None` if the codes are damaged.
    pub(in crate::storage) fn expand<'a>(
        &self,
        codes: &[u8],
        ends: impl Iterator<Item = usize>,
        text: &'a mut Vec<u8>,
        mut each_end: impl FnMut(usize),
    ) -> Option<&'a [u8]> {
        text.resize(text.len().max(8 * codes.len()), 0);
        let (text, mut start, mut length) = (text.as_mut_slice(), 0, 0);
        for end in ends {
            let mut value = codes.get(start..end)?.iter();
            while let Some(&code) = value.next() {
                if code == ESCAPE_CODE {
                    text[length] = *value.next()?;
                    length += 1;
                } else {
                    text[length..length + 8].copy_from_slice(&self.symbols[usize::from(code)]);
                    length += usize::from(self.lengths[usize::from(code)]);
                }
            }
            each_end(length);
            start = end;
        }
        Some(&text[..length])
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    fn values(parts: &[&[u8]], seed: u64) -> Vec<Vec<u8>> {
        let mut random = rand::rngs::StdRng::seed_from_u64(seed);
        let value = |length| {
            let picks = (0..length).map(|_| parts[random.random_range(0..parts.len())]);
            picks.flatten().copied().collect()
        };
        (0..41).cycle().take(1000).map(value).collect()
    }

    fn ids(seed: u64) -> Vec<Vec<u8>> {
        let letters: Vec<_> = b"\x000123456789abcdefghijk".chunks(1).collect();
        values(&letters, seed)
    }

    fn prose() -> Vec<Vec<u8>> {
        values(&[b"the order ", b"has shipped", b"\0", b", ", b"x"], 5)
    }

    fn slices(values: &[Vec<u8>]) -> Vec<&[u8]> {
        values.iter().map(Vec::as_slice).collect()
    }

    #[test]
    fn ids_get_short_symbols_and_prose_all_and_any_bytes_come_back() {
        let bytes: Vec<u8> = (0..=255).collect();
        let all = [
            ids(5),
            prose(),
            values(&bytes.chunks(1).collect::<Vec<_>>(), 5),
        ];

        for (sample, is_short) in all.iter().zip([Some(true), Some(false), None]) {
            let coder = Coder::train(&slices(sample)).coder;
            assert!(is_short.is_none_or(|short| short == matches!(*coder, Coder::Short(_))));
            let table = StoredSymbols::read(&coder.stored_table()).unwrap();
            let (mut buffers, mut text) = Default::default();
            for values in &all {
                let (codes, ends) = coder.encode(&slices(values), &mut buffers);
                let (ends, mut offsets) = (ends.iter().map(|end| *end as usize), vec![0]);
                let text = table.expand(codes, ends, &mut text, |end| offsets.push(end));
                let decoded = offsets.windows(2).map(|own| &text.unwrap()[own[0]..own[1]]);
                assert_eq!(decoded.collect::<Vec<_>>(), slices(values));
            }
        }
    }

    #[test]
    fn symbols_are_kept_until_the_text_changes_or_much_has_passed() {
        let column = ColumnSymbols::default();
        let coder = |values: Vec<Vec<u8>>, bytes| column.coder_for(&slices(&values), bytes);

        let first = coder(ids(1), 1000);
        assert!(Arc::ptr_eq(&first, &coder(ids(2), BYTES_PER_TRAINING)));
        let second = coder(ids(3), 1000);
        assert!(!Arc::ptr_eq(&first, &second));
        assert!(matches!(*coder(prose(), 1000), Coder::Long(_)));
    }
}
