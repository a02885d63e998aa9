//! What a call wants to commit, and one try at publishing it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::{StreamExt, stream};
use lance::Dataset;
use lance::dataset::CommitBuilder;
use lance::dataset::transaction::{
    Operation, TransactionBuilder, UpdateMode, UpdatedFragmentOffsets,
};
use lance_core::utils::deletion::DeletionVector;
use lance_table::format::{DataFile, Fragment};
use lance_table::io::deletion::{deletion_file_path, write_deletion_file};
use roaring::RoaringBitmap;

use super::{Publisher, marker};
use crate::align::Layout;
use crate::call::Call;
use crate::error::{Error, ErrorKind, Result, error};
use crate::table::{Addresses, Table};
use crate::write::{ColumnPatch, NewFiles};

/// Written files and deleted rows. None of it depends on a version's deletion files, so it can be
/// committed on any version in which the same rows are still there.
#[derive(Default)]
pub(crate) struct Changes {
    pub(crate) new_fragments: Vec<Fragment>,
    /// Rows that were deleted, or moved into the new fragments.
    pub(crate) deletions: Addresses,
    pub(crate) patches: BTreeMap<u32, ColumnPatch>,
    /// The columns in which updated rows may have new values.
    pub(crate) modified: Vec<usize>,
    /// Removes every row that the table had.
    pub(crate) overwrite: bool,
}

impl Changes {
    pub(super) fn is_empty(&self, base: &Dataset) -> bool {
        let clears = self.overwrite && !base.fragments().is_empty();
        self.new_fragments.is_empty()
            && self.deletions.is_empty()
            && self.patches.is_empty()
            && !clears
    }

    pub(crate) fn data_files(&self) -> impl Iterator<Item = &DataFile> {
        let patches = self.patches.values().map(|patch| &patch.file);
        self.new_fragments
            .iter()
            .flat_map(|fragment| &fragment.files)
            .chain(patches)
    }

    /// Commits the version after `layout`'s, or returns `None` if another writer has.
    pub(super) async fn publish(
        &self,
        call: &Call,
        table: &Table,
        layout: &Layout,
        base: &Arc<Dataset>,
    ) -> Result<Option<u64>> {
        let deletion_files = NewFiles::default();
        let outcome = self
            .try_publish(call, table, layout, base, &deletion_files)
            .await;
        match &outcome {
            Ok(Some(_)) => call.files.keep_all(),
            Err(error) if error.kind() == ErrorKind::CommitStateUnknown => call.files.keep_all(),
            _ => deletion_files.remove_all().await,
        }
        outcome
    }

    async fn try_publish(
        &self,
        call: &Call,
        table: &Table,
        layout: &Layout,
        base: &Arc<Dataset>,
        deletion_files: &NewFiles,
    ) -> Result<Option<u64>> {
        let version = base.manifest.version + 1;
        let (updated, removed) = self.changed_fragments(layout, base, deletion_files).await?;
        let marker = call
            .settings
            .marker
            .as_ref()
            .map(|marker| (marker::key(&marker.app_id), marker.version.to_string()));
        let publisher = Arc::new(Publisher {
            version: Some(version),
            metadata: marker.clone(),
            evolution: layout
                .evolved
                .then(|| (layout.dataset.schema().clone(), updated.clone())),
            ..table.publisher(base)
        });
        let transaction = TransactionBuilder::new(
            base.manifest.version,
            self.operation(layout, updated, removed),
        )
        .transaction_properties(marker.map(|marker| Arc::new(HashMap::from([marker]))))
        .build();
        let id = transaction.uuid.clone();
        if call.stop.is_cancelled() {
            return Err(Error::cancelled());
        }
        let commit = CommitBuilder::new(Arc::clone(base))
            .with_commit_handler(Arc::clone(&publisher) as _)
            .with_max_retries(1);
        // As a task, so that even a panic leads to the question of whether the commit happened.
        let failure = match tokio::spawn(async move { commit.execute(transaction).await }).await {
            Ok(Ok(dataset)) => return Ok(Some(table.remember(dataset).manifest.version)),
            Ok(Err(cause)) => Error::from(cause),
            Err(cause) => Error::from(cause),
        };
        if publisher.attempted.load(Ordering::SeqCst) {
            return find_outcome(table, base, &id, failure).await;
        }
        match failure.kind() {
            ErrorKind::CommitConflict => Ok(None),
            ErrorKind::CommitStateUnknown => {
                Err(Error::new(ErrorKind::Storage, failure.to_string()))
            }
            _ => Err(failure),
        }
    }

