//! Reads and writes the files that list a fragment's deleted rows.

use std::borrow::Cow;
use std::fmt;
use std::io::ErrorKind::NotFound;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use lance_core::cache::CacheKey;
use lance_core::utils::deletion::DeletionVector;
use lance_io::object_store::ObjectStore;
use lance_table::format::{DeletionFile, DeletionFileType, Fragment};
use lance_table::io::deletion::deletion_file_path;
use object_store::path::Path;
use roaring::RoaringBitmap;

use super::damage::{deletion_file, unreadable};
use super::in_flight::REMOTE_REQUESTS;
use super::snapshot::Snapshot;
use super::uncommitted::{UncommittedFiles, local_path};
use crate::base::{AddressSet, Error, Result, catching, off_worker};

/// The offsets of a fragment's deleted rows.
pub(crate) struct DeletedRows(Arc<DeletionVector>);

impl DeletedRows {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn contains(&self, offset: u32) -> bool {
        self.0.contains(offset)
    }

    pub(crate) fn to_bitmap(&self) -> RoaringBitmap {
        RoaringBitmap::from(self.0.as_ref())
    }
}

pub(super) struct NewDeletionFile {
    path: Path,
    bytes: Vec<u8>,
}

/// The name of a file that this open table wrote, and its next merge would read back. Lance caches
/// only those that it has read.
struct OwnDeletionFile(String);

impl OwnDeletionFile {
    fn of(fragment: &Fragment) -> Option<Self> {
        deletion_file(fragment).pop().map(Self)
    }
}

impl CacheKey for OwnDeletionFile {
    type ValueType = DeletionVector;

    fn key(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.0)
    }

    fn type_name() -> &'static str {
        "lance-merge DeletionVector"
    }
}

impl Snapshot {
    pub(crate) async fn deleted_rows(&self, fragment: u32) -> Result<DeletedRows> {
        let fragment = self.open_fragment(fragment)?;
        let cache = self.location.session.file_metadata_cache();
        if let Some(file) = OwnDeletionFile::of(fragment.metadata())
            && let Some(deleted) = cache.get_with_key(&file).await
        {
            return Ok(DeletedRows(deleted));
        }
        let read = catching(async { Ok(fragment.get_deletion_vector().await?) }).await;
        let files = || deletion_file(fragment.metadata());
        let deleted = read.map_err(|failure| unreadable(&self.dataset, &files(), failure))?;
        Ok(DeletedRows(deleted.unwrap_or_default()))
    }

    /// Those of `rows` that are not deleted.
    pub(crate) async fn live_rows(&self, rows: AddressSet) -> Result<AddressSet> {
        let reads = rows.into_fragments().map(|(fragment, offsets)| async move {
            let deleted = self.deleted_rows(fragment).await?.to_bitmap();
            Ok::<_, Error>((fragment, offsets - deleted))
        });
        let live: Vec<_> = stream::iter(reads.collect::<Vec<_>>())
            .buffered(self.requests_at_once())
            .try_collect()
            .await?;
        Ok(live.into_iter().collect())
    }

    /// Gives `fragment` a new deletion file, which is still to be written. `None` if no row is left.
    pub(super) async fn delete_rows(
        &self,
        fragment: &mut Fragment,
        offsets: &RoaringBitmap,
    ) -> Result<Option<NewDeletionFile>> {
        let deleted = self.deleted_rows(fragment.id as u32).await?.to_bitmap() | offsets;
        if Some(deleted.len() as usize) == fragment.physical_rows {
            return Ok(None);
        }
        let file = fragment.deletion_file.insert(DeletionFile {
            read_version: self.version(),
            id: rand::random(),
            file_type: DeletionFileType::Bitmap,
            num_deleted_rows: Some(deleted.len() as usize),
            base_id: None,
        });
        let path = deletion_file_path(&self.dataset.branch_location().path, fragment.id, file);
        let mut bytes = Vec::with_capacity(deleted.serialized_size());
        deleted.serialize_into(&mut bytes)?;
        if let Some(name) = OwnDeletionFile::of(fragment) {
            let cache = self.location.session.file_metadata_cache();
            let deleted = Arc::new(DeletionVector::Bitmap(deleted));
            cache.insert_with_key(&name, deleted).await;
        }
        Ok(Some(NewDeletionFile { path, bytes }))
    }
}

/// The deletion files of one try at a commit.
#[derive(Clone, Default)]
pub(super) struct NewDeletionFiles {
    pub(super) files: Arc<Vec<NewDeletionFile>>,
    pub(super) written: UncommittedFiles,
}

impl fmt::Debug for NewDeletionFiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.paths()).finish()
    }
}

impl NewDeletionFiles {
    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| &file.path)
    }

    /// Every write runs to its end, so that none lands after a failure has removed the others.
    pub(super) async fn write(&self, store: &ObjectStore) -> Result<()> {
        let (store, files) = (Arc::new(store.clone()), Arc::clone(&self.files));
        self.paths()
            .for_each(|path| self.written.add(&store, path.clone()));
        // The local store would stage and rename each on a thread of its own, all in one folder's lock.
        if store.is_local() && !files.is_empty() {
            return off_worker(move || write_local(&files)).await;
        }
        let puts = files.iter().map(|file| store.put(&file.path, &file.bytes));
        let puts = stream::iter(puts.collect::<Vec<_>>()).buffered(REMOTE_REQUESTS);
        for outcome in puts.collect::<Vec<_>>().await {
            outcome?;
        }
        Ok(())
    }
}

/// No version names these files yet, so nobody reads one that is half written.
fn write_local(files: &[NewDeletionFile]) -> Result<()> {
    for NewDeletionFile { path, bytes } in files {
        let path = local_path(path);
        let write = || std::fs::write(&path, bytes);
        let outcome = match (write(), path.parent()) {
            (Err(cause), Some(folder)) if cause.kind() == NotFound => {
                std::fs::create_dir_all(folder).and_then(|()| write())
            }
            (outcome, _) => outcome,
        };
        outcome.map_err(|cause| {
            Error::from(cause).during(format!("cannot write {}", path.display()))
        })?;
    }
    Ok(())
}
