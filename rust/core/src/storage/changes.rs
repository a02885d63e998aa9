//! What a version records of the commit that made it, and how its columns relate to a later one's.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use lance::dataset::transaction::{Operation, Transaction, UpdateMode};
use lance::datatypes::{Field, Schema};
use lance_file::version::ConcreteFileVersion;
use roaring::RoaringBitmap;

use super::snapshot::{FragmentInfo, Snapshot};
use crate::base::{Result, bail};

const KEYS: &str = "lance-merge.keys";
const COUNTS: [&str; 3] = [
    "lance-merge.inserted",
    "lance-merge.updated",
    "lance-merge.deleted",
];

/// What a commit can have done to the rows.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum CommitEffect {
    /// It changed each row that it moved.
    Edit,
    /// It moved rows, and changed none.
    Compaction,
    /// It replaced all rows and columns, whose ids say nothing about the earlier ones.
    Overwrite,
    /// Anything: it is a restore, or has left no record.
    #[default]
    Unknown,
}

/// What is known of the commit that made a version.
#[derive(Default)]
pub(crate) struct CommitRecord {
    pub(crate) effect: CommitEffect,
    /// The rows that it updated without moving them, for the fragments of which it says so.
    pub(crate) in_place: BTreeMap<u32, RoaringBitmap>,
    /// The key columns of our own merge.
    pub(crate) keys: Vec<usize>,
    /// How many rows our own call inserted, updated and deleted.
    pub(crate) counts: [Option<u64>; 3],
}

/// A version's columns, with each field named as it is in a chosen later version.
#[derive(Clone)]
pub(crate) struct FinalNames(Arc<Schema>);

impl Snapshot {
    /// Lance's record of the commit that made this version, if it is still there.
    pub(super) async fn transaction(&self) -> Result<Option<Transaction>> {
        match self.dataset.read_transaction().await {
            Err(cause) if cause.is_not_found() => Ok(None),
            read => Ok(read?.map(super::widening::actual_transaction)),
        }
    }

    pub(crate) async fn commit_record(&self) -> Result<CommitRecord> {
        let Some(transaction) = self.transaction().await? else {
            return Ok(CommitRecord::default());
        };
        let property = |key| transaction.transaction_properties.as_ref()?.get(key);
        let column = |name: &String| self.working().find(name).map(|(position, _)| position);
        let keys = property(KEYS).and_then(|text| serde_json::from_str::<Vec<String>>(text).ok());
        let keys: Option<Vec<_>> = keys.and_then(|names| names.iter().map(column).collect());
        let counts = COUNTS.map(|name| property(name)?.parse().ok());
        let mut in_place = BTreeMap::new();
        let effect = match transaction.operation {
            Operation::Update {
                update_mode: Some(UpdateMode::RewriteColumns),
                updated_fragment_offsets: Some(offsets),
                ..
            } => {
                let known = offsets.0.into_iter().filter(|(_, rows)| !rows.is_empty());
                in_place.extend(known.map(|(fragment, rows)| (fragment as u32, rows)));
                CommitEffect::Edit
            }
            Operation::Rewrite { .. } => CommitEffect::Compaction,
            Operation::Overwrite { .. } => CommitEffect::Overwrite,
            Operation::Restore { .. } | Operation::Unknown { .. } => CommitEffect::Unknown,
            _ => CommitEffect::Edit,
        };
        Ok(CommitRecord {
            effect,
            in_place,
            keys: keys.unwrap_or_default(),
            counts,
        })
    }

    /// Refuses a version whose rows cannot be read by their addresses.
    pub(crate) fn check_addressable(&self) -> Result<()> {
        let mut fragments = self.dataset.fragments().iter();
        if self.file_version() == ConcreteFileVersion::V1
            || fragments.any(|own| own.physical_rows.is_none() || !own.overlays.is_empty())
        {
            bail!(
                UnsupportedTable,
                "version {} has legacy (v1) files, data overlay files or fragments without a row count, whose changes cannot be read",
                self.version()
            );
        }
        Ok(())
    }

    /// Whether both versions have the same fields, which they then look for in the same files.
    pub(crate) fn has_same_fields(&self, other: &Self) -> bool {
        self.dataset.schema().fields == other.dataset.schema().fields
    }

    pub(crate) fn own_names(&self) -> FinalNames {
        FinalNames(Arc::new(self.dataset.schema().clone()))
    }

