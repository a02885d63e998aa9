//! Finds out how large some rows' values are, without reading them.
//!
//! A page with any value of 256 bytes or more has its rows one after the other, and a list of where
//! each starts. If one is over 32 KiB, all are compressed, and each then starts with its full size.

use std::collections::HashMap;
use std::ops::Range;

use futures::{StreamExt, stream};
use lance_encoding::decoder::{PageEncoding, PageInfo};
use lance_encoding::format::metadata::compressive_encoding::Compression;
use lance_encoding::format::metadata::full_zip_layout::Details;
use lance_encoding::format::metadata::page_layout::Layout;
use lance_io::scheduler::{FileScheduler, ScanScheduler, SchedulerConfig};
use lance_table::format::DataFile;

use super::direct::little_endian;
use super::joined_reads::columns_of;
use super::large_entries::{DictionaryPage, large_constant};
use super::snapshot::Snapshot;
use crate::base::{Result, bail, catching};

/// Up to this size, the average row of a page that is not compressed stands for all.
const USUAL_PAGE_BYTES: u64 = 16 << 20;

/// The low half of a size, which Zstandard and LZ4 both put first.
const SIZE_BYTES: u64 = 4;

const PAGES_AT_ONCE: usize = 8;
const DICTIONARIES_AT_ONCE: usize = 2;
const BYTES_IN_FLIGHT: u64 = 4 << 20;

/// Where some columns of a fragment may hold large values.
#[derive(Default)]
pub(crate) struct LargeValues {
    pages: Vec<(DataFile, Vec<LargePage>)>,
    /// By row, the bytes of its large values that other rows may have too.
    shared: HashMap<u64, u64>,
}

struct LargePage {
    rows: Range<u64>,
    values: Range<u64>,
    starts: Range<u64>,
    /// Where in a row its full size lies, if it has one.
    size_at: Option<u64>,
    is_compressed: bool,
}

impl Snapshot {
    /// A file that cannot be read has none. The read of its rows reports that.
    pub(crate) async fn large_values(&self, fragment: u32, columns: &[usize]) -> LargeValues {
        let found = catching(async {
            let (fragment, ids) = (self.open_fragment(fragment)?, self.field_ids(columns));
            let mut found = LargeValues::default();
            for file in &fragment.metadata().files {
                let columns = columns_of(file, &ids);
                if columns.is_empty() || file.base_id.is_some() {
                    continue;
                }
                let metadata = fragment
                    .get_file_metadata(&self.open_file(file).await?)
                    .await?;
                let (mut pages, mut dictionaries) = (Vec::new(), Vec::new());
                for column in columns
                    .iter()
                    .filter_map(|own| metadata.column_infos.get(*own))
                {
                    let mut end = 0;
                    for page in column.page_infos.iter() {
                        end += page.num_rows;
                        let rows = end - page.num_rows..end;
                        pages.extend(LargePage::of(page, rows.clone()));
                        if let Some(size) = large_constant(page) {
                            found.share(rows.clone().map(|row| (row, size)));
                        }
                        dictionaries.extend(DictionaryPage::of(column.index, page, rows));
                    }
                }
                found.pages.push((file.clone(), pages));
                let reads = dictionaries.into_iter().map(|page| async move {
                    let file = self.open_file(file).await?;
                    Result::<_>::Ok(page.large_rows(&file).await)
                });
                let mut reads =
                    stream::iter(reads.collect::<Vec<_>>()).buffered(DICTIONARIES_AT_ONCE);
                while let Some(rows) = reads.next().await {
                    found.share(rows?);
                }
            }
            found.pages.retain(|(_, pages)| !pages.is_empty());
            Ok(found)
        });
        found.await.unwrap_or_default()
    }

    async fn open_file(&self, file: &DataFile) -> Result<FileScheduler> {
        let store = self.dataset.object_store(None).await?;
        let scheduler = ScanScheduler::new(store, SchedulerConfig::new(BYTES_IN_FLIGHT));
        let path = self.dataset.data_dir().join(file.path.as_str());
        Ok(scheduler.open_file(&path, &file.file_size_bytes).await?)
    }
}

impl LargeValues {
    fn share(&mut self, rows: impl IntoIterator<Item = (u64, u64)>) {
        for (row, size) in rows {
            *self.shared.entry(row).or_default() += size;
        }
    }

    /// Whether only a look at each row tells its size.
    pub(crate) fn are_uneven(&self) -> bool {
        let mut pages = self.pages.iter().flat_map(|(_, pages)| pages);
        !self.shared.is_empty() || pages.any(LargePage::is_uneven)
    }

