//! Finds values in the pages of a B-tree.
//!
//! Lance's own search sorts each page that it reads, which takes several times as long as the read.
//! This can go when Lance searches a page as it lies.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, Scalar, UInt64Array, make_comparator};
use arrow::compute::kernels::cmp::eq;
use arrow::compute::{SortOptions, concat, filter, partition, sort, take};
use arrow::datatypes::{Schema, UInt32Type};
use futures::future::{OptionFuture, join};
use futures::{StreamExt, TryStreamExt, stream};
use lance::dataset::index::LanceIndexStoreExt;
use lance_core::cache::{CacheKey, LanceCache};
use lance_core::deepsize::DeepSizeOf;
use lance_index::scalar::btree::{BTREE_LOOKUP_NAME, BTREE_ROW_ADDR_DOMAIN_VERSION};
use lance_index::scalar::lance_format::LanceIndexStore;
use lance_index::scalar::{IndexReader, IndexStore};
use lance_table::format::IndexMetadata;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::direct::{read_whole, search_entries};
use super::snapshot::Snapshot;
use super::uncommitted::local_path;
use crate::base::{AddressSet, Ids, Result, detached, with_schema};

const PAGES_FILE: &str = "page_data.lance";

/// The entries in one read, and the reads in flight, which together bound the memory of a search.
const ENTRIES_PER_READ: u64 = 64 << 10;
const READS_AT_ONCE: usize = 8;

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
        snapshot: &Snapshot,
        segment: &IndexMetadata,
    ) -> Result<Option<Arc<Self>>> {
        let dataset = &snapshot.dataset;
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
        let pages = match direct_path(snapshot, segment, BTREE_LOOKUP_NAME) {
            Some(path) => read_whole(path, Schema::from(file.schema()), columns).await?,
            None => None,
        };
        let pages = match pages {
            Some(pages) => pages,
            None => file.read_range(0..file.num_rows(), Some(&columns)).await?,
        };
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
    let store = LanceIndexStore::from_dataset_for_existing(&snapshot.dataset, segment).await?;
    let (path, table) = (
        direct_path(snapshot, segment, PAGES_FILE),
        PageTable::of(snapshot, segment),
    );
    let early = OptionFuture::from(path.is_none().then(|| store.open_index_file(PAGES_FILE)));
    let (table, file) = join(table, early).await;
    let Some(table) = table?.filter(|table| table.least().data_type() == values.data_type()) else {
        return Ok(None);
    };
    let pages = table.pages_for(values)?;
    if let Some(path) = path
        && let Some(found) = search_entries(path, table.page_rows, &pages, values).await?
    {
        return Ok(Some(found));
    }
    let file = PageFile {
        file: match file {
            Some(file) => file?,
            None => store.open_index_file(PAGES_FILE).await?,
        },
        segment: segment.uuid,
        page_rows: table.page_rows,
        cache: snapshot.location.index_pages.clone(),
    };
    let reads = pages.chunks(ENTRIES_PER_READ.div_ceil(table.page_rows) as usize);
    let reads: Vec<_> = reads.map(<[_]>::to_vec).collect();
    let reads = stream::iter(reads).map(move |pages| {
        let search = file.clone().search(pages, Arc::clone(values));
        AbortOnDropHandle::new(tokio::spawn(search))
    });
    let mut reads = reads.buffer_unordered(READS_AT_ONCE);
    let mut found = AddressSet::default();
    while let Some(more) = reads.try_next().await? {
        found.add(&more?);
    }
    Ok(Some(found))
}

/// Where a file of the `segment` lies, if it may be read directly.
fn direct_path(snapshot: &Snapshot, segment: &IndexMetadata, name: &str) -> Option<PathBuf> {
    let folder = snapshot
        .dataset
        .indices_dir()
        .join(segment.uuid.to_string());
    (snapshot.reads_directly && segment.base_id.is_none()).then(|| local_path(&folder.join(name)))
}

/// The entries of a segment, as Lance reads them.
#[derive(Clone)]
struct PageFile {
    file: Arc<dyn IndexReader>,
    segment: Uuid,
    page_rows: u64,
    cache: LanceCache,
}

#[derive(DeepSizeOf)]
struct PageEntries(RecordBatch);

struct PageKey(Uuid, u64);

impl CacheKey for PageKey {
    type ValueType = PageEntries;

    fn key(&self) -> Cow<'_, str> {
        format!("{}/{}", self.0, self.1).into()
    }

    fn type_name() -> &'static str {
        "lance-merge PageEntries"
    }
}

impl PageFile {
    async fn search(self, pages: Vec<(u64, Range<usize>)>, values: ArrayRef) -> Result<AddressSet> {
        let (mut found, mut unread) = (AddressSet::default(), Vec::new());
        let mut search = |PageEntries(entries): &PageEntries, own: Range<usize>| {
            for value in own {
                let equal = eq(entries.column(0), &Scalar::new(values.slice(value, 1)))?;
                found.insert_all(&Ids::of(&filter(entries.column(1), &equal)?));
            }
            Result::<_>::Ok(())
        };
        for (number, own) in pages {
            match self
                .cache
                .get_with_key(&PageKey(self.segment, number))
                .await
            {
                Some(entries) => search(&entries, own)?,
                None => unread.push((number, own)),
            }
        }
        let numbers: Vec<_> = unread.iter().map(|(number, _)| *number).collect();
        let read = self.file.read_record_batches(&numbers, self.page_rows);
        for (entries, (number, own)) in read.await?.into_iter().zip(unread) {
            let columns = entries.columns().iter().map(detached).collect();
            let entries = PageEntries(with_schema(entries.schema(), columns, entries.num_rows())?);
            search(&entries, own)?;
            let key = PageKey(self.segment, number);
            self.cache.insert_with_key(&key, Arc::new(entries)).await;
        }
        Ok(found)
    }
}
