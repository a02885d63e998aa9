//! One version of a table.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use arrow::datatypes::{Fields, Schema, SchemaRef};
use lance::Dataset;
use lance::index::DatasetIndexExt;
use lance_file::version::ConcreteFileVersion;
use lance_table::format::{DataFile, Fragment};
use roaring::RoaringBitmap;

use super::location::Location;
use super::types::lance_json_to_arrow_json;
use super::uncommitted::local_path;
use super::widening::Widening;
use crate::base::{AddressSet, Result, working_field};

/// One version of a table, perhaps with columns that a commit is still to add. It never changes.
///
/// Columns are known by their position. Each has a stored type, and the working type in which its
/// values travel between the stages.
#[derive(Clone)]
pub(crate) struct Snapshot {
    pub(super) dataset: Arc<Dataset>,
    pub(super) location: Arc<Location>,
    /// Whether `dataset` shows fields that the version does not have.
    pub(super) adds_fields: bool,
    /// Present if some of them are wider than the version's, and have files of their own.
    pub(super) widening: Option<Arc<Widening>>,
    /// Whether flat columns are read by [`super::direct`].
    pub(super) reads_directly: bool,
    columns: Arc<OnceLock<(SchemaRef, Fields)>>,
}

impl Snapshot {
    pub(super) fn new(dataset: Arc<Dataset>, location: &Arc<Location>) -> Self {
        Self {
            dataset,
            location: Arc::clone(location),
            adds_fields: false,
            widening: None,
            reads_directly: !location.is_remote,
            columns: Arc::default(),
        }
    }

    /// The same version, with all of it read by Lance unless direct reads are `allowed`.
    pub(crate) fn with_direct_reads(mut self, allowed: bool) -> Self {
        self.reads_directly &= allowed;
        self
    }

    pub(crate) fn uri(&self) -> &str {
        self.dataset.uri()
    }

    pub(crate) fn version(&self) -> u64 {
        self.dataset.manifest.version
    }

    /// A value of the table's metadata.
    pub(crate) fn metadata(&self, key: &str) -> Option<&str> {
        self.dataset.metadata().get(key).map(String::as_str)
    }

    /// Whether each request to the store is a round trip over a network.
    pub(crate) fn is_remote(&self) -> bool {
        self.location.is_remote
    }

    pub(crate) fn has_stable_row_ids(&self) -> bool {
        self.dataset.manifest.uses_stable_row_ids()
    }

    /// Whether data files can tell a NULL struct from one whose children are NULL.
    pub(crate) fn stores_null_structs(&self) -> bool {
        self.file_version() != ConcreteFileVersion::V2_0
    }

    /// A name that all handles on this table share, and its folder if that is on local disk.
    pub(crate) async fn identity(&self) -> Result<(String, Option<PathBuf>)> {
        let store = self.dataset.object_store(None).await?;
        let root = self.dataset.branch_location().path;
        let folder = store.is_local().then(|| local_path(&root));
        Ok((format!("{}/{root}", store.store_prefix), folder))
    }

    /// Another version of the same table.
    pub(crate) async fn at(&self, version: u64) -> Result<Self> {
        let dataset = self.dataset.checkout_version(version).await?;
        Ok(Self::new(Arc::new(dataset), &self.location))
    }

    fn columns(&self) -> &(SchemaRef, Fields) {
        self.columns.get_or_init(|| {
            let stored = Schema::from(self.dataset.schema());
            let working = stored
                .fields()
                .iter()
                .map(|field| working_field(field))
                .collect();
            (Arc::new(stored), working)
        })
    }

    /// The columns in their stored types.
    pub(crate) fn stored(&self) -> &SchemaRef {
        &self.columns().0
    }

    /// The columns in their working types.
    pub(crate) fn working(&self) -> &Fields {
        &self.columns().1
    }

    /// The columns as a scan returns them, with JSON as text.
    pub(crate) fn scanned_schema(&self) -> Schema {
        let stored = self.stored();
        let fields = stored
            .fields()
            .iter()
            .map(|field| lance_json_to_arrow_json(field));
        Schema::new_with_metadata(fields.collect::<Vec<_>>(), stored.metadata.clone())
    }