    /// The fragments that stay, with their new files, and the ids of those that go.
    async fn changed_fragments(
        &self,
        layout: &Layout,
        base: &Dataset,
        written: &NewFiles,
    ) -> Result<(Vec<Fragment>, Vec<u64>)> {
        if self.overwrite {
            return Ok((
                vec![],
                base.fragments()
                    .iter()
                    .map(|fragment| fragment.id)
                    .collect(),
            ));
        }
        let patched_fields = layout.field_ids(&self.modified);
        let touched = base.fragments().iter().filter(|fragment| {
            self.deletions.0.contains_key(&(fragment.id as u32))
                || self.patches.contains_key(&(fragment.id as u32))
        });
        let changes = touched.map(|fragment| async {
            let (mut fragment, id) = (fragment.clone(), fragment.id);
            if let Some(offsets) = self.deletions.0.get(&(id as u32))
                && !delete_rows(base, &mut fragment, offsets, written).await?
            {
                return Ok(Err(id));
            }
            if let Some(patch) = self.patches.get(&(id as u32)) {
                patch.apply(&mut fragment, &patched_fields);
            }
            Ok::<_, Error>(Ok(fragment))
        });
        // Every write runs to its end, so that a failure leaves no file unrecorded.
        let changes: Vec<_> = stream::iter(changes.collect::<Vec<_>>())
            .buffered(16)
            .collect()
            .await;
        let (mut updated, mut removed) = (Vec::new(), Vec::new());
        for change in changes {
            match change? {
                Ok(fragment) => updated.push(fragment),
                Err(id) => removed.push(id),
            }
        }
        Ok((updated, removed))
    }

    fn operation(
        &self,
        layout: &Layout,
        updated_fragments: Vec<Fragment>,
        removed_fragment_ids: Vec<u64>,
    ) -> Operation {
        let new_fragments = self.new_fragments.clone();
        if updated_fragments.is_empty() && removed_fragment_ids.is_empty() {
            return Operation::Append {
                fragments: new_fragments,
            };
        }
        let modified: Vec<u32> = layout
            .field_ids(&self.modified)
            .into_iter()
            .map(|id| id as u32)
            .collect();
        let in_place = !self.patches.is_empty();
        // Lance extends the indices on other fields to all new fragments, also to those of new rows.
        let only_moves = new_fragments
            .iter()
            .all(|fragment| fragment.row_id_meta.is_some());
        let all_fields = layout
            .dataset
            .schema()
            .field_ids()
            .into_iter()
            .map(|id| id as u32);
        let uncovered = if only_moves {
            modified.clone()
        } else {
            all_fields.collect()
        };
        let offsets = self
            .patches
            .iter()
            .map(|(id, patch)| (u64::from(*id), patch.offsets.clone()));
        Operation::Update {
            removed_fragment_ids,
            updated_fragments,
            new_fragments,
            fields_modified: if in_place { modified } else { vec![] },
            compacted_sstables: vec![],
            // Despite its name, this lists the fields whose indices must not cover moved rows.
            fields_for_preserving_frag_bitmap: if in_place { vec![] } else { uncovered },
            update_mode: Some(if in_place {
                UpdateMode::RewriteColumns
            } else {
                UpdateMode::RewriteRows
            }),
            inserted_rows_filter: None,
            updated_fragment_offsets: in_place.then(|| UpdatedFragmentOffsets(offsets.collect())),
        }
    }
}

/// Gives `fragment` a new deletion file, unless no row is left in it.
async fn delete_rows(
    base: &Dataset,
    fragment: &mut Fragment,
    offsets: &RoaringBitmap,
    written: &NewFiles,
) -> Result<bool> {
    let found = base
        .get_fragment(fragment.id as usize)
        .ok_or_else(|| error!(Internal, "a fragment is missing"))?;
    let mut deleted = offsets.clone();
    if let Some(earlier) = found.get_deletion_vector().await? {
        deleted |= RoaringBitmap::from(earlier.as_ref());
    }
    if Some(deleted.len() as usize) == fragment.physical_rows {
        return Ok(false);
    }
    let (store, root) = (base.object_store(None).await?, base.branch_location().path);
    let deleted = DeletionVector::Bitmap(deleted);
    fragment.deletion_file =
        write_deletion_file(&root, fragment.id, base.manifest.version, &deleted, &store).await?;
    if let Some(file) = &fragment.deletion_file {
        written.add(&store, deletion_file_path(&root, fragment.id, file));
    }
    Ok(true)
}

/// Finds out who wrote the version after `base`, when writing its manifest reported a failure.
async fn find_outcome(
    table: &Table,
    base: &Dataset,
    id: &str,
    failure: Error,
) -> Result<Option<u64>> {
    let version = base.manifest.version + 1;
    let remote = base.object_store(None).await?.is_cloud();
    // A remote store may repeat a request, and then report a conflict with its own first try.
    if failure.kind() == ErrorKind::CommitConflict && !remote {
        return Ok(None);
    }
    for pause in [0, 50, 250, 1000, 3000] {
        tokio::time::sleep(Duration::from_millis(pause)).await;
        let Ok(latest) = table.latest().await else {
            continue;
        };
        if latest.manifest.version >= version {
            if let Ok(Some(winner)) = latest.read_transaction_by_version(version).await {
                return Ok((winner.uuid == id).then_some(version));
            }
        } else if !remote {
            let kind = if failure.kind() == ErrorKind::CommitStateUnknown {
                ErrorKind::Storage
            } else {
                failure.kind()
            };
            return Err(Error::new(kind, failure.to_string()));
        }
    }
    // A remote request that got no answer may still land, so an absent version proves nothing.
    Err(error!(
        CommitStateUnknown,
        "cannot tell whether version {version} (transaction {id}) was committed; check the table before running again: {failure}"
    ))
}
