//! A version as it will be once some columns have wider types, with all that this has to commit.
//!
//! A data file is read only in the types that it was written in. So a widened field gets a new id,
//! its column a new file in each fragment, and its indices are built again. A call runs on that
//! view as on any version, and one manifest then takes the view and the call's own edit.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::Fields;
use lance::Dataset;
use lance::dataset::transaction::{Operation, Transaction};
use lance::datatypes::Schema;
use lance::index::{DatasetIndexExt, DatasetIndexInternalExt};
use lance::session::Session;
use lance_index::IndexType;
use lance_index::metrics::NoOpMetricsCollector;
use lance_index::scalar::ScalarIndexParams;
use lance_io::object_store::ObjectStore;
use lance_table::format::{DataFile, IndexMetadata, Manifest, pb};
use lance_table::io::manifest::read_manifest_indexes;
use object_store::path::Path;
use prost::Message;
use uuid::Uuid;

use super::btree_build::sorted_values;
use super::data::FileWriter;
use super::edit::{Edit, NewFile, NewSchema};
use super::equality_index::is_btree;
use super::indices::has_deferred_remaps;
use super::manifest::{OPERATION_PROPERTY, attach_columns};
use super::snapshot::Snapshot;
use super::uncommitted::UncommittedFiles;
use crate::base::{Result, bail, catching};

/// DataFusion's sort fails with less.
const LEAST_SORT_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub(super) struct Widening {
    columns: Vec<usize>,
    /// The version with the new files. It shows no index, since Lance refuses to scan beside one
    /// whose field is gone. It has caches of its own, since Lance's go by version number.
    pub(super) view: Dataset,
    pub(super) files: Vec<DataFile>,
    outdated: Vec<OutdatedIndex>,
    rebuilt: Vec<IndexMetadata>,
}

/// An index on a field that is widened.
#[derive(Clone)]
struct OutdatedIndex {
    name: String,
    path: String,
    is_btree: bool,
    settings: Arc<ScalarIndexParams>,
}

/// A new file for one fragment, with those of the widened columns that the fragment has.
pub(crate) struct WidenedFile {
    pub(crate) fragment: u32,
    pub(crate) columns: Vec<usize>,
    pub(crate) file: NewFile,
}

impl fmt::Debug for Widening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Widening").field(&self.columns).finish()
    }
}

impl PartialEq for Widening {
    fn eq(&self, other: &Self) -> bool {
        (&self.columns, &self.files, &self.rebuilt)
            == (&other.columns, &other.files, &other.rebuilt)
    }
}

impl Snapshot {
    /// The table with the wider types of a `source`, for a call to be planned on. Its
    /// [`Self::widened_columns`] can be read only after [`Self::with_widened_files`].
    pub(crate) async fn widened(&self, source: &Fields) -> Result<Self> {
        let Some((schema, columns)) = self.widened_schema(source)? else {
            return Ok(self.clone());
        };
        let mut widening = None;
        if !columns.is_empty() {
            widening = Some(Arc::new(Widening {
                columns,
                outdated: self.outdated_indices(&schema).await?,
                view: self.without_indices().await?,
                files: Vec::new(),
                rebuilt: Vec::new(),
            }));
        }
        Ok(self.with_schema(Some(&NewSchema { schema, widening })))
    }

    /// The columns whose stored values have to be written again in a wider type.
    pub(crate) fn widened_columns(&self) -> &[usize] {
        self.widening.as_ref().map_or(&[], |own| &own.columns)
    }

    pub(crate) fn with_widened_files(&self, files: Vec<WidenedFile>) -> Self {
        self.with_widening(|widening| {
            let manifest = Arc::make_mut(&mut widening.view.manifest);
            let mut files = files.into_iter().peekable();
            for fragment in Arc::make_mut(&mut manifest.fragments) {
                if let Some(new) = files.next_if(|new| u64::from(new.fragment) == fragment.id) {
                    attach_columns(self, fragment, &new.columns, &new.file);
                    widening.files.push(new.file.0);
                }
            }
        })
    }

