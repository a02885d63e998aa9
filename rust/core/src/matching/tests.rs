use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use futures::{StreamExt, TryStreamExt};

use super::dense_join::DenseKeys;
use super::pairs::{PairOrder, Pairs};
use super::source_rows::SourceRows;
use super::{KeyBatch, MatchTarget, find_matches};
use crate::base::{ALL_KEYS, Counter, Ordinal, Resources, RowAddress};
use crate::plan::DuplicateKeys;
use crate::tests::{Fixture, Matched, rows_of, upsert};
/// Each pair's offset in the table's one fragment, and its row in the source's one lane.
async fn all_pairs(pairs: &Pairs) -> Vec<(u32, u64)> {
    let mut ids = match pairs {
        Pairs::ByAddress(sorted) => sorted
            .stream(ALL_KEYS, 1 << 20)
            .map_ok(|b| (b.addresses(), b.ordinals()))
            .boxed(),
        Pairs::ByOrdinal(sorted) => sorted
            .stream(ALL_KEYS, 1 << 20)
            .map_ok(|b| (b.addresses(), b.ordinals()))
            .boxed(),
    };
    let mut all = Vec::new();
    while let Some((addresses, ordinals)) = ids.try_next().await.unwrap() {
        all.extend(
            addresses
                .iter()
                .map(RowAddress::offset)
                .zip(ordinals.iter().map(Ordinal::row)),
        );
    }
    all.sort_unstable();
    all
}

#[tokio::test(flavor = "multi_thread")]
async fn each_source_row_is_paired_with_every_table_row_of_its_key() {
    let fixture = Fixture::new([(1, 0), (2, 0), (2, 0), (3, 0)]).await;
    let merge = upsert(&fixture.table).when_not_matched_by_source_delete(None);

    let matches = fixture
        .matched(merge, [(9, 0), (2, 0), (1, 0)])
        .await
        .matches;

    assert_eq!(all_pairs(&matches.pairs).await, [(0, 2), (1, 1), (2, 1)]);
    assert_eq!(
        (&matches.matched.target, &matches.unmatched),
        (&rows_of(0, 0..3), &rows_of(0, [3]))
    );
    assert!(!matches.matched.is_one_to_one());
}

#[tokio::test(flavor = "multi_thread")]
async fn dropped_rows_and_rows_outside_the_scope_match_nothing() {
    let fixture = Fixture::new([(1, 10), (2, 20)]).await;
    let merge = upsert(&fixture.table)
        .duplicate_keys(DuplicateKeys::KeepLast)
        .scope("v < 15");

    let found = fixture.matched(merge, [(1, 0), (2, 0), (1, 0)]).await;

    assert_eq!(all_pairs(&found.matches.pairs).await, [(0, 2)]);
    assert!(found.keys.dropped.contains(Ordinal::new(0, 0)));
}

