//! Finds values in the pages of a B-tree.
//!
//! Lance's own search sorts each page that it reads and keeps it, which takes several times as long
//! as the read. Keys seldom meet a page twice. This can go when Lance searches a page as it lies.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, Scalar, UInt64Array, make_comparator};
use arrow::compute::kernels::cmp::eq;
use arrow::compute::{SortOptions, concat, filter, partition, sort, take};
use arrow::datatypes::{DataType, UInt32Type};
use futures::future::{join, try_join_all};
use futures::{StreamExt, TryStreamExt, stream};
use lance::Dataset;
use lance::dataset::index::LanceIndexStoreExt;
use lance_core::cache::CacheKey;
use lance_core::deepsize::DeepSizeOf;
use lance_index::scalar::btree::{BTREE_LOOKUP_NAME, BTREE_ROW_ADDR_DOMAIN_VERSION};
use lance_index::scalar::lance_format::LanceIndexStore;
use lance_index::scalar::{IndexReader, IndexStore};
use lance_table::format::IndexMetadata;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::direct::{FlatColumn, is_flat};
use super::snapshot::Snapshot;
use super::uncommitted::local_path;
use crate::base::{AddressSet, Ids, Result, cores, even_runs, off_worker};

const PAGES_FILE: &str = "page_data.lance";

/// The entries in one read, and the reads in flight, which together bound the memory of a search.
const ENTRIES_PER_READ: u64 = 64 << 10;
const READS_AT_ONCE: usize = 8;

/// So few entries are decoded sooner than they are halved once more.
const ENTRIES_IN_FULL: u64 = 128;

/// The least and the greatest value of each page of a segment.
#[derive(DeepSizeOf)]
pub(super) struct PageTable {
    pages: RecordBatch,
    page_rows: u64,
}

struct PageTableKey(Uuid);

impl CacheKey for PageTableKey {
    type ValueType = PageTable;

    fn key(&self) -> Cow<'_, str> {
        self.0.to_string().into()
    }

    fn type_name() -> &'static str {
        "lance-merge PageTable"
    }
}

impl PageTable {
    /// `None` for a B-tree that is empty, built in parts, newer than we know, or not to be opened.
    /// Lance searches those, and reports any damage.
    pub(super) async fn of(
        dataset: &Dataset,
        segment: &IndexMetadata,
    ) -> Result<Option<Arc<Self>>> {
        let (session, key) = (dataset.session(), PageTableKey(segment.uuid));
        let cache = session.file_metadata_cache();
        if let Some(known) = cache.get_with_key(&key).await {
            return Ok(Some(known));
        }
        let store = LanceIndexStore::from_dataset_for_existing(dataset, segment).await?;
        let Ok(file) = store.open_index_file(BTREE_LOOKUP_NAME).await else {
            return Ok(None);
        };
        let setting = |name| file.schema().metadata.get(name);
        let is_plain = segment.index_version as u32 <= BTREE_ROW_ADDR_DOMAIN_VERSION
            && setting("range_partitioned").is_none_or(|parts| parts == "false");
        let page_rows = setting("batch_size").and_then(|rows| rows.parse().ok());
        let Some(page_rows @ 1..) = page_rows.filter(|_| is_plain && file.num_rows() > 0) else {
            return Ok(None);
        };
        let columns = ["min", "max", "page_idx"];
        let pages = file.read_range(0..file.num_rows(), Some(&columns)).await?;
        let table = Arc::new(Self { pages, page_rows });
        cache.insert_with_key(&key, Arc::clone(&table)).await;
        Ok(Some(table))
    }

    pub(super) fn least(&self) -> &ArrayRef {
        self.pages.column(0)
    }

    pub(super) fn greatest(&self) -> &ArrayRef {
        self.pages.column(1)
    }

    /// The numbers of the pages that may hold some of the ascending `values`, and which of those.
    fn pages_for(&self, values: &ArrayRef) -> Result<Vec<(u64, Range<usize>)>> {
        // NULL comes first in a B-tree, as it does in this order.
        let to_least = make_comparator(values, self.least(), SortOptions::default())?;
        let to_greatest = make_comparator(values, self.greatest(), SortOptions::default())?;
        let numbers = self.pages.column(2).as_primitive::<UInt32Type>().values();
        let positions: Vec<_> = (0..numbers.len()).collect();
        let mut pages = BTreeMap::new();
        for value in 0..values.len() {
            let end = positions.partition_point(|&page| to_least(value, page).is_ge());
            for page in (0..end)
                .rev()
                .take_while(|&page| to_greatest(value, page).is_le())
            {
                let number = u64::from(numbers[page]);
                pages.entry(number).or_insert(value..value).end = value + 1;
            }
        }
        Ok(pages.into_iter().collect())
    }
}

