//! A merge as it was described, and bound to the schemas of its table and its source.

mod assignments;
mod bind;
mod control_columns;
mod insert;
mod keys;
mod spec;
mod sql;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::ArrayRef;

pub(crate) use self::insert::InsertPlan;
pub(crate) use self::spec::{ClauseAction, ClauseRows, ClauseSpec, RepeatedMatches, StatementKind};
pub use self::spec::{DuplicateKeys, MergeSpec, WriteMode};
use crate::align::{Aligner, Conversion};
use crate::base::{ExtraColumns, Result, bail, show};
use crate::expr::{Column, Expression};
use crate::reader::row_id_column;
use crate::storage::{Edit, Snapshot};

/// An action, for the rows of its group for which the condition is TRUE.
#[derive(Clone)]
pub(crate) struct Clause {
    pub(crate) condition: Option<Expression>,
    pub(crate) action: Action,
}

#[derive(Clone)]
pub(crate) enum Action {
    Write(Vec<Assignment>),
    Delete,
    Nothing,
    Fail,
}

/// A new value for one of the table's columns, or for a child of one.
#[derive(Clone)]
pub(crate) struct Assignment {
    pub(crate) column: usize,
    /// The positions of the struct children that lead from the column to what is set.
    pub(crate) path: Vec<usize>,
    pub(crate) value: Value,
    pub(crate) conversion: Arc<Conversion>,
    /// A key set from the source's key, which equals it already.
    pub(crate) is_same_key: bool,
    pub(crate) absences: Vec<Absence>,
}

/// Tells for which rows the source lacks a value, so that an update keeps the old one.
#[derive(Clone)]
pub(crate) struct Absence {
    /// The positions of the struct children that lead from the column to that value.
    pub(crate) path: Vec<usize>,
    /// A boolean column of the aligned source.
    pub(crate) aligned: usize,
}

/// A column that a key's latest row takes from an earlier one, if it lacks it.
#[derive(Clone)]
pub(crate) struct InheritedColumn {
    /// The aligned column that tells which rows lack it.
    pub(crate) absent: usize,
    /// The aligned columns of its value and of all that tells what is absent in it, ascending.
    pub(crate) aligned: Vec<usize>,
}

#[derive(Clone)]
pub(crate) enum Value {
    /// A column of the aligned source, which is already converted.
    Aligned(usize),
    Computed(Expression),
}

/// A merge with every name resolved and every expression compiled.
///
/// Table columns are known by their position, and their lists ascend.
#[derive(Clone)]
pub(crate) struct Plan {
    pub(crate) spec: Arc<MergeSpec>,
    /// The version that the plan is for, with the columns that the merge adds.
    pub(crate) snapshot: Snapshot,
    pub(crate) aligner: Arc<Aligner>,
    /// For each source column that an expression reads, its position in aligned batches.
    pub(crate) aligned_at: Vec<Option<usize>>,
    /// The table's key columns, in the caller's order.
    pub(crate) keys: Vec<usize>,
    /// Positions in aligned batches.
    pub(crate) source_keys: Vec<usize>,
    pub(crate) latest_by: Vec<usize>,
    pub(crate) inherited: Vec<InheritedColumn>,
    /// What two rows with equal keys must also meet to be a pair.
    pub(crate) on: Option<Expression>,
    pub(crate) matched: Vec<Clause>,
    pub(crate) not_matched: Vec<Clause>,
    pub(crate) by_source: Vec<Clause>,
    pub(crate) scope: Option<Expression>,
    /// A plan that only matches, whose keys are the columns of `scopeToSource`.
    pub(crate) source_scope: Option<Arc<Plan>>,
    /// The source columns that the table lacks, and that only steer the merge.
    pub(crate) not_stored: Vec<String>,
    /// Present if the one source key is an address. The plan then has no `keys`.
    pub(crate) addressed: Option<AddressedColumns>,
}

/// The table's columns that another engine used to match the rows and to compute their values.
#[derive(Clone)]
pub(crate) struct AddressedColumns {
    pub(crate) keys: Vec<usize>,
    pub(crate) read: Vec<usize>,
}

impl Plan {
    /// Tells which source columns are read and then dropped, if any are.
    pub(crate) fn describe_not_stored(&self) -> Option<String> {
        (!self.not_stored.is_empty()).then(|| {
            format!(
                "not stored: '{}', which the merge only reads; to store a column, name it in keepColumns and set evolveSchema",
                self.not_stored.join("', '")
            )
        })
    }

