use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, Decimal128Array, FixedSizeBinaryArray, Float32Array,
    Int8Array, Int64Array, LargeStringArray, RecordBatch, RecordBatchIterator, StringArray,
    TimestampMicrosecondArray,
};
use arrow::datatypes::{Field, Schema};
use futures::TryStreamExt;
use lance::Dataset;
use lance::dataset::WriteParams;
use lance_file::version::LanceFileVersion;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::read_directly;
use crate::base::{ErrorKind, Result, concat};
use crate::storage::{FragmentRead, Sieve, Snapshot, StoredTable, TableOptions};

const ROWS: usize = 20_000;

/// The columns of `columns` that come before this one are flat.
const FLAT: usize = 10;

fn columns() -> RecordBatch {
    let (mut random, rows) = (StdRng::seed_from_u64(1), || 0..ROWS as i64);
    let numbers: Vec<u64> = rows().map(|_| random.random()).collect();
    let ids = || numbers.iter().map(|n| format!("{n:x}{:x}", n.swap_bytes()));
    // Some are empty or short, and a rare letter has no symbol.
    let prose = numbers.iter().map(|n| match n % 100 {
        0 => String::new(),
        1 => format!("{}", n % 1000),
        2 => format!(
            "{} is odd",
            char::from_u32(0x4e00 + *n as u32 % 9000).unwrap()
        ),
        _ => format!("the order {} has shipped", n >> 20),
    });
    let bytes = numbers.iter().map(|n| n.to_le_bytes());
    let wide = numbers.iter().map(|n| (u128::from(*n) << 40).to_le_bytes());
    let arrays: [ArrayRef; 13] = [
        Arc::new(Int64Array::from_iter_values(rows())),
        Arc::new(StringArray::from_iter_values(ids())),
        Arc::new(LargeStringArray::from_iter_values(prose)),
        Arc::new(BinaryArray::from_iter_values(bytes)),
        Arc::new(Int8Array::from_iter_values(rows().map(|n| (n / 70) as i8))),
        Arc::new(Float32Array::from_iter_values(rows().map(|n| n as f32))),
        Arc::new(Decimal128Array::from_iter_values(rows().map(i128::from))),
        Arc::new(FixedSizeBinaryArray::try_from_iter(wide).unwrap()),
        Arc::new(TimestampMicrosecondArray::from_iter_values(
            rows().map(|n| -n),
        )),
        Arc::new(StringArray::from_iter_values(ids())),
        Arc::new(Int64Array::from_iter(rows().map(|n| (n != 7).then_some(n)))),
        Arc::new(StringArray::from_iter_values(rows().map(|n| {
            ["the first of two", "the second of two"][n as usize % 2]
        }))),
        Arc::new(StringArray::from_iter_values(ids().map(|id| id.repeat(20)))),
    ];
    let fields = arrays.iter().enumerate().map(|(column, array)| {
        let zstd = (column == 9).then(|| ("lance-encoding:compression".into(), "zstd".into()));
        Field::new(format!("c{column}"), array.data_type().clone(), true)
            .with_metadata(HashMap::from_iter(zstd))
    });
    RecordBatch::try_new(
        Arc::new(Schema::new(fields.collect::<Vec<_>>())),
        arrays.into(),
    )
    .unwrap()
}

async fn written_by_lance(
    folder: &Path,
    rows: &RecordBatch,
    version: LanceFileVersion,
) -> Snapshot {
    let uri = folder.to_str().unwrap();
    let params = WriteParams {
        data_storage_version: Some(version),
        file_writer_options: Some(lance_file::writer::FileWriterOptions {
            data_cache_bytes: Some(rows.num_columns() as u64 * 100_000),
            ..Default::default()
        }),
        ..Default::default()
    };
    let step = rows.num_rows() / 4;
    let batches: Vec<_> = (0..4)
        .map(|part| Ok(rows.slice(part * step, step)))
        .collect();
    let batches = RecordBatchIterator::new(batches, rows.schema());
    Dataset::write(batches, uri, Some(params)).await.unwrap();
    let table = StoredTable::open(uri, TableOptions::default());
    table.await.unwrap().latest().await.unwrap()
}

fn request(columns: Vec<usize>, ranges: &[Range<u64>]) -> FragmentRead {
    FragmentRead {
        fragment: 0,
        ranges: ranges.to_vec(),
        columns,
        row_ids: false,
        batch_rows: 3000,
        buffer_bytes: 100_000,
        sieve: None,
    }
}

fn all(column: usize, rows: usize) -> FragmentRead {
    request(
        vec![column],
        &[Range {
            start: 0,
            end: rows as u64,
        }],
    )
}

async fn is_direct(table: &Snapshot, read: &FragmentRead) -> bool {
    let (fragment, fields) = (
        table.open_fragment(0).unwrap(),
        table.project(&read.columns),
    );
    read_directly(&fragment, &fields, read)
        .await
        .unwrap()
        .is_some()
}

