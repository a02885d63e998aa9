//! What a call has written and wants to commit.

use crate::base::{Result, RowCounts, bail};
use crate::matching::MatchedRows;
use crate::plan::Plan;
use crate::storage::{Edit, NewFragment, Snapshot};

/// A change to one version of a table, whose files are written. It is plain data: it can be stored,
/// sent to another process, and joined with the changes that other processes made for the same call.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PreparedChange {
    /// The version on which it is known to be right.
    pub(crate) base_version: u64,
    pub(crate) edit: Edit,
    pub(crate) counts: RowCounts,
    /// Absent for an insert, which depends on no row of the table.
    pub(crate) basis: Option<Basis>,
}

/// What a merge saw of the table. Its change is right on any version that would show it the same.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Basis {
    pub(crate) matched: MatchedRows,
    /// The files hold each source row as it is, whichever table row it replaces.
    pub(super) plain_upsert: bool,
    /// By-source clauses have seen the rows that are not matched too.
    pub(super) reads_unmatched: bool,
    pub(super) key_columns: Vec<usize>,
    /// The columns that the clauses and the scope read.
    pub(super) read_columns: Vec<usize>,
    /// The columns whose old values were copied into new fragments with the updated rows.
    pub(super) carried_columns: Vec<usize>,
}

impl PreparedChange {
    /// The change of a merge that has found these matches.
    pub(crate) fn of_merge(
        plan: &Plan,
        matched: MatchedRows,
        edit: Edit,
        counts: RowCounts,
    ) -> Self {
        let mut basis = Basis {
            matched,
            plain_upsert: plan.as_plain_upsert().is_some() && counts.bad == 0,
            reads_unmatched: !plan.by_source.is_empty(),
            key_columns: plan.keys.clone(),
            read_columns: plan.read_by_clauses(),
            carried_columns: plan.kept_by_move(),
        };
        if let Some(columns) = &plan.addressed {
            // Only the engine that matched the rows can tell which others matter, as a scope does.
            basis.reads_unmatched = true;
            basis.key_columns.clone_from(&columns.keys);
            basis.read_columns.extend(&columns.read);
        }
        Self {
            base_version: plan.snapshot.version(),
            edit,
            counts,
            basis: Some(basis),
        }
    }

    /// The change of an insert that has written these fragments for `table`.
    pub(crate) fn of_insert(
        table: &Snapshot,
        new_fragments: Vec<NewFragment>,
        overwrite: bool,
    ) -> Self {
        let rows = new_fragments
            .iter()
            .map(|fragment| fragment.rows() as u64)
            .sum();
        Self {
            base_version: table.version(),
            edit: Edit {
                new_fragments,
                overwrite,
                new_schema: table.new_schema(),
                ..Edit::default()
            },
            counts: RowCounts {
                source: rows,
                inserted: rows,
                ..RowCounts::default()
            },
            basis: None,
        }
    }

    /// Joins the change of the same call for a later part of the source, with keys of its own.
    pub(crate) fn union(mut self, next: Self) -> Result<Self> {
        next.check_base(self.base_version)?;
        self.edit.new_fragments.extend(next.edit.new_fragments);
        self.edit.deleted.add(&next.edit.deleted);
        for (fragment, columns) in next.edit.rewritten {
            if self.edit.rewritten.insert(fragment, columns).is_some() {
                bail!(
                    Internal,
                    "two changes rewrite columns of the fragment {fragment}"
                );
            }
        }
        self.counts = self.counts.plus(next.counts);
        if let (Some(own), Some(next)) = (&mut self.basis, next.basis) {
            own.matched = std::mem::take(&mut own.matched).followed_by(next.matched);
        }
        Ok(self)
    }

    pub(super) fn check_base(&self, version: u64) -> Result<()> {
        if self.base_version != version {
            bail!(
                Internal,
                "a change for version {} was taken for one for version {version}",
                self.base_version
            );
        }
        Ok(())
    }
}
