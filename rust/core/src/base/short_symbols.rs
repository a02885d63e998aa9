//! An FSST table with only symbols of one and two bytes, which are all that ids, hashes and tokens
//! have use for. No lookup then depends on the one before it, which makes it several times as fast.

use std::cmp::Reverse;

use fsst::ESCAPE_CODE;

const PAIRS: usize = 1 << 16;

pub(crate) struct ShortSymbols {
    /// Each with its length, in the order of their codes.
    pub(crate) symbols: Vec<(u64, u8)>,
    /// Whether longer symbols might have served the sample better.
    pub(crate) has_rivals: bool,
    by_byte: [u8; 256],
    /// For two bytes, the code of both or else of the first.
    by_pair: Vec<u8>,
    /// For two bytes, 1 if they have a code together.
    is_pair: Vec<u8>,
}

fn pair(first: u8, second: u8) -> usize {
    usize::from(u16::from_le_bytes([first, second]))
}

/// How often the commonest three bytes occur, or a little more.
fn commonest_triple(sample: &[&[u8]]) -> u32 {
    let mut counts = vec![0; PAIRS];
    for three in sample.iter().flat_map(|value| value.windows(3)) {
        let bytes = u32::from_le_bytes([three[0], three[1], three[2], 0]);
        counts[(bytes.wrapping_mul(0x9e37_79b1) >> 16) as usize] += 1;
    }
    counts.into_iter().fold(0, u32::max)
}

impl ShortSymbols {
    /// Has the bytes of the `sample`, and then its commonest pairs.
    pub(crate) fn train(sample: &[&[u8]]) -> Self {
        let (mut is_used, mut counts) = ([false; 256], vec![0u32; PAIRS]);
        for value in sample {
            value
                .iter()
                .for_each(|byte| is_used[usize::from(*byte)] = true);
            value
                .windows(2)
                .for_each(|two| counts[pair(two[0], two[1])] += 1);
        }
        let mut pairs: Vec<_> = (0..PAIRS).filter(|pair| counts[*pair] > 0).collect();
        pairs.sort_by_key(|pair| Reverse(counts[*pair]));
        let bytes = (0..256).filter(|byte| is_used[*byte]).map(|byte| (byte, 1));
        let symbols = bytes.chain(pairs.into_iter().map(|pair| (pair, 2)));
        let symbols: Vec<_> = symbols.zip(0..ESCAPE_CODE).collect();
        let of_length = |wanted| symbols.iter().filter(move |((_, own), _)| *own == wanted);

        // A long symbol saves about four times what a pair does, and is no commoner than its start.
        let rarest = symbols.get(usize::from(ESCAPE_CODE) - 1);
        let rarest = rarest.filter(|((_, length), _)| *length == 2);
        let has_rivals =
            rarest.is_none_or(|((pair, _), _)| 4 * commonest_triple(sample) > counts[*pair]);

        let mut by_byte = [ESCAPE_CODE; 256];
        of_length(1).for_each(|((byte, _), code)| by_byte[*byte] = *code);
        let (mut by_pair, mut is_pair) = (by_byte.repeat(256), vec![0; PAIRS]);
        for ((pair, _), code) in of_length(2) {
            (by_pair[*pair], is_pair[*pair]) = (*code, 1);
        }
        let symbols = symbols
            .iter()
            .map(|((bits, length), _)| (*bits as u64, *length));
        Self {
            symbols: symbols.collect(),
            has_rivals,
            by_byte,
            by_pair,
            is_pair,
        }
    }

    /// Puts the codes at the start of `codes`, and adds where those of each value end.
    pub(crate) fn encode(&self, values: &[&[u8]], codes: &mut Vec<u8>, ends: &mut Vec<u64>) {
        let room = values.iter().map(|value| value.len()).sum::<usize>() + 16;
        codes.resize(codes.len().max(room), 0);
        let end = self.encode_known(values, codes, ends);
        if codes[..end].iter().fold(0, |most, code| most.max(*code)) == ESCAPE_CODE {
            codes.clear();
            ends.clear();
            for value in values {
                self.encode_any(value, codes);
                ends.push(codes.len() as u64);
            }
        }
    }

    /// Writes a code for every byte, but steps on only if the byte is not the second of a pair. A
    /// byte without a symbol is lost, and leaves only the escape code.
    fn encode_known(&self, values: &[&[u8]], codes: &mut [u8], ends: &mut Vec<u64>) -> usize {
        let (by_pair, is_pair) = (&self.by_pair[..PAIRS], &self.is_pair[..PAIRS]);
        let mut end = 0;
        for value in values {
            let (mut rest, mut step) = (*value, 1);
            let mut emit = |codes: &mut [u8], end: &mut usize, pair: usize| {
                codes[*end] = by_pair[pair];
                *end += usize::from(step & 1);
                step = (step & is_pair[pair]) ^ 1;
            };
            // Eight at a time, which takes one bounds check.
            while let Some(bytes) = rest.first_chunk::<9>() {
                let (codes, mut count) = (&mut codes[end..end + 16], 0);
                for at in 0..8 {
                    emit(codes, &mut count, pair(bytes[at], bytes[at + 1]));
                }
                (end, rest) = (end + count, &rest[8..]);
            }
            for two in rest.windows(2) {
                emit(codes, &mut end, pair(two[0], two[1]));
            }
            if let Some(last) = value.last() {
                codes[end] = self.by_byte[usize::from(*last)];
                end += usize::from(step);
            }
            ends.push(end as u64);
        }
        end
    }

    fn encode_any(&self, mut value: &[u8], codes: &mut Vec<u8>) {
        while let [first, rest @ ..] = value {
            value = rest;
            match (rest, self.by_byte[usize::from(*first)]) {
                ([second, rest @ ..], _) if self.is_pair[pair(*first, *second)] == 1 => {
                    codes.push(self.by_pair[pair(*first, *second)]);
                    value = rest;
                }
                (_, ESCAPE_CODE) => codes.extend([ESCAPE_CODE, *first]),
                (_, code) => codes.push(code),
            }
        }
    }
}
