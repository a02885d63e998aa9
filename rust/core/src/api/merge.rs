//! The public face of a merge.

use std::sync::Arc;

use datafusion::common::ScalarValue;

use super::setters::write_option_setters;
use super::table::Table;
use crate::base::Result;
use crate::matching::SummaryCache;
use crate::plan::{ClauseAction, ClauseRows, ClauseSpec, DuplicateKeys, MergeSpec, WriteMode};
use crate::run::{MergeCall, WriteCall, WriteResult};
use crate::source::Source;

/// Describes and runs a merge.
///
/// Conditions and values are SQL over `source.` and `target.` columns. Among the clauses for the
/// same rows, the first whose condition is TRUE acts; a condition of `None` always holds. Values
/// are pairs of a table column and an expression.
#[derive(Clone)]
#[must_use]
pub struct MergeInsertBuilder {
    pub(super) call: WriteCall,
    pub(crate) spec: MergeSpec,
    summaries: Arc<SummaryCache>,
}

impl MergeInsertBuilder {
    pub(super) fn new(table: &Table, keys: Vec<String>) -> Self {
        Self {
            call: table.write_call(),
            spec: MergeSpec {
                keys,
                ..MergeSpec::default()
            },
            summaries: Arc::clone(&table.summaries),
        }
    }

    fn clause(
        mut self,
        rows: ClauseRows,
        action: ClauseAction,
        condition: Option<&str>,
        values: &[(&str, &str)],
    ) -> Self {
        let clause = ClauseSpec::new((rows, action), condition, values);
        self.spec.clauses.push(clause);
        self
    }

    /// Gives a matched row the values of all the source's columns.
    pub fn when_matched_update_all(self, condition: Option<&str>) -> Self {
        self.clause(ClauseRows::Matched, ClauseAction::UpdateAll, condition, &[])
    }

    /// Sets some columns of a matched row.
    pub fn when_matched_update(self, condition: Option<&str>, values: &[(&str, &str)]) -> Self {
        self.clause(ClauseRows::Matched, ClauseAction::Update, condition, values)
    }

    /// Deletes a matched row.
    pub fn when_matched_delete(self, condition: Option<&str>) -> Self {
        self.clause(ClauseRows::Matched, ClauseAction::Delete, condition, &[])
    }

    /// Leaves a matched row alone, whatever later clauses say.
    pub fn when_matched_do_nothing(self, condition: Option<&str>) -> Self {
        self.clause(ClauseRows::Matched, ClauseAction::DoNothing, condition, &[])
    }

    /// Fails the merge on a matched row.
    pub fn when_matched_fail(self, condition: Option<&str>) -> Self {
        self.clause(ClauseRows::Matched, ClauseAction::Fail, condition, &[])
    }

    /// Inserts a source row whose key the table lacks.
    pub fn when_not_matched_insert_all(self, condition: Option<&str>) -> Self {
        self.clause(
            ClauseRows::NotMatched,
            ClauseAction::InsertAll,
            condition,
            &[],
        )
    }

    /// Inserts a row of these values, and NULL elsewhere, for a source row whose key the table lacks.
    pub fn when_not_matched_insert(self, condition: Option<&str>, values: &[(&str, &str)]) -> Self {
        self.clause(
            ClauseRows::NotMatched,
            ClauseAction::Insert,
            condition,
            values,
        )
    }

    /// Deletes a table row whose key the source lacks.
    pub fn when_not_matched_by_source_delete(self, condition: Option<&str>) -> Self {
        self.clause(
            ClauseRows::NotMatchedBySource,
            ClauseAction::Delete,
            condition,
            &[],
        )
    }

    /// Sets some columns of a table row whose key the source lacks.
    pub fn when_not_matched_by_source_update(
        self,
        condition: Option<&str>,
        values: &[(&str, &str)],
    ) -> Self {
        self.clause(
            ClauseRows::NotMatchedBySource,
            ClauseAction::Update,
            condition,
            values,
        )
    }

    /// What to do when source rows share a key. The default is to fail.
    pub fn duplicate_keys(mut self, policy: DuplicateKeys) -> Self {
        self.spec.duplicate_keys = Some(policy);
        self
    }

    /// Keeps each key's greatest row by these source columns. NULL is least, and the later row wins a tie.
    pub fn latest_by(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.spec.latest_by = Some(columns.into_iter().map(Into::into).collect());
        self
    }

    /// Has `evolve_schema` add these source columns, although a clause or `latest_by` reads them.
    pub fn keep_columns(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.spec.keep_columns = Some(columns.into_iter().map(Into::into).collect());
        self
    }

    /// Whether NULL in a key equals NULL. By default such a key matches and duplicates nothing.
    pub fn null_keys_match(mut self, matches: bool) -> Self {
        self.spec.null_keys_match = Some(matches);
        self
    }

    /// Whether to leave out updates that change no value.
    pub fn skip_unchanged(mut self, skip: bool) -> Self {
        self.spec.skip_unchanged = Some(skip);
        self
    }

    /// Hides the table rows outside a predicate, and fails on writing a row outside it.
    pub fn scope(mut self, predicate: impl Into<String>) -> Self {
        self.spec.scope = Some(predicate.into());
        self
    }

    /// Hides the table rows whose values in these columns do not occur in the source.
    pub fn scope_to_source(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.spec.scope_to_source = Some(columns.into_iter().map(Into::into).collect());
        self
    }

    /// Takes a source row to lack `column` where `condition` holds. An update then keeps the old
    /// value, and `latest_by` takes it from the key's latest row that has it.
    pub fn unchanged_when(
        mut self,
        column: impl Into<String>,
        condition: impl Into<String>,
    ) -> Self {
        let all = self.spec.unchanged_when.get_or_insert_default();
        all.push((column.into(), condition.into()));
        self
    }

    /// Binds `$name` in the merge's SQL. A list suits `IN ($name)`.
    pub fn parameter(mut self, name: impl Into<String>, value: impl Into<ScalarValue>) -> Self {
        self.spec.parameters.set(name.into(), value.into());
        self
    }

    /// Fails the merge if it would delete more rows.
    pub fn max_deleted_rows(mut self, rows: u64) -> Self {
        self.spec.max_deleted_rows = Some(rows.try_into().unwrap_or(i64::MAX));
        self
    }

    /// Whether a scalar index on a key may be used. The default is true.
    pub fn use_index(mut self, allowed: bool) -> Self {
        self.spec.use_index = Some(allowed);
        self
    }

    /// How updates are stored.
    pub fn write_mode(mut self, mode: WriteMode) -> Self {
        self.spec.write_mode = Some(mode);
        self
    }

    /// Whether a one-shot stream is kept for a retry, in a temp file if need be. The default is true.
    pub fn spill_for_retry(mut self, spill: bool) -> Self {
        self.spec.spill_for_retry = Some(spill);
        self
    }

    write_option_setters!();

    /// Runs on any source.
    pub async fn execute_source(self, source: Source) -> Result<WriteResult> {
        self.into_call().execute(source).await
    }

    /// Counts what [`Self::execute_source`] would do, and writes nothing.
    pub async fn dry_run(self, source: Source) -> Result<WriteResult> {
        self.into_call().dry_run(source).await
    }

    /// Describes the source's provider and the plan, without reading a row of the source.
    pub async fn explain(self, source: Source) -> Result<String> {
        self.into_call().explain(source).await
    }

    fn into_call(self) -> MergeCall {
        let Self {
            call,
            spec,
            summaries,
        } = self;
        MergeCall {
            call,
            spec,
            summaries,
        }
    }
}