    /// The final names of the version before, given this one's. `None` if they are the same.
    pub(crate) async fn names_before(
        &self,
        earlier: &Self,
        own: &FinalNames,
    ) -> Result<Option<FinalNames>> {
        let (old, new) = (earlier.dataset.schema(), self.dataset.schema());
        if old.fields == new.fields {
            return Ok(None);
        }
        let (mut schema, version) = (old.clone(), earlier.version());
        let keeps_ids = match self.transaction().await?.map(|own| own.operation) {
            Some(Operation::Overwrite { .. }) => false,
            Some(Operation::Restore { .. } | Operation::Unknown { .. }) | None => {
                match self.shared_ancestor(earlier).await? {
                    Some([as_before, as_now]) => {
                        let names = (&as_before.fields[..], &as_now.fields[..]);
                        rename(&mut schema.fields, names, false, version);
                        false
                    }
                    // Without a common file, an overwrite may lie between them.
                    None => {
                        let kept: HashSet<_> = earlier.fragments().flat_map(paths).collect();
                        let mut files = self.fragments().flat_map(paths);
                        files.any(|path| kept.contains(path))
                    }
                }
            }
            Some(_) => true,
        };
        let later = (&new.fields[..], &own.0.fields[..]);
        rename(&mut schema.fields, later, keeps_ids, version);
        Ok(Some(FinalNames(Arc::new(schema))))
    }

    /// The columns of the last version from which this one and an `earlier` one both descend, under
    /// the names of the earlier and of this one. `None` if a version or a record on the way is gone.
    async fn shared_ancestor(&self, earlier: &Self) -> Result<Option<[Schema; 2]>> {
        let mut sides = [earlier, self].map(|own| (own.clone(), own.dataset.schema().clone()));
        while sides[0].0.version() != sides[1].0.version() {
            let later = usize::from(sides[0].0.version() < sides[1].0.version());
            let (child, names) = &mut sides[later];
            let operation = child.transaction().await?.map(|own| own.operation);
            let (version, keeps_ids) = match operation {
                Some(Operation::Unknown { .. }) | None => return Ok(None),
                Some(Operation::Restore { version }) => (version.min(child.version() - 1), true),
                Some(Operation::Overwrite { .. }) => (child.version() - 1, false),
                Some(_) => (child.version() - 1, true),
            };
            let Some(parent) = child.if_kept(version).await? else {
                return Ok(None);
            };
            let mut schema = parent.dataset.schema().clone();
            let next = (&child.dataset.schema().fields[..], &names.fields[..]);
            rename(&mut schema.fields, next, keeps_ids, version);
            (*child, *names) = (parent, schema);
        }
        Ok(Some(sides.map(|(_, names)| names)))
    }

    /// The same rows and columns under other names.
    pub(crate) fn with_names(&self, names: &FinalNames) -> Self {
        if self.dataset.schema().fields == names.0.fields {
            return self.clone();
        }
        let mut dataset = self.dataset.as_ref().clone();
        Arc::make_mut(&mut dataset.manifest).schema = names.0.as_ref().clone();
        Self::new(Arc::new(dataset), &self.location)
    }

    /// Where a fragment keeps each part of the column `name`. Equal places mean equal values.
    pub(crate) fn places_of<'a>(
        &'a self,
        name: &str,
        fragment: FragmentInfo<'a>,
    ) -> Vec<(&'a str, i32, &'a str)> {
        let columns = self.dataset.schema().fields.iter();
        let mut open: Vec<_> = columns.filter(|column| column.name == name).collect();
        let mut places = Vec::new();
        while let Some(field) = open.pop() {
            let file = fragment.file_of(field.id);
            places.extend(file.map(|file| (field.name.as_str(), field.id, file)));
            open.extend(&field.children);
        }
        places
    }
}

fn paths(fragment: FragmentInfo<'_>) -> impl Iterator<Item = &str> {
    fragment.0.files.iter().map(|file| file.path.as_str())
}

impl FragmentInfo<'_> {
    pub(crate) fn shares_a_file(self, other: FragmentInfo<'_>) -> bool {
        paths(self).any(|own| paths(other).any(|path| path == own))
    }
}

/// Gives `fields` the final names of the `next` version's, which come as stored and as renamed. A
/// field goes on under its id if it was renamed, and under its name if it got another type.
fn rename(fields: &mut [Field], next: (&[Field], &[Field]), keeps_ids: bool, version: u64) {
    let (stored, renamed) = next;
    let by_id = |field: &Field| {
        stored
            .iter()
            .position(|own| keeps_ids && own.id == field.id)
    };
    let same_ids: Vec<_> = fields.iter().map(by_id).collect();
    let by_name = |field: &Field| {
        let found = stored.iter().position(|own| own.name == field.name);
        found.filter(|found| !same_ids.contains(&Some(*found)))
    };
    for (field, same_id) in fields.iter_mut().zip(&same_ids) {
        if let Some(next) = same_id.or_else(|| by_name(field)) {
            field.name.clone_from(&renamed[next].name);
            let children = (&stored[next].children[..], &renamed[next].children[..]);
            rename(&mut field.children, children, same_id.is_some(), version);
        } else if renamed.iter().any(|other| other.name == field.name) {
            // A dropped field keeps its name, in case it comes back, unless another has taken it.
            field.name = format!("_dropped_{version}_{}", field.id);
        }
    }
}
