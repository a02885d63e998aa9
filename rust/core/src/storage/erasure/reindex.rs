//! Builds every index again from the live rows.
//!
//! An index keeps keys, words, bounds and centroids through remaps and merges, and nothing in a
//! manifest says whether their rows are gone.

use lance::Dataset;
use lance::dataset::transaction::Operation;
use lance::index::DatasetIndexExt;
use lance_index::optimize::OptimizeOptions;
use lance_table::format::IndexMetadata;
use lance_table::system_index::is_system_index;
use roaring::RoaringBitmap;
use uuid::Uuid;

use super::commit_after;
use crate::base::{Result, bail};
use crate::storage::indices::{by_name, kind_of, of_users, rebuild};
use crate::storage::manifest::CheckedCommits;
use crate::storage::snapshot::Snapshot;
use crate::storage::table::StoredTable;

/// Refuses a table with an index that this release of Lance cannot build.
pub(super) async fn check_possible(table: &Snapshot) -> Result<()> {
    let known = of_users(&table.dataset).await?;
    for index in table.listed_indices().await? {
        let is_known = known.iter().any(|own| own.name == index.name);
        if !is_system_index(&index) && (!is_known || index.fields.len() > 1) {
            bail!(
                UnsupportedTable,
                "the index '{}' may hold deleted values, and is of a kind or format that this release cannot build; \
                 drop it, purge, and build it again",
                index.name
            );
        }
    }
    Ok(())
}

/// Whether it is a vector index that waits for enough rows to train on.
fn has_no_files(index: &IndexMetadata) -> bool {
    let covered = index.fragment_bitmap.as_ref();
    index.files.as_ref().is_none_or(Vec::is_empty) && covered.is_some_and(RoaringBitmap::is_empty)
}

impl StoredTable {
    /// Replaces each index by one of the same name and settings, in a commit each.
    pub(crate) async fn rebuild_indices(&self, base: &Snapshot) -> Result<()> {
        for index in by_name(&base.dataset).await? {
            let latest = self.latest_writable().await?;
            let mut old = latest.dataset.load_indices_by_name(&index.name).await?;
            old.retain(|segment| !has_no_files(segment));
            let Some(segment) = old.last() else {
                continue;
            };
            let handler = CheckedCommits::for_maintenance(&latest).await?;
            let mut dataset = self.load_at(handler, latest.version()).await?;
            if kind_of(&dataset, segment).await?.is_vector() {
                self.retrain(dataset, &index.name, &old).await?;
            } else if !rebuild(&mut dataset, segment).await? {
                bail!(Storage, "cannot build the index '{}' again", index.name);
            }
        }
        Ok(())
    }

    /// With too few vectors to train on, the index keeps only its settings until there are more.
    async fn retrain(&self, mut dataset: Dataset, name: &str, old: &[IndexMetadata]) -> Result<()> {
        let options = OptimizeOptions::retrain().index_names(vec![name.to_string()]);
        match dataset.optimize_indices(&options).await {
            Err(lance::Error::Unprocessable { .. }) => {}
            outcome => outcome?,
        }
        let latest = self.latest_writable().await?;
        let segments = latest.dataset.load_indices_by_name(name).await?;
        let is_old = |segment: &&IndexMetadata| old.iter().any(|own| own.uuid == segment.uuid);
        let Some(stale) = segments.iter().find(is_old) else {
            return Ok(());
        };
        let untrained = IndexMetadata {
            uuid: Uuid::new_v4(),
            dataset_version: latest.version(),
            fragment_bitmap: Some(RoaringBitmap::new()),
            base_id: None,
            files: Some(Vec::new()),
            ..stale.clone()
        };
        let replacement = Operation::CreateIndex {
            new_indices: vec![untrained],
            removed_indices: segments,
        };
        commit_after(&latest, replacement).await
    }
}
