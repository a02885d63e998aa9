//! The store of a source's files. It is Lance's, so that they take the table's storage options.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use lance_io::object_store::ObjectStore;
use object_store::path::Path;

use super::errors::lance_error;
use crate::base::{Error, ErrorKind, Result};

/// A local file system or a bucket, to list and read files in.
#[derive(Clone)]
pub(crate) struct SourceStore(pub(super) Arc<ObjectStore>);

impl SourceStore {
    pub(crate) fn is_local(&self) -> bool {
        self.0.is_local()
    }

    pub(crate) async fn size(&self, path: &Path) -> Result<u64> {
        self.0.size(path).await.map_err(of_source)
    }

    /// The paths and sizes of the files under `folder`, at every depth.
    pub(crate) fn list<'a>(&'a self, folder: &'a Path) -> BoxStream<'a, Result<(Path, u64)>> {
        let files = self.0.read_dir_all(folder, None).map_err(of_source);
        files.map_ok(|file| (file.location, file.size)).boxed()
    }

    pub(crate) async fn open(&self, path: &Path, size: u64) -> Result<RangeReader> {
        // With a size, Lance reads a small local file through `object_store`, which refuses `a#1`.
        let reader = match self.is_local() {
            true => self.0.open(path).await,
            false => self.0.open_with_size(path, size as usize).await,
        };
        Ok(RangeReader(reader.map_err(of_source)?.into()))
    }
}

fn of_source(cause: lance::Error) -> Error {
    lance_error(ErrorKind::Source, &cause)
}

/// An open file of a [`SourceStore`].
#[derive(Clone)]
pub(crate) struct RangeReader(Arc<dyn lance_io::traits::Reader>);

impl RangeReader {
    pub(crate) async fn read(&self, range: Range<usize>) -> Result<Bytes> {
        let read = self.0.get_range(range).await;
        read.map_err(|cause| of_source(cause.into()))
    }
}
