//! A stream that is scanned once and never kept.

use std::sync::{Arc, Mutex};

use datafusion::common::stats::Precision;
use datafusion::execution::SendableRecordBatchStream;
use futures::StreamExt;

use super::open::checked;
use super::provider::FnProvider;
use crate::base::{error, lazily, lock};

pub(super) fn provider(stream: SendableRecordBatchStream) -> FnProvider {
    let schema = stream.schema();
    let unread = Arc::new(Mutex::new(Some(checked(stream, Arc::clone(&schema)))));
    FnProvider {
        name: "OneShotProvider",
        schema,
        partitions: 1,
        rows: Precision::Absent,
        bytes: Precision::Absent,
        uses_filters: false,
        read: Arc::new(move |_, request| {
            let stream = lock(&unread)
                .take()
                .ok_or_else(|| error!(Source, "a one-shot stream cannot be read twice"));
            lazily(std::future::ready(stream))
                .map(move |batch| Ok(batch?.project(&request.columns)?))
                .boxed()
        }),
    }
}
