//! Imports Arrow data from the C data interface.
//!
//! arrow-rs has an importer, but it takes over the structs, would release them on any thread at
//! any time, and trusts what Arrow Java gets wrong: alignment, and the buffers of empty vectors.
//! This one only reads the structs, and validates what it builds from them.

use std::panic::AssertUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use arrow::array::{ArrayData, BufferSpec, RecordBatch, RecordBatchOptions, layout, make_array};
use arrow::buffer::Buffer;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow::util::bit_util::get_bit;
use lance_merge::bridge::relaxed;
use lance_merge::{Error, ErrorKind, Result};
use serde::Deserialize;

/// Far above the engine's own limit, and low enough for the stack of a Java thread.
const MAX_DEPTH: usize = 100;

/// Keeps Java from freeing its buffers. The channel disconnects when the last clone is dropped.
#[derive(Clone)]
pub(crate) struct BufferGuard(Arc<AssertUnwindSafe<Sender<()>>>);

impl BufferGuard {
    pub(crate) fn new(sender: Sender<()>) -> Self {
        Self(Arc::new(AssertUnwindSafe(sender)))
    }
}

pub(crate) enum Ownership {
    Borrow(BufferGuard),
    /// A reader may overwrite its buffers with the next batch.
    Copy,
}

/// The address of an `ArrowSchema` that Java keeps alive as the protocol demands.
#[derive(Deserialize)]
pub(crate) struct SchemaAddress(usize);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ExportedVector {
    schema: SchemaAddress,
    array: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ExportedBatch {
    rows: usize,
    columns: Vec<ExportedVector>,
}

fn malformed(what: &str) -> ArrowError {
    ArrowError::CDataInterface(what.to_string())
}

fn invalid(what: &str, cause: &ArrowError) -> Error {
    Error::new(
        ErrorKind::InvalidInput,
        format!("{what} is not valid Arrow data: {cause}"),
    )
}

impl SchemaAddress {
    fn import(&self) -> Result<FieldRef> {
        // SAFETY: Java passes the address of a live, exported schema.
        let schema = unsafe { (self.0 as *const FFI_ArrowSchema).as_ref() };
        let schema = schema.ok_or_else(|| invalid("a column", &malformed("it has no schema")))?;
        let name = format!(
            "the source's column '{}'",
            schema.name().unwrap_or_default()
        );
        let mut level = vec![schema];
        for _ in 0..MAX_DEPTH {
            level = level
                .iter()
                .flat_map(|schema| schema.children().chain(schema.dictionary()))
                .collect();
        }
        if !level.is_empty() {
            return Err(Error::new(
                ErrorKind::InvalidInput,
                format!("{name} is nested more than 64 levels deep"),
            ));
        }
        Field::try_from(schema)
            .map(|field| relaxed(&field, true))
            .map_err(|cause| invalid(&name, &cause))
    }
}

pub(crate) fn import_schema(fields: &[SchemaAddress]) -> Result<SchemaRef> {
    Ok(Arc::new(Schema::new(
        fields
            .iter()
            .map(SchemaAddress::import)
            .collect::<Result<Vec<_>>>()?,
    )))
}

impl ExportedBatch {
    pub(crate) fn import(&self, ownership: &Ownership) -> Result<RecordBatch> {
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for vector in &self.columns {
            let field = vector.schema.import()?;
            // SAFETY: Java passes the address of a live, exported array of that schema.
            let array = unsafe { (vector.array as *const FFI_ArrowArray).as_ref() };
            let data = array
                .ok_or_else(|| malformed("it has no array"))
                .and_then(|array| import_array(array, field.data_type(), ownership));
            let data = data.and_then(|data| match data.len() {
                length if length < self.rows => Err(malformed(&format!(
                    "it has {length} values, but its batch has {} rows",
                    self.rows
                ))),
                _ => Ok(data),
            });
            let data = data.map_err(|cause| {
                invalid(&format!("the source's column '{}'", field.name()), &cause)
            })?;
            columns.push(make_array(data).slice(0, self.rows));
            fields.push(field);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)
            .map_err(|cause| invalid("a batch", &cause))
    }
}

fn import_array(
    array: &FFI_ArrowArray,
    kind: &DataType,
    ownership: &Ownership,
) -> Result<ArrayData, ArrowError> {
    if array.is_empty() {
        return Ok(ArrayData::new_empty(kind));
    }
    let (layout, slots) = (layout(kind), array.len() + array.offset());
    let buffer = |index: usize, bytes: usize| import_buffer(array, index, bytes, ownership);
    let first = usize::from(layout.can_contain_null_mask);
    let has_nulls = layout.can_contain_null_mask
        && array.null_count_opt() != Some(0)
        && array.num_buffers() > 0
        && !array.buffer(0).is_null();
    let nulls = has_nulls
        .then(|| buffer(0, slots.div_ceil(8)))
        .transpose()?;
    use DataType::{Binary, LargeBinary, LargeList, LargeUtf8, List, Map, Utf8};
    let has_offsets = matches!(
        kind,
        Utf8 | LargeUtf8 | Binary | LargeBinary | List(_) | LargeList(_) | Map(..)
    );
    let mut buffers: Vec<Buffer> = Vec::new();
    for spec in &layout.buffers {
        let bytes = match spec {
            BufferSpec::FixedWidth { byte_width, .. } => {
                (slots + usize::from(has_offsets)) * byte_width
            }
            BufferSpec::BitMap => slots.div_ceil(8),
            BufferSpec::VariableWidth => {
                length_at(&buffers[0], slots, buffers[0].len() / (slots + 1))?
            }
            BufferSpec::AlwaysNull => 0,
        };
        buffers.push(buffer(first + buffers.len(), bytes)?);
    }
    if layout.variadic {
        // Arrow Java leaves whatever was there in the view of a NULL.
        if let Some(nulls) = &nulls {
            let mut views = buffers[0].to_vec();
            for (slot, view) in views.chunks_exact_mut(16).enumerate() {
                if !get_bit(nulls, slot) {
                    view.fill(0);
                }
            }
            buffers[0] = views.into();
        }
        // The data buffers of a view are followed by one that holds their sizes.
        let count = array
            .num_buffers()
            .saturating_sub(first + buffers.len() + 1);
        let sizes = buffer(first + buffers.len() + count, count * 8)?;
        for index in 0..count {
            buffers.push(buffer(first + buffers.len(), length_at(&sizes, index, 8)?)?);
        }
    }
    let builder = ArrayData::builder(kind.clone())
        .len(array.len())
        .offset(array.offset())
        .null_bit_buffer(nulls)
        .buffers(buffers);
    builder
        .child_data(import_children(array, kind, ownership)?)
        .align_buffers(true)
        .build()
}

fn import_children(
    array: &FFI_ArrowArray,
    kind: &DataType,
    ownership: &Ownership,
) -> Result<Vec<ArrayData>, ArrowError> {
    let fields: Vec<&FieldRef> = match kind {
        DataType::Dictionary(_, values) => {
            let dictionary = array
                .dictionary()
                .ok_or_else(|| malformed("its dictionary is missing"))?;
            return Ok(vec![import_array(dictionary, values, ownership)?]);
        }
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::FixedSizeList(item, _)
        | DataType::Map(item, _) => vec![item],
        DataType::Struct(children) => children.iter().collect(),
        DataType::Union(children, _) => children.iter().map(|(_, child)| child).collect(),
        DataType::RunEndEncoded(ends, values) => vec![ends, values],
        _ => vec![],
    };
    if fields.len() != array.num_children() {
        return Err(malformed("its children do not match its type"));
    }
    fields
        .iter()
        .enumerate()
        .map(|(index, field)| import_array(array.child(index), field.data_type(), ownership))
        .collect()
}

/// Reads an offset or a size of `width` bytes, from a buffer that may not be aligned.
fn length_at(buffer: &Buffer, index: usize, width: usize) -> Result<usize, ArrowError> {
    let bytes = &buffer[index * width..][..width];
    let value = match (bytes.try_into(), bytes.try_into()) {
        (Ok(short), _) => i64::from(i32::from_ne_bytes(short)),
        (_, Ok(long)) => i64::from_ne_bytes(long),
        _ => -1,
    };
    value
        .try_into()
        .map_err(|_| malformed("it has a negative offset"))
}

fn import_buffer(
    array: &FFI_ArrowArray,
    index: usize,
    bytes: usize,
    ownership: &Ownership,
) -> Result<Buffer, ArrowError> {
    if bytes == 0 {
        return Ok(Buffer::default());
    }
    let start = (index < array.num_buffers())
        .then(|| NonNull::new(array.buffer(index).cast_mut()))
        .flatten();
    let start = start.ok_or_else(|| malformed("a buffer is missing"))?;
    // SAFETY: the interface promises a buffer as long as the array's type, length and offsets
    // imply. Java keeps it until this reply has returned, or until the guard has ended.
    Ok(unsafe {
        match ownership {
            Ownership::Borrow(guard) => {
                Buffer::from_custom_allocation(start, bytes, Arc::clone(&guard.0) as _)
            }
            Ownership::Copy => Buffer::from(std::slice::from_raw_parts(start.as_ptr(), bytes)),
        }
    })
}
