//! Parquet files. A section is a row group, read a page at a time.

mod footer;
mod row_groups;
mod schema;
mod twelve_bytes;

use std::io::BufReader;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use datafusion::logical_expr::Expr;
use datafusion::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReaderBuilder,
};
use datafusion::parquet::arrow::{ARROW_SCHEMA_META_KEY, ProjectionMask, parquet_to_arrow_schema};
use datafusion::parquet::errors::Result as ParquetResult;
use datafusion::parquet::file::reader::{ChunkReader, Length};
use datafusion::parquet::schema::types::SchemaDescriptor;

use self::schema::FileTypes;
use super::file_kind::DataFormat;
use super::format::{AnyResult, Batches, Format, Leaves};
use super::source_file::SourceFile;
use crate::base::{Result, with_schema};

const MAX_BATCH_ROWS: usize = 16 * 1024;

pub(super) struct ParquetFormat {
    file: SourceFile,
    /// As the decoder sees it, with the types of twelve bytes as plain bytes.
    footer: ArrowReaderMetadata,
    types: FileTypes,
}

impl ParquetFormat {
    fn has_key(&self, key: &str) -> bool {
        let pairs = self.footer.metadata().file_metadata().key_value_metadata();
        pairs.into_iter().flatten().any(|pair| pair.key == key)
    }
}

impl Format for ParquetFormat {
    const PROVIDER: &'static str = "ParquetProvider";
    const FORMAT: DataFormat = DataFormat::Parquet;
    const USES_FILTERS: bool = true;

    fn inspect(file: SourceFile, nanos: &Leaves) -> AnyResult<Self> {
        let footer = footer::read(&file)?;
        let stored = footer.file_metadata().schema_descr();
        let inferred =
            parquet_to_arrow_schema(stored, footer.file_metadata().key_value_metadata())?;
        let types = schema::types(&inferred, stored, nanos);
        let plain = SchemaDescriptor::new(twelve_bytes::as_bytes(&stored.root_schema_ptr())?);
        let footer = Arc::new(footer::with_schema(footer, Arc::new(plain)));
        Ok(Self {
            file,
            footer: ArrowReaderMetadata::try_new(footer, Default::default())?,
            types,
        })
    }

    fn leaves_with_nanoseconds(&self) -> AnyResult<Leaves> {
        let mut found = Leaves::new();
        // Spark writes most INT96 columns, and has only microseconds.
        if self.has_key("org.apache.spark.version") {
            return Ok(found);
        }
        for (position, leaf) in &self.types.open_leaves {
            for group in self.footer.metadata().row_groups() {
                if twelve_bytes::has_nanoseconds(&self.file, group, *position)? {
                    found.insert(leaf.clone());
                    break;
                }
            }
        }
        Ok(found)
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.types.schema)
    }

    fn sections(&self) -> Vec<usize> {
        self.footer
            .metadata()
            .row_groups()
            .iter()
            .map(|group| group.num_rows() as usize)
            .collect()
    }

    fn may_pass(&self, filter: &Expr, source: &SchemaRef) -> Option<Vec<bool>> {
        row_groups::may_pass(&self.footer, filter, source)
    }

    fn read(
        &self,
        sections: Vec<usize>,
        columns: Vec<usize>,
        batch_bytes: usize,
    ) -> AnyResult<Batches> {
        let metadata = self.footer.metadata();
        let widths = metadata.row_groups().iter().map(|group| {
            let sizes = group.columns().iter().map(|c| {
                c.uncompressed_size()
                    .max(c.unencoded_byte_array_data_bytes().unwrap_or(0))
            });
            (sizes.sum::<i64>() / group.num_rows().max(1)) as usize
        });
        let batch_rows = (batch_bytes / widths.max().unwrap_or(1).max(1)).clamp(1, MAX_BATCH_ROWS);
        let schema = Arc::new(self.types.schema.project(&columns)?);
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
            self.file.clone(),
            self.footer.clone(),
        )
        .with_projection(ProjectionMask::roots(self.footer.parquet_schema(), columns))
        .with_row_groups(sections)
        .with_batch_size(batch_rows);
        let signed_millis = self.has_key(ARROW_SCHEMA_META_KEY);
        Ok(Box::new(builder.build()?.map(move |batch| {
            Ok(decoded(&batch?, &schema, signed_millis)?)
        })))
    }
}

fn decoded(batch: &RecordBatch, schema: &SchemaRef, signed_millis: bool) -> Result<RecordBatch> {
    let columns = batch.columns().iter().zip(schema.fields());
    let columns = columns.map(|(column, field)| {
        twelve_bytes::decode(column, field.data_type(), signed_millis)
            .map_err(|error| error.during(format!("column '{}'", field.name())))
    });
    with_schema(
        Arc::clone(schema),
        columns.collect::<Result<_>>()?,
        batch.num_rows(),
    )
}

impl Length for SourceFile {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for SourceFile {
    type T = BufReader<Self>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        Ok(self.at(start))
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        Ok(self.bytes(start, length)?)
    }
}
