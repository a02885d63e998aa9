//! The tasks of one call, which stop together.

use std::future::ready;
use std::sync::LazyLock;

use futures::channel::mpsc;
use futures::future::{BoxFuture, try_join_all};
use futures::{FutureExt, SinkExt, StreamExt, TryStreamExt, stream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::error::{Error, Result};
use super::streams::Lane;

/// Starts tasks for one call, and stops them when it is cancelled or has ended.
#[derive(Clone, Default)]
pub(crate) struct Tasks {
    stop: CancellationToken,
    tracker: TaskTracker,
}

impl Tasks {
    /// Tasks that also stop when `cancel` is cancelled.
    pub(crate) fn new(cancel: &CancellationToken) -> Self {
        Self {
            stop: cancel.child_token(),
            tracker: TaskTracker::new(),
        }
    }

    /// For work on other threads, which has to look for a stop itself.
    pub(crate) fn stop_token(&self) -> CancellationToken {
        self.stop.clone()
    }

    /// Fails if the call has stopped.
    pub(crate) fn check_running(&self) -> Result<()> {
        if self.stop.is_cancelled() {
            return Err(Error::cancelled());
        }
        Ok(())
    }

    /// Stops all tasks, and returns when the last has ended.
    pub(crate) async fn end(&self) {
        self.stop.cancel();
        self.tracker.close();
        self.tracker.wait().await;
    }

    /// Abandons `work` when the call stops.
    pub(crate) async fn unless_stopped<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        until(self.stop.clone(), work).await
    }

    /// Starts a task that is abandoned when the call stops or its handle is dropped.
    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> BoxFuture<'static, Result<T>> {
        let stop = self.stop.child_token();
        let task = self.spawn_to_end(until(stop.clone(), work));
        let guard = stop.drop_guard();
        task.inspect(move |_| drop(guard)).boxed()
    }

    /// Starts a task that is never abandoned, because it must account for the files it writes.
    pub(crate) fn spawn_to_end<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> BoxFuture<'static, Result<T>> {
        self.tracker.spawn(work).map(|joined| joined?).boxed()
    }

    /// Runs each future as a task, and fails as soon as one does.
    pub(crate) fn in_parallel<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        lanes: impl IntoIterator<Item = F>,
    ) -> BoxFuture<'static, Result<Vec<T>>> {
        let tasks: Vec<_> = lanes.into_iter().map(|lane| self.spawn(lane)).collect();
        try_join_all(tasks).boxed()
    }

    /// Runs each lane as a task, and yields their items as they come. Each lane keeps its order, and
    /// waits while the reader is behind. The first failure of any lane comes through at once.
    pub(crate) fn interleave<T: Send + 'static>(&self, lanes: Vec<Lane<T>>) -> Lane<T> {
        let (sender, items) = mpsc::channel(lanes.len());
        let tasks = self.in_parallel(lanes.into_iter().map(|mut lane| {
            let mut sender = sender.clone();
            async move {
                while let Some(item) = lane.try_next().await? {
                    sender.send(item).await.map_err(|_| Error::cancelled())?;
                }
                Ok(())
            }
        }));
        let failure = stream::once(tasks).filter_map(|ended| ready(ended.err().map(Err)));
        stream::select(items.map(Ok), failure).boxed()
    }
}

/// Runs `work` on a thread that may wait for a file, which a Tokio worker must not.
pub(crate) async fn off_worker<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}

/// The cores that this process may use. Asking reads files on Linux, so it is done once.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

async fn until<T>(stop: CancellationToken, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        biased;
        () = stop.cancelled() => Err(Error::cancelled()),
        outcome = work => outcome,
    }
}
