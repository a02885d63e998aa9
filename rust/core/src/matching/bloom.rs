//! A filter of hashes, which tells most keys that were never added from those that were.

/// Words with three bits set. Looking one up is cheaper than making it.
static PATTERNS: [u64; 4096] = {
    let (mut patterns, mut i) = ([0; 4096], 0);
    while i < patterns.len() {
        let random = (i as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        patterns[i] = 1 << (i % 64) | 1 << (i / 64) | 1 << (random >> 58);
        i += 1;
    }
    patterns
};

/// A Bloom filter whose probe reads one word.
pub(super) struct HashFilter(Vec<u64>);

impl HashFilter {
    /// Small filters get more bits for each key, as long as they stay in the processor's cache.
    pub(super) fn new(keys: usize, most_bytes: usize) -> Self {
        let words = (keys / 4).max(keys.min(1 << 15)).max(1024);
        Self(vec![0; words.min(most_bytes / 16).next_power_of_two()])
    }

    #[inline]
    fn slot(words: &[u64], hash: u64) -> (usize, u64) {
        (
            hash as usize & (words.len() - 1),
            PATTERNS[(hash >> 32) as usize % PATTERNS.len()],
        )
    }

    /// Returns whether the hash may have been there already.
    pub(super) fn insert(&mut self, hash: u64) -> bool {
        let (word, bits) = Self::slot(&self.0, hash);
        let before = self.0[word];
        self.0[word] |= bits;
        before & bits == bits
    }

    /// The positions of the hashes that may have been inserted.
    pub(super) fn select(&self, hashes: impl Iterator<Item = u64>) -> Vec<u32> {
        let (words, mut kept) = (self.0.as_slice(), Vec::new());
        assert!(
            !words.is_empty(),
            "lets the compiler drop the bounds check below"
        );
        for (row, hash) in hashes.enumerate() {
            let (word, bits) = Self::slot(words, hash);
            if !words[word] & bits == 0 {
                kept.push(row as u32);
            }
        }
        kept
    }
}
