//! What a file format provides, and how its blocking decoder is run.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::logical_expr::Expr;
use tokio::sync::Semaphore;

use super::file_kind::DataFormat;
use super::source_file::SourceFile;
use crate::base::{Error, ErrorKind, Result, cores, error};

pub(super) type AnyResult<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
pub(super) type Batches = Box<dyn Iterator<Item = AnyResult<RecordBatch>> + Send>;

/// A column's name, and the position of a scalar among those in the column.
pub(super) type Leaf = (String, usize);
pub(super) type Leaves = BTreeSet<Leaf>;

/// A decoder blocks on reads that need blocking threads of their own, so decoders must not take all.
static DECODERS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(2 * cores()));

/// A file format. Its methods block.
pub(super) trait Format: Sized + Send + Sync + 'static {
    const PROVIDER: &'static str;
    const FORMAT: DataFormat;
    const USES_FILTERS: bool;

    /// Reads a file's metadata. Timestamps whose unit is left open get nanoseconds if in `nanos`.
    fn inspect(file: SourceFile, nanos: &Leaves) -> AnyResult<Self>;

    /// Reads the timestamps whose unit is left open, to find those that need nanoseconds.
    fn leaves_with_nanoseconds(&self) -> AnyResult<Leaves> {
        Ok(Leaves::new())
    }

    fn schema(&self) -> SchemaRef;

    /// The rows of each section that can be read on its own.
    fn sections(&self) -> Vec<usize>;

    /// False for each section in which no row passes a `filter` on the `source`'s columns.
    fn may_pass(&self, _filter: &Expr, _source: &SchemaRef) -> Option<Vec<bool>> {
        None
    }

    /// Reads consecutive sections. `columns` ascend, and are the file's own.
    fn read(
        &self,
        sections: Vec<usize>,
        columns: Vec<usize>,
        batch_bytes: usize,
    ) -> AnyResult<Batches>;
}

pub(super) fn unreadable(name: &str, cause: &(dyn std::error::Error + 'static)) -> Error {
    error!(
        Source,
        "cannot read {name}: {}",
        Error::caused_by(ErrorKind::Source, cause)
    )
}

/// A decoder that panics on a damaged file fails like one that returns an error.
pub(super) async fn blocking<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> AnyResult<T> + Send + 'static,
) -> Result<T> {
    let permit = DECODERS.acquire().await;
    let outcome = tokio::task::spawn_blocking(move || {
        let _held = permit;
        work()
    })
    .await
    .map_err(|cause| unreadable(name, &cause))?;
    outcome.map_err(|cause| match cause.downcast_ref::<Error>() {
        Some(refusal) if refusal.kind() == ErrorKind::InvalidInput => refusal.clone().during(name),
        _ => unreadable(name, cause.as_ref()),
    })
}