async fn values(table: &Snapshot, read: FragmentRead) -> Result<Vec<ArrayRef>> {
    let batches: Vec<_> = table.read(read).await?.try_collect().await?;
    assert!(batches.iter().all(|batch| batch.num_rows() <= 3000));
    Ok(concat(&batches)?.unwrap().columns().to_vec())
}

#[tokio::test(flavor = "multi_thread")]
async fn any_rows_that_lance_wrote_come_back_and_only_flat_ones_directly() {
    let (rows, mut random) = (columns(), StdRng::seed_from_u64(2));
    for version in [
        LanceFileVersion::V2_0,
        LanceFileVersion::V2_1,
        LanceFileVersion::V2_2,
    ] {
        let folder = tempfile::tempdir().unwrap();
        let table = written_by_lance(folder.path(), &rows, version).await;
        for column in 0..rows.num_columns() {
            let is_flat = column < FLAT && version != LanceFileVersion::V2_0;
            assert_eq!(
                is_direct(&table, &all(column, ROWS)).await,
                is_flat,
                "{version} {column}"
            );
            let read = values(&table, all(column, ROWS)).await.unwrap();
            assert_eq!(&read[0], rows.column(column), "{version} {column}");
        }
        for longest in [1, 3, 300, 5000] {
            let (mut ranges, mut end) = (Vec::new(), 0);
            while end < ROWS as u64 - 1 {
                let start = (end + random.random_range(0..900)).min(ROWS as u64 - 1);
                end = (start + random.random_range(1..=longest)).min(ROWS as u64);
                ranges.push(start..end);
            }
            let slice = |own: &Range<u64>| rows.slice(own.start as usize, own.clone().count());
            let expected = concat(&ranges.iter().map(slice).collect::<Vec<_>>())
                .unwrap()
                .unwrap();

            let read = values(&table, request((0..FLAT).collect(), &ranges)).await;

            assert_eq!(
                read.unwrap(),
                expected.columns()[..FLAT],
                "{version} {longest}"
            );
        }
    }
}

struct Prefixes(Vec<u64>);

impl Sieve for Prefixes {
    fn select(&self, prefixes: &[u64]) -> Vec<u32> {
        let rows = prefixes.iter().zip(0..);
        rows.filter_map(|(prefix, row)| self.0.contains(prefix).then_some(row))
            .collect()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sieve_drops_most_texts_and_none_that_it_should_let_through() {
    let (rows, folder) = (columns(), tempfile::tempdir().unwrap());
    let table = written_by_lance(folder.path(), &rows, LanceFileVersion::V2_2).await;
    let texts = |array: &ArrayRef| {
        let array = arrow::compute::cast(array, &arrow::datatypes::DataType::Utf8).unwrap();
        array.as_string::<i32>().clone()
    };
    let prefix = |text: &str| {
        text.as_bytes()
            .first_chunk()
            .copied()
            .map(u64::from_le_bytes)
    };
    for column in [1, 2] {
        let stored = texts(rows.column(column));
        let wanted = stored
            .iter()
            .flatten()
            .step_by(7)
            .filter(|text| !text.starts_with("the"));
        let wanted: Vec<_> = wanted.take(100).filter_map(prefix).collect();
        let read = FragmentRead {
            sieve: Some(Arc::new(Prefixes(wanted.clone()))),
            ..all(column, ROWS)
        };

        let read = texts(&values(&table, read).await.unwrap()[0]);

        assert!(read.len() == ROWS && read.null_count() > ROWS * 9 / 10);
        for (stored, read) in stored.iter().flatten().zip(&read) {
            let may_go = prefix(stored).is_some_and(|own| !wanted.contains(&own));
            assert!(
                read == Some(stored) || (read.is_none() && may_go),
                "{stored}"
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn damage_to_a_page_gives_its_rows_or_an_error_that_names_the_file() {
    let (rows, folder) = (
        columns().project(&[0, 1]).unwrap().slice(0, 2000),
        tempfile::tempdir().unwrap(),
    );
    let table = written_by_lance(folder.path(), &rows, LanceFileVersion::V2_2).await;
    let file = folder
        .path()
        .join("data")
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    let (sound, mut failures) = (std::fs::read(file.path()).unwrap(), 0);
    // The first page starts the file, with its words and the head of its first chunk.
    let mut random = StdRng::seed_from_u64(3);
    let anywhere = (0..200).map(|_| random.random_range(0..sound.len() - 4000));
    for position in (0..96).chain(anywhere) {
        let mut bytes = sound.clone();
        bytes[position] ^= 0xf5;
        std::fs::write(file.path(), bytes).unwrap();
        for column in 0..2 {
            match values(&table, all(column, 2000)).await {
                Ok(read) => assert_eq!(read[0].len(), 2000),
                Err(failure) => {
                    assert_eq!(failure.kind(), ErrorKind::Storage);
                    assert!(
                        failure
                            .to_string()
                            .contains(file.file_name().to_str().unwrap())
                    );
                    failures += 1;
                }
            }
        }
    }
    assert!(failures > 10);
}
