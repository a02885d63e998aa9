//! Tells data files from the other files in a folder, by their first bytes and by their names.

use std::fmt;

use super::arrow_messages;
use super::format::AnyResult;
use super::source_file::SourceFile;

/// What a data file is written in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DataFormat {
    Parquet,
    Arrow,
    /// One that no source reads.
    Other(&'static str),
}

impl fmt::Display for DataFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Parquet => "Parquet",
            Self::Arrow => "Arrow",
            Self::Other(name) => name,
        })
    }
}

/// What a file's bytes show.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    Data(DataFormat),
    /// Text, or nothing.
    Text,
    Binary,
}

const SIGNATURES: [(&[u8], DataFormat); 9] = [
    (b"PAR1", DataFormat::Parquet),
    (b"PARE", DataFormat::Parquet),
    (arrow_messages::MAGIC, DataFormat::Arrow),
    (&arrow_messages::CONTINUATION, DataFormat::Arrow),
    (b"FEA1", DataFormat::Arrow),
    (b"ORC", DataFormat::Other("ORC")),
    (b"Obj\x01", DataFormat::Other("Avro")),
    (b"\x1f\x8b", DataFormat::Other("gzip")),
    (b"\x28\xb5\x2f\xfd", DataFormat::Other("Zstandard")),
];

pub(super) fn content(file: &SourceFile) -> AnyResult<Content> {
    let head = file.bytes(0, file.size.min(512) as usize)?;
    let is_text =
        |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace() || *byte == 0x1b;
    // Text may start with "ORC" too, and in UTF-16 it holds zeros.
    if head.iter().all(is_text) || head.starts_with(b"\xff\xfe") {
        return Ok(Content::Text);
    }
    let signed = SIGNATURES.iter().find(|(start, _)| head.starts_with(start));
    Ok(match signed {
        Some((_, format)) => Content::Data(*format),
        None if file.size > 4 && file.bytes(file.size - 4, 4)? == b"PAR1"[..] => {
            Content::Data(DataFormat::Parquet)
        }
        // Before Arrow 0.15 a stream started with the length of its schema, a few megabytes at most.
        None if head.get(3) == Some(&0) && arrow_messages::end_of_schema(file, 0).is_some() => {
            Content::Data(DataFormat::Arrow)
        }
        None => Content::Binary,
    })
}

/// What follows the last dot, in lower case, unless that is a number.
pub(super) fn extension(name: &str) -> Option<String> {
    let (_, last) = name.rsplit_once('.')?;
    last.starts_with(char::is_alphabetic)
        .then(|| last.to_lowercase())
}

/// The format that a name claims, also behind a codec, as in `a.parquet.gzip`.
pub(super) fn named_format(name: &str) -> Option<DataFormat> {
    Some(match extension(name)?.as_str() {
        "parquet" | "parq" | "pq" | "pqt" => DataFormat::Parquet,
        "arrow" | "arrows" | "feather" | "ipc" => DataFormat::Arrow,
        "csv" | "tsv" => DataFormat::Other("CSV"),
        "jsonl" | "ndjson" => DataFormat::Other("JSON Lines"),
        "orc" => DataFormat::Other("ORC"),
        "avro" => DataFormat::Other("Avro"),
        "br" | "brotli" | "bz2" | "gz" | "gzip" | "lz4" | "snappy" | "xz" | "zip" | "zst"
        | "zstd" => {
            return named_format(name.rsplit_once('.')?.0);
        }
        _ => return None,
    })
}
