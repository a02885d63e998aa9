use futures::{FutureExt, StreamExt, TryStreamExt};

use super::copies::with_copies;
use super::mode::rewrites_columns;
use crate::align::AlignedBatch;
use crate::base::{Memory, stream_of};
use crate::plan::WriteMode;
use crate::storage::{Edit, NewFragment, may_have_committed};
use crate::tests::{Fixture, add_up, batch, pairs, rows_of, sorted_rows, stored_rows};
async fn edit(fixture: &Fixture, mode: WriteMode) -> Edit {
    let found = fixture
        .matched(add_up(&fixture.table).write_mode(mode), [(2, 5), (9, 6)])
        .await;
    fixture.prepare(found).await.edit
}

fn new_rows(edit: &Edit) -> Vec<usize> {
    edit.new_fragments.iter().map(NewFragment::rows).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn moved_and_new_rows_share_a_file_that_no_version_has_yet() {
    let fixture = Fixture::new([(1, 10), (2, 20)]).await;

    let edit = edit(&fixture, WriteMode::RewriteRows).await;

    assert_eq!(
        (new_rows(&edit), edit.deleted, edit.rewritten.len()),
        (vec![2], rows_of(0, [1]), 0)
    );
    assert_eq!(fixture.data_files(), 2);
    assert_eq!(sorted_rows(&fixture.table).await, [(1, 10), (2, 20)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rewritten_column_leaves_its_rows_in_place() {
    let fixture = Fixture::new([(1, 10), (2, 20), (3, 30)]).await;

    let edit = edit(&fixture, WriteMode::RewriteColumns).await;

    assert_eq!(
        (new_rows(&edit), edit.deleted.len(), &edit.modified),
        (vec![1], 0, &vec![1])
    );
    assert!(edit.rewritten[&0].updated.iter().eq([1]));
    let (base, tasks) = (fixture.latest().await, &fixture.resources.tasks);
    let table = &fixture.table.stored;
    assert!(may_have_committed(
        &table.commit(&base, &edit, Default::default(), tasks).await
    ));
    assert_eq!(
        stored_rows(&fixture.table).await,
        [(1, 10), (2, 25), (3, 30), (9, 6)]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn few_updates_move_rows_and_many_rewrite_columns() {
    let fixture = Fixture::new((0..100_000).map(|id| (id, 0))).await;
    let found = fixture.matched(add_up(&fixture.table), [(0, 0)]).await;
    let (plan, reader) = (&found.plan, &found.reader);
    let mut scattered = rows_of(0, [0]);
    assert!(!rewrites_columns(plan, reader, &scattered).await.unwrap());

    scattered.add(&rows_of(0, (0..100_000).step_by(2)));

    assert!(rewrites_columns(plan, reader, &scattered).await.unwrap());
}

#[tokio::test]
async fn a_lane_that_is_not_held_waits_for_its_copy() {
    let memory = Memory {
        limit: 1 << 20,
        lanes: 1,
    };
    let batches = (0..3).map(|id| AlignedBatch {
        values: batch([(id, -id)]),
        cost: memory.source_rows(),
    });
    let (mut lanes, mut copies) = with_copies(vec![stream_of(batches.collect())], &[1, 0], memory);

    for _ in 0..2 {
        assert!(lanes[0].try_next().await.unwrap().is_some());
    }
    assert!(lanes[0].next().now_or_never().is_none());

    let (rest, copy) = futures::join!(
        lanes.remove(0).count(),
        copies.remove(0).try_collect::<Vec<_>>()
    );
    assert_eq!(
        (rest, pairs(&copy.unwrap())),
        (1, vec![(0, 0), (-1, 1), (-2, 2)])
    );
}