    /// A caller who asked for new columns may have meant these too.
    pub(crate) fn warn_of_not_stored(&self, extra_columns: ExtraColumns) {
        if let Some(warning) = self
            .describe_not_stored()
            .filter(|_| extra_columns == ExtraColumns::Add)
        {
            log::warn!("merging into {}: {warning}", self.snapshot.uri());
        }
    }

    fn updates(&self) -> impl Iterator<Item = &Vec<Assignment>> {
        assignments(&self.matched).chain(assignments(&self.by_source))
    }

    /// The columns that some update sets.
    pub(crate) fn updated(&self) -> Vec<usize> {
        ascending(self.updates().flatten().map(|assignment| assignment.column))
    }

    /// Those of [`Self::updated`] whose values can differ afterwards.
    pub(crate) fn modified(&self) -> Vec<usize> {
        ascending(
            self.updates()
                .flatten()
                .filter(|assignment| !assignment.is_same_key)
                .map(|assignment| assignment.column),
        )
    }

    /// The same merge, with updates that leave the key as it is rather than set it to itself.
    pub(crate) fn without_key_updates(&self) -> Self {
        let mut plan = self.clone();
        for clause in &mut plan.matched {
            if let Action::Write(assignments) = &mut clause.action {
                assignments.retain(|set| !set.is_same_key);
            }
        }
        plan
    }

    /// The same merge, whose only clause tests each pair by `condition`.
    pub(crate) fn testing_pairs(&self, condition: &Expression) -> Self {
        let test = Clause {
            condition: Some(condition.clone()),
            action: Action::Nothing,
        };
        Self {
            matched: vec![test],
            not_matched: Vec::new(),
            by_source: Vec::new(),
            ..self.clone()
        }
    }

    /// The aligned columns that are needed for matched rows. Messages about a row need its key.
    pub(crate) fn aligned_for_matches(&self) -> Vec<usize> {
        let of_source = |expression: &Expression| {
            let positions = expression.columns.iter().filter_map(|column| match column {
                Column::Source(column) => self.aligned_at[*column],
                Column::Target(_) => None,
            });
            positions.collect::<Vec<_>>()
        };
        let conditions = self.matched.iter().flat_map(|clause| &clause.condition);
        let values = assignments(&self.matched)
            .flatten()
            .flat_map(|set| match &set.value {
                Value::Aligned(position) => vec![*position],
                Value::Computed(expression) => of_source(expression),
            });
        let may_name_row = self.scope.is_some()
            || self.spec.duplicate_keys() == DuplicateKeys::AllowNew
            || self
                .matched
                .iter()
                .any(|clause| matches!(clause.action, Action::Fail));
        let keys = self.source_keys.iter().copied().filter(|_| may_name_row);
        let absences = assignments(&self.matched).flatten();
        let absences = absences
            .flat_map(|set| &set.absences)
            .map(|own| own.aligned);
        ascending(
            conditions
                .flat_map(of_source)
                .chain(values)
                .chain(keys)
                .chain(absences),
        )
    }

    /// Whether the updated rows will be exactly the matched ones.
    pub(crate) fn updates_just_the_matches(&self) -> bool {
        let always = |clause: &Clause| {
            clause.condition.is_none() && matches!(clause.action, Action::Write(_))
        };
        self.matched.first().is_some_and(always)
            && assignments(&self.by_source).next().is_none()
            && !self.spec.skip_unchanged()
    }

    /// The columns that no update sets, which a moved row must bring along.
    pub(crate) fn carried(&self) -> Vec<usize> {
        let updated = self.updated();
        (0..self.snapshot.working().len())
            .filter(|column| !updated.is_empty() && updated.binary_search(column).is_err())
            .collect()
    }

    /// What a moved row takes from its old place: those columns, and its stable id if it has one.
    pub(crate) fn kept_by_move(&self) -> Vec<usize> {
        let row_id = self
            .snapshot
            .has_stable_row_ids()
            .then(|| row_id_column(&self.snapshot));
        self.carried().into_iter().chain(row_id).collect()
    }

    /// The columns that some insert sets.
    pub(crate) fn inserted(&self) -> Vec<usize> {
        ascending(
            assignments(&self.not_matched)
                .flatten()
                .map(|assignment| assignment.column),
        )
    }

    pub(crate) fn scope_columns(&self) -> Vec<usize> {
        ascending(self.scope.iter().flat_map(target_columns))
    }

