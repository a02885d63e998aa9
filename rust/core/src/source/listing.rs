//! Lists what lies at a source's path, and leaves nothing out.

use std::fs;
use std::path::{Path as LocalPath, PathBuf};

use futures::TryStreamExt;
use object_store::path::Path;

use super::format::{AnyResult, blocking, unreadable};
use super::glob::{Glob, GlobFit};
use super::partitions::folder_value;
use super::source_file::SourceFile;
use super::table_folders::LOGS;
use crate::base::{Result, error};
use crate::storage::{SourceStore, local_path};

/// A file that is opened only while it is read, since a folder may hold thousands.
pub(super) struct Listed {
    pub(super) name: String,
    /// The names that lead to it from the listed folder, its own last. Empty if it was listed itself.
    pub(super) steps: Vec<String>,
    /// The columns that folders above it name, each with whether that folder lies in the listed one,
    /// and its value.
    pub(super) folder_values: Vec<(bool, String, Option<String>)>,
    pub(super) store: SourceStore,
    pub(super) path: Path,
    pub(super) size: u64,
}

impl Listed {
    pub(super) fn file_name(&self) -> &str {
        self.path.filename().unwrap_or_default()
    }

    pub(super) fn is_hidden(&self) -> bool {
        self.steps.iter().any(|step| is_hidden(step))
    }

    pub(super) async fn open(&self) -> Result<SourceFile> {
        let reader = self.store.open(&self.path, self.size).await;
        let reader = reader.map_err(|cause| unreadable(&self.name, &cause))?;
        Ok(SourceFile::new(reader, self.size))
    }
}

pub(super) enum Listing {
    File(Listed),
    /// The files at every depth, in name order. Without a glob there is at least one.
    Folder(Vec<Listed>),
}

/// Whether a name marks what is no part of a data set. As in Spark, `_day=1` is a partition.
pub(super) fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || (name.starts_with('_') && !name.contains('='))
}

/// Under a `glob`, local folders that cannot fit it are left out, but for the logs of tables.
pub(super) async fn list(
    store: &SourceStore,
    root: &Path,
    uri: &str,
    glob: Option<&Glob>,
) -> Result<Listing> {
    let listed = |path: Path, size| {
        let steps = path.parts().skip(root.parts().count());
        let steps: Vec<_> = steps.map(|step| step.as_ref().to_string()).collect();
        let folders = path.parent().unwrap_or_default();
        let folder_values = folders.parts().enumerate().filter_map(|(depth, folder)| {
            let (column, value) = folder_value(folder.as_ref())?;
            Some((depth >= root.parts().count(), column, value))
        });
        Listed {
            folder_values: folder_values.collect(),
            name: match steps.as_slice() {
                [] => uri.to_string(),
                steps => format!("{}/{}", uri.trim_end_matches('/'), steps.join("/")),
            },
            steps,
            store: store.clone(),
            path,
            size,
        }
    };
    let entries = if store.is_local() {
        let (root, glob) = (local_path(root), glob.cloned());
        blocking(uri, move || walk(&root, &[], glob.as_ref(), &[])).await?
    } else {
        objects(store, root, uri).await?
    };
    let files = entries.into_iter().map(|(path, size)| listed(path, size));
    let (mut itself, mut files): (Vec<_>, Vec<_>) = files.partition(|file| file.steps.is_empty());
    files.sort_by(|a, b| a.name.cmp(&b.name));
    match itself.pop() {
        _ if !files.is_empty() => Ok(Listing::Folder(files)),
        Some(file) => Ok(Listing::File(file)),
        None if glob.is_some() => Ok(Listing::Folder(files)),
        None => Err(error!(
            Source,
            "cannot read {uri}: it is a folder without files"
        )),
    }
}

/// The object at `root`, or those under it. An empty object may only mark a folder.
async fn objects(store: &SourceStore, root: &Path, uri: &str) -> Result<Vec<(Path, u64)>> {
    let size = store.size(root).await;
    if let Ok(size @ 1..) = size {
        return Ok(vec![(root.clone(), size)]);
    }
    let entries: Vec<_> = store
        .list(root)
        .try_collect()
        .await
        .map_err(|cause| unreadable(uri, &cause))?;
    match size {
        _ if !entries.is_empty() => Ok(entries),
        Ok(size) => Ok(vec![(root.clone(), size)]),
        Err(cause) => Err(unreadable(
            &format!("{uri}, which is neither a file nor a folder with files"),
            &cause,
        )),
    }
}

/// The files at or under a local path, which lies in the folders `above`. `object_store` would pass over
/// broken links, and over names such as `a#1`.
fn walk(
    at: &LocalPath,
    steps: &[String],
    glob: Option<&Glob>,
    above: &[PathBuf],
) -> AnyResult<Vec<(Path, u64)>> {
    let hidden = steps.iter().any(|step| is_hidden(step));
    let named = |cause: std::io::Error| match above.is_empty() {
        true => cause.to_string(),
        false => format!("{}: {cause}", at.display()),
    };
    let metadata = match fs::metadata(at) {
        // An editor's lock is a broken link, and a job's temporary files come and go.
        Err(cause) if hidden && cause.kind() == std::io::ErrorKind::NotFound => {
            return Ok(Vec::new());
        }
        metadata => metadata.map_err(named)?,
    };
    if !metadata.is_dir() {
        return Ok(vec![(Path::from_absolute_path(at)?, metadata.len())]);
    }
    let real = fs::canonicalize(at).map_err(named)?;
    if above.contains(&real) {
        return Err(format!("{} links to a folder above it", at.display()).into());
    }
    let children = fs::read_dir(at).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let children = children.map_err(named)?;
    let (above, mut entries) = ([above, &[real]].concat(), Vec::new());
    for child in children {
        let name = child.file_name().to_string_lossy().into_owned();
        let is_log = LOGS.contains(&name.as_str());
        let (steps, glob) = ([steps, &[name]].concat(), glob.filter(|_| !is_log));
        if glob.is_none_or(|glob| glob.fit(&steps) != GlobFit::Never) {
            entries.extend(walk(&child.path(), &steps, glob, &above)?);
        }
    }
    Ok(entries)
}
