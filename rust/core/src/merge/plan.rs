//! A merge bound to the schemas of its table and its source, with its expressions compiled.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::spec::{MergeSpec, WriteMode};
use crate::align::{Aligner, Conversion, Layout};
use crate::error::{Result, bail};
use crate::expr::{Column, Expression};
use crate::options::Extras;

pub(super) struct Clause {
    pub(super) condition: Option<Expression>,
    pub(super) action: Action,
}

pub(super) enum Action {
    Write(Vec<Assignment>),
    Delete,
    Nothing,
    Fail,
}

/// A new value for one of the table's columns.
pub(super) struct Assignment {
    pub(super) column: usize,
    pub(super) value: Value,
    pub(super) conversion: Arc<Conversion>,
    /// A key set from the source's key, which equals it already.
    pub(super) is_same_key: bool,
}

pub(super) enum Value {
    /// A column of the aligned source, which is already converted.
    Aligned(usize),
    Computed(Expression),
}

/// Table columns are known by their position in the layout, and their lists ascend.
pub(crate) struct Plan {
    pub(super) spec: Arc<MergeSpec>,
    pub(super) layout: Arc<Layout>,
    pub(super) aligner: Arc<Aligner>,
    /// For each source column that an expression reads, its position in aligned batches.
    pub(super) aligned_at: Vec<Option<usize>>,
    /// The table's key columns, in the caller's order.
    pub(super) keys: Vec<usize>,
    /// Positions in aligned batches.
    pub(super) source_keys: Vec<usize>,
    pub(super) latest_by: Vec<usize>,
    pub(super) matched: Vec<Clause>,
    pub(super) not_matched: Vec<Clause>,
    pub(super) by_source: Vec<Clause>,
    pub(super) scope: Option<Expression>,
    /// The source columns that the table lacks, and that only steer the merge.
    pub(super) not_stored: Vec<String>,
}

impl Plan {
    /// Tells which source columns are read and then dropped, if any are.
    pub(super) fn describe_not_stored(&self) -> Option<String> {
        (!self.not_stored.is_empty()).then(|| {
            format!(
                "not stored: '{}', which only the clauses or latestBy read; to store a column, name it in keepColumns and set evolveSchema",
                self.not_stored.join("', '")
            )
        })
    }

    /// A caller who asked for new columns may have meant these too.
    pub(super) fn warn_of_not_stored(&self, extras: Extras) {
        if let Some(warning) = self.describe_not_stored().filter(|_| extras == Extras::Add) {
            log::warn!("merging into {}: {warning}", self.layout.dataset.uri());
        }
    }

    fn updates(&self) -> impl Iterator<Item = &Vec<Assignment>> {
        assignments(&self.matched).chain(assignments(&self.by_source))
    }

    /// The columns that some update sets.
    pub(super) fn updated(&self) -> Vec<usize> {
        ascending(self.updates().flatten().map(|assignment| assignment.column))
    }

    /// Those of [`Self::updated`] whose values can differ afterwards.
    pub(super) fn modified(&self) -> Vec<usize> {
        ascending(
            self.updates()
                .flatten()
                .filter(|assignment| !assignment.is_same_key)
                .map(|assignment| assignment.column),
        )
    }

    /// Whether the updated rows will be exactly the matched ones.
    pub(super) fn updates_just_the_matches(&self) -> bool {
        let always = |clause: &Clause| {
            clause.condition.is_none() && matches!(clause.action, Action::Write(_))
        };
        self.matched.first().is_some_and(always)
            && assignments(&self.by_source).next().is_none()
            && !self.spec.skip_unchanged()
    }

    /// The columns that no update sets, which a moved row must bring along.
    pub(super) fn carried(&self) -> Vec<usize> {
        let updated = self.updated();
        (0..self.layout.working.len())
            .filter(|column| !updated.is_empty() && !updated.contains(column))
            .collect()
    }

    /// The columns that some insert sets.
    pub(super) fn inserted(&self) -> Vec<usize> {
        ascending(
            assignments(&self.not_matched)
                .flatten()
                .map(|assignment| assignment.column),
        )
    }