#[tokio::test(flavor = "multi_thread")]
async fn keys_and_rows_on_disk_give_the_same_pairs() {
    let mut fixture = Fixture::new((0..60_000).map(|row| (row * 3, 0))).await;
    fixture.resources = Resources::for_test(1 << 20, 2);

    let found = fixture
        .matched(upsert(&fixture.table), (0..90_000).map(|row| (row * 2, 0)))
        .await;

    assert!(found.keys.sorted.is_spilled() && matches!(found.rows, SourceRows::Spilled(..)));
    let expected = (0..30_000u32).map(|sixth| (sixth * 2, u64::from(sixth) * 3));
    assert!(
        all_pairs(&found.matches.pairs)
            .await
            .into_iter()
            .eq(expected)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_target_of_some_rows_has_only_those_read() {
    let fixture = Fixture::new((0..100).map(|id| (id, 0))).await;
    let Matched {
        plan, keys, reader, ..
    } = fixture
        .matched(upsert(&fixture.table), [(5, 0), (50, 0)])
        .await;
    let (target, scanned) = (
        MatchTarget::Rows(reader, rows_of(0, 45..55)),
        Counter::default(),
    );

    let matches = find_matches(
        &plan,
        &keys,
        target,
        PairOrder::ByAddress,
        &fixture.resources,
        &scanned,
    )
    .await
    .unwrap();

    assert_eq!(
        (all_pairs(&matches.pairs).await, scanned.get()),
        (vec![(50, 1)], 10)
    );
}

/// Every other row of the source has the key 7, far more often than the keys' memory holds.
#[tokio::test(flavor = "multi_thread")]
async fn a_key_that_overfills_the_memory_is_matched_in_parts() {
    const ROWS: i64 = 100_000;
    let source =
        || (0..ROWS).map(|row| (if row % 2 == 0 { 7 } else { 100 + row }, row * 31 % ROWS));
    let mut fixture = Fixture::new([(7, 0), (101, 0)]).await;
    fixture.resources = Resources::for_test(1 << 20, 2);
    let (memory, merge) = (fixture.resources.memory, || upsert(&fixture.table));
    let hot = || (0..ROWS as u64).step_by(2);
    let latest = hot().max_by_key(|row| row * 31 % ROWS as u64);

    for (merge, kept) in [
        (merge().duplicate_keys(DuplicateKeys::KeepFirst), vec![0]),
        (
            merge().duplicate_keys(DuplicateKeys::KeepLast),
            vec![ROWS as u64 - 2],
        ),
        (merge().latest_by(["v"]), latest.into_iter().collect()),
        (merge(), hot().collect()),
    ] {
        let found = fixture.matched(merge, source()).await;

        let expected = kept.iter().map(|row| (0, *row)).chain([(1, 1)]);
        assert_eq!(
            all_pairs(&found.matches.pairs).await,
            expected.collect::<Vec<_>>()
        );
        assert_eq!(
            found.keys.dropped.len(),
            (ROWS as usize / 2 - kept.len()) as u64
        );
        let parts = found.keys.sorted.parts(ALL_KEYS, memory.keys());
        let sizes = parts.map_ok(|part| part.iter().map(KeyBatch::len).sum::<usize>());
        assert!(
            sizes
                .try_all(|rows| async move { rows < 10_000 })
                .await
                .unwrap()
        );

        let both_ends = |row: Ordinal| [0, ROWS as u64 - 2].contains(&row.row());
        let repeated = found.keys.find_duplicate(&found.plan, both_ends, memory);
        assert!(repeated.await.unwrap().is_some());
        let single = found
            .keys
            .find_duplicate(&found.plan, |row| row.row() < 2, memory);
        assert!(single.await.unwrap().is_none());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_dense_join_takes_only_distinct_keys_that_lie_close_and_finds_them() {
    let resources = Resources::for_test(1 << 20, 2);
    let column = |keys: &[Option<i64>]| vec![Arc::new(Int64Array::from(keys.to_vec())) as ArrayRef];
    let dense = async |lanes: [&[i64]; 3]| {
        let batches = lanes.iter().enumerate().map(|(lane, keys)| {
            let ordinals = (0..keys.len() as u64).map(|row| Ordinal::new(lane, row));
            let keys: Vec<_> = keys.iter().copied().map(Some).collect();
            KeyBatch::new(&ordinals.collect(), column(&keys)).unwrap()
        });
        let (batches, rows): (Vec<_>, _) = (batches.collect(), lanes.map(|keys| keys.len() as u64));
        DenseKeys::new(&batches, &rows, Some(true), &resources)
            .await
            .unwrap()
    };
    assert!(dense([&[3, 0], &[], &[3]]).await.is_none());
    assert!(dense([&[3, 0], &[], &[12]]).await.is_none());
    assert!(dense([&[i64::MIN, 0], &[], &[-1]]).await.is_none());

    let table = dense([&[3, 0], &[], &[11]]).await.unwrap();
    let keys = [
        Some(11),
        None,
        Some(-1),
        Some(0),
        Some(12),
        Some(2),
        Some(11),
        Some(3),
    ];
    let addresses = (0..8).map(|row| RowAddress::new(4, row)).collect();
    let pairs = table
        .pairs(&KeyBatch::new(&addresses, column(&keys)).unwrap())
        .unwrap();

    assert!(
        pairs
            .addresses()
            .iter()
            .map(RowAddress::offset)
            .eq([0, 3, 6, 7])
    );
    let ordinals = [(2, 0), (0, 1), (2, 0), (0, 0)].map(|(lane, row)| Ordinal::new(lane, row));
    assert!(pairs.ordinals().iter().eq(ordinals));
}
