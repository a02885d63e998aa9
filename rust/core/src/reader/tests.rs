use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, Int64Array, RecordBatch, StringArray, StructArray};
use arrow::datatypes::{DataType, Field};
use futures::TryStreamExt;
use rand::{Rng, SeedableRng};

use super::TargetReader;
use crate::api::Table;
use crate::base::{Memory, batch_bytes, concat};
use crate::storage::TableOptions;

const ROWS: usize = 3000;
const HUGE: usize = 1 << 20;

/// Ten huge values lie side by side among small ones and NULLs. The text repeats, so Lance stores it
/// in dictionaries and as a constant.
fn uneven() -> RecordBatch {
    let mut random = rand::rngs::StdRng::seed_from_u64(1);
    let sizes = (0..ROWS).map(|row| match row {
        1000..1010 => Some(HUGE),
        _ => (row % 7 > 0).then_some(row % 20),
    });
    let bytes = sizes.clone().map(|size| {
        let mut bytes = vec![0u8; size?];
        random.fill(bytes.as_mut_slice());
        Some(bytes)
    });
    let text: ArrayRef = Arc::new(StringArray::from_iter(
        sizes.map(|size| Some("x".repeat(size?))),
    ));
    let child = Arc::new(Field::new("text", DataType::Utf8, true));
    let columns: [(_, ArrayRef); 4] = [
        ("id", Arc::new(Int64Array::from_iter_values(0..ROWS as i64))),
        ("bytes", Arc::new(BinaryArray::from_iter(bytes))),
        ("text", Arc::clone(&text)),
        ("inside", Arc::new(StructArray::from(vec![(child, text)]))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn huge_values_come_one_at_a_time_and_the_small_ones_together() {
    let (rows, folder) = (uneven(), tempfile::tempdir().unwrap());
    let uri = folder.path().to_str().unwrap();
    let table = Table::create(uri, rows.schema(), TableOptions::default())
        .await
        .unwrap();
    table
        .insert()
        .parallelism(1)
        .execute_batches(vec![rows.clone()])
        .await
        .unwrap();
    let memory = Memory {
        limit: 16 << 20,
        lanes: 2,
    };

    for column in 1..4 {
        let reader = TargetReader::new(table.stored.latest().await.unwrap(), memory);
        let all = std::iter::once(0..ROWS as u64).collect();
        let batches = reader.scan(0, all, &[column]).await.unwrap();
        let batches: Vec<_> = batches.try_collect().await.unwrap();

        assert!(
            batches
                .iter()
                .all(|batch| batch_bytes(batch) < HUGE * 3 / 2),
            "{column}"
        );
        assert!(batches.len() < 60, "{column}: {}", batches.len());
        assert_eq!(
            concat(&batches).unwrap().unwrap().column(0),
            rows.column(column)
        );
    }
}