    fn with_widening(&self, change: impl FnOnce(&mut Widening)) -> Self {
        let mut new = self.new_schema();
        if let Some(widening) = new.as_mut().and_then(|new| new.widening.as_mut()) {
            change(Arc::make_mut(widening));
        }
        self.with_schema(new.as_ref())
            .with_direct_reads(self.reads_directly)
    }

    async fn without_indices(&self) -> Result<Dataset> {
        let location = &self.location;
        let registry = location.session.store_registry();
        let session = Session::new(0, location.options.cache_bytes / 8, registry);
        let builder = location.builder(&location.uri);
        let builder = builder.with_session(Arc::new(session));
        let mut view = Box::pin(builder.with_version(self.version()).load()).await?;
        Arc::make_mut(&mut view.manifest).index_section = None;
        Ok(view)
    }

    /// All segments that the manifest lists, also those that this Lance cannot read.
    pub(super) async fn listed_indices(&self) -> Result<Vec<IndexMetadata>> {
        let (dataset, store) = (&self.dataset, self.dataset.object_store(None).await?);
        Ok(read_manifest_indexes(&store, dataset.manifest_location(), &dataset.manifest).await?)
    }

    /// Fails if one of them cannot be built again.
    async fn outdated_indices(&self, widened: &Schema) -> Result<Vec<OutdatedIndex>> {
        let (dataset, mut outdated) = (&self.dataset, Vec::<OutdatedIndex>::new());
        let changes = |id: &&i32| dataset.schema().field_by_id(**id) != widened.field_by_id(**id);
        for index in self.listed_indices().await? {
            let is_known = outdated.iter().any(|known| known.name == index.name);
            let Some(field) = index.fields.iter().find(changes).filter(|_| !is_known) else {
                continue;
            };
            let path = dataset.schema().field_path(*field)?;
            let readable = dataset.load_indices().await?;
            if index.fields.len() > 1
                || readable.iter().all(|other| other.uuid != index.uuid)
                || has_deferred_remaps(dataset).await?
            {
                bail!(
                    UnsupportedTable,
                    "widenTypes cannot build the index '{}' on '{path}' again; drop that index first",
                    index.name
                );
            }
            let opened = dataset.open_scalar_index(&path, &index.uuid, &NoOpMetricsCollector);
            let settings = catching(async { Ok(opened.await?.derive_index_params()?) }).await;
            let context = format!("widenTypes cannot read the index '{}'", index.name);
            outdated.push(OutdatedIndex {
                settings: Arc::new(settings.map_err(|failure| failure.during(context))?),
                is_btree: is_btree(&index),
                name: index.name,
                path,
            });
        }
        Ok(outdated)
    }
}

impl FileWriter {
    /// The snapshot with new indices for its widened fields. They are empty unless it `keeps_rows`.
    pub(crate) async fn rebuild_widened_indices(&self, keeps_rows: bool) -> Result<Snapshot> {
        let (table, mut rebuilt) = (&self.snapshot, Vec::new());
        let has_rows = keeps_rows && table.fragments().len() > 0;
        let store = table.dataset.object_store(None).await?;
        for index in table.widening.iter().flat_map(|own| &own.outdated) {
            let (mut dataset, id) = (table.dataset.as_ref().clone(), Uuid::new_v4());
            let folder = dataset.indices_dir().join(id.to_string());
            self.files.add_folder(&store, folder);
            let bytes = (self.resources.memory.limit / 2).max(LEAST_SORT_BYTES);
            let (kind, sorted) = match index.is_btree && has_rows {
                true => {
                    let sorted = sorted_values(&dataset, &index.path, bytes).await?;
                    (IndexType::BTree, Some(sorted))
                }
                false => (IndexType::Scalar, None),
            };
            let columns = [index.path.as_str()];
            let mut build = dataset
                .create_index_builder(&columns, kind, index.settings.as_ref())
                .name(index.name.clone())
                .index_uuid(id)
                .train(has_rows);
            if let Some(sorted) = sorted {
                build = build.preprocessed_data(sorted);
            }
            let built = catching(async { Ok(build.execute_uncommitted().await?) }).await;
            let context = format!("cannot build the index '{}' again", index.name);
            rebuilt.push(built.map_err(|failure| failure.during(context))?);
        }
        Ok(table.with_widening(|widening| widening.rebuilt = rebuilt))
    }
}

