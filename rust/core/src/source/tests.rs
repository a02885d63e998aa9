//! The providers behind the sources.

use std::fs::File;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::catalog::TableProvider;
use datafusion::common::stats::Precision;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::physical_plan::{ExecutionPlanProperties, collect};
use datafusion::prelude::{Expr, col, lit};
use futures::{StreamExt, TryStreamExt};

use super::Source;
use super::open::OpenSource;
use super::spilling::SpillingTableProvider;
use crate::api::Table;
use crate::base::{ErrorKind, Resources, SESSION, error, to_datafusion};
use crate::tests::{batch, open_source, pairs, sorted_rows, stream, table_of, upsert};

async fn open(table: &Table, source: Source) -> Arc<OpenSource> {
    open_source(table, source, &Resources::for_test(1 << 30, 4)).await
}

async fn scan(
    provider: &dyn TableProvider,
    columns: &[usize],
    filters: &[Expr],
    limit: Option<usize>,
) -> datafusion::error::Result<Vec<RecordBatch>> {
    collect(
        provider
            .scan(&*SESSION, Some(&columns.to_vec()), filters, limit)
            .await?,
        SESSION.task_ctx(),
    )
    .await
}

#[tokio::test]
async fn a_spilling_provider_replays_after_a_scan_that_was_dropped_half_way() {
    let batches: Vec<_> = (0..10)
        .map(|part| batch((0..1000).map(|row| (part, row))))
        .collect();
    let folder = tempfile::tempdir().unwrap();
    let provider =
        SpillingTableProvider::with_limit(stream(batches.clone()), 40_000, folder.path());
    assert!(provider.statistics().is_none());

    let first = provider
        .scan(&*SESSION, None, &[], None)
        .await
        .unwrap()
        .execute(0, SESSION.task_ctx())
        .unwrap();
    assert_eq!(
        first.take(5).try_collect::<Vec<_>>().await.unwrap().len(),
        5
    );

    for _ in 0..2 {
        assert_eq!(
            pairs(&scan(&provider, &[0, 1], &[], None).await.unwrap()),
            pairs(&batches)
        );
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn a_spilling_provider_repeats_its_streams_failure() {
    let items = futures::stream::iter([Ok(batch([(1, 1)])), Err(error!(Source, "broken"))]);
    let provider = SpillingTableProvider::new(to_datafusion(batch([]).schema(), items.boxed()));
    for _ in 0..2 {
        assert!(
            scan(&provider, &[0], &[], None)
                .await
                .unwrap_err()
                .to_string()
                .contains("broken")
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_callers_provider_merges() {
    let folder = tempfile::tempdir().unwrap();
    let table = table_of(folder.path(), [(1, 10), (2, 20)]).await;
    let provider = SpillingTableProvider::new(stream(vec![batch([(2, 5), (3, 6)])]));

    upsert(&table)
        .execute_provider(Arc::new(provider))
        .await
        .unwrap();

    assert_eq!(sorted_rows(&table).await, [(1, 10), (2, 5), (3, 6)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_huge_batch_is_split_evenly_with_exact_statistics() {
    let folder = tempfile::tempdir().unwrap();
    let input = open(
        &table_of(folder.path(), []).await,
        Source::batches(vec![batch((0..400_000).map(|id| (id, id)))]),
    )
    .await;

    assert!(matches!(
        input.size().await.unwrap(),
        (Precision::Exact(400_000), Precision::Exact(_))
    ));
    let plan = input
        .provider
        .scan(&*SESSION, None, &[], None)
        .await
        .unwrap();
    assert_eq!(plan.output_partitioning().partition_count(), 4);
    for partition in 0..4 {
        let batches: Vec<_> = plan
            .execute(partition, SESSION.task_ctx())
            .unwrap()
            .try_collect()
            .await
            .unwrap();
        assert!(pairs(&batches).len().abs_diff(100_000) < 7_000);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_one_shot_provider_refuses_a_second_scan() {
    let folder = tempfile::tempdir().unwrap();
    let input = open(
        &table_of(folder.path(), []).await,
        Source::one_shot(stream(vec![batch([(1, 1)])])),
    )
    .await;

    scan(&*input.provider, &[0], &[], None).await.unwrap();

    let failure = scan(&*input.provider, &[0], &[], None).await.unwrap_err();
    assert_eq!(crate::Error::from(failure).kind(), ErrorKind::Source);
}

#[tokio::test(flavor = "multi_thread")]
async fn file_providers_push_down_projection_filter_and_limit() {
    let (folder, files) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let rows = || (0..1000).map(|id| (id, -id));
    let table = table_of(folder.path(), rows()).await;
    let parquet = files.path().join("rows.parquet");
    let groups = WriterProperties::builder()
        .set_max_row_group_row_count(Some(250))
        .build();
    let mut writer = ArrowWriter::try_new(
        File::create(&parquet).unwrap(),
        batch([]).schema(),
        Some(groups),
    )
    .unwrap();
    writer.write(&batch(rows())).unwrap();
    writer.close().unwrap();

    for (source, partitions, kept) in [
        (
            Source::parquet(vec![parquet.display().to_string()]),
            4,
            500..750,
        ),
        (
            Source::lance(folder.path().display().to_string()),
            1,
            700..701,
        ),
    ] {
        let input = open(&table, source).await;
        assert_eq!(input.size().await.unwrap().0, Precision::Exact(1000));
        let found = scan(
            &*input.provider,
            &[1, 0],
            &[col("id").eq(lit(700i64))],
            None,
        )
        .await
        .unwrap();
        assert_eq!(pairs(&found), kept.map(|id| (-id, id)).collect::<Vec<_>>());
        assert_eq!(
            pairs(&scan(&*input.provider, &[0, 1], &[], Some(3)).await.unwrap()).len(),
            3 * partitions
        );
    }
}
