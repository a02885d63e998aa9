//! Walks the messages of an Arrow IPC file, to count its rows and to find data that a reader would miss.

use std::io::Read;

use arrow::ipc::reader::read_footer_length;
use arrow::ipc::{Block, root_as_footer, root_as_message};

use super::format::AnyResult;
use super::source_file::SourceFile;

pub(super) const MAGIC: &[u8] = b"ARROW1";
pub(super) const CONTINUATION: [u8; 4] = [0xff; 4];

/// The header of one message, or a stream's end marker.
struct Header {
    /// Whether it starts with [`CONTINUATION`], as all do since Arrow 0.15.
    continued: bool,
    kind: MessageKind,
    /// Where the next message starts.
    end: u64,
}

enum MessageKind {
    Schema { native_endian: bool },
    Batch { rows: usize },
    Dictionary,
    End,
}

/// Reads the header at `offset`. Every length is checked against the file's size, so the decoder
/// never allocates for a length that damage made up.
fn header(file: &SourceFile, mut offset: u64) -> AnyResult<Header> {
    let mut word = || -> AnyResult<[u8; 4]> {
        offset += 4;
        Ok(file.bytes(offset - 4, 4)?.as_ref().try_into()?)
    };
    let first = word()?;
    let continued = first == CONTINUATION;
    let length = u32::from_le_bytes(if continued { word()? } else { first });
    if length == 0 {
        return Ok(Header {
            continued,
            kind: MessageKind::End,
            end: offset,
        });
    }
    let bytes = file.bytes(offset, length as usize)?;
    let message = root_as_message(&bytes).map_err(|cause| cause.to_string())?;
    let end = offset + u64::from(length) + u64::try_from(message.bodyLength())?;
    file.bytes(end, 0)?;
    let kind = match (message.header_as_schema(), message.header_as_record_batch()) {
        (Some(schema), _) => MessageKind::Schema {
            native_endian: schema.endianness().equals_to_target_endianness(),
        },
        (_, Some(batch)) => MessageKind::Batch {
            rows: batch.length().try_into()?,
        },
        _ => MessageKind::Dictionary,
    };
    Ok(Header {
        continued,
        kind,
        end,
    })
}

/// Where the schema message at `offset` ends, if there is one.
pub(super) fn end_of_schema(file: &SourceFile, offset: u64) -> Option<u64> {
    let header = header(file, offset).ok()?;
    matches!(header.kind, MessageKind::Schema { .. }).then_some(header.end)
}

/// The first byte from `start` to `end` that is not one of `filler`.
fn skip(file: &SourceFile, start: u64, end: u64, filler: &[u8]) -> AnyResult<Option<u64>> {
    let bytes = file.at(start).take(end.saturating_sub(start)).bytes();
    for (offset, byte) in (start..).zip(bytes) {
        if !filler.contains(&byte?) {
            return Ok(Some(offset));
        }
    }
    Ok(None)
}

/// The rows of each batch. Data that the footer leaves out is refused, as when two files are joined.
pub(super) fn batches_in_footer(file: &SourceFile) -> AnyResult<Vec<usize>> {
    let tail = file.size.saturating_sub(10);
    let length = read_footer_length(file.bytes(tail, 10)?.as_ref().try_into()?)?;
    let start = tail.saturating_sub(length as u64);
    let bytes = file.bytes(start, length)?;
    let footer = root_as_footer(&bytes).map_err(|cause| cause.to_string())?;
    let mut listed = vec![(start, start)];
    let mut visit = |block: &Block| -> AnyResult<MessageKind> {
        let offset = block.offset().try_into()?;
        let header = header(file, offset)?;
        listed.push((offset, header.end));
        Ok(header.kind)
    };
    for block in footer.dictionaries().into_iter().flatten() {
        visit(block)?;
    }
    let batches = footer.recordBatches().into_iter().flatten();
    let batches = batches.map(|block| match visit(block)? {
        MessageKind::Batch { rows } => Ok(rows),
        _ => Err("its footer lists a batch where there is none".into()),
    });
    let batches = batches.collect::<AnyResult<_>>()?;

    listed.sort_unstable();
    // Some writers do not frame the schema that follows the magic, so its end may be unknown.
    let schema = skip(file, MAGIC.len() as u64, start, &[0])?;
    let mut covered = schema
        .and_then(|at| end_of_schema(file, at))
        .unwrap_or(listed[0].0);
    for (start, end) in listed {
        // Padding and the end marker.
        if let Some(offset) = skip(file, covered, start, &[0, 0xff])? {
            return Err(format!("its footer does not list the data at byte {offset}").into());
        }
        covered = end;
    }
    Ok(batches)
}

/// The rows of a stream, which must fill its file.
///
/// A stream without its end marker is refused, since it may have been cut between two batches.
pub(super) fn rows_in_stream(file: &SourceFile) -> AnyResult<usize> {
    let first = header(file, 0)?;
    match first.kind {
        MessageKind::Schema {
            native_endian: true,
        } => {}
        MessageKind::Schema { .. } => return Err("it is big-endian, which is not supported".into()),
        _ => return Err("it does not start with a schema".into()),
    }
    let (mut total, mut offset) = (0_usize, first.end);
    let last = loop {
        let next = header(file, offset)?;
        match next.kind {
            MessageKind::End => break next,
            MessageKind::Batch { rows } => total = total.saturating_add(rows),
            _ => {}
        }
        offset = next.end;
    };
    // Zeros also read as an end marker of the old form, which has no more than 8 bytes.
    if first.continued && !last.continued && file.size - offset > 8 {
        return Err(format!("it has zeros for a message at byte {offset}").into());
    }
    match skip(file, last.end, file.size, &[0])? {
        Some(more) => {
            Err(format!("it has data after the end of its stream, at byte {more}").into())
        }
        None => Ok(total),
    }
}
