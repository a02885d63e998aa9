//! Where the pages of a new data file go.
//!
//! Lance's local writer copies every byte once more, and changes threads several times for the
//! smallest file. So we write a local file ourselves, and ask Lance only for the bytes of its footer.

use std::fs::File;
use std::io::{self, ErrorKind::NotFound, Write};
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use async_trait::async_trait;
use lance::Dataset;
use lance::datatypes::Schema;
use lance_encoding::buffer::LanceBuffer;
use lance_encoding::decoder::ColumnInfo;
use lance_file::version::ConcreteFileVersion;
use lance_file::versions::create_lazy_writer;
use lance_file::writer::FileWriter;
use lance_io::object_writer::WriteResult;
use lance_io::traits::Writer;
use tempfile::TempPath;
use tokio::io::AsyncWrite;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::base::{Error, Result, lock, off_worker};
use crate::storage::uncommitted::local_path;

/// The format starts each buffer, and the footer, at a multiple of this.
const ALIGNMENT: u64 = 64;

/// Less than this waits for more before it is written.
const BYTES_PER_WRITE: u64 = 256 << 10;

/// A file that is to be synced starts on its way to the disk whenever it has grown by this much.
const BYTES_PER_SYNC: u64 = 8 << 20;

/// A file that is dropped before it is finished leaves nothing behind.
pub(super) enum FileOutput {
    Local(LocalFile, ConcreteFileVersion),
    Store(Box<FileWriter>),
}

impl FileOutput {
    /// With `sync`, the caller is going to sync a local file when it is finished.
    pub(super) async fn create(dataset: &Dataset, name: &str, sync: bool) -> Result<Self> {
        let version = dataset.manifest.data_storage_format.lance_file_format();
        let (store, path) = (
            dataset.object_store(None).await?,
            dataset.data_dir().join(name),
        );
        if store.is_local() {
            let file = LocalFile {
                path: local_path(&path),
                next_sync: if sync { BYTES_PER_SYNC } else { u64::MAX },
                ..LocalFile::default()
            };
            return Ok(Self::Local(file, version));
        }
        let writer = create_lazy_writer(version, store.create(&path).await?, Default::default())?;
        Ok(Self::Store(Box::new(writer)))
    }

    pub(super) async fn bytes(&mut self) -> Result<u64> {
        match self {
            Self::Local(file, _) => Ok(file.end),
            Self::Store(writer) => Ok(writer.tell().await?),
        }
    }

    /// Returns where the buffer starts, and its size.
    pub(super) async fn append(&mut self, buffer: LanceBuffer) -> Result<(u64, u64)> {
        let file = match self {
            Self::Local(file, _) => file,
            Self::Store(writer) => return Ok(writer.write_external_buffer(&buffer).await?),
        };
        let padding = file.end.next_multiple_of(ALIGNMENT) - file.end;
        file.push(LanceBuffer::from(vec![0u8; padding as usize]));
        let extent = (file.end, buffer.len() as u64);
        file.push(buffer);
        if file.end - file.written >= BYTES_PER_WRITE {
            file.write().await?;
        }
        Ok(extent)
    }

    /// Adds the footer, and returns the size of the file.
    pub(super) async fn finish(
        mut self,
        schema: Schema,
        columns: &[Arc<ColumnInfo>],
        rows: u64,
    ) -> Result<u64> {
        self.append(LanceBuffer::empty()).await?;
        let add_footer = async |mut writer: FileWriter| {
            writer.initialize_with_external_columns(schema, columns, rows)?;
            Result::<_>::Ok(writer.finish().await?.size_bytes)
        };
        let (mut file, version) = match self {
            Self::Local(file, version) => (file, version),
            Self::Store(writer) => return add_footer(*writer).await,
        };
        let bytes = Arc::default();
        let footer = Box::new(FooterBytes(file.end as usize, Arc::clone(&bytes)));
        let size = add_footer(create_lazy_writer(version, footer, Default::default())?).await?;
        file.push(LanceBuffer::from(std::mem::take(&mut *lock(&bytes))));
        file.next_sync = u64::MAX;
        file.write().await?;
        file.end_sync().await?;
        if let Some((_, mut removal)) = file.open.take() {
            removal.disable_cleanup(true);
        }
        Ok(size)
    }
}

/// It has its final name from the start, which no version knows yet.
#[derive(Default)]
pub(super) struct LocalFile {
    path: PathBuf,
    /// Absent until the first write.
    open: Option<(Arc<File>, TempPath)>,
    waiting: Vec<LanceBuffer>,
    written: u64,
    end: u64,
    next_sync: u64,
    syncing: Option<JoinHandle<io::Result<()>>>,
}

impl LocalFile {
    fn push(&mut self, buffer: LanceBuffer) {
        self.end += buffer.len() as u64;
        self.waiting.push(buffer);
    }

    async fn write(&mut self) -> Result<()> {
        let (path, open) = (self.path.clone(), self.open.take());
        let buffers = std::mem::take(&mut self.waiting);
        let written = off_worker(move || {
            let open = open.map_or_else(|| create_new(path), Ok)?;
            let mut output = io::BufWriter::with_capacity(BYTES_PER_WRITE as usize, &*open.0);
            buffers
                .iter()
                .try_for_each(|bytes| output.write_all(bytes))?;
            output.into_inner().map_err(io::Error::from)?;
            Ok(open)
        });
        let open = written.await.map_err(|failure| self.failure(failure))?;
        let file = Arc::clone(&self.open.insert(open).0);
        self.written = self.end;
        if self.end >= self.next_sync && self.syncing.as_ref().is_none_or(JoinHandle::is_finished) {
            self.end_sync().await?;
            self.syncing = Some(spawn_blocking(move || file.sync_data()));
            self.next_sync = self.end + BYTES_PER_SYNC;
        }
        Ok(())
    }

    /// The system reports a failure to only one sync, so none may go unread.
    async fn end_sync(&mut self) -> Result<()> {
        match self.syncing.take() {
            Some(sync) => sync.await?.map_err(|cause| self.failure(cause.into())),
            None => Ok(()),
        }
    }

    fn failure(&self, cause: Error) -> Error {
        cause.during(format!("cannot write {}", self.path.display()))
    }
}

fn create_new(path: PathBuf) -> io::Result<(Arc<File>, TempPath)> {
    let file = match (File::create_new(&path), path.parent()) {
        (Err(cause), Some(folder)) if cause.kind() == NotFound => {
            std::fs::create_dir_all(folder).and_then(|()| File::create_new(&path))
        }
        (file, _) => file,
    };
    Ok((Arc::new(file?), TempPath::try_from_path(path)?))
}

/// Collects what Lance writes from this position of a file on.
struct FooterBytes(usize, Arc<Mutex<Vec<u8>>>);

impl AsyncWrite for FooterBytes {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(lock(&self.1).write(bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

#[async_trait]
impl Writer for FooterBytes {
    async fn tell(&mut self) -> lance::Result<usize> {
        Ok(self.0 + lock(&self.1).len())
    }

    async fn shutdown(&mut self) -> lance::Result<WriteResult> {
        let size = self.tell().await?;
        Ok(WriteResult { size, e_tag: None })
    }
}
