//! The public face of a delete or an update by a predicate.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use datafusion::common::ScalarValue;
use tokio_util::sync::CancellationToken;

use super::merge::MergeInsertBuilder;
use super::table::Table;
use crate::base::Result;
use crate::plan::{StatementKind, WriteMode};
use crate::run::{ProgressListener, WriteResult};
use crate::source::Source;

/// Describes and runs a delete or an update. Its options are those of [`MergeInsertBuilder`].
#[derive(Clone)]
#[must_use]
pub struct StatementBuilder(MergeInsertBuilder);

macro_rules! as_in_a_merge {
    ($($option:ident($($name:ident: $kind:ty),+);)+) => {$(
        #[doc = concat!("See [`MergeInsertBuilder::", stringify!($option), "`].")]
        pub fn $option(self, $($name: $kind),+) -> Self {
            Self(self.0.$option($($name),+))
        }
    )+};
}

impl StatementBuilder {
    /// An update with some `values`, or else a delete.
    pub(super) fn new(table: &Table, values: Option<&[(&str, &str)]>, predicate: String) -> Self {
        let merge = MergeInsertBuilder::new(table, Vec::new()).scope(predicate);
        let (mut merge, kind) = match values {
            Some(values) => (
                merge.when_not_matched_by_source_update(None, values),
                StatementKind::Update,
            ),
            None => (
                merge.when_not_matched_by_source_delete(None),
                StatementKind::Delete,
            ),
        };
        merge.spec.statement = Some(kind);
        Self(merge)
    }

    as_in_a_merge! {
        parameter(name: impl Into<String>, value: impl Into<ScalarValue>);
        max_deleted_rows(rows: u64);
        skip_unchanged(skip: bool);
        use_index(allowed: bool);
        write_mode(mode: WriteMode);
        conflict_retries(retries: u32);
        retry_timeout(timeout: Duration);
        parallelism(lanes: u32);
        memory_limit(bytes: u64);
        temp_directory(folder: impl Into<PathBuf>);
        max_rows_per_file(rows: u32);
        idempotent(app_id: impl Into<String>, version: i64);
        idempotent_with_state(
            app_id: impl Into<String>,
            version: i64,
            state: impl IntoIterator<Item = (String, String)>
        );
        expect_version(version: u64);
        commit_properties(properties: impl IntoIterator<Item = (String, String)>);
        progress(listener: Arc<dyn ProgressListener>);
        cancel_on(token: CancellationToken);
    }

    /// Changes the rows for which the predicate is TRUE, in one commit.
    pub async fn execute(self) -> Result<WriteResult> {
        self.0.execute_batches(Vec::new()).await
    }

    /// Counts what [`Self::execute`] would do, and writes nothing.
    pub async fn dry_run(self) -> Result<WriteResult> {
        self.0.dry_run(Source::batches(Vec::new())).await
    }
}
