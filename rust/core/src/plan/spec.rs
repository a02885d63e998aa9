//! A merge as the caller described it.

use arrow::datatypes::Fields;
use serde::Deserialize;

use crate::base::{Result, at_least, bail};
use crate::expr::{Parameters, Sides};
use crate::source::SourceStep;
use crate::storage::Snapshot;

/// What to do when several source rows have the same key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum DuplicateKeys {
    /// Fail if more than one of them would act.
    #[default]
    Fail,
    /// Keep the first in the source's order.
    KeepFirst,
    /// Keep the last in the source's order.
    KeepLast,
    /// As in SQL: insert them all if the key is new, and fail if two would act on one table row.
    AllowNew,
}

/// How updates are stored. It never changes a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum WriteMode {
    /// Whichever costs less.
    #[default]
    Auto,
    /// Move each updated row into a new fragment.
    RewriteRows,
    /// Rewrite the changed columns of each fragment that has an updated row.
    RewriteColumns,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum ClauseRows {
    Matched,
    NotMatched,
    NotMatchedBySource,
}

impl ClauseRows {
    /// The columns that the expressions of this group may read.
    pub(crate) fn sides<'a>(self, source: &'a Fields, snapshot: &'a Snapshot) -> Sides<'a> {
        Sides {
            source: (self != Self::NotMatchedBySource).then_some(source),
            target: (self != Self::NotMatched).then_some(snapshot.working()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum ClauseAction {
    UpdateAll,
    Update,
    Delete,
    DoNothing,
    Fail,
    InsertAll,
    Insert,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ClauseSpec {
    pub(crate) rows: ClauseRows,
    pub(crate) action: ClauseAction,
    pub(crate) condition: Option<String>,
    pub(crate) values: Option<Vec<(String, String)>>,
    /// Where it stands in a statement.
    #[serde(skip)]
    pub(crate) place: Option<String>,
}

impl std::fmt::Display for ClauseSpec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.place {
            Some(place) => write!(f, "the clause at {place}"),
            None => write!(f, "the clause when{:?}{:?}", self.rows, self.action),
        }
    }
}

impl ClauseSpec {
    pub(crate) fn new(
        (rows, action): (ClauseRows, ClauseAction),
        condition: Option<&str>,
        values: &[(&str, &str)],
    ) -> Self {
        let values = values
            .iter()
            .map(|(column, sql)| (column.to_string(), sql.to_string()));
        Self {
            rows,
            action,
            condition: condition.map(String::from),
            values: Some(values.collect()),
            place: None,
        }
    }

    pub(crate) fn stores_all(&self) -> bool {
        matches!(
            self.action,
            ClauseAction::UpdateAll | ClauseAction::InsertAll
        )
    }

    pub(crate) fn values(&self) -> &[(String, String)] {
        self.values.as_deref().unwrap_or_default()
    }

    pub(crate) fn expressions(&self) -> impl Iterator<Item = &String> {
        self.condition
            .iter()
            .chain(self.values().iter().map(|(_, sql)| sql))
    }
}

/// A change by a predicate. It runs as a merge without keys or source rows, whose scope is the predicate
/// and whose one clause acts by source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum StatementKind {
    Delete,
    Update,
}

/// What a statement's ON says beyond the names of the table's keys.
#[derive(Clone, Debug)]
pub(crate) struct OnSpec {
    /// The whole condition.
    pub(crate) sql: String,
    /// One for each key.
    pub(crate) keys: Vec<OnKey>,
    /// The terms that are not keys.
    pub(crate) rest: Option<String>,
}

/// The source's side of one key.
#[derive(Clone, Debug)]
pub(crate) struct OnKey {
    pub(crate) column: String,
    /// What computes that column, unless the source has it.
    pub(crate) sql: Option<String>,
    pub(crate) nulls_match: bool,
}

/// What a statement of another engine allows if several source rows match one table row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum RepeatedMatches {
    /// It is an error, whatever the clauses would do.
    Refuse,
    /// Its clauses give the same result however many there are.
    Allow,
}

/// A merge whose rows another engine has matched. Each source row names its table row, if it has one.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ByAddress {
    /// The source's column of addresses.
    pub(crate) column: String,
    /// The table's columns that were tested for equality with the source's.
    pub(crate) keys: Vec<String>,
    /// All of the table's columns that the other engine read.
    pub(crate) reads: Vec<String>,
    /// It has also read rows that it did not match.
    pub(crate) reads_all_rows: bool,
    /// Absent for a MERGE.
    pub(crate) statement: Option<StatementKind>,
}

/// Forces a speed-up on or off, for tests. By default each is chosen by cost.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Tuning {
    pub(crate) prefilter: Option<bool>,
    pub(crate) write_while_matching: Option<bool>,
    pub(crate) summaries: Option<bool>,
    pub(crate) index: Option<bool>,
    pub(crate) direct_reads: Option<bool>,
    pub(crate) dense_join: Option<bool>,
}

