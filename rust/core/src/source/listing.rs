//! Finds the files of a source.

use std::sync::Arc;

use futures::TryStreamExt;

use super::files::unreadable;
use crate::error::Result;
use crate::table::Table;

/// A file that is opened only while it is read, since a folder may hold thousands.
pub(super) struct Listed {
    pub(super) name: String,
    /// The columns that the folders above it name, as in `day=3`.
    pub(super) folder_columns: Vec<String>,
    pub(super) store: Arc<lance_io::object_store::ObjectStore>,
    pub(super) path: object_store::path::Path,
    pub(super) size: u64,
}

/// The file at `uri`, or the files under it in name order, without those that start with `_` or `.`.
pub(super) async fn list(table: &Table, uri: &str, extensions: &[&str]) -> Result<Vec<Listed>> {
    let (store, root) = table.store_for(uri).await?;
    let listed = |name, path, size| Listed {
        name,
        folder_columns: vec![],
        store: Arc::clone(&store),
        path,
        size,
    };
    let not_a_file = match store.size(&root).await {
        Ok(size) => return Ok(vec![listed(uri.to_string(), root, size)]),
        Err(cause) => cause,
    };
    let entries: Vec<_> = store
        .read_dir_all(&root, None)
        .try_collect()
        .await
        .map_err(|e| unreadable(uri, &e))?;
    let mut files = Vec::new();
    for entry in entries {
        let parts: Vec<_> = entry
            .location
            .parts()
            .skip(root.parts().count())
            .map(|p| p.as_ref().to_string())
            .collect();
        if !parts.iter().any(|part| part.starts_with(['_', '.'])) {
            let name = format!("{}/{}", uri.trim_end_matches('/'), parts.join("/"));
            let columns = parts
                .iter()
                .rev()
                .skip(1)
                .filter_map(|folder| Some(folder.split_once('=')?.0.to_string()));
            files.push(Listed {
                folder_columns: columns.collect(),
                ..listed(name, entry.location, entry.size)
            });
        }
    }
    let has_extension = |file: &Listed| {
        file.path
            .extension()
            .is_some_and(|found| extensions.contains(&found))
    };
    if files.iter().any(has_extension) {
        files.retain(has_extension);
    }
    if files.is_empty() {
        return Err(unreadable(
            &format!("{uri}, which is neither a file nor a folder with files"),
            &not_a_file,
        ));
    }
    files.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(files)
}
