//! The methods that the merge and insert builders share.

/// Adds the setters of `WriteOptions` to a builder with a `call` field.
macro_rules! write_option_setters {
    () => {
        /// How often to try again after another writer wins the commit. The default is 10, not
        /// counting the tries that keep the written files.
        pub fn conflict_retries(mut self, retries: u32) -> Self {
            self.call.options.conflict_retries = Some(retries.into());
            self
        }

        /// How long to keep trying, from the first conflict. The default is 30 seconds.
        pub fn retry_timeout(mut self, timeout: std::time::Duration) -> Self {
            self.call.options.retry_timeout_millis =
                Some(timeout.as_millis().try_into().unwrap_or(i64::MAX));
            self
        }

        /// How many partitions to read, match and write at once. The default is the number of cores.
        pub fn parallelism(mut self, lanes: u32) -> Self {
            self.call.options.parallelism = Some(lanes.into());
            self
        }

        /// The memory that the call may use before it spills. The default is 1 GiB.
        pub fn memory_limit(mut self, bytes: u64) -> Self {
            self.call.options.memory_limit = Some(bytes.try_into().unwrap_or(i64::MAX));
            self
        }

        /// Where to spill. The default is the system's temp folder.
        pub fn temp_directory(mut self, folder: impl Into<std::path::PathBuf>) -> Self {
            self.call.options.temp_directory = Some(folder.into());
            self
        }

        /// The most rows in a new data file. The default is 1,048,576.
        pub fn max_rows_per_file(mut self, rows: u32) -> Self {
            self.call.options.max_rows_per_file = Some(rows.into());
            self
        }

        /// Adds source columns that the table lacks, as nullable, in the same commit.
        pub fn evolve_schema(mut self, evolve: bool) -> Self {
            self.call.options.evolve_schema = Some(evolve);
            self
        }

        /// Gives a column the type of the source's column if that is wider, in the same commit.
        pub fn widen_types(mut self, widen: bool) -> Self {
            self.call.options.widen_types = Some(widen);
            self
        }

        /// Drops source columns that the table lacks.
        pub fn ignore_extra_columns(mut self, ignore: bool) -> Self {
            self.call.options.ignore_extra_columns = Some(ignore);
            self
        }

        /// Writes nothing if the table has committed this or a greater version for `app_id`.
        pub fn idempotent(mut self, app_id: impl Into<String>, version: i64) -> Self {
            self.call.options.idempotent = Some($crate::commit::Marker {
                app_id: app_id.into(),
                version,
                state: None,
            });
            self
        }

        /// As `idempotent`, with a `state` that commits with the data. `Table::last_state` returns it.
        pub fn idempotent_with_state(
            mut self,
            app_id: impl Into<String>,
            version: i64,
            state: impl IntoIterator<Item = (String, String)>,
        ) -> Self {
            self.call.options.idempotent = Some($crate::commit::Marker {
                app_id: app_id.into(),
                version,
                state: Some(state.into_iter().collect()),
            });
            self
        }

        /// Fails with a commit conflict if rows or columns have changed since `version`.
        /// Maintenance does not count.
        pub fn expect_version(mut self, version: u64) -> Self {
            self.call.options.expect_version = Some(version.try_into().unwrap_or(i64::MAX));
            self
        }

        /// Stores `properties` with the commit, for `Table::history` and Lance's tools to show.
        pub fn commit_properties(
            mut self,
            properties: impl IntoIterator<Item = (String, String)>,
        ) -> Self {
            self.call.options.commit_properties = Some(properties.into_iter().collect());
            self
        }

        /// Reports progress to `listener`.
        pub fn progress(
            mut self,
            listener: std::sync::Arc<dyn $crate::run::ProgressListener>,
        ) -> Self {
            self.call.listener = Some(listener);
            self
        }

        /// Leaves out up to `limit` source rows that have a value which cannot be stored, and reports each
        /// to `listener`. By default the first such row fails the call.
        pub fn on_bad_row(
            mut self,
            limit: u64,
            listener: std::sync::Arc<dyn $crate::source::BadRowListener>,
        ) -> Self {
            self.call.options.bad_row_limit = Some(limit.try_into().unwrap_or(i64::MAX));
            self.call.bad_row_listener = Some(listener);
            self
        }

        /// Stops the call, and removes its files, when `token` is cancelled before the commit.
        pub fn cancel_on(mut self, token: tokio_util::sync::CancellationToken) -> Self {
            self.call.cancel = token;
            self
        }

        /// Runs on a stream that can be read only once.
        pub async fn execute(
            self,
            stream: datafusion::execution::SendableRecordBatchStream,
        ) -> $crate::base::Result<$crate::run::WriteResult> {
            self.execute_source($crate::source::Source::one_shot(stream))
                .await
        }

        /// Runs on batches in memory, without copying them.
        pub async fn execute_batches(
            self,
            batches: Vec<arrow::array::RecordBatch>,
        ) -> $crate::base::Result<$crate::run::WriteResult> {
            self.execute_source($crate::source::Source::batches(batches))
                .await
        }

        /// Runs on a provider, which is scanned again if a retry needs its rows.
        pub async fn execute_provider(
            self,
            provider: std::sync::Arc<dyn datafusion::catalog::TableProvider>,
        ) -> $crate::base::Result<$crate::run::WriteResult> {
            self.execute_source($crate::source::Source::provider(provider))
                .await
        }
    };
}

pub(super) use write_option_setters;