/// Keys, clauses and options. Absent options take their default.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MergeSpec {
    pub(crate) keys: Vec<String>,
    pub(crate) clauses: Vec<ClauseSpec>,
    pub(crate) duplicate_keys: Option<DuplicateKeys>,
    pub(crate) latest_by: Option<Vec<String>>,
    pub(crate) keep_columns: Option<Vec<String>>,
    pub(crate) null_keys_match: Option<bool>,
    pub(crate) skip_unchanged: Option<bool>,
    pub(crate) scope: Option<String>,
    pub(crate) max_deleted_rows: Option<i64>,
    pub(crate) use_index: Option<bool>,
    pub(crate) write_mode: Option<WriteMode>,
    pub(crate) spill_for_retry: Option<bool>,
    pub(crate) tuning: Option<Tuning>,
    pub(crate) scope_to_source: Option<Vec<String>>,
    /// Pairs of a source column and a condition.
    pub(crate) unchanged_when: Option<Vec<(String, String)>>,
    pub(crate) statement: Option<StatementKind>,
    pub(crate) repeated_matches: Option<RepeatedMatches>,
    pub(crate) by_address: Option<ByAddress>,
    /// A MERGE statement that has not been read yet. It gives the keys, `on` and the first clauses.
    pub(crate) sql: Option<String>,
    #[serde(skip)]
    pub(crate) on: Option<OnSpec>,
    /// The values of the `$name`s in its SQL.
    #[serde(skip)]
    pub parameters: Parameters,
}

impl MergeSpec {
    /// Checks what can be checked without the table and the source.
    pub(crate) fn check(&self) -> Result<()> {
        if self.sql.is_some() {
            return self.max_deleted_rows().map(drop);
        }
        if self.scope_to_source.as_ref().is_some_and(Vec::is_empty) {
            bail!(InvalidInput, "scopeToSource needs at least one column");
        }
        if self.keys.is_empty() && self.statement.is_none() && self.by_address.is_none() {
            bail!(InvalidInput, "a merge needs at least one key column");
        }
        if self.clauses.is_empty() {
            bail!(
                InvalidInput,
                "a merge needs at least one clause, such as whenMatchedUpdateAll"
            );
        }
        for (position, clause) in self.clauses.iter().enumerate() {
            let earlier = &self.clauses[..position];
            if earlier
                .iter()
                .any(|other| other.rows == clause.rows && other.condition.is_none())
            {
                bail!(
                    InvalidInput,
                    "{clause} can never act, because an unconditional clause for the same rows comes before it"
                );
            }
            if matches!(clause.action, ClauseAction::Update | ClauseAction::Insert)
                && clause.values().is_empty()
            {
                match self.statement {
                    Some(_) => bail!(InvalidInput, "an update needs at least one value"),
                    None => bail!(InvalidInput, "{clause} needs at least one value"),
                }
            }
        }
        self.max_deleted_rows().map(drop)
    }

    /// A merge that finds the same pairs and changes nothing, so that its source needs only the keys.
    pub(crate) fn only_matching(&self) -> Self {
        let nothing = (ClauseRows::Matched, ClauseAction::DoNothing);
        Self {
            keys: self.keys.clone(),
            clauses: vec![ClauseSpec::new(nothing, None, &[])],
            null_keys_match: self.null_keys_match,
            scope: self.scope.clone(),
            use_index: self.use_index,
            tuning: self.tuning,
            parameters: self.parameters.clone(),
            ..Self::default()
        }
    }

    pub(crate) fn duplicate_keys(&self) -> DuplicateKeys {
        self.duplicate_keys.unwrap_or_default()
    }

    pub(crate) fn latest_by(&self) -> &[String] {
        self.latest_by.as_deref().unwrap_or_default()
    }

    pub(crate) fn keep_columns(&self) -> &[String] {
        self.keep_columns.as_deref().unwrap_or_default()
    }

    /// Whether each key keeps one source row before the clauses run.
    pub(crate) fn drops_duplicates(&self) -> bool {
        !self.latest_by().is_empty()
            || matches!(
                self.duplicate_keys(),
                DuplicateKeys::KeepFirst | DuplicateKeys::KeepLast
            )
    }

    /// Whether it is an error if two source rows with one key both act.
    pub(crate) fn refuses_duplicates(&self) -> bool {
        self.duplicate_keys() == DuplicateKeys::Fail && !self.drops_duplicates()
    }

    /// Whether NULL equals NULL in the key at this position.
    pub(crate) fn nulls_match(&self, key: usize) -> bool {
        let own = self.on.as_ref().is_some_and(|on| on.keys[key].nulls_match);
        own || self.null_keys_match == Some(true)
    }

    pub(crate) fn unchanged_when(&self) -> &[(String, String)] {
        self.unchanged_when.as_deref().unwrap_or_default()
    }

    /// What the source's rows go through for this merge, after the source's own steps.
    pub(crate) fn source_steps(&self) -> Vec<SourceStep> {
        let keys = self.on.iter().flat_map(|on| &on.keys);
        let keys =
            keys.filter_map(|key| Some(SourceStep::Key(key.column.clone(), key.sql.clone()?)));
        let unchanged = self.unchanged_when.clone().map(SourceStep::Unchanged);
        keys.chain(unchanged).collect()
    }

    pub(crate) fn skip_unchanged(&self) -> bool {
        self.skip_unchanged.unwrap_or(false)
    }

    pub(crate) fn max_deleted_rows(&self) -> Result<u64> {
        at_least("maxDeletedRows", self.max_deleted_rows, 0, i64::MAX)
    }

    pub(crate) fn check_deleted_rows(&self, deleted: u64) -> Result<()> {
        let most = self.max_deleted_rows()?;
        if deleted > most {
            bail!(
                Aborted,
                "the {} would delete {deleted} rows, but maxDeletedRows is {most}",
                self.statement.map_or("merge", |_| "statement")
            );
        }
        Ok(())
    }

    pub(crate) fn write_mode(&self) -> WriteMode {
        self.write_mode.unwrap_or_default()
    }

    pub(crate) fn spill_for_retry(&self) -> bool {
        self.spill_for_retry.unwrap_or(true)
    }

    pub(crate) fn tuning(&self) -> Tuning {
        self.tuning.unwrap_or_default()
    }
}
