//! Finds the rows that share a large value, as their page's constant or through its dictionary.
//!
//! Lance stores a value that repeats only once, and gives each row a copy. Asked for a dictionary
//! array, it makes no copies.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::compute::kernels::length::length;
use arrow::datatypes::{DataType, Field, Int32Type, Int64Type, Schema};
use futures::TryStreamExt;
use lance_core::cache::LanceCache;
use lance_encoding::decoder::{FilterExpression, PageEncoding, PageInfo};
use lance_encoding::format::metadata::compressive_encoding::Compression;
use lance_encoding::format::metadata::page_layout::Layout;
use lance_file::reader::{FileReader, FileReaderOptions, ReaderProjection};
use lance_io::ReadBatchParams;
use lance_io::scheduler::FileScheduler;

use super::direct::little_endian;
use crate::base::{Result, catching};

/// LZ4 cannot unpack less than this into a mebibyte.
const LEAST_STORED_BYTES: u64 = 4 << 10;

/// A dictionary under this size, whose average entry is under the next, is an ordinary one.
const USUAL_BYTES: u64 = 1 << 20;
const USUAL_ENTRY_BYTES: u64 = 256;

/// The rows with smaller values are not listed.
const LARGE_ENTRY_BYTES: i64 = 4 << 10;

/// The size of the value that all rows of a page have, if it is a large one.
pub(super) fn large_constant(page: &PageInfo) -> Option<u64> {
    let PageEncoding::Structural(layout) = &page.encoding else {
        return None;
    };
    let Layout::ConstantLayout(layout) = layout.layout.as_ref()? else {
        return None;
    };
    // With more buffers it has NULLs, and may have hardly anything else.
    let &[(_, bytes)] = &*page.buffer_offsets_and_sizes else {
        return None;
    };
    (layout.inline_value.is_none() && bytes >= LARGE_ENTRY_BYTES as u64).then_some(bytes)
}

/// A page, outside any list, whose dictionary may hold a large value.
pub(super) struct DictionaryPage {
    column: u32,
    rows: Range<u64>,
    /// The structs above the column.
    depth: usize,
    stored: Range<u64>,
    entries: u64,
    is_compressed: bool,
}

impl DictionaryPage {
    pub(super) fn of(column: u32, page: &PageInfo, rows: Range<u64>) -> Option<Self> {
        let PageEncoding::Structural(layout) = &page.encoding else {
            return None;
        };
        let (Layout::MiniBlockLayout(layout), &[_, _, (start, bytes)]) =
            (layout.layout.as_ref()?, &*page.buffer_offsets_and_sizes)
        else {
            return None;
        };
        let codec = layout.dictionary.as_ref()?.compression.as_ref()?;
        (bytes >= LEAST_STORED_BYTES && layout.rep_compression.is_none()).then_some(Self {
            column,
            rows,
            depth: layout.layers.len().saturating_sub(1),
            stored: start..start.checked_add(bytes)?,
            entries: layout.num_dictionary_items,
            is_compressed: matches!(codec, Compression::General(_)),
        })
    }

    /// Each row with a large value, and its size. A page that cannot be read has none.
    pub(super) async fn large_rows(&self, file: &FileScheduler) -> Vec<(u64, u64)> {
        let usual = USUAL_BYTES.min(USUAL_ENTRY_BYTES.saturating_mul(self.entries));
        if self.full_size(file).await.is_ok_and(|size| size >= usual) {
            for values in [DataType::Binary, DataType::LargeBinary] {
                if let Ok(rows) = catching(self.read(file, values)).await {
                    return rows;
                }
            }
        }
        Vec::new()
    }

    async fn full_size(&self, file: &FileScheduler) -> Result<u64> {
        let Range { start, end } = self.stored;
        Ok(match self.is_compressed {
            true => little_endian(&file.submit_single(start..start + 4, 0).await?),
            false => end - start,
        })
    }

    async fn read(&self, file: &FileScheduler, values: DataType) -> Result<Vec<(u64, u64)>> {
        let leaf = Field::new_dictionary("leaf", DataType::Int32, values, true);
        let field = (0..self.depth).fold(leaf, |child, _| {
            Field::new_struct("parent", vec![child], true)
        });
        let projection = ReaderProjection {
            schema: Arc::new((&Schema::new(vec![field])).try_into()?),
            column_indices: vec![self.column],
        };
        let (cache, options) = (LanceCache::no_cache(), FileReaderOptions::default());
        let reader = FileReader::try_open(file.clone(), None, Arc::default(), &cache, options);
        let reader = reader.await?;
        let rows = ReadBatchParams::Range(self.rows.start as usize..self.rows.end as usize);
        let (all, count) = (
            FilterExpression::no_filter(),
            self.rows.end - self.rows.start,
        );
        let batches = reader.read_stream_projected(rows, count as u32, 1, projection, all);
        let (mut batches, mut first, mut found) = (batches.await?, self.rows.start, Vec::new());
        while let Some(batch) = batches.try_next().await? {
            let leaf = (0..self.depth).fold(batch.column(0), |own: &ArrayRef, _| {
                own.as_struct().column(0)
            });
            let leaf = leaf.as_dictionary::<Int32Type>();
            let sizes = cast(&length(leaf.values())?, &DataType::Int64)?;
            let sizes = sizes.as_primitive::<Int64Type>();
            let rows = (first..).zip(leaf.keys_iter());
            found.extend(rows.filter_map(|(row, key)| {
                let size = sizes.value(key?);
                (size >= LARGE_ENTRY_BYTES).then_some((row, size as u64))
            }));
            first += leaf.len() as u64;
        }
        Ok(found)
    }
}
