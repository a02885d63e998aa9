//! What a merge asks of a store whose every request is a round trip.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures::future::try_join_all;
use tokio::sync::watch;

use super::{add_up, batch, open_hooked, sorted_rows, table_of, upsert};
use crate::api::Table;
use crate::base::{ErrorKind, lock};
use crate::plan::WriteMode;
use crate::storage::{Hook, Io, Verdict};

const FRAGMENTS: i64 = 40;

/// A table of [`FRAGMENTS`] with ten rows each, whose values are 0.
async fn fragmented(folder: &std::path::Path) -> Table {
    let table = table_of(folder, []).await;
    let rows = batch((0..10 * FRAGMENTS).map(|id| (id, 0)));
    let insert = table.insert().max_rows_per_file(10);
    insert.execute_batches(vec![rows]).await.unwrap();
    table
}

/// One row of each fragment, with the value 1.
fn one_of_each(offset: i64) -> Vec<arrow::array::RecordBatch> {
    vec![batch((0..FRAGMENTS).map(|part| (10 * part + offset, 1)))]
}

/// Lets no request of one kind through until there is one for each fragment.
#[derive(Debug)]
struct AllAtOnce {
    io: Io,
    folder: &'static str,
    arrived: watch::Sender<i64>,
}

impl AllAtOnce {
    fn new(io: Io, folder: &'static str) -> Arc<Self> {
        let arrived = watch::Sender::new(0);
        Arc::new(Self {
            io,
            folder,
            arrived,
        })
    }
}

