//! The options that merges and inserts share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use crate::base::{ExtraColumns, Memory, Result, at_least, bail, cores, off_worker};
use crate::commit::{Marker, check_properties};

const MIN_MEMORY: i64 = 1 << 20;
const MAX_PARALLELISM: i64 = 1024;

/// Options as the caller gave them. Absent ones take their default.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WriteOptions {
    pub(crate) conflict_retries: Option<i64>,
    pub(crate) retry_timeout_millis: Option<i64>,
    pub(crate) parallelism: Option<i64>,
    pub(crate) memory_limit: Option<i64>,
    pub(crate) temp_directory: Option<PathBuf>,
    pub(crate) max_rows_per_file: Option<i64>,
    pub(crate) evolve_schema: Option<bool>,
    pub(crate) ignore_extra_columns: Option<bool>,
    pub(crate) widen_types: Option<bool>,
    pub(crate) idempotent: Option<Marker>,
    pub(crate) expect_version: Option<i64>,
    pub(crate) commit_properties: Option<BTreeMap<String, String>>,
    /// How many bad rows may be set aside.
    pub(crate) bad_row_limit: Option<i64>,
    /// Whether the caller listens to progress.
    pub progress: Option<bool>,
    pub(crate) nested: Option<bool>,
}

/// Checked options, with the defaults filled in.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) conflict_retries: u64,
    /// Whether a lost race uses up a retry even if the call keeps its files.
    pub(crate) counts_rebases: bool,
    pub(crate) retry_timeout: Duration,

    pub(crate) memory: Memory,

    pub(crate) max_rows_per_file: usize,
    pub(crate) extra_columns: ExtraColumns,
    pub(crate) widen_types: bool,
    pub(crate) marker: Option<Marker>,
    pub(crate) expected_version: Option<u64>,
    pub(crate) commit_properties: BTreeMap<String, String>,
    pub(crate) bad_row_limit: Option<u64>,
    /// The call runs inside another call's reader or listener, and must not wait for that call.
    pub(crate) nested: bool,
}

impl WriteOptions {
    /// The folder for temp files. One that was asked for must exist.
    pub(super) async fn spill_folder(&self) -> Result<PathBuf> {
        let Some(folder) = self.temp_directory.clone() else {
            return Ok(std::env::temp_dir());
        };
        off_worker(move || {
            if !folder.is_dir() {
                bail!(
                    InvalidInput,
                    "tempDirectory {} is not a folder",
                    folder.display()
                );
            }
            Ok(folder)
        })
        .await
    }

    pub(crate) fn settings(&self) -> Result<Settings> {
        let limit = at_least("memoryLimit", self.memory_limit, MIN_MEMORY, 1 << 30)?;
        let limit = usize::try_from(limit).unwrap_or(usize::MAX);
        let asked = at_least("parallelism", self.parallelism, 1, cores() as i64)?
            .min(MAX_PARALLELISM as u64);
        // Each lane holds a few batches, so a small limit also means few lanes.
        let parallelism = (asked as usize).min((limit >> 23).max(4));
        if self
            .idempotent
            .as_ref()
            .is_some_and(|marker| marker.app_id.is_empty())
        {
            bail!(InvalidInput, "the appId of idempotent must not be empty");
        }
        let extra_columns = match (self.evolve_schema, self.ignore_extra_columns) {
            (Some(true), Some(true)) => {
                bail!(
                    InvalidInput,
                    "evolveSchema and ignoreExtraColumns contradict each other; set one"
                )
            }
            (Some(true), _) => ExtraColumns::Add,
            (_, Some(true)) => ExtraColumns::Ignore,
            _ => ExtraColumns::Refuse,
        };
        let timeout = at_least("retryTimeout", self.retry_timeout_millis, 0, 30_000)?;
        let file_rows = at_least("maxRowsPerFile", self.max_rows_per_file, 1, 1 << 20)?;
        let bad_rows = at_least("the limit of onBadRow", self.bad_row_limit, 0, 0)?;
        let expected = at_least("expectVersion", self.expect_version, 1, 1)?;
        let commit_properties = self.commit_properties.clone().unwrap_or_default();
        check_properties(&commit_properties)?;
        Ok(Settings {
            bad_row_limit: self.bad_row_limit.map(|_| bad_rows),
            conflict_retries: at_least("conflictRetries", self.conflict_retries, 0, 10)?,
            counts_rebases: self.conflict_retries.is_some(),
            retry_timeout: Duration::from_millis(timeout),
            memory: Memory {
                limit,
                lanes: parallelism,
            },
            max_rows_per_file: file_rows.min(i32::MAX as u64) as usize,
            extra_columns,
            widen_types: self.widen_types.unwrap_or(false),
            marker: self.idempotent.clone(),
            expected_version: self.expect_version.map(|_| expected),
            commit_properties,
            nested: self.nested.unwrap_or(false),
        })
    }
}
