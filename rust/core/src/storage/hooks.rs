//! An object store whose every call passes through a test's hook.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use lance_io::object_store::WrappingObjectStore;
use object_store::list::PaginatedListStore;
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

use super::location::TableOptions;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Io {
    Read,
    Write,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verdict {
    Pass,
    Fail,
    /// The call takes effect, and reports a failure.
    FailAfterwards,
}

#[async_trait]
pub(crate) trait Hook: fmt::Debug + Send + Sync + 'static {
    async fn judge(&self, io: Io, path: &str) -> Verdict;
}

/// The URI and options under which all I/O of a local table, which would otherwise bypass the
/// store, meets `hook`.
pub(crate) fn hooked(folder: &std::path::Path, hook: Arc<dyn Hook>) -> (String, TableOptions) {
    let options = TableOptions::default().wrap_store(Arc::new(Wrapper(hook)));
    (format!("file-object-store://{}", folder.display()), options)
}

#[derive(Debug)]
struct Wrapper(Arc<dyn Hook>);

impl WrappingObjectStore for Wrapper {
    fn wrap(&self, _: &str, inner: Arc<dyn ObjectStore>) -> Arc<dyn ObjectStore> {
        Arc::new(Hooked {
            inner,
            hook: Arc::clone(&self.0),
        })
    }

    fn wrap_paginated(
        &self,
        _: &str,
        _: Arc<dyn PaginatedListStore>,
    ) -> Option<Arc<dyn PaginatedListStore>> {
        None
    }
}

#[derive(Clone, Debug)]
struct Hooked {
    inner: Arc<dyn ObjectStore>,
    hook: Arc<dyn Hook>,
}

impl Hooked {
    async fn judged<T>(
        &self,
        io: Io,
        path: Option<&Path>,
        call: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        match self.hook.judge(io, path.map_or("", Path::as_ref)).await {
            Verdict::Pass => return call.await,
            Verdict::FailAfterwards => drop(call.await),
            Verdict::Fail => {}
        }
        Err(object_store::Error::Generic {
            store: "hooked",
            source: "injected fault".into(),
        })
    }
}

impl fmt::Display for Hooked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("hooked")
    }
}

#[async_trait]
impl ObjectStore for Hooked {
    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        self.judged(
            Io::Write,
            Some(path),
            self.inner.put_opts(path, payload, options),
        )
        .await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.judged(
            Io::Write,
            Some(path),
            self.inner.put_multipart_opts(path, options),
        )
        .await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.judged(Io::Read, Some(path), self.inner.get_opts(path, options))
            .await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let this = self.clone();
        let allowed = paths.and_then(move |path| {
            let this = this.clone();
            async move {
                this.judged(Io::Delete, Some(&path), async { Ok(path.clone()) })
                    .await
            }
        });
        self.inner.delete_stream(allowed.boxed())
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (this, prefix) = (self.clone(), prefix.cloned());
        let listing = async move {
            this.judged(Io::Read, prefix.as_ref(), async {
                Ok(this.inner.list(prefix.as_ref()))
            })
            .await
        };
        stream::once(listing).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.judged(Io::Read, prefix, self.inner.list_with_delimiter(prefix))
            .await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.judged(Io::Write, Some(to), self.inner.copy_opts(from, to, options))
            .await
    }
}
