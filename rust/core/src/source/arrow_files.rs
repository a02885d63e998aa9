//! Arrow IPC files. In the file format a part is a batch; the stream format is one part.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::{FileReader, StreamReader, read_footer_length};
use arrow::ipc::{root_as_footer, root_as_message};
use datafusion::logical_expr::Expr;

use super::files::{AnyResult, Batches, Format};
use super::source_file::SourceFile;

const MAGIC: &[u8] = b"ARROW1";
const CONTINUATION: [u8; 4] = [0xff; 4];

pub(super) struct ArrowFormat {
    file: SourceFile,
    schema: SchemaRef,
    seekable: bool,
    parts: Vec<usize>,
}

/// The header of one message.
struct Header {
    rows: usize,
    /// Where the next message starts.
    end: u64,
}

/// Reads the header at `offset`, or `None` at the end of a stream. Every length is checked against
/// the file's size, so the decoder never allocates for a length that damage made up.
fn header(file: &SourceFile, mut offset: u64) -> AnyResult<Option<Header>> {
    let mut word = || -> AnyResult<[u8; 4]> {
        offset += 4;
        Ok(file.bytes(offset - 4, 4)?.as_ref().try_into()?)
    };
    let first = word()?;
    let length = u32::from_le_bytes(if first == CONTINUATION {
        word()?
    } else {
        first
    });
    if length == 0 {
        return Ok(None);
    }
    let bytes = file.bytes(offset, length as usize)?;
    let message = root_as_message(&bytes).map_err(|cause| cause.to_string())?;
    let end = offset + u64::from(length) + u64::try_from(message.bodyLength())?;
    file.bytes(end, 0)?;
    let rows = message
        .header_as_record_batch()
        .map_or(0, |batch| batch.length());
    Ok(Some(Header {
        rows: rows.try_into()?,
        end,
    }))
}

fn batches_in_footer(file: &SourceFile) -> AnyResult<Vec<usize>> {
    let tail = file.size.saturating_sub(10);
    let length = read_footer_length(file.bytes(tail, 10)?.as_ref().try_into()?)?;
    let bytes = file.bytes(tail.saturating_sub(length as u64), length)?;
    let footer = root_as_footer(&bytes).map_err(|cause| cause.to_string())?;
    let blocks = footer.recordBatches().into_iter().flatten();
    blocks
        .map(|block| Ok(header(file, block.offset().try_into()?)?.map_or(0, |header| header.rows)))
        .collect()
}

/// A stream without its end marker is refused, since it may have been cut between two batches.
fn rows_in_stream(file: &SourceFile) -> AnyResult<usize> {
    let (mut rows, mut offset) = (0, 0);
    while let Some(header) = header(file, offset)? {
        (rows, offset) = (rows + header.rows, header.end);
    }
    Ok(rows)
}

impl Format for ArrowFormat {
    const PROVIDER: &'static str = "ArrowFilesProvider";
    const EXTENSIONS: &'static [&'static str] = &["arrow", "arrows", "feather", "ipc"];
    const USES_FILTERS: bool = false;

    fn inspect(file: SourceFile) -> AnyResult<Self> {
        let seekable = file.bytes(0, MAGIC.len())? == MAGIC;
        let (parts, schema) = if seekable {
            (
                batches_in_footer(&file)?,
                FileReader::try_new(file.at(0), None)?.schema(),
            )
        } else {
            (
                vec![rows_in_stream(&file)?],
                StreamReader::try_new(file.at(0), None)?.schema(),
            )
        };
        Ok(Self {
            file,
            schema,
            seekable,
            parts,
        })
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn parts(&self) -> Vec<usize> {
        self.parts.clone()
    }

    fn read(
        &self,
        parts: Vec<usize>,
        columns: Vec<usize>,
        _: Option<Expr>,
        _: usize,
    ) -> AnyResult<Batches> {
        if !self.seekable {
            return Ok(Box::new(StreamReader::try_new(
                self.file.at(0),
                Some(columns),
            )?));
        }
        let mut reader = FileReader::try_new(self.file.at(0), Some(columns))?;
        reader.set_index(parts[0])?;
        Ok(Box::new(reader.take(parts.len())))
    }
}
