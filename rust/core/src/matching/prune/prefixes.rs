//! Tells most text keys that the source lacks from their first bytes, before the rest is decoded.

use arrow::array::{Array, AsArray};
use arrow::datatypes::DataType;

use crate::base::Memory;
use crate::matching::bloom::HashFilter;
use crate::matching::integer_keys::mix;
use crate::matching::keys::SourceKeys;
use crate::storage::Sieve;

/// The first eight bytes of the keys that have so many, for a key of one text column.
pub(super) struct KeyPrefixes(HashFilter);

impl KeyPrefixes {
    /// `None` for other keys, and for those that mostly start alike, as the table's then do too.
    pub(super) fn of(keys: &SourceKeys, memory: Memory) -> Option<Self> {
        let mut filter = HashFilter::new(keys.rows() as usize, memory.sort() / 2);
        let mut distinct = 0;
        for batch in keys.sorted.held()? {
            let [texts] = batch.keys() else { return None };
            let texts: Box<dyn Iterator<Item = Option<&str>>> = match texts.data_type() {
                DataType::Utf8 => Box::new(texts.as_string::<i32>().iter()),
                DataType::LargeUtf8 => Box::new(texts.as_string::<i64>().iter()),
                _ => return None,
            };
            for text in texts {
                // A NULL that is to match could not be told from a key that was sifted out.
                if let Some(prefix) = text?.as_bytes().first_chunk() {
                    distinct += u64::from(!filter.insert(mix(u64::from_le_bytes(*prefix))));
                }
            }
        }
        (distinct * 2 > keys.rows()).then_some(Self(filter))
    }
}

impl Sieve for KeyPrefixes {
    fn select(&self, prefixes: &[u64]) -> Vec<u32> {
        self.0.select(prefixes.iter().map(|prefix| mix(*prefix)))
    }
}
