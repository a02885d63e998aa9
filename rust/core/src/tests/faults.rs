//! Fails each I/O call of a merge in turn. The table must be wholly old or wholly new, and the
//! outcome that the merge reports must be true.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;

use arrow::datatypes::{DataType, Field, Schema};
use async_trait::async_trait;
use futures::TryStreamExt;

use super::{add_up, batch, open_hooked, pairs, sorted_rows, table_of, upsert};
use crate::api::{MergeInsertBuilder, Table};
use crate::base::ErrorKind;
use crate::plan::WriteMode;
use crate::storage::{Hook, Io, TableOptions, Verdict};

#[derive(Debug)]
struct Fault {
    /// The calls to let through first.
    countdown: AtomicI64,
    verdict: Verdict,
    /// Whether every later call fails too.
    lasts: bool,
}

#[async_trait]
impl Hook for Fault {
    async fn judge(&self, _: Io, _: &str) -> Verdict {
        match self.countdown.fetch_sub(1, SeqCst) {
            0 => self.verdict,
            left if left < 0 && self.lasts => Verdict::Fail,
            _ => Verdict::Pass,
        }
    }
}

fn table_files(folder: &Path) -> BTreeSet<PathBuf> {
    let entries = ["data", "_deletions"]
        .into_iter()
        .flat_map(|name| folder.join(name).read_dir().into_iter().flatten());
    entries.map(|entry| entry.unwrap().path()).collect()
}

/// Returns the outcomes met: `None` for a success in spite of a fault.
async fn fail_each_call(
    merge: fn(&Table) -> MergeInsertBuilder,
    new: &[(i64, i64)],
    verdict: Verdict,
    lasts: bool,
) -> Vec<Option<ErrorKind>> {
    let old = [(1, 10), (2, 20)];
    let mut outcomes = Vec::new();
    for call in 0.. {
        let folder = tempfile::tempdir().unwrap();
        let plain = table_of(folder.path(), old).await;
        let before = table_files(folder.path());
        let fault = Arc::new(Fault {
            countdown: AtomicI64::new(i64::MAX),
            verdict,
            lasts,
        });
        let table = open_hooked(folder.path(), Arc::clone(&fault) as _).await;
        fault.countdown.store(call, SeqCst);

        let outcome = merge(&table)
            .idempotent("feed", 1)
            .execute_batches(vec![batch([(2, 5), (3, 6)])])
            .await;

        let (rows, marker) = (
            sorted_rows(&plain).await,
            plain.last_committed("feed").await.unwrap(),
        );
        let context = format!("call {call}, {verdict:?}, lasts {lasts}: {outcome:?}");
        assert_eq!(rows, if marker.is_some() { new } else { &old }, "{context}");
        let kind = outcome.as_ref().err().map(crate::Error::kind);
        match kind {
            None => assert_eq!(marker, Some(1), "{context}"),
            Some(ErrorKind::CommitStateUnknown) => assert!(lasts, "{context}"),
            Some(kind) => {
                assert_eq!((kind, marker), (ErrorKind::Storage, None), "{context}");
                // Lance does not tell the name of a file whose write it was told had failed.
                assert!(
                    lasts
                        || verdict == Verdict::FailAfterwards
                        || table_files(folder.path()) == before,
                    "{context}"
                );
            }
        }
        if fault.countdown.load(SeqCst) >= 0 {
            assert_eq!(kind, None, "{context}");
            break;
        }
        outcomes.push(kind);
    }
    outcomes
}

