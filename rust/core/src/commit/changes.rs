//! What a call wants to commit, and the Lance operation that says so.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use lance::Dataset;
use lance::dataset::transaction::{Operation, UpdateMode, UpdatedFragmentOffsets};
use lance_core::utils::deletion::DeletionVector;
use lance_table::format::{DataFile, Fragment};
use lance_table::io::deletion::{deletion_file_path, write_deletion_file};
use roaring::RoaringBitmap;

use crate::align::Layout;
use crate::error::{Error, Result, error};
use crate::table::{Addresses, deletions_of};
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

    /// The fragments that stay, with their new files, and the ids of those that go.
    pub(super) async fn changed_fragments(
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
                patch.apply(&mut fragment, layout, &self.modified);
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

    pub(super) fn operation(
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
    deleted |= RoaringBitmap::from(deletions_of(&found).await?.as_ref());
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