    pub(super) fn scope_columns(&self) -> Vec<usize> {
        ascending(self.scope.iter().flat_map(target_columns))
    }

    /// The old values that an update needs.
    pub(super) fn read_by_update(&self, assignments: &[Assignment]) -> Vec<usize> {
        let unset = self
            .updated()
            .into_iter()
            .filter(|column| assignments.iter().all(|set| set.column != *column));
        let compared = self.spec.skip_unchanged();
        let own = assignments
            .iter()
            .filter(|set| set.conversion.is_partial() || (compared && !set.is_same_key));
        let inputs = assignments.iter().flat_map(|set| match &set.value {
            Value::Computed(expression) => target_columns(expression),
            Value::Aligned(_) => vec![],
        });
        ascending(
            unset
                .chain(own.map(|set| set.column))
                .chain(inputs)
                .chain(self.scope_columns()),
        )
    }

    /// The old values that any clause may need.
    pub(super) fn read_by_clauses(&self) -> Vec<usize> {
        let conditions = self
            .matched
            .iter()
            .chain(&self.by_source)
            .flat_map(|clause| &clause.condition);
        let updates = self
            .updates()
            .flat_map(|assignments| self.read_by_update(assignments));
        ascending(
            conditions
                .flat_map(target_columns)
                .chain(updates)
                .chain(self.scope_columns()),
        )
    }

    /// Whether the merge writes each source row as it is, whatever the table holds. Then its files
    /// stay right on any version in which no key is repeated. Returns the aligned column behind
    /// each of the table's.
    pub(super) fn as_plain_upsert(&self) -> Option<Vec<usize>> {
        let clauses = &self.spec.clauses;
        let plain = clauses.len() == 2
            && clauses
                .iter()
                .all(|clause| clause.stores_all() && clause.condition.is_none())
            && self.carried().is_empty()
            && self.read_by_clauses().is_empty()
            && self.scope.is_none()
            && !self.spec.skip_unchanged()
            && self.spec.write_mode() != WriteMode::RewriteColumns
            && !self.layout.dataset.manifest.uses_stable_row_ids();
        let positions =
            self.updates()
                .next()
                .filter(|_| plain)?
                .iter()
                .map(|set| match set.value {
                    Value::Aligned(position) => Some(position),
                    Value::Computed(_) => None,
                });
        positions.collect()
    }

    pub(super) fn carries_blob(&self) -> bool {
        self.carried()
            .into_iter()
            .any(|column| self.layout.has_blob(column))
    }

    /// Reading a blob column gives descriptors, not values that can be written again.
    pub(super) fn check_blobs(&self) -> Result<()> {
        let mode = self.spec.write_mode();
        let in_place = (mode == WriteMode::RewriteColumns
            || (mode == WriteMode::Auto && self.carries_blob()))
            && !self.modified().is_empty();
        let rewritten = if in_place {
            self.modified()
        } else {
            self.carried()
        };
        if let Some(column) = rewritten
            .into_iter()
            .chain(self.read_by_clauses())
            .find(|&column| self.layout.has_blob(column))
        {
            bail!(
                UnsupportedTable,
                "the merge needs the old values of the blob column '{}', which it cannot carry over; supply the \
                 column in the source and update it, or leave it alone while other columns are rewritten in place (not with REWRITE_ROWS, nor on Spark)",
                self.layout.working[column].name()
            );
        }
        Ok(())
    }
}

fn assignments(clauses: &[Clause]) -> impl Iterator<Item = &Vec<Assignment>> {
    clauses.iter().filter_map(|clause| {
        if let Action::Write(assignments) = &clause.action {
            Some(assignments)
        } else {
            None
        }
    })
}

fn ascending(columns: impl Iterator<Item = usize>) -> Vec<usize> {
    columns.collect::<BTreeSet<_>>().into_iter().collect()
}

pub(super) fn target_columns(expression: &Expression) -> Vec<usize> {
    expression
        .columns
        .iter()
        .filter_map(|column| {
            if let Column::Target(position) = column {
                Some(*position)
            } else {
                None
            }
        })
        .collect()
}
