//! Finds the chunks that hold some rows of a column, in a file of version 2.1 or 2.2. All of it blocks.
//!
//! The file's footer leads to the column's pages. A page of small values has two buffers: a word for
//! each chunk, and the chunks, each of which decodes by itself.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::DataType;
use lance_encoding::buffer::LanceBuffer;
use lance_encoding::format::pb21::PageLayout;
use lance_file::format::MAGIC;
use lance_file::format::pbfile::ColumnMetadata;
use lance_file::format::pbfile::column_metadata::Page;
use lance_file::format::pbfile::encoding::Location;
use positioned_io::ReadAt;
use prost::{Message, Name};

use super::values::{EncodedChunk, EncodedRows, PageCodec};
use crate::base::{Result, bail, error};

const FOOTER_BYTES: u64 = 40;

const SMALL_READ: u64 = 64 << 10;

/// What a word can state, and so the most that a codec is asked to make room for.
const MOST_CHUNK_ROWS: u64 = 1 << 15;

/// One column of an open file.
pub(super) struct FlatColumn {
    file: OpenFile,
    kind: DataType,
    pages: Vec<ColumnPage>,
    /// The position of the page that was read last, and the row and the byte at which each of its
    /// chunks starts, and then its end.
    chunks: (usize, Vec<(u64, u64)>),
}

struct ColumnPage {
    rows: Range<u64>,
    stored: Page,
    /// Made when it is first needed. `None` for a page that cannot be read here.
    flat: OnceCell<Option<FlatPage>>,
}

struct FlatPage {
    words: Range<u64>,
    chunks: Range<u64>,
    codec: Arc<PageCodec>,
}

/// Protobuf's `Any`.
#[derive(Message)]
struct Envelope {
    #[prost(string, tag = 1)]
    kind: String,
    #[prost(bytes, tag = 2)]
    message: Vec<u8>,
}

#[derive(Clone, PartialEq)]
struct ChunkPlace {
    rows: Range<u64>,
    bytes: Range<u64>,
}

impl FlatColumn {
    /// Opens the `column` of the file at `path`, whose values are of this `kind`. `None` if the file has
    /// another version, or if anything is amiss.
    pub(super) fn open(path: &Path, column: u32, kind: DataType) -> Option<Self> {
        let file = File::open(path).ok()?;
        let bytes = file.metadata().ok()?.len();
        let file = OpenFile { file, bytes };
        let (mut pages, mut rows) = (Vec::new(), 0u64);
        for stored in file.column(column)?.pages {
            let start = rows;
            rows = rows.checked_add(stored.length)?;
            pages.push(ColumnPage {
                rows: start..rows,
                stored,
                flat: OnceCell::new(),
            });
        }
        Some(Self {
            file,
            kind,
            pages,
            chunks: (usize::MAX, Vec::new()),
        })
    }

    pub(super) fn rows(&self) -> u64 {
        self.pages.last().map_or(0, |page| page.rows.end)
    }

    /// Whether these rows exist, and lie in pages that can be read here.
    pub(super) fn is_flat_in(&self, rows: &Range<u64>) -> bool {
        let pages = self.pages[self.page_with(rows.start)..].iter();
        let mut pages = pages.take_while(|page| page.rows.start < rows.end);
        rows.start <= rows.end && rows.end <= self.rows() && pages.all(|page| page.flat().is_some())
    }

    fn page_with(&self, row: u64) -> usize {
        self.pages.partition_point(|page| page.rows.end <= row)
    }

    /// Reads the chunks of some ascending `ranges` of flat rows, neighbours in one go.
    pub(super) fn read(&mut self, ranges: &[Range<u64>]) -> Result<EncodedRows> {
        let mut wanted: Vec<(Arc<PageCodec>, ChunkPlace, Vec<Range<usize>>)> = Vec::new();
        for range in ranges {
            let mut row = range.start;
            while row < range.end {
                let (codec, place) = self.chunk_with(row)?;
                let (first, end) = (place.rows.start, range.end.min(place.rows.end));
                let rows = (row - first) as usize..(end - first) as usize;
                match wanted.last_mut() {
                    Some((_, last, more)) if *last == place => more.push(rows),
                    _ => wanted.push((Arc::clone(codec), place, vec![rows])),
                }
                row = end;
            }
        }
        let mut chunks = Vec::with_capacity(wanted.len());
        for run in wanted.chunk_by_mut(|a, b| a.1.bytes.end == b.1.bytes.start) {
            let start = run[0].1.bytes.start;
            let bytes = LanceBuffer::from(self.file.read(start..run[run.len() - 1].1.bytes.end)?);
            chunks.extend(run.iter_mut().map(|(codec, place, rows)| EncodedChunk {
                codec: Arc::clone(codec),
                bytes: bytes.slice_with_length(
                    (place.bytes.start - start) as usize,
                    (place.bytes.end - place.bytes.start) as usize,
                ),
                values: place.rows.end - place.rows.start,
                wanted: std::mem::take(rows),
            }));
        }
        let kind = self.kind.clone();
        Ok(EncodedRows { kind, chunks })
    }

