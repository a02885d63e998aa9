//! The commit handler: makes Lance's commit a durable compare-and-swap.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::OptionFuture;
use lance::Dataset;
use lance::index::DatasetIndexExt;
use lance_io::object_store::ObjectStore;
use lance_table::format::{Fragment, IndexMetadata, Manifest, Transaction};
use lance_table::io::commit::{
    CommitError, CommitHandler, ManifestLocation, ManifestNamingScheme, ManifestWriter,
};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use uuid::Uuid;

use super::lineage::Lineage;
use super::new_files;
use super::operation::drop_unused_files;
use crate::base::{Error, Result, bail};
use crate::storage::deletions::NewDeletionFiles;
use crate::storage::errors::is_denied;
use crate::storage::location::Location;
use crate::storage::snapshot::Snapshot;
use crate::storage::widening::WideningAmendment;

/// The pauses, in milliseconds, before a manifest is sent again to a store that has neither taken
/// nor refused it.
const PAUSES: [u64; 4] = [20, 100, 400, 1000];

/// Wraps the store's own handler. For the stores that we admit, that one overrides no other methods
/// than those forwarded here.
#[derive(Debug)]
pub(in crate::storage) struct CheckedCommits {
    pub(in crate::storage) inner: Arc<dyn CommitHandler>,
    pub(in crate::storage) sync: bool,
    /// The version that the work was done on. A new table has none.
    pub(in crate::storage) base: Option<Dataset>,
    /// The indices of `base`, if the commit may bring new ones.
    pub(in crate::storage) old_indices: Option<Vec<Uuid>>,
    /// The name of an index that the work did not reckon with.
    pub(in crate::storage) unexpected_index: Option<&'static str>,
    /// The only version that may be published. Lance would otherwise rebase on later ones.
    pub(in crate::storage) version: Option<u64>,
    /// Table metadata to set in the same commit, or without a value to remove.
    pub(in crate::storage) metadata: Vec<(String, Option<String>)>,
    /// A schema with added columns, and the changed fragments with their files for them. No Lance
    /// operation both adds columns and changes rows; this can go when one does.
    pub(in crate::storage) evolution: Option<(lance::datatypes::Schema, Vec<Fragment>)>,
    /// Present if the manifest is built on a view with widened columns.
    pub(in crate::storage) widening: Option<WideningAmendment>,
    /// The manifest that a restore copies. While it is there, no cleanup has ended on its files.
    pub(in crate::storage) restored: Option<Path>,
    /// Present if the manifest is built on fragments without their stable row ids.
    pub(in crate::storage) lineage: Option<Lineage>,
    /// They are written beside the last checks, which on an object store saves a round trip.
    pub(in crate::storage) deletions: NewDeletionFiles,
    /// Set while the manifest may have reached the store. Lance passes on nothing but an error from
    /// a handler, and not even that after a panic, so the caller reads this flag and the next.
    pub(in crate::storage) attempted: AtomicBool,
    /// Set if a file that the work wrote has been removed.
    pub(in crate::storage) lost_file: AtomicBool,
}

impl CheckedCommits {
    /// For the first commit after `base`.
    pub(in crate::storage) fn after(base: &Snapshot) -> Self {
        Self::new(&base.location, Some(base.dataset.as_ref().clone()))
    }

    /// For the commits of maintenance that starts from `base`, which may bring new indices.
    pub(in crate::storage) async fn for_maintenance(base: &Snapshot) -> Result<Self> {
        let indices = base.dataset.load_indices().await?;
        Ok(Self {
            old_indices: Some(indices.iter().map(|index| index.uuid).collect()),
            ..Self::after(base)
        })
    }

    pub(in crate::storage) fn new(location: &Location, base: Option<Dataset>) -> Self {
        Self {
            inner: Arc::clone(&location.handler),
            sync: location.options.sync_to_disk,
            base,
            old_indices: None,
            unexpected_index: None,
            version: None,
            metadata: Vec::new(),
            evolution: None,
            widening: None,
            restored: None,
            lineage: None,
            deletions: NewDeletionFiles::default(),
            attempted: AtomicBool::new(false),
            lost_file: AtomicBool::new(false),
        }
    }

    fn amend(&self, manifest: &mut Manifest) -> Result<()> {
        for (key, value) in &self.metadata {
            match value {
                Some(value) => manifest.table_metadata.insert(key.clone(), value.clone()),
                None => manifest.table_metadata.remove(key),
            };
        }
        if let Some((schema, changed)) = &self.evolution {
            let live = schema.field_ids();
            for fragment in Arc::make_mut(&mut manifest.fragments) {
                if let Some(changed) = changed.iter().find(|changed| changed.id == fragment.id) {
                    fragment.files.clone_from(&changed.files);
                }
                drop_unused_files(fragment, &live);
            }
            manifest.schema = schema.clone();
            manifest.update_max_field_id();
        }
        let lineage = self.lineage.as_ref();
        lineage.map_or(Ok(()), |lineage| lineage.restore(manifest))
    }

    /// Whether the table's latest version is the one that `version` was built on. A free number does
    /// not prove that: cleanup frees numbers, and so does removing the table.
    async fn follows_latest(&self, version: u64, root: &Path, store: &ObjectStore) -> Result<bool> {
        let Some(base) = self.base.as_ref().map(Dataset::manifest_location) else {
            return Ok(true);
        };
        match self.inner.resolve_latest_location(root, store).await {
            Ok(latest) => Ok(latest.version + 1 == version
                && (latest.version != base.version || e_tag(&latest) == e_tag(base))),
            Err(cause) if cause.is_not_found() => Ok(false),
            Err(cause) => Err(cause.into()),
        }
    }

