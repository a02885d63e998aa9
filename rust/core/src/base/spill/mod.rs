//! Temp files for batches that do not fit in memory. They are read and written off Tokio's workers.

mod in_memory;
mod sorted;
mod sorter;

use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use arrow::array::RecordBatch;
use arrow::buffer::{Buffer, MutableBuffer};
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use positioned_io::{RandomAccessFile, ReadAt};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

pub(crate) use self::sorted::{ALL_KEYS, Cursor, Sortable, Sorted};
pub(crate) use self::sorter::{Sorter, sort};
use super::batch::batch_bytes;
use super::counts::Counter;
use super::error::{Error, Result, error};
use super::lock;
use super::streams::BatchStream;
use super::tasks::off_worker;

/// A folder to spill in, and the count of what was written there.
#[derive(Clone, Debug)]
pub(crate) struct SpillSpace {
    folder: Arc<PathBuf>,
    pub(crate) bytes_written: Counter,
    /// Writing a sorted run takes long, so each write looks for a cancel.
    stop: CancellationToken,
}

impl SpillSpace {
    pub(crate) fn new(folder: PathBuf, stop: CancellationToken) -> Self {
        Self {
            folder: Arc::new(folder),
            bytes_written: Counter::default(),
            stop,
        }
    }

    pub(crate) fn file(&self) -> Arc<SpillFile> {
        Arc::new(SpillFile {
            space: self.clone(),
            file: OnceLock::new(),
            length: Mutex::new(0),
        })
    }
}

/// Where a batch lies in its [`SpillFile`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    offset: u64,
    bytes: usize,
}

/// A file of batches, created on the first write. It has no name, so no other user can open it,
/// and it vanishes with the process. Any number of reads can run at once, beside one write.
#[derive(Debug)]
pub(crate) struct SpillFile {
    space: SpillSpace,
    file: OnceLock<std::io::Result<RandomAccessFile>>,
    length: Mutex<u64>,
}

impl SpillFile {
    /// The write starts at once, before its result is waited for.
    pub(crate) fn write(
        self: &Arc<Self>,
        batch: RecordBatch,
    ) -> BoxFuture<'static, Result<Extent>> {
        let this = Arc::clone(self);
        let write = tokio::task::spawn_blocking(move || this.write_blocking(&batch));
        write.map(|ended| ended?).boxed()
    }

    pub(crate) async fn read(self: &Arc<Self>, extent: Extent) -> Result<RecordBatch> {
        let this = Arc::clone(self);
        off_worker(move || this.read_blocking(extent)).await
    }

    /// The batches at `extents`, in that order.
    pub(crate) fn stream(self: Arc<Self>, extents: Vec<Extent>) -> BatchStream {
        let reads = stream::iter(extents).then(move |extent| {
            let this = Arc::clone(&self);
            async move { this.read(extent).await }
        });
        reads.boxed()
    }

    fn write_blocking(&self, batch: &RecordBatch) -> Result<Extent> {
        if self.space.stop.is_cancelled() {
            return Err(Error::cancelled());
        }
        let mut length = lock(&self.length);
        let mut output = BufWriter::new(positioned_io::Cursor::new_pos(self.open()?, *length));
        write_batch(batch, &mut output).map_err(|cause| match cause {
            ArrowError::IoError(_, cause) => self.failure(&cause),
            other => other.into(),
        })?;
        let end = output.get_ref().position();
        let offset = std::mem::replace(&mut *length, end);
        let bytes = (end - offset) as usize;
        self.space.bytes_written.add(bytes);
        Ok(Extent { offset, bytes })
    }

    fn read_blocking(&self, extent: Extent) -> Result<RecordBatch> {
        let mut bytes = MutableBuffer::from_len_zeroed(extent.bytes);
        let read = self.open()?.read_exact_at(extent.offset, &mut bytes);
        read.map_err(|cause| self.failure(&cause))?;
        decode_batch(bytes.into())
    }

    fn open(&self) -> Result<&RandomAccessFile> {
        let create =
            || tempfile::tempfile_in(&*self.space.folder).and_then(RandomAccessFile::try_new);
        let file = self.file.get_or_init(create).as_ref();
        file.map_err(|cause| self.failure(cause))
    }

    fn failure(&self, cause: &std::io::Error) -> Error {
        error!(
            ResourceLimit,
            "cannot spill to {}: {cause}; free some space, or set tempDirectory or a higher memoryLimit",
            self.space.folder.display()
        )
    }
}

/// Closing the file frees its blocks, which can take seconds.
impl Drop for SpillFile {
    fn drop(&mut self) {
        if let (Some(file), Ok(runtime)) = (self.file.take(), Handle::try_current()) {
            runtime.spawn_blocking(move || drop(file));
        }
    }
}

/// A batch as an Arrow IPC stream of its own.
pub(crate) fn encode_batch(batch: &RecordBatch) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(batch_bytes(batch) + 1024);
    write_batch(batch, &mut bytes)?;
    Ok(bytes)
}

fn write_batch(batch: &RecordBatch, output: impl Write) -> Result<(), ArrowError> {
    let mut writer = StreamWriter::try_new(output, batch.schema_ref())?;
    writer.write(batch)?;
    writer.into_inner()?.flush().map_err(ArrowError::from)
}

pub(crate) fn decode_batch(mut bytes: Buffer) -> Result<RecordBatch> {
    StreamDecoder::new()
        .decode(&mut bytes)?
        .ok_or_else(|| error!(Internal, "a stored batch is missing"))
}
