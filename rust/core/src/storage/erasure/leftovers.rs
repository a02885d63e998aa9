//! Removes the files of failed writes, which a cleanup spares for a week.
//!
//! They cannot be told from those of a write that is under way. So a file goes only if it was there
//! when the purge began and no version has taken it by the end, and only after a commit that such a
//! write cannot follow.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use lance::dataset::transaction::Operation;
use object_store::path::Path;

use super::commit_after;
use crate::base::{Error, Result, bail};
use crate::storage::manifest::CommitOutcome;
use crate::storage::snapshot::Snapshot;
use crate::storage::table::StoredTable;

/// How Lance starts the name of a local file until it is complete.
const STAGED: &str = ".tmp";

const VERSIONS_AT_ONCE: usize = 8;

/// The files that no version is known to use.
pub(crate) struct Leftovers {
    /// By what a version would name: a data file, an index's id, or a transaction file.
    files: HashMap<String, Vec<Path>>,
    /// The last version that was looked at.
    seen: u64,
}

/// What a version names if it uses the file at this path in the table's folder. `None` for any
/// file that Lance would not have written, or that holds no values.
fn owner(path: &[&str]) -> Option<String> {
    match *path {
        ["data" | "_versions" | "_transactions", name] if name.starts_with(STAGED) => {
            Some(name.to_string())
        }
        ["data", name] if name.ends_with(".lance") => Some(name.to_string()),
        ["data", stem, name] if name.ends_with(".blob") || name.starts_with(STAGED) => {
            Some(format!("{stem}.lance"))
        }
        ["_transactions", name] if name.ends_with(".txn") => Some(name.to_string()),
        ["_indices", id, _, ..] => Some(id.to_string()),
        _ => None,
    }
}

impl Leftovers {
    pub(crate) async fn find(table: &StoredTable, base: &Snapshot) -> Result<Self> {
        let store = base.dataset.object_store(None).await?;
        let root = base.dataset.branch_location().path;
        let mut files = HashMap::<_, Vec<_>>::new();
        for folder in ["data", "_indices", "_transactions", "_versions"] {
            let folder = root.clone().join(folder);
            let mut listed = store.read_dir_all(&folder, None);
            while let Some(file) = listed.try_next().await? {
                let parts = file.location.prefix_match(&root).into_iter().flatten();
                let parts: Vec<_> = parts.map(|part| part.as_ref().to_string()).collect();
                if let Some(owner) = owner(&parts.iter().map(String::as_str).collect::<Vec<_>>()) {
                    files.entry(owner).or_default().push(file.location);
                }
            }
        }
        let mut found = Self { files, seen: 0 };
        found.spare_used(table, base).await?;
        Ok(found)
    }

    /// Forgets the files of the versions up to `latest`.
    async fn spare_used(&mut self, table: &StoredTable, latest: &Snapshot) -> Result<()> {
        // Even if a cleanup has removed this version since, later ones use its files.
        let own = used_by(latest).await?;
        own.iter().for_each(|name| _ = self.files.remove(name));
        let listed = latest.dataset.version_refs().await?;
        let unseen = listed.iter().map(|listed| listed.version);
        let unseen = unseen.filter(|version| (self.seen + 1..latest.version()).contains(version));
        let reads = stream::iter(unseen.collect::<Vec<_>>()).map(|version| async move {
            match async { used_by(&latest.at(version).await?).await }.await {
                Err(_) if !table.still_has(version).await? => Ok(Vec::new()),
                used => used,
            }
        });
        let mut reads = reads.buffer_unordered(VERSIONS_AT_ONCE).boxed();
        while let Some(used) = reads.try_next().await? {
            used.iter().for_each(|name| _ = self.files.remove(name));
        }
        self.seen = latest.version();
        Ok(())
    }

    /// Removes the files, and leaves a latest version whose record quotes no value. The caller holds
    /// the commit lock, so that none of our writers is between its check of its files and its commit.
    pub(crate) async fn remove(mut self, table: &StoredTable) -> Result<()> {
        let latest = table.latest_writable().await?;
        self.spare_used(table, &latest).await?;
        if self.files.is_empty() {
            if latest.quotes_values().await? {
                let nothing = Operation::UpdateConfig {
                    config_updates: None,
                    table_metadata_updates: None,
                    schema_metadata_updates: None,
                    field_metadata_updates: HashMap::new(),
                };
                commit_after(&latest, nothing).await?;
            }
            return Ok(());
        }
        // Lance's writers do not check that their files exist, but give up when they meet a restore.
        let restored = table.restore(&latest, latest.version()).await?;
        if !matches!(restored, CommitOutcome::Committed(_)) {
            bail!(CommitConflict, "another writer committed first");
        }
        let files: Vec<_> = self.files.into_values().flatten().collect();
        log::info!("removing {} unused files of {}", files.len(), table.uri());
        let store = latest.dataset.object_store(None).await?;
        let removals = store.remove_stream(stream::iter(files).map(Ok).boxed());
        // Unlike S3, Azure and GCS report a file that someone else has just removed.
        let is_gone = |removal: &lance::Result<_>| matches!(removal, Err(e) if e.is_not_found());
        let removals = removals.filter(|removal| std::future::ready(!is_gone(removal)));
        let removals = removals.map_err(Error::from);
        removals.try_for_each(|_| std::future::ready(Ok(()))).await
    }
}

/// The owners of a version's files.
async fn used_by(version: &Snapshot) -> Result<Vec<String>> {
    let (manifest, indices) = (&version.dataset.manifest, version.listed_indices().await?);
    let fragments = manifest.fragments.iter();
    let files = fragments.flat_map(|fragment| fragment.referenced_lance_files());
    let mut used: Vec<_> = files.map(|file| file.path.clone()).collect();
    used.extend(indices.iter().map(|index| index.uuid.to_string()));
    used.extend(manifest.transaction_file.clone());
    Ok(used)
}
