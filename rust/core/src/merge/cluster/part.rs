//! The outcome of one partition, as it travels to the driver.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use lance_table::format::Fragment;
use roaring::RoaringBitmap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::report::RowCounts;
use crate::table::Addresses;

/// Written files and the rows that they replace. It holds no values of the source.
#[derive(Default, Serialize, Deserialize)]
pub struct Part {
    pub(super) fragments: Vec<Fragment>,
    #[serde(serialize_with = "write_rows", deserialize_with = "read_rows")]
    pub(super) deletions: Addresses,
    #[serde(serialize_with = "write_rows", deserialize_with = "read_rows")]
    pub(super) matched: Addresses,
    /// Whether a key occurred more than once among the matches.
    pub(super) repeats: bool,
    pub(super) rows: RowCounts,
    pub(super) bytes_spilled: u64,
}

impl Part {
    pub(super) fn unite(parts: Vec<Self>) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.fragments.extend(part.fragments);
            all.deletions.union(&part.deletions);
            all.matched.union(&part.matched);
            all.repeats |= part.repeats;
            all.rows.inserted += part.rows.inserted;
            all.rows.updated += part.rows.updated;
            all.rows.deleted += part.rows.deleted;
            all.rows.source += part.rows.source;
            all.rows.skipped += part.rows.skipped;
            all.rows.duplicate += part.rows.duplicate;
            all.bytes_spilled += part.bytes_spilled;
        }
        all
    }
}

fn write_rows<S: Serializer>(rows: &Addresses, serializer: S) -> Result<S::Ok, S::Error> {
    let fragments = rows.0.iter().map(|(fragment, offsets)| {
        let mut bytes = Vec::with_capacity(offsets.serialized_size());
        offsets
            .serialize_into(&mut bytes)
            .map_err(ser::Error::custom)?;
        Ok((*fragment, BASE64_STANDARD.encode(bytes)))
    });
    fragments
        .collect::<Result<BTreeMap<_, _>, S::Error>>()?
        .serialize(serializer)
}

fn read_rows<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Addresses, D::Error> {
    let fragments = BTreeMap::<u32, String>::deserialize(deserializer)?
        .into_iter()
        .map(|(fragment, text)| {
            let bytes = BASE64_STANDARD.decode(text).map_err(de::Error::custom)?;
            Ok((
                fragment,
                RoaringBitmap::deserialize_from(bytes.as_slice()).map_err(de::Error::custom)?,
            ))
        });
    fragments.collect::<Result<_, _>>().map(Addresses)
}
