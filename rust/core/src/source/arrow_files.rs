//! Arrow IPC files. In the file format a section is a batch; the stream format is one section.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::{FileReader, StreamReader};

use super::arrow_messages::{MAGIC, batches_in_footer, rows_in_stream};
use super::file_kind::DataFormat;
use super::format::{AnyResult, Batches, Format, Leaves};
use super::source_file::SourceFile;

pub(super) struct ArrowFormat {
    file: SourceFile,
    schema: SchemaRef,
    seekable: bool,
    sections: Vec<usize>,
}

impl Format for ArrowFormat {
    const PROVIDER: &'static str = "ArrowFilesProvider";
    const FORMAT: DataFormat = DataFormat::Arrow;
    const USES_FILTERS: bool = false;

    fn inspect(file: SourceFile, _: &Leaves) -> AnyResult<Self> {
        let start = file.bytes(0, MAGIC.len())?;
        if start.starts_with(b"FEA1") {
            return Err("it is in version 1 of the Feather format, which is not Arrow's; write it again as version 2".into());
        }
        let seekable = start == MAGIC;
        let (sections, schema) = if seekable {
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
            sections,
        })
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn sections(&self) -> Vec<usize> {
        self.sections.clone()
    }

    fn read(&self, sections: Vec<usize>, columns: Vec<usize>, _: usize) -> AnyResult<Batches> {
        if !self.seekable {
            let reader = StreamReader::try_new(self.file.at(0), Some(columns))?;
            return Ok(Box::new(reader.map(|batch| Ok(batch?))));
        }
        let mut reader = FileReader::try_new(self.file.at(0), Some(columns))?;
        reader.set_index(sections[0])?;
        Ok(Box::new(
            reader.take(sections.len()).map(|batch| Ok(batch?)),
        ))
    }
}
