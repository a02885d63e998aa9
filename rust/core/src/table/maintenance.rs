//! Lance's maintenance, made durable and retried beside running merges.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use lance::Dataset;
use lance::dataset::optimize::{CompactionOptions, compact_files};
use lance::index::DatasetIndexExt;

use super::Table;
use crate::commit::{Publisher, Turn};
use crate::error::{Error, ErrorKind, Result, error};

const ATTEMPTS: usize = 5;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

impl Table {
    /// Rewrites small fragments, and those with many deleted rows, into full ones.
    pub async fn compact(&self) -> Result<()> {
        self.maintain(|dataset| {
            compact_files(dataset, CompactionOptions::default(), None)
                .map(|done| done.map(drop))
                .boxed()
        })
        .await
    }

    /// Adds the rows that the indices do not cover yet.
    pub async fn optimize_indices(&self) -> Result<()> {
        self.maintain(|dataset| {
            async { dataset.optimize_indices(&Default::default()).await }.boxed()
        })
        .await
    }

    /// Removes the versions older than `older_than`, and the files that only they use. The latest
    /// version, tagged versions and the files of running calls stay.
    pub async fn cleanup(&self, older_than: Duration) -> Result<()> {
        // Any longer age reaches back before the first table, and would overflow Lance's clock.
        let age = older_than.min(Duration::from_secs(50 * 365 * 86_400));
        let age = chrono::Duration::from_std(age)
            .map_err(|cause| error!(InvalidInput, "olderThan: {cause}"))?;
        self.latest_writable()
            .await?
            .cleanup_old_versions(age, Some(false), Some(false))
            .await?;
        Ok(())
    }

    async fn maintain(
        &self,
        work: impl Fn(&mut Dataset) -> BoxFuture<'_, lance::Result<()>>,
    ) -> Result<()> {
        let mut turn = None;
        let mut attempt = 1;
        loop {
            let base = self.latest_writable().await?;
            let publisher = Publisher {
                syncs_indices: true,
                ..self.publisher(&base)
            };
            let builder = self
                .0
                .location
                .builder(&self.0.location.uri)
                .with_commit_handler(Arc::new(publisher));
            match work(&mut builder.load().await?).await.map_err(Error::from) {
                Err(error) if error.kind() == ErrorKind::CommitConflict && attempt < ATTEMPTS => {
                    attempt += 1
                }
                outcome => return outcome,
            }
            // Merges that keep touching the same fragments would win every time, so they now wait.
            if turn.is_none() {
                turn = Some(Turn::take(&base, LONGEST_WAIT).await?);
            }
        }
    }
}
