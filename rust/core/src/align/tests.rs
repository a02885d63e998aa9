use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, FieldRef, Int64Type};
use futures::TryStreamExt;

use super::Aligner;
use super::missing::fill_missing;
use crate::base::{ErrorKind, Memory, array_bytes, concat, stream_of, unnamed};

fn field(name: &str, kind: DataType) -> FieldRef {
    Arc::new(Field::new(name, kind, true))
}

fn source(numbers: Vec<i32>) -> RecordBatch {
    let text = StringArray::from_iter_values(numbers.iter().map(i32::to_string));
    RecordBatch::try_from_iter([
        ("text", Arc::new(text) as ArrayRef),
        ("number", Arc::new(Int32Array::from(numbers))),
    ])
    .unwrap()
}

#[test]
fn only_the_wanted_columns_are_read_and_each_is_cast_once() {
    let (rows, mut aligner) = (source(vec![7, -1]), Aligner::default());
    let wanted = field("number", DataType::Int64);

    let positions = [(); 2].map(|()| aligner.add(rows.schema().fields(), 1, &wanted).unwrap());
    let aligned = aligner.align_one(0, &rows).unwrap();

    assert_eq!((positions, aligner.inputs()), ([0, 0], &[1][..]));
    assert_eq!(
        &aligned,
        &(Arc::new(Int64Array::from(vec![7, -1])) as ArrayRef)
    );
}

#[test]
fn a_value_that_does_not_fit_is_refused_with_its_column() {
    let (rows, mut aligner) = (source(vec![1, 300]), Aligner::default());
    aligner
        .add(rows.schema().fields(), 1, &field("number", DataType::Int8))
        .unwrap();

    let refusal = aligner.align_one(0, &rows).unwrap_err();

    assert_eq!(refusal.kind(), ErrorKind::InvalidInput);
    assert!(refusal.to_string().contains("number"), "{refusal}");
}

#[tokio::test]
async fn missing_columns_become_null_in_batches_that_fit() {
    let fields = vec![
        field("wide", DataType::FixedSizeBinary(1024)),
        field("id", DataType::Int64),
    ]
    .into();
    let ids = unnamed(vec![Arc::new(Int64Array::from_iter_values(0..100))], 100).unwrap();
    let memory = Memory {
        limit: 1 << 20,
        lanes: 1,
    };

    let filled: Vec<_> = fill_missing(stream_of(vec![ids]), &[1], &fields, memory)
        .try_collect()
        .await
        .unwrap();

    assert!(
        filled
            .iter()
            .all(|batch| array_bytes(batch.column(0)) <= memory.batch())
    );
    let all = concat(&filled).unwrap().unwrap();
    assert_eq!(all.column(0).null_count(), 100);
    assert!(
        all.column(1)
            .as_primitive::<Int64Type>()
            .values()
            .iter()
            .copied()
            .eq(0..100)
    );
}
