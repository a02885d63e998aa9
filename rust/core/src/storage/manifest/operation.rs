//! The Lance operation that carries out an edit.

use futures::{StreamExt, TryStreamExt, stream};
use lance::dataset::transaction::{Operation, UpdateMode, UpdatedFragmentOffsets};
use lance_table::format::Fragment;

use crate::base::{Error, Result};
use crate::storage::deletions::NewDeletionFile;
use crate::storage::edit::{Edit, NewFile};
use crate::storage::snapshot::Snapshot;

/// The id that Lance gives a field whose values have moved to another file.
const TOMBSTONE: i32 = -2;

/// The fragments of `base` that stay with other files, the ids of those that go, and the deletion
/// files that are still to be written.
pub(super) async fn changed_fragments(
    edit: &Edit,
    base: &Snapshot,
) -> Result<(Vec<Fragment>, Vec<u64>, Vec<NewDeletionFile>)> {
    let fragments = base.dataset.fragments().iter();
    if edit.overwrite {
        return Ok((
            vec![],
            fragments.map(|fragment| fragment.id).collect(),
            vec![],
        ));
    }
    let touched = fragments.filter(|fragment| {
        let id = fragment.id as u32;
        edit.deleted.in_fragment(id).is_some() || edit.rewritten.contains_key(&id)
    });
    let changes = touched.map(|fragment| async {
        let (mut fragment, id, mut file) = (fragment.clone(), fragment.id, None);
        if let Some(offsets) = edit.deleted.in_fragment(id as u32) {
            file = base.delete_rows(&mut fragment, offsets).await?;
            if file.is_none() {
                return Ok(Err(id));
            }
        }
        if let Some(columns) = edit.rewritten.get(&(id as u32)) {
            attach_columns(base, &mut fragment, &edit.modified, &columns.file);
        }
        Ok::<_, Error>(Ok((fragment, file)))
    });
    let mut changes = stream::iter(changes.collect::<Vec<_>>()).buffered(base.requests_at_once());
    let (mut updated, mut removed, mut files) = (Vec::new(), Vec::new(), Vec::new());
    while let Some(change) = changes.try_next().await? {
        match change {
            Ok((fragment, file)) => {
                updated.push(fragment);
                files.extend(file);
            }
            Err(id) => removed.push(id),
        }
    }
    Ok((updated, removed, files))
}

pub(super) fn operation(
    edit: &Edit,
    base: &Snapshot,
    updated_fragments: Vec<Fragment>,
    removed_fragment_ids: Vec<u64>,
) -> Operation {
    let new_fragments: Vec<_> = edit.new_fragments.iter().map(|new| new.0.clone()).collect();
    if updated_fragments.is_empty() && removed_fragment_ids.is_empty() {
        return Operation::Append {
            fragments: new_fragments,
        };
    }
    let unsigned = |ids: Vec<i32>| ids.into_iter().map(|id| id as u32).collect::<Vec<_>>();
    let (modified, in_place) = (
        unsigned(base.field_ids(&edit.modified)),
        !edit.rewritten.is_empty(),
    );
    // Lance extends the indices on other fields to all new fragments, also to those of new rows.
    let uncovered = if new_fragments
        .iter()
        .all(|fragment| fragment.row_id_meta.is_some())
    {
        modified.clone()
    } else {
        unsigned(base.dataset.schema().field_ids())
    };
    let rewritten = edit.rewritten.iter();
    let offsets = rewritten.map(|(id, columns)| (u64::from(*id), columns.updated.clone()));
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

/// Makes `file` the one from which `fragment` reads these `columns`.
pub(in crate::storage) fn attach_columns(
    snapshot: &Snapshot,
    fragment: &mut Fragment,
    columns: &[usize],
    file: &NewFile,
) {
    let replaced = snapshot.field_ids(columns);
    let keep = |id: &i32| {
        if replaced.contains(id) {
            TOMBSTONE
        } else {
            *id
        }
    };
    for old in &mut fragment.files {
        old.fields = old.fields.iter().map(keep).collect();
    }
    drop_unused_files(fragment, &snapshot.dataset.schema().field_ids());
    fragment.files.push(file.0.clone());
}

/// Lance takes a file for corrupt if it holds none of the `live` fields. Ids below the tombstone are
/// those of hidden columns.
pub(super) fn drop_unused_files(fragment: &mut Fragment, live: &[i32]) {
    let is_used = |id: &i32| *id < TOMBSTONE || live.contains(id);
    fragment
        .files
        .retain(|file| file.fields.iter().any(is_used));
}
