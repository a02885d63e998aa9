//! The options that merges and inserts share.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use crate::error::{Result, bail};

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
    pub(crate) idempotent: Option<Marker>,
    /// Whether the caller listens to progress.
    pub progress: Option<bool>,
    pub(crate) nested: Option<bool>,
}

/// The identity of one batch of an application, for exactly-once writes.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Marker {
    pub(crate) app_id: String,
    pub(crate) version: i64,
}

/// What to do with a source column that the table lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extras {
    Refuse,
    Ignore,
    Add,
}

/// Checked options, with the defaults filled in.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) conflict_retries: u64,
    pub(crate) retry_timeout: Duration,
    pub(crate) parallelism: usize,
    pub(crate) memory: Memory,
    pub(crate) temp_directory: PathBuf,
    pub(crate) max_rows_per_file: usize,
    pub(crate) extras: Extras,
    pub(crate) marker: Option<Marker>,
    /// The call runs inside another call's reader or listener, and must not wait for that call.
    pub(crate) nested: bool,
}

impl WriteOptions {
    pub(crate) fn settings(&self) -> Result<Settings> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from) as i64;
        let limit = at_least("memoryLimit", self.memory_limit, MIN_MEMORY, 1 << 30)?;
        let limit = usize::try_from(limit).unwrap_or(usize::MAX);
        let asked =
            at_least("parallelism", self.parallelism, 1, cores)?.min(MAX_PARALLELISM as u64);
        // Each lane holds a few batches, so a small limit also means few lanes.
        let parallelism = (asked as usize).min((limit >> 23).max(4));
        if let Some(folder) = self
            .temp_directory
            .as_ref()
            .filter(|folder| !folder.is_dir())
        {
            bail!(
                InvalidInput,
                "tempDirectory {} is not a folder",
                folder.display()
            );
        }
        if self
            .idempotent
            .as_ref()
            .is_some_and(|marker| marker.app_id.is_empty())
        {
            bail!(InvalidInput, "the appId of idempotent must not be empty");
        }
        let extras = match (self.evolve_schema, self.ignore_extra_columns) {
            (Some(true), Some(true)) => {
                bail!(
                    InvalidInput,
                    "evolveSchema and ignoreExtraColumns contradict each other; set one"
                )
            }
            (Some(true), _) => Extras::Add,
            (_, Some(true)) => Extras::Ignore,
            _ => Extras::Refuse,
        };
        let timeout = at_least("retryTimeout", self.retry_timeout_millis, 0, 30_000)?;
        let file_rows = at_least("maxRowsPerFile", self.max_rows_per_file, 1, 1 << 20)?;
        Ok(Settings {
            conflict_retries: at_least("conflictRetries", self.conflict_retries, 0, 10)?,
            retry_timeout: Duration::from_millis(timeout),
            parallelism,
            memory: Memory {
                limit,
                lanes: parallelism,
            },
            temp_directory: self
                .temp_directory
                .clone()
                .unwrap_or_else(std::env::temp_dir),
            max_rows_per_file: file_rows.min(i32::MAX as u64) as usize,
            extras,
            marker: self.idempotent.clone(),
            nested: self.nested.unwrap_or(false),
        })
    }
}

pub(crate) fn at_least(name: &str, value: Option<i64>, least: i64, default: i64) -> Result<u64> {
    let value = value.unwrap_or(default);
    if value < least {
        bail!(
            InvalidInput,
            "{name} must be at least {least}, but is {value}"
        );
    }
    Ok(value as u64)
}

/// How the memory limit is shared out, in bytes. No stage uses all the shares at once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Memory {
    limit: usize,
    lanes: usize,
}

impl Memory {
    /// One batch in flight.
    pub(crate) fn batch(self) -> usize {
        (self.limit / 32 / self.lanes).min(4 << 20)
    }

    /// Source rows held from the read until they are written.
    pub(crate) fn payload(self) -> usize {
        self.limit / 2
    }

    /// The part of a one-shot source that is replayed from memory. It shares the payload's buffers.
    pub(crate) fn replay(self) -> usize {
        (self.limit / 8).min(100_000_000)
    }

    /// The source's keys. The join's hash table takes up to twice as much again.
    pub(crate) fn keys(self) -> usize {
        (self.limit / 6).min(1 << 30)
    }

