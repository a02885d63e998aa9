//! Turns to commit, so that writers queue instead of starving each other.
//!
//! A turn is only advice. Correctness rests on the compare-and-swap, so a writer that has waited
//! too long, or whose file system has no locks, goes ahead without one.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::sync::{Arc, LazyLock, Mutex, Weak};
use std::time::Duration;

use lance::Dataset;
use tokio::sync::OwnedMutexGuard;

use crate::call::lock;
use crate::error::Result;
use crate::write::local_path;

type Queue = tokio::sync::Mutex<()>;

static QUEUES: LazyLock<Mutex<HashMap<String, Weak<Queue>>>> = LazyLock::new(Mutex::default);

#[derive(Default)]
pub(crate) struct Turn {
    /// A lock on a local table's folder, for other processes. It ends with this process.
    _folder: Option<File>,
    _queue: Option<OwnedMutexGuard<()>>,
    /// Whether another writer came first.
    pub(super) waited: bool,
}

impl Turn {
    pub(crate) async fn take(dataset: &Dataset, patience: Duration) -> Result<Self> {
        let store = dataset.object_store(None).await?;
        let root = dataset.branch_location().path;
        let queue = queue(format!("{}/{root}", store.store_prefix));
        let folder = store
            .is_local()
            .then(|| File::open(local_path(&root)).ok())
            .flatten();
        let wait = async {
            let mut waited = queue.try_lock().is_err();
            let guard = queue.lock_owned().await;
            while folder
                .as_ref()
                .is_some_and(|folder| matches!(folder.try_lock(), Err(TryLockError::WouldBlock)))
            {
                waited = true;
                tokio::time::sleep(Duration::from_micros(rand::random_range(500..3000))).await;
            }
            Self {
                _folder: folder,
                _queue: Some(guard),
                waited,
            }
        };
        Ok(tokio::time::timeout(patience, wait)
            .await
            .unwrap_or_else(|_| Self {
                waited: true,
                ..Self::default()
            }))
    }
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