#[async_trait]
impl Hook for AllAtOnce {
    async fn judge(&self, io: Io, path: &str) -> Verdict {
        if io != self.io || !path.contains(self.folder) {
            return Verdict::Pass;
        }
        self.arrived.send_modify(|arrived| *arrived += 1);
        let mut arrivals = self.arrived.subscribe();
        let all = arrivals.wait_for(|arrived| *arrived >= FRAGMENTS);
        let met = tokio::time::timeout(Duration::from_secs(60), all)
            .await
            .is_ok();
        assert!(
            met,
            "the requests for {} went one after another",
            self.folder
        );
        Verdict::Pass
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn one_lane_has_a_request_in_flight_for_each_fragment() {
    for (io, files, mode) in [
        (Io::Read, "/data/", WriteMode::RewriteRows),
        (Io::Write, "/_deletions/", WriteMode::RewriteRows),
        (Io::Write, "/data/", WriteMode::RewriteColumns),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let plain = fragmented(folder.path()).await;
        let hook = AllAtOnce::new(io, files);
        let table = open_hooked(folder.path(), Arc::clone(&hook) as _).await;

        let merge = add_up(&table).write_mode(mode).parallelism(1);
        merge.execute_batches(one_of_each(3)).await.unwrap();

        assert!(*hook.arrived.borrow() >= FRAGMENTS);
        let expected = (0..10 * FRAGMENTS).map(|id| (id, i64::from(id % 10 == 3)));
        assert_eq!(sorted_rows(&plain).await, expected.collect::<Vec<_>>());
    }
}

/// Has another handle commit just before each of the first manifests is sent.
struct Overtaken {
    rival: Table,
    times: Mutex<i64>,
    then: Option<Arc<AllAtOnce>>,
}

impl std::fmt::Debug for Overtaken {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Overtaken")
    }
}

#[async_trait]
impl Hook for Overtaken {
    async fn judge(&self, io: Io, path: &str) -> Verdict {
        if io == Io::Write && path.ends_with(".manifest") && *lock(&self.times) > 0 {
            *lock(&self.times) -= 1;
            let merge = add_up(&self.rival).write_mode(WriteMode::RewriteRows);
            merge.execute_batches(one_of_each(7)).await.unwrap();
        }
        match &self.then {
            Some(hook) => hook.judge(io, path).await,
            None => Verdict::Pass,
        }
    }
}

/// A handle that loses this many races, each to a change of other rows in all fragments.
async fn overtaken(folder: &std::path::Path, times: i64, then: Option<Arc<AllAtOnce>>) -> Table {
    let hook = Overtaken {
        rival: fragmented(folder).await,
        times: Mutex::new(times),
        then,
    };
    open_hooked(folder, Arc::new(hook)).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rebase_reads_the_changed_deletion_files_together() {
    let folder = tempfile::tempdir().unwrap();
    let hook = AllAtOnce::new(Io::Read, "/_deletions/");
    let table = overtaken(folder.path(), 1, Some(Arc::clone(&hook))).await;

    let result = upsert(&table).execute_batches(vec![batch([(-1, 1)])]).await;

    assert_eq!(result.unwrap().num_attempts, 2);
    assert_eq!(*hook.arrived.borrow(), FRAGMENTS);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_handle_does_not_read_back_its_own_deletion_files() {
    let folder = tempfile::tempdir().unwrap();
    let other = fragmented(folder.path()).await;
    let hook = AllAtOnce::new(Io::Read, "/_deletions/");
    let table = open_hooked(folder.path(), Arc::clone(&hook) as _).await;

    for offset in [0, 1, 0] {
        let merge = upsert(&table).execute_batches(one_of_each(offset));
        assert_eq!(merge.await.unwrap().rows.updated, FRAGMENTS as u64);
    }

    assert_eq!(*hook.arrived.borrow(), 0);
    let expected = (0..10 * FRAGMENTS).map(|id| (id, i64::from(id % 10 < 2)));
    assert_eq!(sorted_rows(&other).await, expected.collect::<Vec<_>>());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_race_that_keeps_the_files_uses_a_retry_only_if_their_number_was_set() {
    for retries in [None, Some(10)] {
        let folder = tempfile::tempdir().unwrap();
        let table = overtaken(folder.path(), 12, None).await;
        let mut merge = upsert(&table).retry_timeout(Duration::from_secs(600));
        if let Some(retries) = retries {
            merge = merge.conflict_retries(retries);
        }

        let result = merge.execute_batches(vec![batch([(0, 5)])]).await;

        let outcome = result.map(|done| done.num_attempts).map_err(|e| e.kind());
        let (expected, value) = match retries {
            None => (Ok(13), 5),
            Some(_) => (Err(ErrorKind::CommitConflict), 0),
        };
        assert_eq!(outcome, expected);
        assert_eq!(sorted_rows(&table).await[0], (0, value));
    }
}

#[derive(Debug)]
struct Latency;

#[async_trait]
impl Hook for Latency {
    async fn judge(&self, _: Io, _: &str) -> Verdict {
        tokio::time::sleep(Duration::from_millis(2)).await;
        Verdict::Pass
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_of_one_process_on_one_row_run_again_once_at_most() {
    let folder = tempfile::tempdir().unwrap();
    let plain = table_of(folder.path(), [(1, 0)]).await;
    let table = open_hooked(folder.path(), Arc::new(Latency)).await;

    let calls = (0..64).map(|_| {
        let merge = add_up(&table).retry_timeout(Duration::from_secs(600));
        merge.execute_batches(vec![batch([(1, 1)])])
    });
    let results = try_join_all(calls).await.unwrap();

    assert_eq!(results.iter().map(|done| done.num_attempts).max(), Some(2));
    assert_eq!(sorted_rows(&plain).await, [(1, 64)]);
}

/// Counts the reads of each data file.
#[derive(Debug, Default)]
struct Reads(Mutex<HashMap<String, usize>>);

#[async_trait]
impl Hook for Reads {
    async fn judge(&self, io: Io, path: &str) -> Verdict {
        if io == Io::Read && path.contains("/data/") {
            *lock(&self.0).entry(path.to_string()).or_default() += 1;
        }
        Verdict::Pass
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_keys_of_a_file_take_one_request_after_its_metadata() {
    let folder = tempfile::tempdir().unwrap();
    let scattered = |row: i64| row.wrapping_mul(0x2545_f491_4f6c_dd1d);
    table_of(
        folder.path(),
        (0..30_000).map(|row| (scattered(row), scattered(-row))),
    )
    .await;
    let reads = Arc::new(Reads::default());
    let table = open_hooked(folder.path(), Arc::clone(&reads) as _).await;

    let rows = batch([0, 12_345, 29_999, 30_000].map(|row| (scattered(row), 1)));
    let counted = upsert(&table)
        .dry_run(crate::Source::batches(vec![rows]))
        .await
        .unwrap();

    assert_eq!((counted.rows.updated, counted.rows.inserted), (3, 1));
    assert_eq!(lock(&reads.0).values().collect::<Vec<_>>(), [&2]);
}