    /// Any other rows that wait to be sorted.
    pub(crate) fn sort(self) -> usize {
        self.limit / 8
    }

    /// Rows that wait for a writer, for each lane.
    pub(crate) fn backlog(self) -> usize {
        self.limit / 8 / self.lanes
    }

    /// How many writers one stream may feed. Fewer leave room for segments worth a file.
    pub(crate) fn stream_writers(self) -> usize {
        (self.limit / 4 / (32 << 20)).clamp(1, self.lanes)
    }

    /// The part of a stream that waits for one of those writers.
    pub(crate) fn segment(self) -> usize {
        self.limit / 4 / self.stream_writers()
    }

    /// The buffers of one file reader or writer.
    pub(crate) fn file(self) -> usize {
        self.limit / 16 / self.lanes
    }
}

/// Adds the setters of [`WriteOptions`] to a builder with `options` and `listener` fields.
macro_rules! write_option_setters {
    () => {
        /// How often to try again after another writer wins the commit. The default is 10.
        pub fn conflict_retries(mut self, retries: u32) -> Self {
            self.options.conflict_retries = Some(retries.into());
            self
        }

        /// How long to keep trying, from the first conflict. The default is 30 seconds.
        pub fn retry_timeout(mut self, timeout: std::time::Duration) -> Self {
            self.options.retry_timeout_millis =
                Some(timeout.as_millis().try_into().unwrap_or(i64::MAX));
            self
        }

        /// How many partitions to read, match and write at once. The default is the number of cores.
        pub fn parallelism(mut self, lanes: u32) -> Self {
            self.options.parallelism = Some(lanes.into());
            self
        }

        /// The memory that the call may use before it spills. The default is 1 GiB.
        pub fn memory_limit(mut self, bytes: u64) -> Self {
            self.options.memory_limit = Some(bytes.try_into().unwrap_or(i64::MAX));
            self
        }

        /// Where to spill. The default is the system's temp folder.
        pub fn temp_directory(mut self, folder: impl Into<std::path::PathBuf>) -> Self {
            self.options.temp_directory = Some(folder.into());
            self
        }

        /// The most rows in a new data file. The default is 1,048,576.
        pub fn max_rows_per_file(mut self, rows: u32) -> Self {
            self.options.max_rows_per_file = Some(rows.into());
            self
        }

        /// Adds source columns that the table lacks, as nullable, in the same commit.
        pub fn evolve_schema(mut self, evolve: bool) -> Self {
            self.options.evolve_schema = Some(evolve);
            self
        }

        /// Drops source columns that the table lacks.
        pub fn ignore_extra_columns(mut self, ignore: bool) -> Self {
            self.options.ignore_extra_columns = Some(ignore);
            self
        }

        /// Writes nothing if the table has committed this or a greater version for `app_id`.
        pub fn idempotent(mut self, app_id: impl Into<String>, version: i64) -> Self {
            self.options.idempotent = Some($crate::options::Marker {
                app_id: app_id.into(),
                version,
            });
            self
        }

        /// Reports progress to `listener`.
        pub fn progress(mut self, listener: std::sync::Arc<dyn $crate::ProgressListener>) -> Self {
            self.listener = Some(listener);
            self
        }

        /// Stops the call, and removes its files, when `token` is cancelled before the commit.
        pub fn cancel_on(mut self, token: tokio_util::sync::CancellationToken) -> Self {
            self.cancel = token;
            self
        }

        /// Runs on a stream that can be read only once.
        pub async fn execute(
            self,
            stream: datafusion::execution::SendableRecordBatchStream,
        ) -> $crate::Result<$crate::WriteResult> {
            self.execute_source($crate::Source::one_shot(stream)).await
        }

        /// Runs on batches in memory, without copying them.
        pub async fn execute_batches(
            self,
            batches: Vec<arrow::array::RecordBatch>,
        ) -> $crate::Result<$crate::WriteResult> {
            self.execute_source($crate::Source::batches(batches)).await
        }

        /// Runs on a provider, which is scanned again if a retry needs its rows.
        pub async fn execute_provider(
            self,
            provider: std::sync::Arc<dyn datafusion::catalog::TableProvider>,
        ) -> $crate::Result<$crate::WriteResult> {
            self.execute_source($crate::Source::provider(provider))
                .await
        }
    };
}

pub(crate) use write_option_setters;
