//! The files that a commit adds to the table: they must exist, and on local disk be synced.

use std::collections::HashSet;
use std::path::PathBuf;

use futures::{StreamExt, TryStreamExt, stream};
use lance_io::object_store::ObjectStore;
use lance_table::format::{Fragment, IndexMetadata, Manifest};
use lance_table::io::deletion::deletion_file_path;
use object_store::path::Path;

use crate::base::{Result, off_worker};
use crate::storage::in_flight::REMOTE_REQUESTS;
use crate::storage::uncommitted::{blob_folder, local_path, sync_paths};

/// The data and deletion files in the table's own folder that `manifest` names and `base` does not.
pub(super) fn added(manifest: &Manifest, base: Option<&Manifest>, root: &Path) -> Vec<Path> {
    let deletions = |fragment: &Fragment| {
        let file = fragment.deletion_file.as_ref()?;
        Some((fragment.id, file.read_version, file.id))
    };
    let old = || base.iter().flat_map(|base| base.fragments.iter());
    let old_files = old().flat_map(|fragment| &fragment.files);
    let old_data: HashSet<_> = old_files.map(|file| &file.path).collect();
    let old_deletions: HashSet<_> = old().map(deletions).collect();
    let mut files = Vec::new();
    for fragment in manifest.fragments.iter() {
        for file in &fragment.files {
            if file.base_id.is_none() && !old_data.contains(&file.path) {
                files.push(root.clone().join("data").join(file.path.as_str()));
            }
        }
        if let Some(file) = &fragment.deletion_file
            && file.base_id.is_none()
            && !old_deletions.contains(&deletions(fragment))
        {
            files.push(deletion_file_path(root, fragment.id, file));
        }
    }
    files
}

fn index_folder(index: &IndexMetadata, root: &Path) -> Path {
    root.clone().join("_indices").join(index.uuid.to_string())
}

/// The files that the indices list.
pub(super) fn of_indices(indices: &[&IndexMetadata], root: &Path) -> Vec<Path> {
    let files = indices.iter().flat_map(|index| {
        index.files.iter().flatten().map(|file| {
            let folder = index_folder(index, root);
            file.path.split('/').fold(folder, Path::join)
        })
    });
    files.collect()
}

/// One of `files` that is gone, if any is.
pub(super) async fn missing(store: &ObjectStore, files: Vec<Path>) -> Result<Option<Path>> {
    // The local store would hand each check to another thread, which costs more than the check.
    if store.is_local() {
        let is_gone = |file: &Path| matches!(local_path(file).try_exists(), Ok(false));
        return off_worker(move || Ok(files.into_iter().find(is_gone))).await;
    }
    let checks: Vec<_> = files.iter().map(|file| store.exists(file)).collect();
    let exist: Vec<_> = stream::iter(checks)
        .buffered(REMOTE_REQUESTS)
        .try_collect()
        .await?;
    let position = exist.iter().position(|exists| !exists);
    Ok(position.map(|position| files[position].clone()))
}

/// Syncs `files`, what else of a new version lies outside its manifest, and every folder on the way.
pub(super) async fn sync(
    store: &ObjectStore,
    root: &Path,
    manifest: &Manifest,
    indices: &[&IndexMetadata],
    mut files: Vec<Path>,
) -> Result<()> {
    let mut folders: Vec<_> = indices.iter().map(|i| index_folder(i, root)).collect();
    if manifest.schema.fields_pre_order().any(|f| f.is_blob_v2()) {
        folders.extend(files.iter().filter_map(blob_folder));
    }
    for folder in folders {
        let listed = store.read_dir_all(&folder, None).map_ok(|f| f.location);
        files.extend(listed.try_collect::<Vec<_>>().await?);
    }
    if let Some(name) = &manifest.transaction_file {
        files.push(root.clone().join("_transactions").join(name.as_str()));
    }
    let root = local_path(root);
    let mut paths: HashSet<PathBuf> = HashSet::new();
    for file in files.iter().map(local_path) {
        let inside = file.ancestors().take_while(|path| path.starts_with(&root));
        paths.extend(inside.map(PathBuf::from));
    }
    // A new table's folder is itself a new entry.
    let parent = root.parent().filter(|_| manifest.version == 1);
    paths.extend(parent.map(PathBuf::from));
    sync_paths(paths.into_iter().collect()).await
}
