//! Hands a scan to Java as an `ArrowArrayStream`, and moves schemas both ways.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{
    ArrayData, ArrayRef, MutableArrayData, RecordBatch, RecordBatchOptions, RecordBatchReader,
    make_array,
};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ffi::FFI_ArrowSchema;
use arrow::ffi_stream::FFI_ArrowArrayStream;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use base64::prelude::{BASE64_STANDARD, Engine};
use datafusion::execution::SendableRecordBatchStream;
use futures::StreamExt;
use lance_merge::{Error, ErrorKind, Result};
use tokio::runtime::Handle;

use crate::runtime::describe_panic;
use crate::secrets::Secrets;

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
    pub(crate) fn fill(
        self,
        stream: SendableRecordBatchStream,
        secrets: Arc<Secrets>,
    ) -> Result<()> {
        // Arrow panics on a NUL in a name. In the stream's callback that would end the process.
        for column in stream.schema().fields() {
            let exported = catch_unwind(|| FFI_ArrowSchema::try_from(column.as_ref()).is_ok());
            if !exported.unwrap_or(false) {
                let message = format!(
                    "the column {:?} cannot be passed to Java, as a name or a time zone in it has a NUL character; select the other columns",
                    column.name()
                );
                return Err(Error::new(ErrorKind::InvalidInput, message));
            }
        }
        let reader = BlockingReader {
            schema: stream.schema(),
            stream: Some(stream),
            runtime: Handle::current(),
            secrets,
        };
        // SAFETY: Java allocated the struct, and reads it only after this call has ended.
        unsafe {
            std::ptr::write_unaligned(
                self.0.get() as *mut FFI_ArrowArrayStream,
                FFI_ArrowArrayStream::new(Box::new(reader)),
            )
        };
        Ok(())
    }
}

/// Runs on Java's threads, through C callbacks out of which a panic would abort the process.
struct BlockingReader {
    schema: SchemaRef,
    stream: Option<SendableRecordBatchStream>,
    runtime: Handle,
    secrets: Arc<Secrets>,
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
        let aligned = |column: &ArrayRef| from_zero(&column.to_data()).map(make_array);
        let columns = batch.columns().iter().map(aligned);
        Ok(Some(RecordBatch::try_new_with_options(
            batch.schema(),
            columns.collect::<Result<_, _>>()?,
            &options,
        )?))
    }
}

/// Arrow Java ignores the offset of a sliced array.
fn from_zero(data: &ArrayData) -> Result<ArrayData, ArrowError> {
    if !has_full_dictionary(data) {
        let mut copy = MutableArrayData::new(vec![data], false, data.len());
        copy.extend(0, 0, data.len());
        return Ok(copy.freeze());
    }
    // Slices of dictionaries, and of the types that can hold one, have no offset of their own.
    let children = data.child_data().iter().map(from_zero);
    let children = children.collect::<Result<_, _>>()?;
    data.clone().into_builder().child_data(children).build()
}

/// Arrow panics when it copies a dictionary that has a value for each index of its type.
fn has_full_dictionary(data: &ArrayData) -> bool {
    let most_values = match data.data_type() {
        DataType::Dictionary(indices, _) => match **indices {
            DataType::Int8 => i8::MAX as usize,
            DataType::UInt8 => u8::MAX.into(),
            DataType::Int16 => i16::MAX as usize,
            DataType::UInt16 => u16::MAX.into(),
            _ => usize::MAX,
        },
        _ => usize::MAX,
    };
    let mut children = data.child_data().iter();
    children.any(|child| child.len() > most_values || has_full_dictionary(child))
}

impl Iterator for BlockingReader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let error = match catch_unwind(AssertUnwindSafe(|| self.read())) {
            Ok(Ok(batch)) => return batch.map(Ok),
            Ok(Err(error)) => error,
            Err(panic) => Error::new(ErrorKind::Internal, describe_panic(panic.as_ref())),
        };
        // The C interface passes only a text, and Arrow Java garbles one that is not ASCII.
        let described = self.secrets.describe(&error).to_string();
        let units = described
            .encode_utf16()
            .map(|unit| match u8::try_from(unit) {
                Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
                _ => format!("\\u{unit:04x}"),
            });
        Some(Err(ArrowError::ExternalError(
            units.collect::<String>().into(),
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
