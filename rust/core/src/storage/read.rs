//! Reads a fragment's rows by position, regardless of deletions.

use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use arrow::datatypes::DataType;
use futures::StreamExt;
use lance::dataset::fragment::{FileFragment, FragReadConfig};
use lance_core::ROW_ID;
use lance_io::scheduler::{ScanScheduler, SchedulerConfig};
use lance_table::format::DataFile;

use super::damage::{data_file, unreadable};
use super::direct::read_directly;
use super::joined_reads::scheduler_for_all_rows;
use super::snapshot::{FragmentInfo, Snapshot};
use crate::base::{BatchStream, Error, Result, catching, error};

/// Local reads are so quick that more would only take memory.
const LOCAL_READ_AHEAD: usize = 4 << 20;

/// What to read of one fragment.
pub(crate) struct FragmentRead {
    pub(crate) fragment: u32,
    /// Offsets, in ascending order.
    pub(crate) ranges: Vec<Range<u64>>,
    /// Distinct columns, in ascending order.
    pub(crate) columns: Vec<usize>,
    /// Adds a last column with each row's stable id.
    pub(crate) row_ids: bool,
    pub(crate) batch_rows: usize,
    /// The most bytes to read ahead.
    pub(crate) buffer_bytes: usize,
    /// Text that it does not let through may come as NULL.
    pub(crate) sieve: Option<Arc<dyn Sieve>>,
}

/// Tells from their first bytes which texts are not worth decoding.
pub(crate) trait Sieve: Send + Sync {
    /// The positions of those that are. Each is given as its first eight bytes, the first lowest.
    fn select(&self, prefixes: &[u64]) -> Vec<u32>;
}

/// A deleted row may have NULL in a field that has since been made NOT NULL.
pub(super) fn allow_nulls(field: &mut lance::datatypes::Field) {
    field.nullable = true;
    // Arrow itself demands that a map's entries and keys are not nullable.
    let is_map = matches!(field.data_type(), DataType::Map(..));
    for child in &mut field.children {
        if is_map {
            child.children.iter_mut().skip(1).for_each(allow_nulls);
        } else {
            allow_nulls(child);
        }
    }
}

impl Snapshot {
    pub(super) fn open_fragment(&self, id: u32) -> Result<FileFragment> {
        let found = self.dataset.get_fragment(id as usize);
        found.ok_or_else(|| error!(Internal, "the table has no fragment {id}"))
    }

    /// The rows of a fragment, deleted or not.
    pub(crate) fn rows_in(&self, fragment: u32) -> Result<u64> {
        Ok(FragmentInfo(self.open_fragment(fragment)?.metadata()).rows())
    }

    /// Streams rows in their stored types, with every field nullable. A failure names the files.
    pub(crate) async fn read(&self, read: FragmentRead) -> Result<BatchStream> {
        let mut projection = self.project(&read.columns);
        projection.fields.iter_mut().for_each(allow_nulls);
        let fragment = self.open_fragment(read.fragment)?;
        let opened = catching(async {
            if self.reads_directly
                && let Some(batches) = read_directly(&fragment, &projection, &read).await?
            {
                return Ok(batches);
            }
            self.read_through_lance(&fragment, &projection, read).await
        });
        let opened = opened.await;
        let batches = opened.map_err(|failure| name_files(&fragment, &projection, failure))?;
        let batches = AssertUnwindSafe(batches).catch_unwind().map(move |batch| {
            let batch = batch.unwrap_or_else(|panic| Err(Error::panicked(panic.as_ref())));
            batch.map_err(|failure| name_files(&fragment, &projection, failure))
        });
        Ok(batches.boxed())
    }

    async fn read_through_lance(
        &self,
        fragment: &FileFragment,
        projection: &lance::datatypes::Schema,
        read: FragmentRead,
    ) -> Result<BatchStream> {
        let store = self.dataset.object_store(None).await?;
        let read_ahead = match store.is_local() {
            true => read.buffer_bytes.min(LOCAL_READ_AHEAD),
            false => read.buffer_bytes,
        };
        let config = SchedulerConfig::new(read_ahead as u64);
        let names = projection.fields.iter().map(|field| field.name.clone());
        let names: Vec<_> = names
            .chain(read.row_ids.then(|| ROW_ID.to_string()))
            .collect();
        let rows: u64 = read.ranges.iter().map(|rows| rows.end - rows.start).sum();
        let scheduler = if self.is_remote() && rows == FragmentInfo(fragment.metadata()).rows() {
            scheduler_for_all_rows(&store, fragment, &projection.field_ids(), config).await?
        } else {
            ScanScheduler::new(store, config)
        };
        let config = FragReadConfig::default()
            .with_ignore_deletions(true)
            .with_row_id(read.row_ids)
            .with_scan_scheduler(scheduler);
        let reader = fragment.open(projection, config).await?;
        let batches = reader
            .read_ranges(read.ranges.into(), read.batch_rows as u32)
            .await?;
        let batches = batches.buffered(1).map(move |batch| {
            // The reader owns the scheduler that serves the stream.
            let (_, batch) = (&reader, batch?);
            let fields = batch.schema_ref().fields().iter();
            if fields.map(|field| field.name()).eq(&names) {
                return Ok(batch);
            }
            let positions = names.iter().map(|name| batch.schema_ref().index_of(name));
            Ok(batch.project(&positions.collect::<Result<Vec<_>, _>>()?)?)
        });
        Ok(batches.boxed())
    }
}

/// Adds the names of the files that hold the `projection` to a failure to read it.
fn name_files(
    fragment: &FileFragment,
    projection: &lance::datatypes::Schema,
    failure: Error,
) -> Error {
    let (ids, files) = (projection.field_ids(), &fragment.metadata().files);
    let holds_one =
        |file: &&DataFile| ids.is_empty() || file.fields.iter().any(|id| ids.contains(id));
    let names: Vec<_> = files.iter().filter(holds_one).map(data_file).collect();
    unreadable(fragment.dataset(), &names, failure)
}
