use std::sync::{Arc, Mutex};

use arrow::datatypes::Field;
use async_trait::async_trait;
use rand::{Rng, SeedableRng};
use roaring::RoaringBitmap;

use super::change::{Basis, PreparedChange};
use super::marker::Marker;
use super::rebase::{KeyLookup, rebase};
use super::{CommitLabel, publish};
use crate::api::{MergeInsertBuilder, Table};
use crate::base::{AddressSet, Counter, ErrorKind, ExtraColumns, Result, RowCounts};
use crate::matching::{MatchTarget, MatchedRows, PairOrder, SourceKeys, find_matches};
use crate::plan::{Plan, WriteMode};
use crate::reader::TargetReader;
use crate::storage::{CommitOutcome, Edit, Snapshot, UncommittedFiles};
use crate::tests::{Fixture, Rival, add_up, sorted_rows, upsert};

/// Answers from the source's keys, and notes how many rows it was asked about.
struct Lookup<'a> {
    fixture: &'a Fixture,
    plan: Arc<Plan>,
    keys: Arc<SourceKeys>,
    asked: Mutex<Vec<u64>>,
}

#[async_trait]
impl KeyLookup for Lookup<'_> {
    async fn find(&self, version: &Snapshot, rows: AddressSet) -> Result<Option<MatchedRows>> {
        self.asked.lock().unwrap().push(rows.len());
        let resources = &self.fixture.resources;
        let target = MatchTarget::Rows(TargetReader::new(version.clone(), resources.memory), rows);
        let found = find_matches(
            &self.plan,
            &self.keys,
            target,
            PairOrder::ByAddress,
            resources,
            &Counter::default(),
        )
        .await?;
        Ok(Some(Arc::unwrap_or_clone(found.matched)))
    }
}

