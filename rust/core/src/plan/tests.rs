use arrow::datatypes::{DataType, Field, Fields};

use super::insert::InsertPlan;
use crate::base::{ErrorKind, ExtraColumns};
use crate::tests::{Fixture, add_up, upsert};

fn columns(names: &[&str]) -> Fields {
    names
        .iter()
        .map(|name| Field::new(*name, DataType::Int64, true))
        .collect()
}

#[tokio::test]
async fn a_plan_knows_which_old_values_its_clauses_need() {
    let fixture = Fixture::new([]).await;
    let source = columns(&["v", "id"]);

    let plain = fixture
        .plan(upsert(&fixture.table), &source, ExtraColumns::Refuse)
        .await
        .unwrap();
    let counter = fixture
        .plan(add_up(&fixture.table), &source, ExtraColumns::Refuse)
        .await
        .unwrap();

    assert!(plain.as_plain_upsert().is_some() && counter.as_plain_upsert().is_none());
    assert_eq!(
        (plain.read_by_clauses(), plain.carried(), plain.modified()),
        (vec![], vec![], vec![1])
    );
    assert_eq!(
        (
            counter.read_by_clauses(),
            counter.carried(),
            counter.modified()
        ),
        (vec![1], vec![0], vec![1])
    );
}

#[tokio::test]
async fn a_column_that_only_steers_is_not_added() {
    let fixture = Fixture::new([]).await;
    let merge = fixture
        .table
        .merge_insert(["id"])
        .when_not_matched_insert_all(Some("source.op = 1"));

    let plan = fixture
        .plan(merge, &columns(&["id", "op", "new"]), ExtraColumns::Add)
        .await
        .unwrap();

    let names: Vec<_> = plan
        .snapshot
        .working()
        .iter()
        .map(|field| field.name())
        .collect();
    assert_eq!(names, ["id", "v", "new"]);
    assert_eq!(plan.not_stored, ["op"]);
    assert!(plan.empty_edit().new_schema.is_some());
}

#[tokio::test]
async fn a_wrong_name_is_refused_before_any_row_is_read() {
    let fixture = Fixture::new([]).await;
    let merge = fixture
        .table
        .merge_insert(["id"])
        .when_matched_delete(Some("target.missing > 0"));

    let refusal = fixture
        .plan(merge, &columns(&["id"]), ExtraColumns::Refuse)
        .await
        .err()
        .unwrap();

    assert_eq!(refusal.kind(), ErrorKind::InvalidInput);
    assert!(refusal.to_string().contains("missing"), "{refusal}");
}

#[tokio::test]
async fn an_insert_fills_the_columns_that_its_source_has() {
    let table = Fixture::new([]).await.latest().await;

    let plan = InsertPlan::new(
        &table,
        Some(&columns(&["other", "v"])),
        ExtraColumns::Ignore,
    )
    .unwrap();

    assert_eq!(
        (plan.columns, plan.aligner.inputs().to_vec()),
        (vec![1], vec![1])
    );
}
