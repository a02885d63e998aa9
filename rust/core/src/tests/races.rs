//! Which lost races a merge survives without its source. Each source here can be read only once.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::BoxFuture;

use super::rival::Rival;
use super::{add_up, batch, sorted_rows, stream, table_of, upsert};
use crate::api::{MergeInsertBuilder, Table};
use crate::base::{ErrorKind, Result, lock};
use crate::plan::WriteMode;
use crate::run::{Phase, Progress, ProgressListener};

/// Commits just before the merge does.
struct BeforeCommit(Mutex<Option<BoxFuture<'static, ()>>>);

#[async_trait]
impl ProgressListener for BeforeCommit {
    async fn report(&self, progress: Progress) {
        let work = lock(&self.0).take_if(|_| progress.phase == Phase::Commit);
        futures::future::join_all(work).await;
    }
}

/// Merges (2, 5) and (9, 6) into (1, 10), (2, 20) and (3, 30), and returns the rows and the updates.
async fn race(
    merge: impl Fn(&Table) -> MergeInsertBuilder,
    rival: Rival,
) -> Result<(Vec<(i64, i64)>, u64)> {
    let folder = tempfile::tempdir().unwrap();
    let table = table_of(folder.path(), [(1, 10), (2, 20)]).await;
    Rival::Append(3, 30).commit(table.clone()).await;
    let rival = Arc::new(BeforeCommit(Mutex::new(Some(
        rival.commit(table.clone()).boxed(),
    ))));

    let result = merge(&table)
        .spill_for_retry(false)
        .progress(rival)
        .execute(stream(vec![batch([(2, 5), (9, 6)])]))
        .await?;

    assert_eq!(result.num_attempts, 2);
    Ok((sorted_rows(&table).await, result.rows.updated))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plain_upsert_keeps_its_files_whatever_changed() {
    let rows = vec![(1, 10), (2, 5), (3, 30), (9, 6)];
    for (rival, updated) in [
        (Rival::Append(9, 1), 2),
        (Rival::Upsert(2, 1), 1),
        (Rival::Delete(2), 0),
        (Rival::Compact, 1),
    ] {
        assert_eq!(
            race(upsert, rival).await.unwrap(),
            (rows.clone(), updated),
            "{rival:?}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_counter_keeps_its_files_while_its_rows_keep_their_values() {
    let moving = |table: &Table| add_up(table).write_mode(WriteMode::RewriteRows);
    for rival in [Rival::Upsert(3, 30), Rival::Upsert(2, 20), Rival::Compact] {
        assert_eq!(
            race(moving, rival).await.unwrap(),
            (vec![(1, 10), (2, 25), (3, 30), (9, 6)], 1),
            "{rival:?}"
        );
    }
    let in_place = |table: &Table| add_up(table).write_mode(WriteMode::RewriteColumns);
    assert_eq!(
        race(in_place, Rival::Delete(1)).await.unwrap().0,
        [(2, 25), (3, 30), (9, 6)]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sync_keeps_its_files_while_others_write_outside_its_scope() {
    let syncing = |table: &Table| {
        let merge = upsert(table).when_not_matched_by_source_delete(None);
        merge.scope("v < 25")
    };
    for (rival, rows) in [
        (Rival::Append(7, 70), vec![(2, 5), (3, 30), (7, 70), (9, 6)]),
        (Rival::Append(9, 90), vec![(2, 5), (3, 30), (9, 6), (9, 90)]),
        (Rival::Upsert(3, 31), vec![(2, 5), (3, 31), (9, 6)]),
        (Rival::Compact, vec![(2, 5), (3, 30), (9, 6)]),
    ] {
        assert_eq!(race(syncing, rival).await.unwrap(), (rows, 1), "{rival:?}");
    }
    // A row enters the scope, or one that the merge deletes or updates leaves it.
    for rival in [
        Rival::Append(7, 1),
        Rival::Upsert(3, 1),
        Rival::Upsert(1, 99),
        Rival::Upsert(2, 99),
    ] {
        let failure = race(syncing, rival).await.unwrap_err();
        assert_eq!(failure.kind(), ErrorKind::CommitConflict, "{rival:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_merge_whose_files_went_stale_needs_its_source() {
    let syncing = |table: &Table| upsert(table).when_not_matched_by_source_delete(None);
    let in_place = |table: &Table| add_up(table).write_mode(WriteMode::RewriteColumns);
    for (merge, rival) in [
        (add_up as fn(&Table) -> _, Rival::Upsert(2, 21)),
        (add_up, Rival::Append(9, 1)),
        (add_up, Rival::Delete(2)),
        (in_place, Rival::Compact),
        (upsert, Rival::Append(2, 1)),
        (syncing, Rival::Append(7, 1)),
    ] {
        assert_eq!(
            race(merge, rival).await.unwrap_err().kind(),
            ErrorKind::CommitConflict,
            "{rival:?}"
        );
    }
}