    /// Writes the deletion files, syncs all new ones, and makes the last checks. False if another writer came first.
    async fn prepare(
        &self,
        manifest: &Manifest,
        indices: &[IndexMetadata],
        root: &Path,
        store: &ObjectStore,
    ) -> Result<bool> {
        let unexpected = |index: &&IndexMetadata| Some(&*index.name) == self.unexpected_index;
        if let Some(index) = indices.iter().find(unexpected) {
            bail!(CommitConflict, "another writer added {}", index.name);
        }
        let is_new = |index: &&IndexMetadata| {
            let old = self.old_indices.as_ref();
            index.base_id.is_none() && old.is_some_and(|old| !old.contains(&index.uuid))
        };
        let indices: Vec<_> = indices.iter().filter(is_new).collect();
        let base = self.base.as_ref().map(|base| base.manifest.as_ref());
        let mut files = new_files::added(manifest, base, root);
        if store.is_local() {
            self.deletions.write(store).await?;
            if self.sync {
                new_files::sync(store, root, manifest, &indices, files.clone()).await?;
            }
        } else {
            // A write that has just succeeded says as much as a check would.
            let fresh: HashSet<_> = self.deletions.paths().collect();
            files.retain(|file| !fresh.contains(file));
        }
        files.extend(new_files::of_indices(&indices, root));
        files.extend(self.restored.clone());
        let (written, follows, missing) = futures::join!(
            OptionFuture::from((!store.is_local()).then(|| self.deletions.write(store))),
            self.follows_latest(manifest.version, root, store),
            new_files::missing(store, files)
        );
        written.transpose()?;
        let (follows, missing) = (follows?, missing?);
        if let Some(file) = missing {
            self.lost_file.store(true, SeqCst);
            if self.restored.is_some() {
                bail!(Storage, "its file {file} is gone");
            }
            bail!(
                CommitConflict,
                "the new file {file} was removed before its commit, as a cleanup of unverified files does"
            );
        }
        Ok(follows)
    }
}

/// Azure quotes an object's tag in a header, but not in a listing.
fn e_tag(manifest: &ManifestLocation) -> Option<&str> {
    manifest.e_tag.as_deref().map(|tag| tag.trim_matches('"'))
}

fn to_lance(error: Error) -> CommitError {
    CommitError::OtherError(lance::Error::external(Box::new(error)))
}

#[async_trait]
impl CommitHandler for CheckedCommits {
    fn is_version_not_found_definitive(&self) -> bool {
        self.inner.is_version_not_found_definitive()
    }

    fn propagate_commit_error_after_success(&self) -> bool {
        self.inner.propagate_commit_error_after_success()
    }

    async fn commit(
        &self,
        manifest: &mut Manifest,
        mut indices: Option<Vec<IndexMetadata>>,
        root: &Path,
        store: &ObjectStore,
        writer: ManifestWriter,
        naming: ManifestNamingScheme,
        mut transaction: Option<Transaction>,
    ) -> Result<ManifestLocation, CommitError> {
        if self.version.is_some_and(|only| only != manifest.version) {
            return Err(CommitError::CommitConflict);
        }
        self.amend(manifest).map_err(to_lance)?;
        if let Some(widening) = &self.widening {
            widening.replace_indices(&mut indices);
            let record = widening.record(manifest, root, store).await;
            transaction = Some(record.map_err(to_lance)?.into());
        }
        let prepared = self.prepare(manifest, indices.as_deref().unwrap_or(&[]), root, store);
        if !prepared.await.map_err(to_lance)? {
            return Err(CommitError::CommitConflict);
        }
        let mut store = store.clone();
        if self.sync && store.is_local() {
            // This store syncs the manifest before it links it into place, and the folder after.
            store.inner = Arc::new(LocalFileSystem::new().with_fsync(true));
        }
        let path = naming.manifest_path(root, manifest.version);
        // A request that failed may still land. Another one settles it: one of them wins.
        let (mut pauses, mut unanswered) = (PAUSES.into_iter(), false);
        loop {
            self.attempted.store(true, SeqCst);
            let (indices, transaction) = (indices.clone(), transaction.clone());
            let outcome = self
                .inner
                .commit(manifest, indices, root, &store, writer, naming, transaction)
                .await;
            let again = match &outcome {
                Ok(_) => false,
                Err(_) if !store.is_cloud() => false,
                // S3 answers 409, and stores nothing, while another request for the name is under way.
                Err(CommitError::CommitConflict) => matches!(store.exists(&path).await, Ok(false)),
                Err(CommitError::OtherError(cause)) if is_denied(cause) => {
                    self.attempted.store(unanswered, SeqCst);
                    false
                }
                // The store's client has already spent its own retries.
                Err(CommitError::OtherError(_)) => !std::mem::replace(&mut unanswered, true),
            };
            match pauses.next().filter(|_| again) {
                Some(pause) => tokio::time::sleep(Duration::from_millis(pause)).await,
                None => return outcome,
            }
            log::warn!("the store has not taken {path}, which is sent again");
        }
    }
}
