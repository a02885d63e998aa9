//! Carries over the version in which each moved row was created, on a table with stable row ids.
//!
//! To find those rows, Lance's commit goes through every id of the table. We know their addresses.
//! So it is shown fragments without ids, and the manifest that it builds is completed here. This can
//! go when Lance looks the ids up, or accepts the versions from a writer.

use std::collections::HashMap;
use std::sync::Arc;

use lance::Dataset;
use lance_table::format::{
    Fragment, Manifest, RowDatasetVersionMeta, RowDatasetVersionSequence, RowIdMeta,
};
use lance_table::rowids::{RowIdSequence, read_row_ids, write_row_ids};
use roaring::RoaringBitmap;

use crate::base::Result;
use crate::storage::edit::Edit;

/// For more rows, Lance's search is a small part of the merge, and this map would be a large one.
const MOST_ROWS: u64 = 1 << 20;

/// What Lance assumes of a row in a fragment that records no versions.
const FIRST_VERSION: u64 = 1;

#[derive(Debug)]
pub(in crate::storage) struct Lineage {
    /// By row id, for the rows that leave their place.
    created: HashMap<u64, u64>,
    /// By fragment id, the row ids that Lance is not shown.
    hidden: HashMap<u64, Option<RowIdMeta>>,
}

impl Lineage {
    /// `None` where Lance is to do the work: no row keeps its id, or some ids or versions lie in data files.
    pub(super) fn of(edit: &Edit, base: &Dataset) -> Result<Option<Self>> {
        let is_in_file = |fragment: &Fragment| {
            !matches!(fragment.row_id_meta, Some(RowIdMeta::Inline(_)))
                || matches!(
                    fragment.created_at_version_meta,
                    Some(RowDatasetVersionMeta::Column)
                )
        };
        let mut moved = edit.new_fragments.iter().map(|new| &new.0);
        if moved.all(|fragment| fragment.row_id_meta.is_none())
            || edit.deleted.len() > MOST_ROWS
            || base.fragments().iter().any(is_in_file)
        {
            return Ok(None);
        }
        let (mut created, mut hidden) = (HashMap::new(), HashMap::new());
        for fragment in base.fragments().iter() {
            hidden.insert(fragment.id, fragment.row_id_meta.clone());
            if let Some(offsets) = edit.deleted.in_fragment(fragment.id as u32) {
                let ids = row_ids(fragment)?;
                let ids = ids.select(offsets.iter().map(|offset| offset as usize));
                created.extend(ids.zip(created_at(fragment, offsets)?));
            }
        }
        Ok(Some(Self { created, hidden }))
    }

    /// The version for Lance to build on.
    pub(super) fn without_ids(base: &Dataset) -> Dataset {
        let (mut shown, none) = (base.clone(), write_row_ids(&RowIdSequence::new()));
        let none = RowIdMeta::Inline(none.into());
        for fragment in Arc::make_mut(&mut Arc::make_mut(&mut shown.manifest).fragments) {
            fragment.row_id_meta = Some(none.clone());
        }
        shown
    }

    /// Completes a `manifest` that was built on [`Self::without_ids`].
    pub(super) fn restore(&self, manifest: &mut Manifest) -> Result<()> {
        let version = manifest.version;
        for fragment in Arc::make_mut(&mut manifest.fragments) {
            if let Some(ids) = self.hidden.get(&fragment.id) {
                fragment.row_id_meta.clone_from(ids);
                continue;
            }
            let ids = row_ids(fragment)?;
            if ids
                .iter()
                .next()
                .is_some_and(|id| self.created.contains_key(&id))
            {
                let created = ids
                    .iter()
                    .map(|id| *self.created.get(&id).unwrap_or(&version));
                let created =
                    RowDatasetVersionSequence::from_versions(&created.collect::<Vec<_>>());
                fragment.created_at_version_meta =
                    Some(RowDatasetVersionMeta::from_sequence(&created)?);
            }
        }
        Ok(())
    }
}

fn row_ids(fragment: &Fragment) -> Result<RowIdSequence> {
    match &fragment.row_id_meta {
        Some(RowIdMeta::Inline(bytes)) => Ok(read_row_ids(bytes)?),
        _ => Ok(RowIdSequence::new()),
    }
}

/// The versions in which the rows at some `offsets` were created.
fn created_at(fragment: &Fragment, offsets: &RoaringBitmap) -> Result<Vec<u64>> {
    let (mut versions, mut end) = (Vec::new(), 0);
    if let Some(recorded) = &fragment.created_at_version_meta {
        for run in recorded.load_sequence()?.runs {
            let start: u32 = end;
            end += run.len() as u32;
            let rows = offsets.range_cardinality(start..end) as usize;
            versions.extend(std::iter::repeat_n(run.version(), rows));
        }
    }
    versions.resize(offsets.len() as usize, FIRST_VERSION);
    Ok(versions)
}
