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
pub(crate) struct UncommittedFiles(Arc<Mutex<Unused>>);

#[derive(Default)]
struct Unused {
    /// The table's store, once it has one of the files.
    store: Option<Arc<ObjectStore>>,
    files: Vec<Path>,
    folders: Vec<Path>,
}

/// Where large blobs lie, if the data file has any: in a folder of the same name.
pub(super) fn blob_folder(data_file: &Path) -> Option<Path> {
    Path::parse(data_file.as_ref().strip_suffix(".lance")?).ok()
}

impl UncommittedFiles {
    pub(super) fn add(&self, store: &Arc<ObjectStore>, path: Path) {
        let mut unused = lock(&self.0);
        unused.store.get_or_insert_with(|| Arc::clone(store));
        unused.files.push(path);
    }

    pub(super) fn add_folder(&self, store: &Arc<ObjectStore>, folder: Path) {
        let mut unused = lock(&self.0);
        unused.store.get_or_insert_with(|| Arc::clone(store));
        unused.folders.push(folder);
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
            lock(&self.0).folders.extend(folders);
        }
        if sync && store.is_local() {
            sync_paths(paths.iter().map(local_path).collect()).await?;
        }
        Ok(())
    }

    /// The files now belong to the table, or may.
    pub(crate) fn keep_all(&self) {
        *lock(&self.0) = Unused::default();
    }

    /// A file that cannot be removed harms nothing, and Lance's cleanup takes it later.
    pub(crate) async fn remove_all(&self) {
        let Unused {
            store: Some(store),
            files,
            folders,
        } = std::mem::take(&mut *lock(&self.0))
        else {
            return;
        };
        // S3 removes a thousand files in one request.
        let files = store
            .inner
            .delete_stream(stream::iter(files).map(Ok).boxed());
        for failure in files
            .collect::<Vec<_>>()
            .await
            .into_iter()
            .filter_map(|file| file.err())
        {
            log::debug!("cannot remove an unused file: {failure}");
        }
        for folder in folders {
            if store.remove_dir_all(folder.clone()).await.is_err() {
                log::debug!("cannot remove the unused folder {folder}");
            }
        }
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