    fn chunk_with(&mut self, row: u64) -> Result<(&Arc<PageCodec>, ChunkPlace)> {
        let position = self.page_with(row);
        let page = self.pages.get(position);
        let page = page.and_then(|page| Some((page.flat()?, &page.rows)));
        let (page, rows) = page.ok_or_else(|| error!(Internal, "row {row} is in no flat page"))?;
        if self.chunks.0 != position {
            let starts = page.starts(rows, &self.file.read(page.words.clone())?);
            let damaged = || error!(Storage, "the chunks of a page do not add up to it");
            self.chunks = (position, starts.ok_or_else(damaged)?);
        }
        let starts = &self.chunks.1;
        let next = starts.partition_point(|(first, _)| *first <= row);
        let (start, end) = (starts[next - 1], starts[next]);
        let (rows, bytes) = (start.0..end.0, start.1..end.1);
        Ok((&page.codec, ChunkPlace { rows, bytes }))
    }
}

impl ColumnPage {
    fn flat(&self) -> Option<&FlatPage> {
        self.flat
            .get_or_init(|| FlatPage::of(&self.stored))
            .as_ref()
    }
}

impl FlatPage {
    fn of(page: &Page) -> Option<Self> {
        let Location::Direct(encoding) = page.encoding.as_ref()?.location.as_ref()? else {
            return None;
        };
        let envelope = Envelope::decode(encoding.encoding.as_slice()).ok()?;
        let layout = Some(envelope).filter(|own| own.kind == PageLayout::type_url())?;
        let layout = PageLayout::decode(layout.message.as_slice()).ok()?;
        let range = |buffer: usize| {
            let start = *page.buffer_offsets.get(buffer)?;
            Some(start..start.checked_add(*page.buffer_sizes.get(buffer)?)?)
        };
        Some(Self {
            words: range(0)?,
            chunks: range(1)?,
            codec: Arc::new(PageCodec::of(&layout.into(), page.length)?),
        })
    }

    /// A word has the logarithm of its chunk's rows in the low four bits, and above them its size in
    /// eights, less one. The last chunk has the rows that are left, and may say zero instead.
    fn starts(&self, rows: &Range<u64>, words: &[u8]) -> Option<Vec<(u64, u64)>> {
        let mut end = (rows.start, self.chunks.start);
        let mut starts = vec![end];
        let after = |word: u64| {
            let (rows, bytes) = (1 << (word & 15), 8 * ((word >> 4) + 1));
            end = (end.0.saturating_add(rows), end.1.saturating_add(bytes));
            end
        };
        let (short, long) = (words.as_chunks().0.iter(), words.as_chunks().0.iter());
        match self.codec.word_bytes {
            2 => starts.extend(
                short
                    .map(|word| u16::from_le_bytes(*word).into())
                    .map(after),
            ),
            _ => starts.extend(long.map(|word| u32::from_le_bytes(*word).into()).map(after)),
        }
        let [.., (start, _), (stated, bytes)] = starts.as_mut_slice() else {
            return None;
        };
        let stated = std::mem::replace(stated, rows.end);
        let is_sound = stated == rows.end || stated == start.saturating_add(1) && stated < rows.end;
        let is_sound = is_sound && rows.end - *start <= MOST_CHUNK_ROWS;
        (is_sound && *bytes <= self.chunks.end).then_some(starts)
    }
}

/// A number of up to eight bytes.
pub(in crate::storage) fn little_endian(bytes: &[u8]) -> u64 {
    let from_the_top = bytes.iter().rev();
    from_the_top.fold(0, |number, byte| number << 8 | u64::from(*byte))
}

struct OpenFile {
    file: File,
    bytes: u64,
}

impl OpenFile {
    fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        if range.start > range.end || range.end > self.bytes {
            bail!(Storage, "a page lies beyond the end of the file");
        }
        let (mut file, count) = (&self.file, range.end - range.start);
        if count <= SMALL_READ {
            let mut bytes = vec![0; count as usize];
            file.read_exact_at(range.start, &mut bytes)?;
            return Ok(bytes);
        }
        // This takes a second call to the system, but does not clear the buffer first.
        let mut bytes = Vec::with_capacity(count as usize);
        file.seek(SeekFrom::Start(range.start))?;
        if file.take(count).read_to_end(&mut bytes)? as u64 != count {
            bail!(Storage, "a page lies beyond the end of the file");
        }
        Ok(bytes)
    }

    fn column(&self, column: u32) -> Option<ColumnMetadata> {
        let read = |start: u64, bytes: u64| self.read(start..start.checked_add(bytes)?).ok();
        let footer = read(self.bytes.checked_sub(FOOTER_BYTES)?, FOOTER_BYTES)?;
        let [table, columns, major, minor] =
            [8..16, 28..32, 32..34, 34..36].map(|field| little_endian(&footer[field]));
        let is_known = footer.ends_with(MAGIC) && matches!((major, minor), (2, 1 | 2));
        if !is_known || u64::from(column) >= columns {
            return None;
        }
        let entry = read(table.checked_add(16 * u64::from(column))?, 16)?;
        let message = read(little_endian(&entry[..8]), little_endian(&entry[8..]))?;
        ColumnMetadata::decode(message.as_slice()).ok()
    }
}
