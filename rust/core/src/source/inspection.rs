//! Reads the metadata of a source's files.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};

use super::format::{Format, Leaves, blocking};
use super::listing::Listed;
use crate::base::{Result, bail};

/// What a file declares.
pub(super) struct Inspected {
    pub(super) file: Arc<Listed>,
    pub(super) schema: SchemaRef,
    /// The rows of each section.
    pub(super) sections: Vec<usize>,
}

pub(super) async fn inspect<F: Format>(file: &Listed, nanos: &Arc<Leaves>) -> Result<F> {
    if file.size == 0 {
        bail!(Source, "cannot read {}: it is empty", file.name);
    }
    let (opened, nanos) = (file.open().await?, Arc::clone(nanos));
    blocking(&file.name, move || F::inspect(opened, &nanos)).await
}

/// Inspects all files. If one needs nanoseconds in a column, a second round gives them to all.
pub(super) async fn inspect_all<F: Format>(
    files: &[Arc<Listed>],
) -> Result<(Vec<Inspected>, Arc<Leaves>)> {
    let (mut inspected, nanos) = round::<F>(files, &Arc::default()).await?;
    let nanos = Arc::new(nanos);
    if !nanos.is_empty() {
        (inspected, _) = round::<F>(files, &nanos).await?;
    }
    Ok((inspected, nanos))
}

/// Also searches for the leaves that need nanoseconds, unless they are known.
async fn round<F: Format>(
    files: &[Arc<Listed>],
    nanos: &Arc<Leaves>,
) -> Result<(Vec<Inspected>, Leaves)> {
    let inspections = files.iter().map(|file| {
        let (file, nanos) = (Arc::clone(file), Arc::clone(nanos));
        async move {
            let format = inspect::<F>(&file, &nanos).await?;
            let (schema, sections) = (format.schema(), format.sections());
            let found = if nanos.is_empty() {
                blocking(&file.name, move || format.leaves_with_nanoseconds()).await?
            } else {
                Leaves::new()
            };
            Result::<_>::Ok((
                Inspected {
                    file,
                    schema,
                    sections,
                },
                found,
            ))
        }
    });
    let inspections = stream::iter(inspections.collect::<Vec<_>>()).buffered(16);
    let (inspected, found): (Vec<_>, Vec<_>) = inspections.boxed().try_collect().await?;
    Ok((inspected, found.into_iter().flatten().collect()))
}
