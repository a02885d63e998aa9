//! Hands a scan to Java as an `ArrowArrayStream`, and moves schemas both ways.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{
    ArrayRef, MutableArrayData, RecordBatch, RecordBatchOptions, RecordBatchReader, make_array,
};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ffi_stream::FFI_ArrowArrayStream;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use base64::prelude::{BASE64_STANDARD, Engine};
use datafusion::execution::SendableRecordBatchStream;
use futures::StreamExt;
use lance_merge::{Error, ErrorKind, Result};
use tokio::runtime::Handle;

use crate::logs::redact;
use crate::runtime::describe_panic;

pub(crate) fn encode_schema(schema: &Schema) -> Result<String> {
    Ok(BASE64_STANDARD.encode(StreamWriter::try_new(Vec::new(), schema)?.get_ref()))
}

pub(crate) fn decode_schema(text: &str) -> Result<SchemaRef> {
    let invalid = |cause: String| {
        Error::new(
            ErrorKind::InvalidInput,
            format!("the schema is not valid, or is nested too deeply: {cause}"),
        )
    };
    let bytes = BASE64_STANDARD
        .decode(text)
        .map_err(|cause| invalid(cause.to_string()))?;
    let read = catch_unwind(|| {
        StreamReader::try_new(bytes.as_slice(), None).map(|reader| reader.schema())
    });
    read.map_err(|panic| invalid(describe_panic(panic.as_ref())))?
        .map_err(|cause| invalid(cause.to_string()))
}

/// The address of an empty `ArrowArrayStream` that Java keeps alive until the call has ended.
#[derive(serde::Deserialize)]
pub(crate) struct StreamAddress(std::num::NonZeroUsize);

impl StreamAddress {
    pub(crate) fn fill(self, stream: SendableRecordBatchStream) {
        let reader = BlockingReader {
            schema: stream.schema(),
            stream: Some(stream),
            runtime: Handle::current(),
        };
        // SAFETY: Java allocated the struct, and reads it only after this call has ended.
        unsafe {
            std::ptr::write_unaligned(
                self.0.get() as *mut FFI_ArrowArrayStream,
                FFI_ArrowArrayStream::new(Box::new(reader)),
            )
        };
    }
}

/// Runs on Java's threads, through C callbacks out of which a panic would abort the process.
struct BlockingReader {
    schema: SchemaRef,
    stream: Option<SendableRecordBatchStream>,
    runtime: Handle,
}

impl BlockingReader {
    fn read(&mut self) -> Result<Option<RecordBatch>> {
        let Some(mut stream) = self.stream.take() else {
            return Ok(None);
        };
        // A worker has the stack that a deep filter needs.
        let (batch, stream) = self.runtime.block_on(
            self.runtime
                .spawn(async move { (stream.next().await, stream) }),
        )?;
        let Some(batch) = batch else { return Ok(None) };
        self.stream = Some(stream);
        let batch = batch?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(Some(RecordBatch::try_new_with_options(
            batch.schema(),
            batch.columns().iter().map(from_zero).collect(),
            &options,
        )?))
    }
}

/// Arrow Java ignores the offset of a sliced array.
fn from_zero(array: &ArrayRef) -> ArrayRef {
    let data = array.to_data();
    let mut copy = MutableArrayData::new(vec![&data], false, data.len());
    copy.extend(0, 0, data.len());
    make_array(copy.freeze())
}

impl Iterator for BlockingReader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let message = match catch_unwind(AssertUnwindSafe(|| self.read())) {
            Ok(Ok(batch)) => return batch.map(Ok),
            Ok(Err(error)) => error.to_string(),
            Err(panic) => describe_panic(panic.as_ref()),
        };
        Some(Err(ArrowError::ExternalError(
            redact(message).replace('\0', " ").into(),
        )))
    }
}

impl RecordBatchReader for BlockingReader {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }
}

impl Drop for BlockingReader {
    fn drop(&mut self) {
        let stream = self.stream.take();
        self.runtime.spawn(async move { drop(stream) });
    }
}
