//! What a commit changes, as plain data.

use std::collections::BTreeMap;
use std::sync::Arc;

use lance_file::datatypes::{Fields as FieldMessages, FieldsWithMeta};
use lance_table::format::{DataFile, Fragment, RowIdMeta, pb};
use lance_table::rowids::{RowIdSequence, write_row_ids};
use prost::Message;
use roaring::RoaringBitmap;

use super::snapshot::{Snapshot, file_bytes};
use super::widening::Widening;
use crate::base::{AddressSet, Error, ErrorKind, Result};

/// Written files and deleted rows. None of it depends on a version's deletion files, so it can be
/// committed on any version in which the same rows are still there.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Edit {
    pub(crate) new_fragments: Vec<NewFragment>,
    /// Rows that are deleted, or moved into the new fragments.
    pub(crate) deleted: AddressSet,
    /// By fragment, the files with new values of the `modified` columns.
    pub(crate) rewritten: BTreeMap<u32, RewrittenColumns>,
    /// The columns in which updated rows may have new values.
    pub(crate) modified: Vec<usize>,
    /// Present if the files have fields that the table lacks.
    pub(crate) new_schema: Option<NewSchema>,
    /// Removes every row that the table had.
    pub(crate) overwrite: bool,
}

impl Edit {
    /// Whether committing it on `base` would change no row.
    pub(crate) fn is_empty(&self, base: &Snapshot) -> bool {
        let clears = self.overwrite && base.fragments().len() > 0;
        self.new_fragments.is_empty()
            && self.deleted.is_empty()
            && self.rewritten.is_empty()
            && !clears
    }

    /// The size of each new data file.
    pub(crate) fn file_sizes(&self) -> impl Iterator<Item = u64> {
        let widened = self.widening().into_iter().flat_map(|own| &own.files);
        self.data_files().chain(widened).map(file_bytes)
    }

    pub(super) fn widening(&self) -> Option<&Widening> {
        self.new_schema.as_ref()?.widening.as_deref()
    }

    pub(super) fn data_files(&self) -> impl Iterator<Item = &DataFile> {
        let of_rows = self
            .new_fragments
            .iter()
            .flat_map(|fragment| &fragment.0.files);
        of_rows.chain(self.rewritten.values().map(|columns| &columns.file.0))
    }
}

/// New values of some columns, for all rows of one fragment.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RewrittenColumns {
    pub(crate) file: NewFile,
    /// The offsets of the rows whose values may differ from the old ones.
    pub(crate) updated: RoaringBitmap,
}

fn malformed(cause: prost::DecodeError) -> Error {
    Error::caused_by(ErrorKind::Internal, &cause)
}

/// Data files with whole rows, which get their fragment id in the commit.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NewFragment(pub(super) Fragment);

impl NewFragment {
    pub(crate) fn rows(&self) -> usize {
        self.0.physical_rows.unwrap_or(0)
    }

    /// Has the rows keep these stable ids, one for each, instead of getting new ones.
    pub(crate) fn keep_row_ids(&mut self, ids: &[u64]) {
        let ids = write_row_ids(&RowIdSequence::from(ids));
        self.0.row_id_meta = Some(RowIdMeta::Inline(ids.into()));
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        pb::DataFragment::from(&self.0).encode_to_vec()
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(Self(
            pb::DataFragment::decode(bytes)
                .map_err(malformed)?
                .try_into()?,
        ))
    }
}

/// A data file with some columns of an existing fragment.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NewFile(pub(super) DataFile);

impl NewFile {
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        pb::DataFile::from(&self.0).encode_to_vec()
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(Self(
            pb::DataFile::decode(bytes).map_err(malformed)?.try_into()?,
        ))
    }
}

/// A table's schema with added or widened fields, and the ids that data files know them by.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NewSchema {
    pub(super) schema: lance::datatypes::Schema,
    /// It holds for one version only, and never leaves its process.
    pub(super) widening: Option<Arc<Widening>>,
}

#[derive(Message)]
struct SchemaMessage {
    #[prost(message, repeated, tag = "1")]
    fields: Vec<lance_file::format::pb::Field>,
    #[prost(map = "string, bytes", tag = "2")]
    metadata: std::collections::HashMap<String, Vec<u8>>,
}

impl NewSchema {
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let FieldsWithMeta { fields, metadata } = (&self.schema).into();
        SchemaMessage {
            fields: fields.0,
            metadata,
        }
        .encode_to_vec()
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let SchemaMessage { fields, metadata } = SchemaMessage::decode(bytes).map_err(malformed)?;
        let fields = FieldMessages(fields);
        Ok(Self {
            schema: FieldsWithMeta { fields, metadata }.try_into()?,
            widening: None,
        })
    }
}

impl Snapshot {
    /// The schema, if it has fields that the version does not have.
    pub(crate) fn new_schema(&self) -> Option<NewSchema> {
        self.adds_fields.then(|| NewSchema {
            schema: self.dataset.schema().clone(),
            widening: self.widening.clone(),
        })
    }

    /// The same rows, with NULL in the fields that `schema` adds.
    pub(crate) fn with_schema(&self, schema: Option<&NewSchema>) -> Self {
        let Some(NewSchema { schema, widening }) = schema else {
            return self.clone();
        };
        let view = widening.as_ref().map(|widening| &widening.view);
        let mut dataset = view.unwrap_or(&self.dataset).clone();
        let manifest = Arc::make_mut(&mut dataset.manifest);
        manifest.schema = schema.clone();
        manifest.update_max_field_id();
        let mut widened = Self::new(Arc::new(dataset), &self.location);
        widened.adds_fields = true;
        widened.widening.clone_from(widening);
        widened
    }

    /// Whether `later` has this version's columns and format, so that the files of `edit` fit it.
    pub(crate) fn same_format(&self, later: &Self, edit: &Edit) -> bool {
        let (base, later) = (&self.dataset.manifest, &later.dataset.manifest);
        // Added fields took the ids that were free in this version.
        let can_add_fields = base.schema.metadata == later.schema.metadata
            && base.max_field_id() >= later.max_field_id();
        base.schema == later.schema
            && base.data_storage_format == later.data_storage_format
            && base.uses_stable_row_ids() == later.uses_stable_row_ids()
            && (can_add_fields || edit.new_schema.is_none())
            && edit.widening().is_none()
    }

    /// Whether `later` has this version's format and columns, and perhaps more that may be NULL.
    pub(crate) fn is_extended_by(&self, later: &Self) -> bool {
        let (base, later) = (&self.dataset.manifest, &later.dataset.manifest);
        let (old, new) = (&base.schema.fields, &later.schema.fields);
        new.starts_with(old)
            && new[old.len()..].iter().all(|field| field.nullable)
            && base.data_storage_format == later.data_storage_format
    }
}
