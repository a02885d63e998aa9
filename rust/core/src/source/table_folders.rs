//! Keeps the folder of a Delta, Iceberg, Hudi or Lance table from being read as plain files.
//!
//! Such a folder keeps the files of old versions, and only the table's log tells which rows count.

use std::collections::BTreeSet;
use std::future::ready;

use futures::StreamExt;
use futures::future::join_all;
use object_store::path::Path;

use super::listing::{Listed, is_hidden};
use crate::base::{Error, Result, error};
use crate::storage::{SourceStore, local_path};

/// How far a folder named `metadata` is searched for Iceberg's files.
const MAX_SEARCHED: usize = 10_000;

/// The folders in which tables keep their logs.
pub(super) const LOGS: [&str; 4] = ["_delta_log", "metadata", ".hoodie", "_versions"];

/// The kind of table that has such a file in its log, which is a folder in the table's own.
fn owner(path: &Path) -> Option<&'static str> {
    match path.parent()?.filename()? {
        "_delta_log" => Some("a Delta"),
        "metadata" if path.filename()?.contains(".metadata.json") => Some("an Iceberg"),
        ".hoodie" => Some("a Hudi"),
        _ => None,
    }
}

fn refusal(evidence: &str, owner: &str) -> Error {
    error!(
        InvalidInput,
        "{evidence} {owner} table, whose files also hold rows that were replaced or deleted; \
         export its rows, or list the files of its current version"
    )
}

/// Refuses a table in the listed folder, or in one of the subfolders that are read.
pub(super) fn refuse_inside(files: &[Listed]) -> Result<()> {
    for file in files {
        if let Some(owner) = owner(&file.path)
            && !file.steps.iter().rev().skip(2).any(|step| is_hidden(step))
        {
            return Err(refusal(&format!("{} belongs to", file.name), owner));
        }
    }
    Ok(())
}

/// Keeps the files that are `wanted`, and refuses those among them that lie in a table.
pub(super) fn keep_wanted(
    files: Vec<Listed>,
    wanted: impl Fn(&Listed) -> bool,
) -> Result<Vec<Listed>> {
    let (kept, mut others): (Vec<_>, Vec<_>) = files.into_iter().partition(wanted);
    others.retain(|file| owner(&file.path).is_some());
    others.dedup_by_key(|file| file.path.parent());
    others.retain(|log| {
        let table = log.path.parent().and_then(|own| own.parent());
        let table = table.unwrap_or_default();
        kept.iter().any(|file| file.path.prefix_matches(&table))
    });
    refuse_inside(&others).map(|()| kept)
}

/// Refuses a folder that lies in a table, such as a partition. A folder above it that cannot be
/// listed is taken to be no table.
pub(super) async fn refuse_above(store: &SourceStore, root: &Path, uri: &str) -> Result<()> {
    let mut logs = Vec::new();
    let mut child = resolved(store, root).await;
    while let Some(parent) = child.parent() {
        logs.extend(["_delta_log", ".hoodie"].map(|log| parent.clone().join(log)));
        if child.filename() == Some("data") {
            logs.push(parent.clone().join("metadata"));
        }
        child = parent;
    }
    let searches = logs.iter().map(|log| async move {
        let files = store.list(log).take_while(|file| ready(file.is_ok()));
        let owners = files.take(MAX_SEARCHED).filter_map(|file| {
            let file = file
                .ok()
                .filter(|(path, _)| path.parent().as_ref() == Some(log));
            ready(file.and_then(|(path, _)| owner(&path)))
        });
        owners.boxed().next().await
    });
    let found = join_all(searches).await.into_iter().flatten().next();
    found.map_or(Ok(()), |owner| {
        Err(refusal(&format!("{uri} lies in"), owner))
    })
}

/// The files of Lance tables, such as a target that lies beside its source, and then the others.
pub(super) fn split_off_lance(files: Vec<Listed>) -> (Vec<Listed>, Vec<Listed>) {
    let roots = files.iter().filter_map(|file| {
        let log = file.path.parent()?;
        let is_manifest = log.filename()? == "_versions" && file.path.extension()? == "manifest";
        log.parent().filter(|_| is_manifest)
    });
    let roots: BTreeSet<_> = roots.collect();
    let is_owned = |file: &Listed| {
        (file.is_hidden() || matches!(file.path.extension(), Some("lance" | "blob")))
            && roots.iter().any(|root| file.path.prefix_matches(root))
    };
    files.into_iter().partition(is_owned)
}

/// A path without symbolic links.
async fn resolved(store: &SourceStore, path: &Path) -> Path {
    if store.is_local()
        && let Ok(real) = tokio::fs::canonicalize(local_path(path)).await
        && let Ok(real) = Path::from_absolute_path(real)
    {
        return real;
    }
    path.clone()
}