    /// The ids of some columns and of all the fields inside them.
    pub(crate) fn field_ids(&self, columns: &[usize]) -> Vec<i32> {
        self.project(columns).field_ids()
    }

    pub(crate) fn has_blob(&self, column: usize) -> bool {
        self.project(&[column])
            .fields_pre_order()
            .any(|field| field.is_blob())
    }

    /// Whether an index is built on one of these columns, or on a field inside one.
    pub(crate) async fn has_index_on(&self, columns: &[usize]) -> Result<bool> {
        let (ids, indices) = (self.field_ids(columns), self.dataset.load_indices().await?);
        let mut indexed = indices.iter().flat_map(|index| &index.fields);
        Ok(indexed.any(|field| ids.contains(field)))
    }

    /// The fragments, in the order of a scan.
    pub(crate) fn fragments(&self) -> impl ExactSizeIterator<Item = FragmentInfo<'_>> + Clone {
        self.dataset.fragments().iter().map(FragmentInfo)
    }

    /// The rows in the data files, deleted or not.
    pub(crate) fn physical_rows(&self) -> u64 {
        self.fragments().map(FragmentInfo::rows).sum()
    }

    /// The addresses of those rows.
    pub(crate) fn addresses(&self) -> AddressSet {
        self.fragments()
            .map(|fragment| (fragment.id(), fragment.offsets()))
            .collect()
    }

    /// The rows that are not deleted.
    pub(crate) async fn count_rows(&self) -> Result<u64> {
        Ok(self.dataset.count_rows(None).await? as u64)
    }

    /// Lance's schema of some columns, in the order given.
    pub(super) fn project(&self, columns: &[usize]) -> lance::datatypes::Schema {
        let schema = self.dataset.schema();
        lance::datatypes::Schema {
            fields: columns
                .iter()
                .map(|&column| schema.fields[column].clone())
                .collect(),
            metadata: Default::default(),
        }
    }

    pub(super) fn file_version(&self) -> ConcreteFileVersion {
        self.dataset
            .manifest
            .data_storage_format
            .lance_file_format()
    }
}

/// What a version records of a fragment, which is a run of rows with files of its own.
#[derive(Clone, Copy)]
pub(crate) struct FragmentInfo<'a>(pub(super) &'a Fragment);

impl<'a> FragmentInfo<'a> {
    pub(crate) fn id(self) -> u32 {
        self.0.id as u32
    }

    /// Its rows, deleted or not.
    pub(crate) fn rows(self) -> u64 {
        self.0.physical_rows.unwrap_or(0) as u64
    }

    /// Those that are not deleted, or more if the version does not record how many are.
    pub(crate) fn live_rows(self) -> u64 {
        self.0.num_rows().map_or(self.rows(), |rows| rows as u64)
    }

    /// The offsets of all its rows.
    pub(crate) fn offsets(self) -> RoaringBitmap {
        let mut offsets = RoaringBitmap::new();
        offsets.insert_range(0..self.rows() as u32);
        offsets
    }

    /// The size of its data files, as far as it is recorded.
    pub(crate) fn bytes(self) -> usize {
        self.0.files.iter().map(file_bytes).sum::<u64>() as usize
    }

    /// The name of the data file that holds a field. Without one, the field reads as NULL.
    pub(crate) fn file_of(self, field_id: i32) -> Option<&'a str> {
        let found = self
            .0
            .files
            .iter()
            .find(|file| file.fields.contains(&field_id));
        found.map(|file| file.path.as_str())
    }

    pub(crate) fn has_same_data(self, other: FragmentInfo<'_>) -> bool {
        self.0.files == other.0.files
    }

    pub(crate) fn has_same_deletions(self, other: FragmentInfo<'_>) -> bool {
        self.0.deletion_file == other.0.deletion_file
    }
}

pub(super) fn file_bytes(file: &DataFile) -> u64 {
    file.file_size_bytes.get().map_or(0, |size| size.get())
}