    /// About the bytes that each row at the ascending, distinct `offsets` has in these pages.
    pub(crate) async fn sizes(&self, table: &Snapshot, offsets: &[u64]) -> Vec<u64> {
        let shared = offsets
            .iter()
            .map(|row| self.shared.get(row).map_or(0, |size| *size));
        let mut sizes: Vec<_> = shared.collect();
        for (file, pages) in &self.pages {
            let reads = pages.iter().filter_map(|page| {
                let [first, end] = [page.rows.start, page.rows.end]
                    .map(|row| offsets.partition_point(|offset| *offset < row));
                let read =
                    async move { (first, page.sizes(table, file, &offsets[first..end]).await) };
                (first < end).then_some(read)
            });
            let mut reads = stream::iter(reads.collect::<Vec<_>>()).buffered(PAGES_AT_ONCE);
            while let Some((first, more)) = reads.next().await {
                for (size, more) in sizes[first..].iter_mut().zip(more) {
                    *size = size.saturating_add(more);
                }
            }
        }
        sizes
    }
}

impl LargePage {
    fn of(page: &PageInfo, rows: Range<u64>) -> Option<Self> {
        let PageEncoding::Structural(layout) = &page.encoding else {
            return None;
        };
        let Layout::FullZipLayout(layout) = layout.layout.as_ref()? else {
            return None;
        };
        let (Details::BitsPerOffset(length_bits), &[values, starts]) =
            (layout.details.as_ref()?, &*page.buffer_offsets_and_sizes)
        else {
            return None;
        };
        let codec = layout.value_compression.as_ref()?.compression.as_ref()?;
        let is_compressed = matches!(codec, Compression::General(_));
        // A row has a word for its NULLs if there are any, and then its stored length.
        let size_at = u64::from(layout.bits_def.div_ceil(8) + length_bits / 8);
        let range = |(start, bytes): (u64, u64)| Some(start..start.checked_add(bytes)?);
        Some(Self {
            rows,
            values: range(values)?,
            starts: range(starts)?,
            size_at: (is_compressed && layout.bits_rep == 0).then_some(size_at),
            is_compressed,
        })
    }

    fn is_uneven(&self) -> bool {
        self.is_compressed || self.values.end - self.values.start > USUAL_PAGE_BYTES
    }

    /// If they cannot be read, the rows count as average ones, and their own read reports the fault.
    async fn sizes(&self, table: &Snapshot, file: &DataFile, offsets: &[u64]) -> Vec<u64> {
        let read = async {
            self.read_sizes(&table.open_file(file).await?, offsets)
                .await
        };
        if self.is_uneven()
            && let Ok(sizes) = catching(read).await
        {
            return sizes;
        }
        let average = (self.values.end - self.values.start) / (self.rows.end - self.rows.start);
        vec![average; offsets.len()]
    }

    async fn read_sizes(&self, file: &FileScheduler, offsets: &[u64]) -> Result<Vec<u64>> {
        let width = (self.starts.end - self.starts.start) / (self.rows.end - self.rows.start + 1);
        let place = |offset: u64| self.starts.start + (offset - self.rows.start) * width;
        let runs = offsets.chunk_by(|a, b| a + 1 == *b);
        let runs = runs.map(|run| place(run[0])..place(run[run.len() - 1] + 2));
        let mut rows = Vec::with_capacity(offsets.len());
        for starts in file.submit_request(runs.collect(), 0).await? {
            let starts = starts.chunks_exact(width as usize).map(little_endian);
            let starts: Vec<_> = starts
                .map(|own| own.saturating_add(self.values.start))
                .collect();
            rows.extend(starts.windows(2).map(|ends| ends[0]..ends[1]));
        }
        let ends = rows.iter().flat_map(|row| [row.start, row.end]);
        if !ends.chain([self.values.end]).is_sorted() {
            bail!(Storage, "the rows of a page do not follow each other");
        }
        let mut sizes: Vec<_> = rows.iter().map(|row| row.end - row.start).collect();
        let Some(at) = self.size_at else {
            return Ok(sizes);
        };
        let heads = rows
            .iter()
            .map(|row| row.start + at..row.start + at + SIZE_BYTES);
        let heads = heads
            .zip(&mut sizes)
            .filter(|(_, stored)| **stored >= at + SIZE_BYTES);
        let (heads, unpacked): (Vec<_>, Vec<_>) = heads.unzip();
        for (size, head) in unpacked
            .into_iter()
            .zip(file.submit_request(heads, 0).await?)
        {
            *size = little_endian(&head).max(*size);
        }
        Ok(sizes)
    }
}
