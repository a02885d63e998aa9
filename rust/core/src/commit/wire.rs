//! The binary form of a prepared change and of its parts, as Protocol Buffers.
//!
//! It passes between processes of one build, and is not stored. Row sets are Roaring bitmaps, so a
//! change takes at most about one bit for each row of the fragments that it touches.

use std::collections::BTreeMap;

use prost::Message;
use roaring::RoaringBitmap;

use super::change::{Basis, PreparedChange};
use crate::base::{AddressSet, Error, ErrorKind, OrdinalSet, Result, RowCounts, bail};
use crate::matching::MatchedRows;
use crate::storage::{Edit, NewFile, NewFragment, NewSchema, RewrittenColumns};

#[derive(Message)]
struct ChangeMessage {
    #[prost(uint64, tag = "1")]
    base_version: u64,
    #[prost(bytes = "vec", repeated, tag = "2")]
    new_fragments: Vec<Vec<u8>>,
    #[prost(message, required, tag = "3")]
    deleted: RowsMessage,
    #[prost(btree_map = "uint32, bytes", tag = "4")]
    rewritten_files: BTreeMap<u32, Vec<u8>>,
    #[prost(message, required, tag = "5")]
    rewritten_rows: RowsMessage,
    #[prost(uint64, repeated, tag = "6")]
    modified: Vec<u64>,
    #[prost(bytes = "vec", optional, tag = "7")]
    new_schema: Option<Vec<u8>>,
    #[prost(bool, tag = "8")]
    overwrite: bool,
    /// In the order of the fields of [`RowCounts`].
    #[prost(uint64, repeated, tag = "9")]
    counts: Vec<u64>,
    #[prost(message, optional, tag = "10")]
    basis: Option<BasisMessage>,
}

#[derive(Message)]
struct BasisMessage {
    #[prost(message, repeated, tag = "1")]
    matched_source: Vec<LaneMessage>,
    /// The rows that are either matched or deleted. Most merges have few that are not both.
    #[prost(message, required, tag = "2")]
    matched_or_deleted: RowsMessage,
    #[prost(uint64, tag = "3")]
    pairs: u64,
    #[prost(bool, tag = "4")]
    plain_upsert: bool,
    #[prost(bool, tag = "5")]
    reads_unmatched: bool,
    #[prost(uint64, repeated, tag = "6")]
    key_columns: Vec<u64>,
    #[prost(uint64, repeated, tag = "7")]
    read_columns: Vec<u64>,
    #[prost(uint64, repeated, tag = "8")]
    carried_columns: Vec<u64>,
}

#[derive(Message)]
struct LaneMessage {
    #[prost(fixed64, repeated, tag = "1")]
    words: Vec<u64>,
}

#[derive(Message)]
struct RowsMessage {
    #[prost(btree_map = "uint32, bytes", tag = "1")]
    offsets: BTreeMap<u32, Vec<u8>>,
}

fn malformed(cause: impl std::error::Error + 'static) -> Error {
    Error::caused_by(ErrorKind::Internal, &cause).during("cannot read what another process sent")
}

fn wide(columns: &[usize]) -> Vec<u64> {
    columns.iter().map(|column| *column as u64).collect()
}

fn narrow(columns: Vec<u64>) -> Vec<usize> {
    columns.into_iter().map(|column| column as usize).collect()
}

impl RowsMessage {
    fn of(rows: AddressSet) -> Result<Self> {
        let offsets = rows.into_fragments().map(|(fragment, mut offsets)| {
            offsets.optimize();
            let mut bytes = Vec::with_capacity(offsets.serialized_size());
            offsets.serialize_into(&mut bytes)?;
            Ok((fragment, bytes))
        });
        Ok(Self {
            offsets: offsets.collect::<Result<_>>()?,
        })
    }

    fn into_rows(self) -> Result<AddressSet> {
        let offsets = self.offsets.into_iter().map(|(fragment, bytes)| {
            let mut offsets =
                RoaringBitmap::deserialize_from(bytes.as_slice()).map_err(malformed)?;
            // They may end up in a deletion file, and Lance writes those without runs.
            offsets.remove_run_compression();
            Ok((fragment, offsets))
        });
        offsets.collect()
    }
}

impl AddressSet {
    pub(crate) fn into_bytes(self) -> Result<Vec<u8>> {
        Ok(RowsMessage::of(self)?.encode_to_vec())
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        RowsMessage::decode(bytes).map_err(malformed)?.into_rows()
    }
}

