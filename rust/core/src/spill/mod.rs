//! Temp files for batches that do not fit in memory.

mod sorter;

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::buffer::{Buffer, MutableBuffer};
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use tokio_util::sync::CancellationToken;

pub(crate) use self::sorter::{Sorted, Sorter};
use crate::call::{Counter, lock};
use crate::error::{Error, Result, error};

/// A folder to spill in, and the count of what was written there.
#[derive(Clone, Debug)]
pub(crate) struct SpillSpace {
    folder: Arc<PathBuf>,
    written: Arc<Counter>,
    /// Writing a sorted run takes long and never waits, so each write looks for a cancel.
    stop: CancellationToken,
}

impl SpillSpace {
    pub(crate) fn new(folder: PathBuf, stop: CancellationToken) -> Self {
        Self {
            folder: Arc::new(folder),
            written: Arc::default(),
            stop,
        }
    }

    pub(crate) fn bytes_written(&self) -> u64 {
        self.written.get()
    }

    pub(crate) fn count(&self, bytes: usize) {
        self.written.add(bytes);
    }

    pub(crate) fn file(&self) -> SpillFile {
        SpillFile {
            space: self.clone(),
            file: Mutex::new(None),
        }
    }
}

/// Where a batch lies in its [`SpillFile`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    offset: u64,
    pub(crate) bytes: usize,
}

/// A file of batches, created on the first write. It has no name, so no other user can open it,
/// and it vanishes with the process.
#[derive(Debug)]
pub(crate) struct SpillFile {
    space: SpillSpace,
    file: Mutex<Option<File>>,
}

impl SpillFile {
    pub(crate) fn write(&self, batch: &RecordBatch) -> Result<Extent> {
        if self.space.stop.is_cancelled() {
            return Err(Error::cancelled());
        }
        let bytes = encode(batch)?;
        let offset = self.with_file(|file| {
            let offset = file.seek(SeekFrom::End(0))?;
            file.write_all(&bytes).map(|()| offset)
        })?;
        self.space.count(bytes.len());
        Ok(Extent {
            offset,
            bytes: bytes.len(),
        })
    }

    pub(crate) fn read(&self, extent: Extent) -> Result<RecordBatch> {
        let mut bytes = MutableBuffer::from_len_zeroed(extent.bytes);
        self.with_file(|file| {
            file.seek(SeekFrom::Start(extent.offset))?;
            file.read_exact(&mut bytes)
        })?;
        decode(bytes.into())
    }

    fn with_file<T>(&self, work: impl FnOnce(&mut File) -> std::io::Result<T>) -> Result<T> {
        let mut slot = lock(&self.file);
        let file = match slot.take() {
            Some(file) => file,
            None => {
                tempfile::tempfile_in(&*self.space.folder).map_err(|cause| self.failure(&cause))?
            }
        };
        work(slot.insert(file)).map_err(|cause| self.failure(&cause))
    }

    fn failure(&self, cause: &std::io::Error) -> Error {
        error!(
            ResourceLimit,
            "cannot spill to {}: {cause}; free some space, or set tempDirectory or a higher memoryLimit",
            self.space.folder.display()
        )
    }
}

/// A batch as an Arrow IPC stream of its own.
pub(crate) fn encode(batch: &RecordBatch) -> Result<Vec<u8>> {
    let capacity = crate::batch::batch_bytes(batch) + 1024;
    let mut writer = StreamWriter::try_new(Vec::with_capacity(capacity), batch.schema_ref())?;
    writer.write(batch)?;
    Ok(writer.into_inner()?)
}

pub(crate) fn decode(mut bytes: Buffer) -> Result<RecordBatch> {
    StreamDecoder::new()
        .decode(&mut bytes)?
        .ok_or_else(|| error!(Internal, "a stored batch is missing"))
}