    /// The scope that written rows must stay in. A statement may change what its predicate reads.
    pub(crate) fn write_scope(&self) -> Option<&Expression> {
        let scope = self.scope.as_ref();
        scope.filter(|_| self.spec.statement.is_none())
    }

    /// The old values that an update needs, for rows in which the source `lacks` some assigned values.
    pub(crate) fn read_by_update(
        &self,
        assignments: &[Assignment],
        lacks: impl Fn(&Absence) -> bool,
    ) -> Vec<usize> {
        let set = ascending(assignments.iter().map(|set| set.column));
        let mut unset = self.updated();
        unset.retain(|column| set.binary_search(column).is_err());
        let compared = self.spec.skip_unchanged();
        let own = assignments.iter().filter(|set| {
            set.conversion.is_partial()
                || !set.path.is_empty()
                || (compared && !set.is_same_key)
                || (set.absences.iter().any(&lacks) && !self.snapshot.has_blob(set.column))
        });
        let inputs = assignments.iter().flat_map(|set| match &set.value {
            Value::Computed(expression) => target_columns(expression),
            Value::Aligned(_) => vec![],
        });
        ascending(
            unset
                .into_iter()
                .chain(own.map(|set| set.column))
                .chain(inputs)
                .chain(self.write_scope().into_iter().flat_map(target_columns)),
        )
    }

    /// The old values, beside the keys, on which the outcome may depend.
    pub(crate) fn read_by_clauses(&self) -> Vec<usize> {
        let conditions = self
            .matched
            .iter()
            .chain(&self.by_source)
            .flat_map(|clause| &clause.condition);
        let updates = self
            .updates()
            .flat_map(|assignments| self.read_by_update(assignments, |_| true));
        ascending(
            conditions
                .chain(&self.on)
                .flat_map(target_columns)
                .chain(updates)
                .chain(self.source_scope.iter().flat_map(|own| own.keys.clone()))
                .chain(self.scope_columns()),
        )
    }

    /// Whether the merge writes each source row as it is, whatever the table holds. Then its files
    /// stay right on any version in which no key is repeated. Returns the aligned column behind
    /// each of the table's.
    pub(crate) fn as_plain_upsert(&self) -> Option<Vec<usize>> {
        let clauses = &self.spec.clauses;
        let plain = clauses.len() == 2
            && clauses
                .iter()
                .all(|clause| clause.stores_all() && clause.condition.is_none())
            && self.carried().is_empty()
            && self.read_by_clauses().is_empty()
            && self.updates().flatten().all(|set| set.absences.is_empty())
            && self.scope.is_none()
            && self.on.is_none()
            && !self.spec.skip_unchanged()
            && self.spec.write_mode() != WriteMode::RewriteColumns
            && !self.snapshot.has_stable_row_ids();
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

    /// As [`Self::as_plain_upsert`], if the source's rows can also be written before they are matched.
    pub(crate) fn writes_while_matching(&self) -> Option<Vec<usize>> {
        let allowed =
            !self.spec.drops_duplicates() && self.spec.tuning().write_while_matching != Some(false);
        self.as_plain_upsert().filter(|_| allowed)
    }

    /// One row's key, for a message.
    pub(crate) fn show_key(&self, keys: &[ArrayRef], row: usize) -> String {
        let parts = self.keys.iter().zip(keys).map(|(&column, values)| {
            format!(
                "{} = {}",
                self.snapshot.working()[column].name(),
                show(values, row)
            )
        });
        format!("({})", parts.collect::<Vec<_>>().join(", "))
    }

    /// The edit of this merge if it changes no row.
    pub(crate) fn empty_edit(&self) -> Edit {
        Edit {
            modified: self.modified(),
            new_schema: self.snapshot.new_schema(),
            ..Edit::default()
        }
    }

    pub(crate) fn carries_blob(&self) -> bool {
        self.carried()
            .into_iter()
            .any(|column| self.snapshot.has_blob(column))
    }

    /// Reading a blob column gives descriptors, not values that can be written again.
    pub(crate) fn check_blobs(&self) -> Result<()> {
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
            .find(|&column| self.snapshot.has_blob(column))
        {
            bail!(
                UnsupportedTable,
                "the merge needs the old values of the blob column '{}', which it cannot carry over; supply the \
                 column in the source and update it, or leave it alone while other columns are rewritten in place (not with REWRITE_ROWS)",
                self.snapshot.working()[column].name()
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

/// The table's columns that an expression reads.
pub(crate) fn target_columns(expression: &Expression) -> Vec<usize> {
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
