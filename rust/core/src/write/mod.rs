//! The write stage: new data files, written in parallel and not yet part of the table.

mod columns;
mod files;
mod rows;

use std::sync::{Arc, Mutex};

use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};

pub(crate) use self::columns::{ColumnPatch, rewrite_columns};
pub(crate) use self::files::{NewFiles, local_path, sync_paths};
pub(crate) use self::rows::{RowWriter, SMALL_BYTES, SMALL_ROWS, Written};
use crate::align::to_stored;
use crate::batch::{BatchStream, detached};
use crate::call::{Call, lock};
use crate::error::{Error, Result};

/// Keeps the error of a stream that Lance consumes, since Lance may pass it on as text.
#[derive(Clone, Default)]
struct InputFailure(Arc<Mutex<Option<Error>>>);

impl InputFailure {
    /// Rows in their stored types. The stream fails when the call stops, which makes Lance remove
    /// what it has written.
    fn watch(&self, call: &Arc<Call>, input: BatchStream, schema: SchemaRef) -> BatchStream {
        let batches = stream::try_unfold(
            (Arc::clone(call), input.fuse()),
            move |(call, mut input)| {
                let schema = Arc::clone(&schema);
                async move {
                    let Some(batch) = call.unless_stopped(input.try_next()).await? else {
                        return Ok(None);
                    };
                    // Lance ends a page by the size of its arrays' buffers, and a slice has its parent's.
                    let columns: Vec<_> = batch.columns().iter().map(detached).collect();
                    Ok(Some((to_stored(&columns, &schema)?, (call, input))))
                }
            },
        );
        let failure = self.clone();
        batches
            .inspect_err(move |error: &Error| *lock(&failure.0) = Some(error.clone()))
            .boxed()
    }

    fn explain<T>(&self, outcome: lance::Result<T>) -> Result<T> {
        outcome.map_err(|cause| lock(&self.0).take().unwrap_or_else(|| cause.into()))
    }
}
