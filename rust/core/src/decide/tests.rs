use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use futures::{StreamExt, TryStreamExt, stream};

use super::effects::Effects;
use super::{Decisions, UpdateDecisions};
use crate::base::{ErrorKind, Resources, Result, RowAddress, RowCounts};
use crate::matching::Pairs;
use crate::plan::DuplicateKeys;
use crate::tests::{Fixture, add_up, pairs, rows_of};

/// The inserted rows, each updated row's offset and last value, and the effects.
async fn read(decisions: Decisions) -> Result<(Vec<(i64, i64)>, Vec<(u32, i64)>, Effects)> {
    let inserts: Vec<_> = stream::iter(decisions.inserts)
        .flatten()
        .map_ok(|batch| batch.0)
        .try_collect()
        .await?;
    let UpdateDecisions { groups, then } = decisions.then.await?;
    let (mut lanes, mut updates) = (
        stream::iter(groups.into_iter().flatten()).flatten(),
        Vec::new(),
    );
    while let Some(batch) = lanes.try_next().await? {
        let values = batch.values().last().unwrap().as_primitive::<Int64Type>();
        updates.extend(
            batch
                .addresses()
                .iter()
                .map(RowAddress::offset)
                .zip(values.values().iter().copied()),
        );
    }
    Ok((pairs(&inserts), updates, then.await?))
}

#[tokio::test(flavor = "multi_thread")]
async fn the_first_clause_that_holds_acts_in_each_group() {
    let fixture = Fixture::new([(1, 10), (2, 20), (3, 30), (4, 40), (5, 50)]).await;
    let merge = (fixture.table.merge_insert(["id"]))
        .when_matched_delete(Some("source.v < 0"))
        .when_matched_update(Some("source.v > 0"), &[("v", "target.v + source.v")])
        .when_not_matched_insert_all(Some("source.v > 0"))
        .when_not_matched_by_source_update(Some("target.v > 45"), &[("v", "0")]);
    let found = fixture
        .matched(merge, [(2, 5), (1, -1), (3, 0), (8, 0), (9, 6)])
        .await;

    let (inserts, updates, effects) = read(fixture.decide(found).await).await.unwrap();

    assert_eq!((inserts, updates), (vec![(9, 6)], vec![(1, 25), (4, 0)]));
    assert_eq!(
        (effects.deleted, effects.updated),
        (rows_of(0, [0]), rows_of(0, [1, 4]))
    );
    let counts = RowCounts {
        inserted: 1,
        updated: 2,
        deleted: 1,
        source: 5,
        skipped: 2,
        duplicate: 0,
        bad: 0,
    };
    assert_eq!(effects.counts, counts);
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_that_share_a_key_are_refused_only_if_both_act() {
    let fixture = Fixture::new([(1, 10)]).await;
    for policy in [DuplicateKeys::Fail, DuplicateKeys::AllowNew] {
        for (second, refusal) in [(0, None), (2, Some(ErrorKind::DuplicateKey))] {
            let merge = fixture
                .table
                .merge_insert(["id"])
                .when_matched_update_all(Some("source.v > 0"));
            let found = fixture
                .matched(merge.duplicate_keys(policy), [(1, 1), (1, second)])
                .await;

            let outcome = read(fixture.decide(found).await).await;

            assert_eq!(
                outcome.err().map(|error| error.kind()),
                refusal,
                "{policy:?}"
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_source_row_that_updates_two_rows_counts_once() {
    let fixture = Fixture::new([(1, 10), (1, 11)]).await;
    let found = fixture.matched(add_up(&fixture.table), [(1, 1)]).await;
    let plan = Arc::clone(&found.plan);

    let effects = fixture
        .decide(found)
        .await
        .discard(&plan, &fixture.resources.tasks)
        .await
        .unwrap();

    assert_eq!((effects.counts.updated, effects.counts.skipped), (2, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_source_on_disk_meets_its_pairs() {
    let mut fixture = Fixture::new((0..50_000).map(|id| (id, id))).await;
    fixture.resources = Resources::for_test(1 << 20, 2);
    let found = fixture
        .matched(
            add_up(&fixture.table),
            (0..50_001).rev().map(|id| (id, 2 * id)),
        )
        .await;
    assert!(matches!(found.matches.pairs, Pairs::ByOrdinal(_)));

    let (inserts, updates, _) = read(fixture.decide(found).await).await.unwrap();

    assert_eq!(inserts, [(50_000, 100_000)]);
    assert!(
        updates
            .into_iter()
            .eq((0..50_000).map(|offset| (offset, 3 * i64::from(offset))))
    );
}
