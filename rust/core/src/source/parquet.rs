//! Parquet files. A part is a row group, read a page at a time.

use std::io::BufReader;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef, TimeUnit};
use bytes::Bytes;
use datafusion::catalog::Session;
use datafusion::common::DFSchema;
use datafusion::datasource::physical_plan::parquet::{
    Int96Coercer, ParquetFileMetrics, build_row_filter,
};
use datafusion::logical_expr::Expr;
use datafusion::parquet::arrow::ProjectionMask;
use datafusion::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use datafusion::parquet::errors::Result as ParquetResult;
use datafusion::parquet::file::reader::{ChunkReader, Length};

use super::files::{AnyResult, Batches, Format};
use super::source_file::SourceFile;
use crate::align::ANY_ZONE;
use crate::exec::SESSION;

const MAX_BATCH_ROWS: usize = 16 * 1024;

pub(super) struct ParquetFormat {
    file: SourceFile,
    footer: ArrowReaderMetadata,
}

impl Format for ParquetFormat {
    const PROVIDER: &'static str = "ParquetProvider";
    const EXTENSIONS: &'static [&'static str] = &["parquet", "parq", "pq"];
    const USES_FILTERS: bool = true;

    fn inspect(file: SourceFile) -> AnyResult<Self> {
        Ok(Self {
            footer: with_wide_int96(ArrowReaderMetadata::load(&file, Default::default())?)?,
            file,
        })
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(self.footer.schema())
    }

    fn parts(&self) -> Vec<usize> {
        self.footer
            .metadata()
            .row_groups()
            .iter()
            .map(|group| group.num_rows() as usize)
            .collect()
    }

    fn read(
        &self,
        parts: Vec<usize>,
        columns: Vec<usize>,
        filter: Option<Expr>,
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
        let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
            self.file.clone(),
            self.footer.clone(),
        )
        .with_projection(ProjectionMask::roots(self.footer.parquet_schema(), columns))
        .with_row_groups(parts)
        .with_batch_size(batch_rows);
        if let Some(filter) = filter {
            let filter = Session::create_physical_expr(
                &*SESSION,
                filter,
                &DFSchema::try_from(self.schema())?,
            )?;
            let metrics = ParquetFileMetrics::new(0, "", &Default::default());
            if let Some(filter) =
                build_row_filter(&filter, &self.schema(), metadata, true, &metrics)?
            {
                builder = builder.with_row_filter(filter);
            }
        }
        Ok(Box::new(builder.build()?))
    }
}

/// Spark's default timestamps would wrap around as nanoseconds, from the year 2262 on.
fn with_wide_int96(footer: ArrowReaderMetadata) -> ParquetResult<ArrowReaderMetadata> {
    let coercer = Int96Coercer::new(
        footer.parquet_schema(),
        footer.schema(),
        &TimeUnit::Microsecond,
    );
    let Some(wide) = coercer.with_timezone(Some("UTC".into())).coerce() else {
        return Ok(footer);
    };
    let fields = wide
        .fields()
        .iter()
        .zip(footer.schema().fields())
        .map(|(wide, given)| {
            let mut field = wide.as_ref().clone();
            if field.data_type() != given.data_type() && field.data_type().is_temporal() {
                field
                    .metadata_mut()
                    .insert(ANY_ZONE.to_string(), String::new());
            }
            field
        });
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    ArrowReaderMetadata::try_new(
        Arc::clone(footer.metadata()),
        ArrowReaderOptions::new().with_schema(schema),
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