/// Prepares a merge of (2, 5), (3, 6) and (9, 7) into the ids 0 to 4, and rebases it, by way of its
/// binary form, over each rival in turn. Returns the table after its commit, and the lookups' sizes.
async fn rebased(
    merge: fn(&Table) -> MergeInsertBuilder,
    rivals: &[Rival],
) -> Option<(Vec<(i64, i64)>, Vec<u64>)> {
    let fixture = Fixture::new((0..4).map(|id| (id, 10 * id))).await;
    Rival::Append(4, 40).commit(fixture.table.clone()).await;
    let found = fixture
        .matched(
            merge(&fixture.table).write_mode(WriteMode::RewriteRows),
            [(2, 5), (3, 6), (9, 7)],
        )
        .await;
    let keys = Lookup {
        fixture: &fixture,
        plan: Arc::clone(&found.plan),
        keys: Arc::clone(&found.keys),
        asked: Mutex::default(),
    };
    let (mut base, mut change) = (fixture.latest().await, fixture.prepare(found).await);
    for rival in rivals {
        rival.commit(fixture.table.clone()).await;
        let (later, sent) = (
            fixture.latest().await,
            PreparedChange::from_bytes(&change.into_bytes().unwrap()).unwrap(),
        );
        change = rebase(sent, (&base, &later), &keys, fixture.resources.memory)
            .await
            .unwrap()?;
        base = later;
    }
    let with = (&UncommittedFiles::default(), &fixture.resources.tasks);
    let label = CommitLabel::default();
    let outcome = publish(&fixture.table.stored, &base, &change, &label, with)
        .await
        .unwrap();
    assert!(matches!(outcome, CommitOutcome::Committed(_)));
    Some((
        sorted_rows(&fixture.table).await,
        keys.asked.into_inner().unwrap(),
    ))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rebase_asks_only_about_the_rows_that_differ() {
    let rows = vec![(0, 0), (1, 10), (2, 5), (3, 6), (4, 40), (9, 7)];
    for (rival, asked) in [
        (Rival::Append(9, 1), vec![1]),
        (Rival::Upsert(2, 1), vec![1, 1]),
        (Rival::Compact, vec![5]),
    ] {
        assert_eq!(
            rebased(upsert, &[rival]).await,
            Some((rows.clone(), asked)),
            "{rival:?}"
        );
    }
    assert_eq!(
        rebased(upsert, &[Rival::Delete(0)]).await.unwrap().1,
        [0; 0]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rebased_change_can_be_rebased_again() {
    let rivals = [
        Rival::Delete(2),
        Rival::Compact,
        Rival::Append(2, 1),
        Rival::Upsert(3, 1),
    ];
    let rows = rebased(upsert, &rivals).await.unwrap().0;
    assert_eq!(rows, [(0, 0), (1, 10), (2, 5), (3, 6), (4, 40), (9, 7)]);

    assert_eq!(
        rebased(upsert, &[Rival::Compact, Rival::Append(3, 1)]).await,
        None
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_that_read_values_follows_rows_that_only_moved() {
    let rows = rebased(add_up, &[Rival::Compact, Rival::Upsert(2, 20)])
        .await
        .unwrap()
        .0;
    assert_eq!(rows, [(0, 0), (1, 10), (2, 25), (3, 36), (4, 40), (9, 7)]);

    assert_eq!(
        rebased(add_up, &[Rival::Compact, Rival::Upsert(2, 21)]).await,
        None
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_by_source_clause_survives_a_compaction_and_no_new_value() {
    let prune =
        |table: &Table| upsert(table).when_not_matched_by_source_delete(Some("target.v > 5"));
    let rows = rebased(prune, &[Rival::Compact]).await.unwrap().0;
    assert_eq!(rows, [(0, 0), (2, 5), (3, 6), (9, 7)]);

    for rival in [Rival::Upsert(0, 6), Rival::Append(7, 0), Rival::Delete(1)] {
        assert_eq!(rebased(prune, &[rival]).await, None, "{rival:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_union_of_two_changes_commits_as_one() {
    let fixture = Fixture::new([(1, 10), (2, 20)]).await;
    let first = fixture
        .prepare(fixture.matched(upsert(&fixture.table), [(1, 5)]).await)
        .await;
    let second = fixture
        .prepare(
            fixture
                .matched(upsert(&fixture.table), [(2, 6), (3, 7)])
                .await,
        )
        .await;

    let change = first.union(second).unwrap();

    assert_eq!(change.counts, RowCounts::of_upsert(3, 0, 2));
    assert!(change.basis.as_ref().unwrap().matched.is_one_to_one());
    let (table, base) = (&fixture.table.stored, fixture.latest().await);
    let marker = Marker {
        app_id: "feed".into(),
        version: 4,
        state: None,
    };
    let label = CommitLabel {
        marker: Some(marker.clone()),
        ..CommitLabel::default()
    };
    let with = (&UncommittedFiles::default(), &fixture.resources.tasks);
    assert!(matches!(
        publish(table, &base, &change, &label, with).await,
        Ok(CommitOutcome::Committed(_))
    ));
    assert!(matches!(
        publish(table, &base, &change, &label, with).await,
        Ok(CommitOutcome::Conflict)
    ));
    assert_eq!(sorted_rows(&fixture.table).await, [(1, 5), (2, 6), (3, 7)]);
    assert!(marker.is_applied(&fixture.latest().await).unwrap());
}

#[tokio::test(flavor = "multi_thread")]
async fn the_binary_form_keeps_every_part_and_refuses_a_cut() {
    let fixture = Fixture::new([(1, 10), (2, 20), (3, 30)]).await;
    let merge = add_up(&fixture.table).when_not_matched_by_source_delete(Some("target.v > 25"));
    let mut change = fixture
        .prepare(
            fixture
                .matched(
                    merge.write_mode(WriteMode::RewriteColumns),
                    [(2, 5), (9, 6)],
                )
                .await,
        )
        .await;
    let added = vec![Field::new("added", arrow::datatypes::DataType::Utf8, true)].into();
    change.edit.new_schema = fixture
        .latest()
        .await
        .admit(&added, ExtraColumns::Add)
        .unwrap()
        .new_schema();
    assert!(change.edit.new_schema.is_some() && !change.edit.rewritten.is_empty());

    let bytes = change.clone().into_bytes().unwrap();

    assert_eq!(PreparedChange::from_bytes(&bytes).unwrap(), change);
    let refusal = PreparedChange::from_bytes(&bytes[..bytes.len() - 1]).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Internal);
}

#[test]
fn a_hundred_million_scattered_rows_take_about_a_bit_for_each_table_row() {
    let mut random = rand::rngs::StdRng::seed_from_u64(3);
    let half: RoaringBitmap = (0..1 << 20).filter(|_| random.random()).collect();
    let rows: AddressSet = (0..200).map(|fragment| (fragment, half.clone())).collect();
    assert!(rows.len() > 100_000_000);
    let matched = MatchedRows {
        target: rows.clone(),
        ..MatchedRows::default()
    };
    let change = PreparedChange {
        edit: Edit {
            deleted: rows,
            ..Edit::default()
        },
        basis: Some(Basis {
            matched,
            ..Basis::default()
        }),
        ..PreparedChange::default()
    };

    let bytes = change.clone().into_bytes().unwrap();

    assert!(bytes.len() < (200 << 20) / 8 * 101 / 100, "{}", bytes.len());
    assert!(PreparedChange::from_bytes(&bytes).unwrap() == change);
}
