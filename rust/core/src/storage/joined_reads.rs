//! Fetches a small column of a remote file in one request.
//!
//! Lance reads a page's table of chunks, waits for it, and then reads the chunks beside it. When all
//! of a page is wanted, the first of those reads can bring the second's bytes. This can go when Lance
//! joins them itself.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use lance::dataset::fragment::FileFragment;
use lance_io::scheduler::{ScanScheduler, SchedulerConfig};
use lance_table::format::DataFile;
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetRange, GetResult, GetResultPayload, ListResult, MultipartUpload,
    ObjectMeta, ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use tokio::sync::OnceCell;

use super::snapshot::file_bytes;
use crate::base::lock;

/// Beyond this, the transfer takes longer than the round trip that is saved.
const MOST_BYTES: u64 = 2 << 20;

/// Finding the pages reads the metadata of all columns, which Lance avoids in a wide file.
const MOST_FIELDS: usize = 64;

/// A scheduler for reading all rows of some fields of a `fragment`, which lies in a remote `store`.
pub(super) async fn scheduler_for_all_rows(
    store: &lance_io::object_store::ObjectStore,
    fragment: &FileFragment,
    field_ids: &[i32],
    config: SchedulerConfig,
) -> lance::Result<Arc<ScanScheduler>> {
    let (block, mut room) = (
        store.block_size() as u64,
        MOST_BYTES.min(config.io_buffer_size_bytes),
    );
    let joined = Arc::new(JoinedReads {
        inner: Arc::clone(&store.inner),
        spans: Mutex::default(),
    });
    let mut store = store.clone();
    store.inner = Arc::clone(&joined) as _;
    let scheduler = ScanScheduler::new(Arc::new(store), config);
    for file in &fragment.metadata().files {
        let (columns, size) = (columns_of(file, field_ids), file_bytes(file));
        // Lance reads a file of one block whole, and one under another base through another store.
        if columns.is_empty()
            || size <= block
            || file.base_id.is_some()
            || file.fields.len() > MOST_FIELDS
        {
            continue;
        }
        let path = fragment.dataset().data_dir().join(file.path.as_str());
        joined.add(&path, size - block..size);
        let opened = scheduler.open_file(&path, &file.file_size_bytes).await?;
        let metadata = fragment.get_file_metadata(&opened).await?;
        let buffers = columns
            .iter()
            .filter_map(|&column| metadata.column_infos.get(column))
            .flat_map(|column| column.page_infos.iter())
            .flat_map(|page| page.buffer_offsets_and_sizes.iter())
            .map(|&(start, bytes)| start.min(size)..start.saturating_add(bytes).min(size));
        for span in spans_of(buffers.collect(), block) {
            if let Some(left) = room.checked_sub(span.end - span.start) {
                room = left;
                joined.add(&path, span);
            }
        }
    }
    Ok(scheduler)
}

/// The positions, among a file's columns, of those that hold one of the fields.
pub(super) fn columns_of(file: &DataFile, field_ids: &[i32]) -> Vec<usize> {
    let columns = file.fields.iter().zip(file.column_indices.iter());
    columns
        .filter(|(id, _)| field_ids.contains(id))
        .filter_map(|(_, &column)| usize::try_from(column).ok())
        .collect()
}

/// Joins the ranges that are at most `gap` apart.
fn spans_of(mut ranges: Vec<Range<u64>>, gap: u64) -> Vec<Range<u64>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, span| {
        let is_near = next.start <= span.end + gap;
        if is_near {
            span.end = span.end.max(next.end);
        }
        is_near
    });
    ranges
}

/// Part of a file, which is fetched whole when any of it is first read.
#[derive(Debug)]
struct Span {
    path: Path,
    range: Range<u64>,
    fetched: OnceCell<(ObjectMeta, Bytes)>,
}

#[derive(Debug)]
struct JoinedReads {
    inner: Arc<dyn ObjectStore>,
    spans: Mutex<Vec<Arc<Span>>>,
}

impl JoinedReads {
    fn add(&self, path: &Path, range: Range<u64>) {
        lock(&self.spans).push(Arc::new(Span {
            path: path.clone(),
            range,
            fetched: OnceCell::new(),
        }));
    }

    /// A span that has all of `range`, and rather one that is here already.
    fn span_with(&self, path: &Path, range: &Range<u64>) -> Option<Arc<Span>> {
        let spans = lock(&self.spans);
        let covering = spans.iter().filter(|span| {
            span.path == *path && span.range.start <= range.start && range.end <= span.range.end
        });
        covering
            .max_by_key(|span| span.fetched.initialized())
            .cloned()
    }

    async fn fetch(&self, span: &Span) -> Result<(ObjectMeta, Bytes)> {
        let options = GetOptions {
            range: Some(span.range.clone().into()),
            ..GetOptions::default()
        };
        let answer = self.inner.get_opts(&span.path, options).await?;
        Ok((answer.meta.clone(), answer.bytes().await?))
    }
}

impl fmt::Display for JoinedReads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.inner, f)
    }
}

#[async_trait]
impl ObjectStore for JoinedReads {
    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        if let Some(GetRange::Bounded(range)) = options.range.clone()
            && let Some(span) = self.span_with(path, &range)
            // After a failure the store is asked directly, so that Lance's retries apply.
            && let Ok((meta, bytes)) = span.fetched.get_or_try_init(|| self.fetch(&span)).await
        {
            let offset = |position: u64| (position - span.range.start) as usize;
            // A file that was cut short is left to the store, which reports it.
            if let Some(part) = bytes.get(offset(range.start)..offset(range.end)) {
                // A copy, since Lance may cache the part, and would keep the whole span alive.
                let body = stream::iter([Ok(Bytes::copy_from_slice(part))]);
                return Ok(GetResult {
                    payload: GetResultPayload::Stream(body.boxed()),
                    meta: meta.clone(),
                    range,
                    attributes: Default::default(),
                    extensions: Default::default(),
                });
            }
        }
        self.inner.get_opts(path, options).await
    }

    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        self.inner.put_opts(path, payload, options).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.inner.put_multipart_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.inner.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.inner.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.inner.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.inner.copy_opts(from, to, options).await
    }
}
