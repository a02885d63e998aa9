//! Reads a file's footer, and checks its row counts.

use datafusion::parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataReader};
use datafusion::parquet::schema::types::SchemaDescPtr;

use crate::source::format::AnyResult;
use crate::source::source_file::SourceFile;

/// The footer, with the row count of its row groups.
///
/// Some writers leave the file's own count at 0, and the decoder then yields no rows.
pub(super) fn read(file: &SourceFile) -> AnyResult<ParquetMetaData> {
    let footer = ParquetMetaDataReader::new().parse_and_finish(file)?;
    let footer = without_zero_offsets(footer)?;
    let mut counts = footer.row_groups().iter().map(|group| group.num_rows());
    let rows = counts
        .try_fold(0_i64, |sum, rows| {
            sum.checked_add(rows).filter(|_| rows >= 0)
        })
        .ok_or("a row group has an impossible row count")?;
    let declared = footer.file_metadata().num_rows();
    if declared > rows && !describes_every_byte(&footer, file)? {
        return Err(format!(
            "its footer declares {declared} rows, but lists row groups for only {rows}"
        )
        .into());
    }
    // With at least one row, the decoder also finds rows in a group that claims to have none.
    let schema = footer.file_metadata().schema_descr_ptr();
    Ok(altered(footer, rows.max(1), schema))
}

/// Some writers give a dictionary the offset 0 where they have none to give.
fn without_zero_offsets(footer: ParquetMetaData) -> AnyResult<ParquetMetaData> {
    let mut footer = footer.into_builder();
    let mut groups = footer.take_row_groups();
    for chunk in groups.iter_mut().flat_map(|group| group.columns_mut()) {
        if chunk.dictionary_page_offset() == Some(0) {
            let builder = chunk.clone().into_builder();
            *chunk = builder.set_dictionary_page_offset(None).build()?;
        }
    }
    Ok(footer.set_row_groups(groups).build())
}

/// Whether the file has no room for a row group that the footer leaves out.
fn describes_every_byte(footer: &ParquetMetaData, file: &SourceFile) -> AnyResult<bool> {
    // The magic at both ends, and the footer's length.
    const FRAME: i128 = 12;
    let length = file.bytes(file.size.saturating_sub(8), 4)?;
    let length = u32::from_le_bytes(length.as_ref().try_into()?);
    let chunks = footer.row_groups().iter().flat_map(|group| group.columns());
    let sizes = chunks.map(|chunk| {
        let indices = [
            chunk.column_index_length(),
            chunk.offset_index_length(),
            chunk.bloom_filter_length(),
        ];
        let indices: i128 = indices.into_iter().flatten().map(i128::from).sum();
        i128::from(chunk.compressed_size()) + indices
    });
    Ok(sizes.sum::<i128>() + i128::from(length) + FRAME >= i128::from(file.size))
}

pub(super) fn with_schema(footer: ParquetMetaData, schema: SchemaDescPtr) -> ParquetMetaData {
    let rows = footer.file_metadata().num_rows();
    altered(footer, rows, schema)
}

fn altered(footer: ParquetMetaData, rows: i64, schema: SchemaDescPtr) -> ParquetMetaData {
    let old = footer.file_metadata();
    let file = FileMetaData::new(
        old.version(),
        rows,
        old.created_by().map(str::to_string),
        old.key_value_metadata().cloned(),
        schema,
        old.column_orders().cloned(),
    );
    ParquetMetaData::new(file, footer.into_builder().take_row_groups())
}
