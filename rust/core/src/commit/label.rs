//! What a commit records of its call, as Lance's transaction properties. This is stored data.

use std::collections::{BTreeMap, HashMap};

use super::change::PreparedChange;
use super::marker::Marker;
use crate::base::{Result, bail};
use crate::plan::{MergeSpec, StatementKind};
use crate::storage::{Annotations, OPERATION_PROPERTY, Snapshot};

/// The start of the names of our own properties.
const PREFIX: &str = "lance-merge.";

/// The kind of call that made a commit.
#[derive(Clone, Copy, Default)]
pub(crate) enum CallKind {
    #[default]
    Merge,
    Insert,
    Overwrite,
    Delete,
    Update,
}

impl CallKind {
    pub(crate) fn of_merge(spec: &MergeSpec) -> Self {
        let elsewhere = spec.by_address.as_ref().and_then(|by| by.statement);
        match spec.statement.or(elsewhere) {
            Some(StatementKind::Delete) => Self::Delete,
            Some(StatementKind::Update) => Self::Update,
            None => Self::Merge,
        }
    }

    pub(crate) fn of_insert(overwrite: bool) -> Self {
        if overwrite {
            Self::Overwrite
        } else {
            Self::Insert
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Merge => "MERGE",
            Self::Insert => "INSERT",
            Self::Overwrite => "OVERWRITE",
            Self::Delete => "DELETE",
            Self::Update => "UPDATE",
        }
    }
}

/// What a call commits besides its change.
#[derive(Default)]
pub(crate) struct CommitLabel {
    pub(crate) kind: CallKind,
    pub(crate) marker: Option<Marker>,
    /// The caller's own.
    pub(crate) properties: BTreeMap<String, String>,
}

/// Refuses a caller's properties if they could be taken for ours.
pub(crate) fn check_properties(properties: &BTreeMap<String, String>) -> Result<()> {
    if let Some(name) = properties.keys().find(|name| name.starts_with(PREFIX)) {
        bail!(
            InvalidInput,
            "commitProperties cannot set '{name}': names that start with '{PREFIX}' are reserved"
        );
    }
    Ok(())
}

impl CommitLabel {
    pub(super) async fn annotations(
        &self,
        base: &Snapshot,
        change: &PreparedChange,
    ) -> Result<Annotations> {
        let mut properties: HashMap<_, _> = self.properties.clone().into_iter().collect();
        properties.insert(OPERATION_PROPERTY.into(), self.kind.name().into());
        let mut set = |name: &str, value| properties.insert(format!("{PREFIX}{name}"), value);
        let mut counts = change.counts;
        if change.edit.overwrite {
            counts.deleted = base.count_rows().await?;
        }
        for (name, count) in [
            ("inserted", counts.inserted),
            ("updated", counts.updated),
            ("deleted", counts.deleted),
        ] {
            set(name, count.to_string());
        }
        if let (CallKind::Merge, Some(basis)) = (self.kind, &change.basis)
            && !basis.key_columns.is_empty()
        {
            let keys = basis.key_columns.iter();
            let keys = keys.filter_map(|key| Some(base.working().get(*key)?.name().as_str()));
            set("keys", keys.collect::<serde_json::Value>().to_string());
        }
        properties.extend(self.marker.as_ref().map(Marker::entry));
        Ok(Annotations {
            metadata: self.marker.iter().flat_map(Marker::metadata).collect(),
            properties,
        })
    }
}
