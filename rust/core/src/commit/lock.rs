//! An advisory lock on a table's commits, so that writers queue instead of starving each other.
//!
//! Correctness rests on the compare-and-swap alone, so a writer that has waited too long, or whose
//! file system has no locks, goes ahead without the lock.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, Weak};
use std::time::Duration;

use tokio::sync::OwnedMutexGuard;

use crate::base::{Result, lock, off_worker};
use crate::storage::Snapshot;

type Queue = tokio::sync::Mutex<()>;

static QUEUES: LazyLock<Mutex<HashMap<String, Weak<Queue>>>> = LazyLock::new(Mutex::default);

/// Keeps out this process's other writers and, on local disk, other processes', until it is dropped.
#[derive(Default)]
pub(crate) struct CommitLock {
    /// The table's folder, whose lock ends with this process.
    _folder: Option<File>,
    _queue: Option<OwnedMutexGuard<()>>,
    /// Whether another writer had the lock first.
    pub(crate) waited: bool,
}

impl CommitLock {
    /// Waits for the lock, but no longer than `patience`.
    pub(crate) async fn acquire(table: &Snapshot, patience: Duration) -> Result<Self> {
        let (name, folder) = table.identity().await?;
        Self::named(name, folder, patience).await
    }

    /// Another lock, which keeps restores and cleanups apart and holds up no other commit.
    pub(crate) async fn on_old_versions(table: &Snapshot, patience: Duration) -> Result<Self> {
        let (name, folder) = table.identity().await?;
        let folder = folder.map(|folder| folder.join("_versions"));
        Self::named(format!("{name}/_versions"), folder, patience).await
    }

    async fn named(name: String, folder: Option<PathBuf>, patience: Duration) -> Result<Self> {
        let (queue, deadline) = (queue(name), tokio::time::sleep(patience));
        tokio::pin!(deadline);
        let mut waited = queue.try_lock().is_err();
        let guard = tokio::select! {
            biased;
            guard = queue.lock_owned() => guard,
            () = &mut deadline => return Ok(Self { waited: true, ..Self::default() }),
        };
        loop {
            match try_lock(folder.clone()).await? {
                Ok(folder) => {
                    return Ok(Self {
                        _folder: folder,
                        _queue: Some(guard),
                        waited,
                    });
                }
                Err(Taken) => waited = true,
            }
            tokio::select! {
                () = tokio::time::sleep(Duration::from_micros(rand::random_range(500..3000))) => {}
                () = &mut deadline => return Ok(Self { waited, ..Self::default() }),
            }
        }
    }
}

/// Another process has the lock.
struct Taken;

async fn try_lock(folder: Option<PathBuf>) -> Result<Result<Option<File>, Taken>> {
    let Some(path) = folder else {
        return Ok(Ok(None));
    };
    off_worker(move || {
        let folder = File::open(path).ok();
        Ok(match folder.as_ref().map(File::try_lock) {
            Some(Err(TryLockError::WouldBlock)) => Err(Taken),
            _ => Ok(folder),
        })
    })
    .await
}

fn queue(table: String) -> Arc<Queue> {
    let mut queues = lock(&QUEUES);
    queues.retain(|_, queue| queue.strong_count() > 0);
    let queue = queues
        .get(&table)
        .and_then(Weak::upgrade)
        .unwrap_or_default();
    queues.insert(table, Arc::downgrade(&queue));
    queue
}
