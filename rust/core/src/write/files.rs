//! The files that a call has written: synced to disk, and removed unless a commit takes them.

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use futures::{StreamExt, stream};
use lance::Dataset;
use lance_io::object_store::ObjectStore;
use lance_table::format::DataFile;
use object_store::path::Path;

use crate::call::lock;
use crate::error::Result;

#[derive(Default)]
pub(crate) struct NewFiles(Mutex<Vec<(Arc<ObjectStore>, Entry)>>);

enum Entry {
    File(Path),
    Folder(Path),
}

/// Where large blobs lie, if the data file has any: in a folder of the same name.
pub(crate) fn blob_folder(data_file: &Path) -> Option<Path> {
    Path::parse(data_file.as_ref().strip_suffix(".lance")?).ok()
}

impl NewFiles {
    pub(crate) fn add(&self, store: &Arc<ObjectStore>, path: Path) {
        lock(&self.0).push((Arc::clone(store), Entry::File(path)));
    }

    /// Records data files. With `sync` they also go to disk now, so that the commit stays short.
    pub(crate) async fn add_data(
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
            lock(&self.0).extend(folders.map(|folder| (Arc::clone(&store), Entry::Folder(folder))));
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
        let removals = stream::iter(files).for_each_concurrent(16, |(store, entry)| async move {
            let (removed, path) = match entry {
                Entry::File(path) => (store.delete(&path).await, path),
                Entry::Folder(path) => (store.remove_dir_all(path.clone()).await, path),
            };
            if removed.is_err() {
                log::debug!("cannot remove the unused file {path}");
            }
        });
        removals.await;
    }
}

pub(crate) fn local_path(path: &Path) -> PathBuf {
    lance_io::local::to_local_path(path).into()
}

/// Syncs files and folders, several at once so that the file system can join their flushes.
pub(crate) async fn sync_paths(paths: Vec<PathBuf>) -> Result<()> {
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
        synced??;
    }
    Ok(())
}
