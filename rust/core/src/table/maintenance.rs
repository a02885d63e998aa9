//! Lance's maintenance, made durable and retried beside running merges.

use std::sync::Arc;
use std::time::Duration;

use lance::Dataset;
use lance::index::DatasetIndexExt;
use lance_table::system_index::frag_reuse::FRAG_REUSE_INDEX_NAME;

use super::{Table, blame_file, compaction, indices};
use crate::commit::{Publisher, Turn};
use crate::error::{ErrorKind, Result, catching, error};

const ATTEMPTS: usize = 5;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
enum Work {
    Compact,
    OptimizeIndices,
}

impl Table {
    /// Rewrites small fragments, and those with many deleted rows, into full ones.
    pub async fn compact(&self) -> Result<()> {
        self.maintain(Work::Compact).await
    }

    /// Adds the rows that the indices do not cover yet.
    pub async fn optimize_indices(&self) -> Result<()> {
        self.maintain(Work::OptimizeIndices).await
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

    async fn maintain(&self, work: Work) -> Result<()> {
        let mut turn = None;
        let mut attempt = 1;
        loop {
            let base = self.latest_writable().await?;
            match catching(Box::pin(self.attempt(work, &base))).await {
                Err(error) if error.kind() == ErrorKind::CommitConflict && attempt < ATTEMPTS => {
                    attempt += 1
                }
                Err(error) => return Err(blame_file(&base, error).await),
                Ok(()) => return Ok(()),
            }
            // Merges that keep touching the same fragments would win every time, so they now wait.
            if turn.is_none() {
                turn = Some(Turn::take(&base, LONGEST_WAIT).await?);
            }
        }
    }

    async fn attempt(&self, work: Work, base: &Dataset) -> Result<()> {
        let old = base.load_indices().await?;
        let options = match work {
            Work::Compact => Some(compaction::options(base).await?),
            Work::OptimizeIndices => None,
        };
        let remaps = options.as_ref().is_some_and(|own| !own.defer_index_remap);
        let publisher = Publisher {
            old_indices: Some(old.iter().map(|index| index.uuid).collect()),
            unexpected_index: remaps.then_some(FRAG_REUSE_INDEX_NAME),
            ..self.publisher(base)
        };
        let builder = self.0.location.builder(&self.0.location.uri);
        let mut dataset = builder
            .with_commit_handler(Arc::new(publisher))
            .load()
            .await?;
        match options {
            Some(options) => compaction::compact(&mut dataset, options).await,
            None => indices::optimize(&mut dataset).await,
        }
    }
}
