//! Chooses where files end and how large their pages are, for the columns that Lance cannot read
//! across just any pages: those of [`super::dictionaries`] and [`super::null_structs`]. It can go
//! when they can.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};

use super::dictionaries::Dictionaries;
use super::null_structs::NullStructs;
use crate::base::{
    AfterStream, BatchStream, Resources, Result, batch_bytes, stream_of, unfold_to_end,
};

/// A page size that no column reaches.
const ONE_PAGE: usize = 1 << 40;

/// Cuts rows in their working types into streams of stored rows, each of which can be one file.
pub(super) struct FileSplitter {
    input: stream::Fuse<BatchStream>,
    dictionaries: Dictionaries,
    /// A batch that the last file could not take.
    next: Option<RecordBatch>,
    /// No batch of the input reaches across a multiple of this many rows, and no file does.
    most_rows: usize,
    rows: usize,
}

/// The stored rows of one file, and the size that their pages must have.
pub(super) struct FileRows {
    pub(super) rows: BatchStream,
    pub(super) page_bytes: usize,
    pub(super) rest: AfterStream<CurrentFile>,
}

/// The state of a file's stream.
pub(super) struct CurrentFile {
    pub(super) splitter: FileSplitter,
    /// The rows that were read to choose the pages.
    ahead: stream::Fuse<BatchStream>,
    /// What further batches must be like. Absent if the file can take none.
    alike: Option<NullStructs>,
}

impl FileSplitter {
    pub(super) fn new(input: BatchStream, schema: SchemaRef, most_rows: usize) -> Self {
        Self {
            input: input.fuse(),
            dictionaries: Dictionaries::new(schema),
            next: None,
            most_rows,
            rows: 0,
        }
    }

    async fn pull(&mut self) -> Result<Option<RecordBatch>> {
        match self.next.take() {
            Some(batch) => Ok(Some(batch)),
            None if self.rows >= self.most_rows => Ok(None),
            None => {
                let batch = self.input.try_next().await?;
                self.rows += batch.as_ref().map_or(0, RecordBatch::num_rows);
                Ok(batch)
            }
        }
    }

    /// Reads ahead to choose the pages, and goes on for as long as the rows suit them. With
    /// `take_all` it reads ahead to the end, into a temp file if need be.
    pub(super) async fn next_file(
        mut self,
        resources: &Resources,
        page_bytes: usize,
        take_all: bool,
    ) -> Result<Option<FileRows>> {
        let (mut held, mut spilled, file) = (Vec::new(), Vec::new(), resources.spill.file());
        let (mut room, mut nulls) = (resources.memory.backlog().max(1), Vec::new());
        if self.next.is_none() {
            self.rows %= self.most_rows;
        }
        self.dictionaries.start_file();
        while (room > 0 || take_all)
            && let Some(batch) = self.pull().await?
        {
            nulls.push(NullStructs::of(&self.dictionaries.encode(&batch)?)?);
            if room > 0 {
                room = room.saturating_sub(batch_bytes(&batch));
                held.push(batch);
            } else {
                spilled.push(file.write(batch).await?);
            }
        }
        let Some(first) = nulls.first() else {
            return Ok(None);
        };
        self.dictionaries.count_values_again(nulls.len());
        let alike = nulls.iter().all(|own| own == first).then(|| first.clone());
        let page_bytes = match alike {
            Some(_) => page_bytes.max(self.dictionaries.least_page_bytes()),
            None => ONE_PAGE,
        };
        self.dictionaries.start_file();
        let current = CurrentFile {
            splitter: self,
            ahead: stream_of(held).chain(file.stream(spilled)).boxed().fuse(),
            alike,
        };
        let (rows, rest) = unfold_to_end(current, move |mut current| async move {
            let stored = match (current.ahead.try_next().await?, &current.alike) {
                (Some(batch), _) => Some(current.splitter.dictionaries.encode(&batch)?),
                (None, Some(nulls)) => current.splitter.one_more(page_bytes, nulls).await?,
                (None, None) => None,
            };
            Ok((stored, current))
        });
        Ok(Some(FileRows {
            rows: rows.fuse().boxed(),
            page_bytes,
            rest,
        }))
    }

    /// The next batch, if it suits the current file.
    async fn one_more(
        &mut self,
        page_bytes: usize,
        nulls: &NullStructs,
    ) -> Result<Option<RecordBatch>> {
        let Some(batch) = self.pull().await? else {
            return Ok(None);
        };
        let known = self.dictionaries.values();
        let stored = self.dictionaries.encode(&batch)?;
        if self.dictionaries.values() > known
            || self.dictionaries.least_page_bytes() > page_bytes
            || NullStructs::of(&stored)? != *nulls
        {
            self.next = Some(batch);
            return Ok(None);
        }
        Ok(Some(stored))
    }
}
