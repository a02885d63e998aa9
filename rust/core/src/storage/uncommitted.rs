//! The files that a call has written: synced to disk, and removed unless a commit takes them.

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use futures::{StreamExt, stream};
use lance::Dataset;
use lance_io::object_store::ObjectStore;
use lance_table::format::DataFile;
use object_store::path::Path;

use super::edit::Edit;
use super::snapshot::Snapshot;
use crate::base::{Result, lock};

/// The files to remove if a call commits nothing. Clones share the list.
#[derive(Clone, Default)]
pub(crate) struct UncommittedFiles(Arc<Mutex<Vec<Removable>>>);

enum Removable {
    File(Arc<ObjectStore>, Path),
    Folder(Arc<ObjectStore>, Path),
}

/// Where large blobs lie, if the data file has any: in a folder of the same name.
pub(super) fn blob_folder(data_file: &Path) -> Option<Path> {
    Path::parse(data_file.as_ref().strip_suffix(".lance")?).ok()
}

impl UncommittedFiles {
    pub(super) fn add(&self, store: &Arc<ObjectStore>, path: Path) {
        lock(&self.0).push(Removable::File(Arc::clone(store), path));
    }

    /// Takes over the files of an edit that another process wrote.
    pub(crate) async fn adopt(&self, base: &Snapshot, edit: &Edit) -> Result<()> {
        let target = base.with_schema(edit.new_schema.as_ref());
        self.add_data(&target.dataset, edit.data_files().collect(), false)
            .await
    }

    /// Records data files. With `sync` they also go to disk now, so that the commit stays short.
    pub(super) async fn add_data(
        &self,
        dataset: &Dataset,
        files: Vec<&DataFile>,
        sync: bool,
    ) -> Result<()> {
        let store = dataset.object_store(None).await?;
        let paths: Vec<_> = files
            .iter()
            .map(|file| dataset.data_dir().join(file.path.as_str()))
            .collect();
        paths.iter().for_each(|path| self.add(&store, path.clone()));
        if dataset
            .schema()
            .fields_pre_order()
            .any(|field| field.is_blob_v2())
        {
            let folders = paths.iter().filter_map(blob_folder);
            lock(&self.0)
                .extend(folders.map(|folder| Removable::Folder(Arc::clone(&store), folder)));
        }
        if sync && store.is_local() {
            sync_paths(paths.iter().map(local_path).collect()).await?;
        }
        Ok(())
    }

    /// The files now belong to the table, or may.
    pub(crate) fn keep_all(&self) {
        lock(&self.0).clear();
    }

    /// A file that cannot be removed harms nothing, and Lance's cleanup takes it later.
    pub(crate) async fn remove_all(&self) {
        let files = std::mem::take(&mut *lock(&self.0));
        let removals = stream::iter(files).for_each_concurrent(16, |entry| async move {
            let (removed, path) = match entry {
                Removable::File(store, path) => (store.delete(&path).await, path),
                Removable::Folder(store, path) => (store.remove_dir_all(path.clone()).await, path),
            };
            if removed.is_err() {
                log::debug!("cannot remove the unused file {path}");
            }
        });
        removals.await;
    }
}

/// Where a path of a local store lies.
pub(crate) fn local_path(path: &Path) -> PathBuf {
    lance_io::local::to_local_path(path).into()
}

/// Syncs files and folders, several at once so that the file system can join their flushes. One
/// that is gone is passed over, and left for the commit to miss.
pub(super) async fn sync_paths(paths: Vec<PathBuf>) -> Result<()> {
    let syncs = paths.into_iter().map(|path| {
        tokio::task::spawn_blocking(move || match (cfg!(windows), path.is_dir()) {
            // Windows cannot open a folder, and flushes only files that are open for writing.
            (true, true) => Ok(()),
            (windows, _) => File::options()
                .read(true)
                .write(windows)
                .open(&path)?
                .sync_all(),
        })
    });
    let mut syncs = stream::iter(syncs).buffer_unordered(16);
    while let Some(synced) = syncs.next().await {
        match synced? {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => {}
            synced => synced?,
        }
    }
    Ok(())
}
