//! Carries a prepared change over to a later version, if a run on that version would write the same.

use async_trait::async_trait;

use super::change::{Basis, PreparedChange};
use super::diff::VersionDiff;
use super::moves::Moves;
use crate::base::{AddressSet, Memory, Result, RowCounts};
use crate::matching::MatchedRows;
use crate::reader::TargetReader;
use crate::storage::{Edit, Snapshot};

/// What a rebase has to ask of the call that made the change.
#[async_trait]
pub(crate) trait KeyLookup: Send + Sync {
    /// Matches the keys of the source, as it was read for the change, with the live ones among
    /// some `rows` of a `version`. `None` if the source is no longer the same.
    async fn find(&self, version: &Snapshot, rows: AddressSet) -> Result<Option<MatchedRows>>;

    /// The live ones among some `rows` of a `version`, less any that lie outside the call's scope.
    async fn in_scope(&self, version: &Snapshot, rows: AddressSet) -> Result<AddressSet> {
        version.live_rows(rows).await
    }
}

/// The change as it applies to `later`, with the same files, or `None` if the call has to run again.
/// It looks only at the rows in which the two versions differ.
pub(crate) async fn rebase(
    mut change: PreparedChange,
    (base, later): (&Snapshot, &Snapshot),
    keys: &dyn KeyLookup,
    memory: Memory,
) -> Result<Option<PreparedChange>> {
    change.check_base(base.version())?;
    change.base_version = later.version();
    let same_format = base.same_format(later, &change.edit);
    let Some(basis) = change.basis.take() else {
        let fits = same_format || (base.is_extended_by(later) && change.edit.new_schema.is_none());
        return Ok(fits.then_some(change));
    };
    if !same_format {
        return Ok(None);
    }
    let diff = VersionDiff::between(base, later).await?;
    if loses_rewritten_columns(&change.edit, &diff) {
        return Ok(None);
    }
    let rebase = Rebase {
        base,
        later,
        keys,
        memory,
    };
    if basis.reads_unmatched {
        rebase.follow_all_rows(change, basis, diff).await
    } else {
        rebase.follow_matches(change, basis, diff).await
    }
}

fn with_basis(change: PreparedChange, basis: Basis) -> PreparedChange {
    PreparedChange {
        basis: Some(basis),
        ..change
    }
}

/// A rewritten column holds the old values of its whole fragment, and updates rows where they lie.
fn loses_rewritten_columns(edit: &Edit, diff: &VersionDiff) -> bool {
    edit.rewritten.iter().any(|(fragment, columns)| {
        diff.vanished
            .in_fragment(*fragment)
            .is_some_and(|gone| !gone.is_disjoint(&columns.updated))
    })
}

struct Rebase<'a> {
    base: &'a Snapshot,
    later: &'a Snapshot,
    keys: &'a dyn KeyLookup,
    memory: Memory,
}

impl Rebase<'_> {
    /// For a merge that has seen only the rows with its keys.
    async fn follow_matches(
        &self,
        mut change: PreparedChange,
        mut basis: Basis,
        diff: VersionDiff,
    ) -> Result<Option<PreparedChange>> {
        let lost = basis.matched.target.intersection(&diff.vanished);
        let found = match diff.appeared.is_empty() {
            true => Some(MatchedRows::default()),
            false => self.keys.find(self.later, diff.appeared).await?,
        };
        let Some(found) = found else {
            return Ok(None);
        };
        if lost.is_empty() && found.pairs == 0 {
            return Ok(Some(with_basis(change, basis)));
        }
        if basis.plain_upsert
            && basis.matched.is_one_to_one()
            && let Some(renewed) = self.renew(&basis.matched, &lost, &found).await?
            && renewed.is_one_to_one()
        {
            let RowCounts {
                source, duplicate, ..
            } = change.counts;
            change.counts = RowCounts::of_upsert(source, duplicate, renewed.pairs);
            change.edit.deleted = renewed.target.clone();
            basis.matched = renewed;
            return Ok(Some(with_basis(change, basis)));
        }
        self.follow_moves(change, basis, (&lost, &found.target))
            .await
    }

    /// The matches on the later version: those that were `matched` and are not `lost`, and the `found`.
    async fn renew(
        &self,
        matched: &MatchedRows,
        lost: &AddressSet,
        found: &MatchedRows,
    ) -> Result<Option<MatchedRows>> {
        let mut renewed = matched.clone();
        if lost.len() == matched.pairs {
            renewed.source.clear();
        } else if !lost.is_empty() {
            let Some(gone) = self.keys.find(self.base, lost.clone()).await? else {
                return Ok(None);
            };
            renewed.source.subtract(&gone.source);
        }
        renewed.target.subtract(lost);
        renewed.source.add(&found.source);
        renewed.target.add(&found.target);
        renewed.pairs = matched.pairs - lost.len() + found.pairs;
        Ok(Some(renewed))
    }

    /// For a merge that has an opinion on every row in its scope.
    async fn follow_all_rows(
        &self,
        change: PreparedChange,
        basis: Basis,
        diff: VersionDiff,
    ) -> Result<Option<PreparedChange>> {
        let mut lost = basis.matched.target.intersection(&diff.vanished);
        lost.add(&change.edit.deleted.intersection(&diff.vanished));
        let new = self.keys.in_scope(self.later, diff.appeared).await?;
        if new.is_empty() {
            return Ok(lost.is_empty().then(|| with_basis(change, basis)));
        }
        let mut old = self.keys.in_scope(self.base, diff.vanished).await?;
        // They are there already, unless the scope is random.
        old.add(&lost);
        self.follow_moves(change, basis, (&old, &new)).await
    }

    /// Points the change at the `new` rows, if they are the `old` ones in other places.
    async fn follow_moves(
        &self,
        mut change: PreparedChange,
        mut basis: Basis,
        (old, new): (&AddressSet, &AddressSet),
    ) -> Result<Option<PreparedChange>> {
        let edit = &change.edit;
        let reader = |version: &Snapshot| {
            TargetReader::new(version.with_schema(edit.new_schema.as_ref()), self.memory)
        };
        let readers = [reader(self.base), reader(self.later)];
        let Some(moves) = Moves::pair(readers, (old, new), &basis.key_columns, self.memory).await?
        else {
            return Ok(None);
        };
        let seen = [basis.key_columns.as_slice(), &basis.read_columns].concat();
        let has_copied_rows = edit.rewritten.is_empty() && change.counts.updated > 0;
        if !moves.keep_values(old, &seen).await?
            || (has_copied_rows
                && !moves
                    .keep_values(&edit.deleted, &basis.carried_columns)
                    .await?)
        {
            return Ok(None);
        }
        change.edit.deleted = moves.apply(&edit.deleted);
        basis.matched.target = moves.apply(&basis.matched.target);
        Ok(Some(with_basis(change, basis)))
    }
}