#[tokio::test(flavor = "multi_thread")]
async fn one_failed_call_leaves_the_table_old_or_new() {
    let in_place = |table: &Table| add_up(table).write_mode(WriteMode::RewriteColumns);
    for (merge, new) in [
        (upsert as fn(&Table) -> _, [(1, 10), (2, 5), (3, 6)]),
        (in_place, [(1, 10), (2, 25), (3, 6)]),
    ] {
        for verdict in [Verdict::Fail, Verdict::FailAfterwards] {
            assert!(
                fail_each_call(merge, &new, verdict, false)
                    .await
                    .contains(&Some(ErrorKind::Storage))
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_that_dies_in_the_commit_gives_an_unknown_outcome() {
    let outcomes = fail_each_call(
        upsert,
        &[(1, 10), (2, 5), (3, 6)],
        Verdict::FailAfterwards,
        true,
    )
    .await;
    assert!(
        outcomes.contains(&Some(ErrorKind::CommitStateUnknown)),
        "{outcomes:?}"
    );
}

#[derive(Debug)]
struct LostAnswer;

#[async_trait]
impl Hook for LostAnswer {
    async fn judge(&self, io: Io, path: &str) -> Verdict {
        if io == Io::Write && path.ends_with(".manifest") {
            Verdict::FailAfterwards
        } else {
            Verdict::Pass
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_that_succeeds_but_reports_failure_counts_once() {
    let folder = tempfile::tempdir().unwrap();
    let plain = table_of(folder.path(), [(1, 10)]).await;
    let table = open_hooked(folder.path(), Arc::new(LostAnswer)).await;

    let result = add_up(&table)
        .execute_batches(vec![batch([(1, 5)])])
        .await
        .unwrap();

    assert_eq!((result.version, result.num_attempts), (3, 1));
    assert_eq!(sorted_rows(&plain).await, [(1, 15)]);
}

/// The table in `folder`, opened so that its I/O call of this number fails.
async fn failing_at(folder: &Path, call: i64, verdict: Verdict) -> (Table, Arc<Fault>) {
    let fault = Arc::new(Fault {
        countdown: AtomicI64::new(i64::MAX),
        verdict,
        lasts: false,
    });
    let table = open_hooked(folder, Arc::clone(&fault) as _).await;
    fault.countdown.store(call, SeqCst);
    (table, fault)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restore_with_one_failed_call_reports_what_it_did() {
    for verdict in [Verdict::Fail, Verdict::FailAfterwards] {
        for call in 0.. {
            let folder = tempfile::tempdir().unwrap();
            let plain = table_of(folder.path(), [(1, 10)]).await;
            let load = upsert(&plain).execute_batches(vec![batch([(1, 0)])]);
            load.await.unwrap();
            let (table, fault) = failing_at(folder.path(), call, verdict).await;

            let outcome = table.restore(2).await.map_err(|error| error.kind());

            let expected = match plain.version().await.unwrap() {
                3 => (Err(ErrorKind::Storage), vec![(1, 0)]),
                _ => (Ok(4), vec![(1, 10)]),
            };
            assert_eq!((outcome, sorted_rows(&plain).await), expected, "{call}");
            if fault.countdown.load(SeqCst) >= 0 {
                assert_eq!(outcome, Ok(4));
                break;
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_widening_with_one_failed_call_commits_type_rows_and_index_or_nothing() {
    let columns = ["id", "v"].map(|name| Field::new(name, DataType::Int32, true));
    let narrow = Arc::new(Schema::new(columns.to_vec()));
    for call in 0.. {
        let folder = tempfile::tempdir().unwrap();
        let uri = folder.path().to_str().unwrap();
        let options = TableOptions::default().sync_to_disk(false);
        let plain = Table::create(uri, Arc::clone(&narrow), options);
        let plain = plain.await.unwrap();
        let old = vec![batch([(1, 10), (2, 20)])];
        plain.insert().execute_batches(old).await.unwrap();
        plain.create_index(["id"]).await.unwrap();
        let (table, fault) = failing_at(folder.path(), call, Verdict::FailAfterwards).await;

        let merge = upsert(&table).widen_types(true);
        let outcome = merge.execute_batches(vec![batch([(2, 1 << 40)])]).await;

        let latest = plain.stored.latest().await.unwrap();
        assert!(latest.equality_index(0).await.unwrap().is_some());
        if outcome.is_ok() {
            let found = plain.scan(None, Some("id < 3"), None).await.unwrap();
            let mut found = pairs(&found.try_collect::<Vec<_>>().await.unwrap());
            found.sort_unstable();
            assert_eq!((latest.version(), found), (4, vec![(1, 10), (2, 1 << 40)]));
        } else {
            assert_eq!((latest.version(), latest.stored()), (3, &narrow), "{call}");
        }
        if fault.countdown.load(SeqCst) >= 0 {
            assert!(outcome.is_ok(), "{outcome:?}");
            break;
        }
    }
}