impl Widening {
    /// What the manifest that Lance builds for `edit` on the `target` view still lacks.
    pub(super) fn amendment(
        &self,
        edit: &Edit,
        target: &Snapshot,
        transaction: &Transaction,
    ) -> WideningAmendment {
        let (modified, mut rebuilt) = (target.field_ids(&edit.modified), self.rebuilt.clone());
        for index in &mut rebuilt {
            if let Some(covered) = &mut index.fragment_bitmap
                && index.fields.iter().any(|field| modified.contains(field))
            {
                edit.rewritten.keys().for_each(|id| _ = covered.remove(*id));
            }
        }
        WideningAmendment {
            rebuilt,
            transaction: transaction.clone(),
        }
    }

    /// Removes the files that the edit made needless, by deleting their rows or rewriting them.
    pub(super) async fn remove_unused(&self, written: &Dataset) {
        let used = written.fragments().iter().flat_map(|own| &own.files);
        let used: std::collections::HashSet<_> = used.map(|file| &file.path).collect();
        let unused = self.files.iter().filter(|file| !used.contains(&file.path));
        let files = UncommittedFiles::default();
        _ = files.add_data(written, unused.collect(), false).await;
        files.remove_all().await;
    }
}

/// The indices and the record of a commit that widens.
#[derive(Debug)]
pub(super) struct WideningAmendment {
    rebuilt: Vec<IndexMetadata>,
    transaction: Transaction,
}

impl WideningAmendment {
    pub(super) fn replace_indices(&self, indices: &mut Option<Vec<IndexMetadata>>) {
        for new in &self.rebuilt {
            let indices = indices.get_or_insert_default();
            indices.retain(|old| old.name != new.name);
            indices.push(new.clone());
        }
    }

    /// Records the commit as an overwrite. Lance lets some work that is under way follow any other
    /// operation: an append or a compaction, whose files would lack the widened fields, or an index,
    /// which would be on a field that is gone.
    pub(super) async fn record(
        &self,
        manifest: &Manifest,
        root: &Path,
        store: &ObjectStore,
    ) -> Result<pb::Transaction> {
        let mut transaction = self.transaction.clone();
        transaction.operation = Operation::Overwrite {
            fragments: manifest.fragments.to_vec(),
            schema: manifest.schema.clone(),
            config_upsert_values: None,
            initial_bases: None,
        };
        let message = pb::Transaction::try_from(&transaction)?;
        if let Some(name) = manifest.transaction_file.as_deref()
            && !name.is_empty()
        {
            let path = root.clone().join("_transactions").join(name);
            store.put(&path, &message.encode_to_vec()).await?;
        }
        Ok(message)
    }
}

/// What a recorded `transaction` has done. A call of ours is recorded as an overwrite only if it widens.
pub(super) fn actual_transaction(mut transaction: Transaction) -> Transaction {
    let mut properties = transaction.transaction_properties.iter();
    let is_ours = properties.any(|own| own.contains_key(OPERATION_PROPERTY));
    transaction.operation = match transaction.operation {
        Operation::Overwrite {
            fragments, schema, ..
        } if is_ours => Operation::Merge {
            fragments,
            schema,
            preserves_nullability: true,
        },
        other => other,
    };
    transaction
}