impl BasisMessage {
    fn of(basis: Basis, deleted: &AddressSet) -> Result<Self> {
        let MatchedRows {
            source,
            target,
            pairs,
        } = basis.matched;
        Ok(Self {
            matched_source: source
                .lanes
                .into_iter()
                .map(|words| LaneMessage { words })
                .collect(),
            matched_or_deleted: RowsMessage::of(target.symmetric_difference(deleted))?,
            pairs,
            plain_upsert: basis.plain_upsert,
            reads_unmatched: basis.reads_unmatched,
            key_columns: wide(&basis.key_columns),
            read_columns: wide(&basis.read_columns),
            carried_columns: wide(&basis.carried_columns),
        })
    }

    fn into_basis(self, deleted: &AddressSet) -> Result<Basis> {
        let lanes = self
            .matched_source
            .into_iter()
            .map(|lane| lane.words)
            .collect();
        Ok(Basis {
            matched: MatchedRows {
                source: OrdinalSet { lanes },
                target: self
                    .matched_or_deleted
                    .into_rows()?
                    .symmetric_difference(deleted),
                pairs: self.pairs,
            },
            plain_upsert: self.plain_upsert,
            reads_unmatched: self.reads_unmatched,
            key_columns: narrow(self.key_columns),
            read_columns: narrow(self.read_columns),
            carried_columns: narrow(self.carried_columns),
        })
    }
}

impl PreparedChange {
    /// The bytes hold no value of the source or the table.
    pub(crate) fn into_bytes(self) -> Result<Vec<u8>> {
        let (
            edit,
            RowCounts {
                inserted,
                updated,
                deleted,
                source,
                skipped,
                duplicate,
                bad,
            },
        ) = (self.edit, self.counts);
        let files = edit
            .rewritten
            .iter()
            .map(|(fragment, columns)| (*fragment, columns.file.to_bytes()));
        let rewritten_files = files.collect();
        let rows = edit
            .rewritten
            .into_iter()
            .map(|(fragment, columns)| (fragment, columns.updated));
        let message = ChangeMessage {
            base_version: self.base_version,
            new_fragments: edit
                .new_fragments
                .iter()
                .map(NewFragment::to_bytes)
                .collect(),
            basis: self
                .basis
                .map(|basis| BasisMessage::of(basis, &edit.deleted))
                .transpose()?,
            deleted: RowsMessage::of(edit.deleted)?,
            rewritten_files,
            rewritten_rows: RowsMessage::of(rows.collect())?,
            modified: wide(&edit.modified),
            new_schema: edit.new_schema.as_ref().map(NewSchema::to_bytes),
            overwrite: edit.overwrite,
            counts: vec![inserted, updated, deleted, source, skipped, duplicate, bad],
        };
        Ok(message.encode_to_vec())
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let message = ChangeMessage::decode(bytes).map_err(malformed)?;
        let [inserted, updated, deleted, source, skipped, duplicate, bad] = message.counts[..]
        else {
            bail!(Internal, "a prepared change has no counts");
        };
        let rows = message.rewritten_rows.into_rows()?;
        let rewritten = message.rewritten_files.into_iter().map(|(fragment, file)| {
            let updated = rows.in_fragment(fragment).cloned().unwrap_or_default();
            Ok((
                fragment,
                RewrittenColumns {
                    file: NewFile::from_bytes(&file)?,
                    updated,
                },
            ))
        });
        let fragments = message
            .new_fragments
            .iter()
            .map(|bytes| NewFragment::from_bytes(bytes));
        let edit = Edit {
            new_fragments: fragments.collect::<Result<_>>()?,
            deleted: message.deleted.into_rows()?,
            rewritten: rewritten.collect::<Result<_>>()?,
            modified: narrow(message.modified),
            new_schema: message
                .new_schema
                .as_deref()
                .map(NewSchema::from_bytes)
                .transpose()?,
            overwrite: message.overwrite,
        };
        Ok(Self {
            base_version: message.base_version,
            counts: RowCounts {
                inserted,
                updated,
                deleted,
                source,
                skipped,
                duplicate,
                bad,
            },
            basis: message
                .basis
                .map(|basis| basis.into_basis(&edit.deleted))
                .transpose()?,
            edit,
        })
    }
}
