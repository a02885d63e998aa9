//! Handles for Java. A stale handle is an error here, where a stale pointer would be a crash.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::Misuse;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Registry<T> {
    what: &'static str,
    next: AtomicI64,
    entries: Mutex<BTreeMap<i64, T>>,
}

impl<T> Registry<T> {
    pub(crate) const fn new(what: &'static str) -> Self {
        Self {
            what,
            next: AtomicI64::new(1),
            entries: Mutex::new(BTreeMap::new()),
        }
    }

    pub(crate) fn insert(&self, value: T) -> i64 {
        let handle = self.next.fetch_add(1, Ordering::Relaxed);
        lock(&self.entries).insert(handle, value);
        handle
    }

    pub(crate) fn get(&self, handle: i64) -> Result<T, Misuse>
    where
        T: Clone,
    {
        lock(&self.entries)
            .get(&handle)
            .cloned()
            .ok_or_else(|| self.closed())
    }

    pub(crate) fn remove(&self, handle: i64) -> Result<T, Misuse> {
        lock(&self.entries)
            .remove(&handle)
            .ok_or_else(|| self.closed())
    }

    fn closed(&self) -> Misuse {
        format!("the {} is closed", self.what).into()
    }
}
