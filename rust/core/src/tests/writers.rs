//! Data files are written at the same time, and keep the source's order.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::watch;

use super::{batch, open_hooked, stored_rows, stream, table_of, upsert};
use crate::storage::{Hook, Io, Verdict};

const WRITERS: usize = 3;
const ROWS: i64 = 600_000;

/// Lets no data file through until several are being written.
#[derive(Debug)]
struct Rendezvous(watch::Sender<usize>);

#[async_trait]
impl Hook for Rendezvous {
    async fn judge(&self, io: Io, path: &str) -> Verdict {
        if io != Io::Write || !path.ends_with(".lance") {
            return Verdict::Pass;
        }
        self.0.send_modify(|arrived| *arrived += 1);
        let mut arrivals = self.0.subscribe();
        let met = tokio::time::timeout(
            Duration::from_secs(60),
            arrivals.wait_for(|arrived| *arrived >= WRITERS),
        )
        .await
        .is_ok();
        if met { Verdict::Pass } else { Verdict::Fail }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn writers_overlap_for_one_huge_batch_and_for_one_stream() {
    let expected: Vec<_> = (0..ROWS).map(|id| (ROWS - id, id)).collect();
    let rows = batch(expected.clone());
    for (merges, streams) in [(false, false), (false, true), (true, false), (true, true)] {
        let folder = tempfile::tempdir().unwrap();
        let plain = table_of(folder.path(), []).await;
        let table = open_hooked(folder.path(), Arc::new(Rendezvous(watch::Sender::new(0)))).await;
        let source = if streams {
            crate::Source::one_shot(stream(vec![rows.clone()]))
        } else {
            crate::Source::batches(vec![rows.clone()])
        };

        let result = if merges {
            upsert(&table)
                .parallelism(WRITERS as u32)
                .execute_source(source)
                .await
        } else {
            table
                .insert()
                .parallelism(WRITERS as u32)
                .execute_source(source)
                .await
        };

        assert!(result.unwrap().num_files_written >= WRITERS as u64);
        assert!(
            stored_rows(&plain).await == expected,
            "merges {merges}, streams {streams}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_small_merge_makes_one_file() {
    let folder = tempfile::tempdir().unwrap();
    let table = table_of(folder.path(), (0..1000).map(|id| (id, 0))).await;
    let batches = (0..20)
        .map(|part| batch((0..100).map(|row| (part * 100 + row, 1))))
        .collect();

    let merge = table
        .merge_insert(["id"])
        .when_matched_update_all(Some("source.v > target.v"))
        .when_not_matched_insert_all(None);
    let result = merge.parallelism(8).execute_batches(batches).await.unwrap();

    assert_eq!(
        (
            result.rows.updated,
            result.rows.inserted,
            result.num_files_written
        ),
        (1000, 1000, 1)
    );
}