/// The values other than NULL, ascending, and each once.
pub(super) fn distinct_values(columns: &[ArrayRef]) -> Result<ArrayRef> {
    let all = concat(&columns.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
    let sorted = sort(&all, None)?.slice(all.null_count(), all.len() - all.null_count());
    let runs = partition(&[Arc::clone(&sorted)])?.ranges();
    let firsts = runs.iter().map(|run| run.start as u64);
    let firsts = UInt64Array::from_iter_values(firsts);
    Ok(take(&sorted, &firsts, None)?)
}

/// The addresses that a B-tree's `segment` has for some [`distinct_values`], or `None` if Lance has
/// to search it.
pub(super) async fn find_in_pages(
    snapshot: &Snapshot,
    segment: &IndexMetadata,
    values: &ArrayRef,
) -> Result<Option<AddressSet>> {
    let dataset = &snapshot.dataset;
    if snapshot.reads_directly
        && let Some(found) = find_directly(dataset, segment, values).await?
    {
        return Ok(Some(found));
    }
    let store = LanceIndexStore::from_dataset_for_existing(dataset, segment).await?;
    let file = store.open_index_file(PAGES_FILE);
    let (table, file) = join(PageTable::of(dataset, segment), file).await;
    let Some(table) = table?.filter(|table| table.least().data_type() == values.data_type()) else {
        return Ok(None);
    };
    let (file, pages) = (file?, table.pages_for(values)?);
    let reads = pages.chunks(ENTRIES_PER_READ.div_ceil(table.page_rows) as usize);
    let reads: Vec<_> = reads.map(<[_]>::to_vec).collect();
    let reads = stream::iter(reads).map(move |pages| {
        let search = search_pages(
            Arc::clone(&file),
            table.page_rows,
            pages,
            Arc::clone(values),
        );
        AbortOnDropHandle::new(tokio::spawn(search))
    });
    let mut reads = reads.buffer_unordered(READS_AT_ONCE);
    let mut found = AddressSet::default();
    while let Some(more) = reads.try_next().await? {
        found.add(&more?);
    }
    Ok(Some(found))
}

async fn search_pages(
    file: Arc<dyn IndexReader>,
    page_rows: u64,
    pages: Vec<(u64, Range<usize>)>,
    values: ArrayRef,
) -> Result<AddressSet> {
    let numbers: Vec<_> = pages.iter().map(|(number, _)| *number).collect();
    let entries = file.read_record_batches(&numbers, page_rows).await?;
    let mut found = AddressSet::default();
    for (entries, (_, own)) in entries.iter().zip(pages) {
        for value in own {
            let equal = eq(entries.column(0), &Scalar::new(values.slice(value, 1)))?;
            found.insert_all(&Ids::of(&filter(entries.column(1), &equal)?));
        }
    }
    Ok(found)
}

/// As [`find_in_pages`], or `None` unless the entries lie in flat columns of the table's own folder.
async fn find_directly(
    dataset: &Dataset,
    segment: &IndexMetadata,
    values: &ArrayRef,
) -> Result<Option<AddressSet>> {
    let table = PageTable::of(dataset, segment).await?;
    let Some(table) = table.filter(|table| {
        let kind = values.data_type();
        table.least().data_type() == kind && is_flat(kind) && segment.base_id.is_none()
    }) else {
        return Ok(None);
    };
    let folder = dataset.indices_dir().join(segment.uuid.to_string());
    let path = local_path(&folder.join(PAGES_FILE));
    let parts = even_runs(table.pages_for(values)?, cores(), |_| 1);
    let searches = parts.into_iter().map(|pages| {
        let (path, values, page_rows) = (path.clone(), Arc::clone(values), table.page_rows);
        off_worker(move || search_file(&path, page_rows, &pages, &values))
    });
    let found: Option<Vec<_>> = try_join_all(searches).await?.into_iter().collect();
    Ok(found.map(|all| {
        all.into_iter()
            .flat_map(AddressSet::into_fragments)
            .collect()
    }))
}

/// This blocks.
fn search_file(
    path: &Path,
    page_rows: u64,
    pages: &[(u64, Range<usize>)],
    values: &ArrayRef,
) -> Result<Option<AddressSet>> {
    let open = |column, kind| FlatColumn::open(path, column, kind);
    let entries = open(0, values.data_type().clone());
    let Some((mut entries, mut addresses)) = entries.zip(open(1, DataType::UInt64)) else {
        return Ok(None);
    };
    let mut found = AddressSet::default();
    for (number, own) in pages {
        let start = number.saturating_mul(page_rows);
        let page = start..entries.rows().min(start.saturating_add(page_rows));
        if !entries.is_flat_in(&page) || !addresses.is_flat_in(&page) {
            return Ok(None);
        }
        for value in own.clone() {
            let rows = rows_with(&mut entries, page.clone(), &values.slice(value, 1))?;
            found.insert_all(&Ids::of(&addresses.read(&[rows])?.decode(None)?));
        }
    }
    Ok(Some(found))
}

/// Those of the `rows` of ascending `entries` that equal the one `value`. Single entries narrow them
/// down, and only the last few are read in full.
fn rows_with(entries: &mut FlatColumn, rows: Range<u64>, value: &ArrayRef) -> Result<Range<u64>> {
    let Range { mut start, mut end } = rows;
    let mut compared = |rows: Range<u64>| {
        let entries = entries.read(&[rows])?.decode(None)?;
        let compare = make_comparator(&entries, value, SortOptions::default())?;
        Result::<Vec<_>>::Ok((0..entries.len()).map(|row| compare(row, 0)).collect())
    };
    while end - start > ENTRIES_IN_FULL {
        let middle = start.midpoint(end);
        match compared(middle..middle + 1)?[0] {
            Ordering::Less => start = middle + 1,
            Ordering::Greater => end = middle,
            Ordering::Equal => break,
        }
    }
    let order = compared(start..end)?;
    let before = |bound| start + order.partition_point(|own| *own < bound) as u64;
    Ok(before(Ordering::Equal)..before(Ordering::Greater))
}
