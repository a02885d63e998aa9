//! The commit handler: makes Lance's commit a durable compare-and-swap.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use futures::TryStreamExt;
use lance_io::object_store::ObjectStore;
use lance_table::format::{Fragment, IndexMetadata, Manifest, Transaction};
use lance_table::io::commit::{
    CommitError, CommitHandler, ManifestLocation, ManifestNamingScheme, ManifestWriter,
};
use lance_table::io::deletion::deletion_file_path;
use object_store::local::LocalFileSystem;
use object_store::path::Path;

use crate::error::Result;
use crate::write::{blob_folder, local_path, sync_paths};

/// Wraps the store's own handler. For local disk and S3 that one overrides no other methods than
/// those forwarded here.
#[derive(Debug)]
pub(crate) struct Publisher {
    pub(crate) inner: Arc<dyn CommitHandler>,
    pub(crate) sync: bool,
    /// A version whose files need no sync.
    pub(crate) base: Option<Arc<Manifest>>,
    pub(crate) syncs_indices: bool,
    /// The only version that may be published. Lance would otherwise rebase on later ones.
    pub(crate) version: Option<u64>,
    /// Table metadata to set in the same commit.
    pub(crate) metadata: Option<(String, String)>,
    /// A schema with added columns, and the changed fragments with their files for them. No Lance
    /// operation both adds columns and changes rows.
    pub(crate) evolution: Option<(lance::datatypes::Schema, Vec<Fragment>)>,
    /// Set once the manifest may have reached the store.
    pub(crate) attempted: AtomicBool,
}

impl Publisher {
    pub(crate) fn new(
        inner: &Arc<dyn CommitHandler>,
        sync: bool,
        base: Option<Arc<Manifest>>,
    ) -> Self {
        let (inner, attempted) = (Arc::clone(inner), AtomicBool::new(false));
        Self {
            inner,
            sync,
            base,
            syncs_indices: false,
            version: None,
            metadata: None,
            evolution: None,
            attempted,
        }
    }

    fn amend(&self, manifest: &mut Manifest) {
        manifest.table_metadata.extend(self.metadata.clone());
        if let Some((schema, changed)) = &self.evolution {
            for fragment in Arc::make_mut(&mut manifest.fragments) {
                if let Some(changed) = changed.iter().find(|changed| changed.id == fragment.id) {
                    fragment.files.clone_from(&changed.files);
                }
            }
            manifest.schema = schema.clone();
            manifest.update_max_field_id();
        }
    }

    /// Syncs the new files that a manifest refers to, and every folder on the way to them.
    async fn sync_files(
        &self,
        manifest: &Manifest,
        indices: &[IndexMetadata],
        root: &Path,
        store: &ObjectStore,
    ) -> Result<()> {
        let synced: HashSet<_> = self
            .base
            .iter()
            .flat_map(|base| files_of(base, root))
            .collect();
        let mut files: Vec<_> = files_of(manifest, root)
            .filter(|file| !synced.contains(file))
            .collect();
        files.extend(
            manifest
                .transaction_file
                .iter()
                .map(|name| root.clone().join("_transactions").join(name.as_str())),
        );
        for index in indices.iter().filter(|_| self.syncs_indices) {
            let folder = root.clone().join("_indices").join(index.uuid.to_string());
            files.extend(
                store
                    .read_dir_all(&folder, None)
                    .map_ok(|file| file.location)
                    .try_collect::<Vec<_>>()
                    .await?,
            );
        }
        if manifest
            .schema
            .fields_pre_order()
            .any(|field| field.is_blob_v2())
        {
            let folders: Vec<_> = files.iter().filter_map(blob_folder).collect();
            for folder in folders {
                files.extend(
                    store
                        .read_dir_all(&folder, None)
                        .map_ok(|file| file.location)
                        .try_collect::<Vec<_>>()
                        .await?,
                );
            }
        }
        let root = local_path(root);
        let mut paths: HashSet<PathBuf> = HashSet::new();
        for file in files.iter().map(local_path) {
            paths.extend(
                file.ancestors()
                    .take_while(|path| path.starts_with(&root))
                    .map(PathBuf::from),
            );
        }
        // A new table's folder is itself a new entry.
        paths.extend(
            root.parent()
                .filter(|_| self.base.is_none())
                .map(PathBuf::from),
        );
        sync_paths(paths.into_iter().filter(|path| path.exists()).collect()).await
    }
}

fn files_of<'a>(manifest: &'a Manifest, root: &'a Path) -> impl Iterator<Item = Path> + 'a {
    manifest.fragments.iter().flat_map(move |fragment| {
        let data = fragment
            .files
            .iter()
            .map(|file| root.clone().join("data").join(file.path.as_str()));
        data.chain(
            fragment
                .deletion_file
                .iter()
                .map(|file| deletion_file_path(root, fragment.id, file)),
        )
    })
}

#[async_trait]
impl CommitHandler for Publisher {
    fn is_version_not_found_definitive(&self) -> bool {
        self.inner.is_version_not_found_definitive()
    }

    fn propagate_commit_error_after_success(&self) -> bool {
        self.inner.propagate_commit_error_after_success()
    }

    async fn commit(
        &self,
        manifest: &mut Manifest,
        indices: Option<Vec<IndexMetadata>>,
        root: &Path,
        store: &ObjectStore,
        writer: ManifestWriter,
        naming: ManifestNamingScheme,
        transaction: Option<Transaction>,
    ) -> Result<ManifestLocation, CommitError> {
        if self
            .version
            .is_some_and(|version| version != manifest.version)
        {
            return Err(CommitError::CommitConflict);
        }
        self.amend(manifest);
        let mut store = store.clone();
        if self.sync && store.is_local() {
            let synced = self
                .sync_files(
                    manifest,
                    indices.as_deref().unwrap_or_default(),
                    root,
                    &store,
                )
                .await;
            synced.map_err(|error| {
                CommitError::OtherError(lance::Error::external(Box::new(error)))
            })?;
            // This store syncs the manifest before it links it into place, and the folder after.
            store.inner = Arc::new(LocalFileSystem::new().with_fsync(true));
        }
        self.attempted.store(true, Ordering::SeqCst);
        // A remote request that failed may still land. Another one settles it: one of them wins.
        if store.is_cloud() {
            match self
                .inner
                .commit(
                    manifest,
                    indices.clone(),
                    root,
                    &store,
                    writer,
                    naming,
                    transaction.clone(),
                )
                .await
            {
                Err(CommitError::OtherError(cause)) => {
                    log::warn!("writing a manifest failed, and is tried again: {cause}")
                }
                outcome => return outcome,
            }
        }
        self.inner
            .commit(manifest, indices, root, &store, writer, naming, transaction)
            .await
    }
}
