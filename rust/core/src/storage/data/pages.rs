//! Writes one data file page by page, because Lance's file writer cannot be given other encodings.
//! Lance still encodes the pages and writes the footer. This can go when it can, or when its own
//! text compression is as fast as ours.

use std::num::NonZero;
use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use futures::TryStreamExt;
use futures::stream::FuturesOrdered;
use lance::datatypes::Schema;
use lance_encoding::constants::RLE_THRESHOLD_META_KEY;
use lance_encoding::decoder::{ColumnInfo, PageInfo};
use lance_encoding::encoder::{
    BatchEncoder, EncodeTask, EncodedPage, EncodingOptions, OutOfLineBuffers,
};
use lance_encoding::repdef::RepDefBuilder;
use lance_table::format::DataFile;
use uuid::Uuid;

use super::output::FileOutput;
use super::text::Encodings;
use crate::base::{Result, bail};
use crate::storage::snapshot::Snapshot;

/// A file that is dropped before it is finished leaves nothing behind.
pub(super) struct PageWriter {
    file: DataFile,
    schema: Schema,
    output: FileOutput,
    encoder: BatchEncoder,
    /// The pages written so far, for each of the file's columns.
    pages: Vec<Vec<PageInfo>>,
    rows: usize,
}

impl PageWriter {
    /// `schema` must have no blobs, whose values lie outside the pages.
    pub(super) async fn create(
        snapshot: &Snapshot,
        schema: &Schema,
        encodings: &Encodings,
        page_bytes: usize,
    ) -> Result<Self> {
        let mut tuned = schema.clone();
        // Without a threshold, Lance lists all runs of a page even if hardly any value repeats.
        for field in &mut tuned.fields {
            if field.data_type().is_primitive() {
                let threshold = field.metadata.entry(RLE_THRESHOLD_META_KEY.to_string());
                threshold.or_insert_with(|| "0.95".to_string());
            }
        }
        let options = EncodingOptions {
            cache_bytes_per_column: page_bytes as u64,
            ..EncodingOptions::default()
        };
        let encoder = BatchEncoder::try_new(&tuned, encodings, &options)?;
        let (fields, columns) = encoder
            .field_id_to_column_index
            .iter()
            .map(|(field, column)| (*field as i32, *column as i32))
            .unzip();
        let name = format!("{}.lance", Uuid::new_v4().simple());
        let sync = snapshot.location.options.sync_to_disk;
        let output = FileOutput::create(&snapshot.dataset, &name, sync).await?;
        Ok(Self {
            file: DataFile::new(name, fields, columns, snapshot.file_version(), None, None),
            schema: schema.clone(),
            output,
            pages: (0..encoder.num_columns()).map(|_| Vec::new()).collect(),
            encoder,
            rows: 0,
        })
    }

    pub(super) fn rows(&self) -> usize {
        self.rows
    }

    /// The bytes in the file, which lack the pages that are still filling.
    pub(super) async fn bytes(&mut self) -> Result<usize> {
        Ok(self.output.bytes().await? as usize)
    }

    /// Takes rows that have the schema's types and meet its NOT NULL constraints.
    pub(super) async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let (mut tasks, mut outside) = (Vec::new(), OutOfLineBuffers::new(0, 1));
        for (encoder, array) in self.encoder.field_encoders.iter_mut().zip(batch.columns()) {
            tasks.extend(encoder.maybe_encode(
                Arc::clone(array),
                &mut outside,
                RepDefBuilder::default(),
                self.rows as u64,
                array.len() as u64,
            )?);
        }
        self.rows += batch.num_rows();
        self.write_pages(tasks, outside).await
    }

    pub(super) async fn finish(mut self) -> Result<DataFile> {
        let (mut tasks, mut outside) = (Vec::new(), OutOfLineBuffers::new(0, 1));
        let mut columns = Vec::new();
        for encoder in &mut self.encoder.field_encoders {
            tasks.extend(encoder.flush(&mut outside)?);
            columns.extend(encoder.finish(&mut outside).await?);
        }
        self.write_pages(tasks, outside).await?;
        let mut infos = Vec::new();
        for (index, (column, pages)) in columns.into_iter().zip(self.pages).enumerate() {
            if !column.final_pages.is_empty() || !column.column_buffers.is_empty() {
                bail!(Internal, "an encoder kept data until the end of its file");
            }
            let info = ColumnInfo::new(index as u32, pages.into(), vec![], column.encoding);
            infos.push(Arc::new(info));
        }
        let size = self.output.finish(self.schema, &infos, self.rows as u64);
        self.file.file_size_bytes = NonZero::new(size.await?).into();
        Ok(self.file)
    }

    async fn write_pages(
        &mut self,
        tasks: Vec<EncodeTask>,
        outside: OutOfLineBuffers,
    ) -> Result<()> {
        if !outside.take_buffers().is_empty() {
            bail!(Internal, "an encoder put data outside its pages");
        }
        let mut pages = FuturesOrdered::from_iter(tasks);
        while let Some(page) = pages.try_next().await? {
            self.write_page(page).await?;
        }
        Ok(())
    }

    async fn write_page(&mut self, page: EncodedPage) -> Result<()> {
        let mut extents = Vec::new();
        for buffer in page.data {
            extents.push(self.output.append(buffer).await?);
        }
        self.pages[page.column_idx as usize].push(PageInfo {
            num_rows: page.num_rows,
            priority: page.row_number,
            encoding: page.description,
            buffer_offsets_and_sizes: extents.into(),
        });
        Ok(())
    }
}
