//! Chooses where files end and how large their pages are, for the columns that Lance cannot read
//! across just any pages: those of [`super::dictionaries`] and [`super::null_structs`].

use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};

use super::dictionaries::Dictionaries;
use super::null_structs::NullStructs;
use crate::batch::{BatchStream, batch_bytes};
use crate::call::{Call, lock};
use crate::error::{Result, error};

/// A page size that no column reaches.
const ONE_PAGE: usize = 1 << 40;

/// Cuts rows in their working types into runs of stored rows, each of which can be one file.
pub(super) struct Runs {
    input: stream::Fuse<BatchStream>,
    dictionaries: Dictionaries,
    /// A batch that the last run could not take.
    next: Option<RecordBatch>,
    /// No batch of the input reaches across a multiple of this many rows, and no run does.
    most_rows: usize,
    rows: usize,
}

/// Stored rows, and the size that their pages must have.
pub(super) struct Run {
    pub(super) rows: BatchStream,
    pub(super) page_bytes: usize,
}

/// Holds [`Runs`] between two runs. The stream of a run puts it back when it ends.
pub(super) type Rest = Arc<Mutex<Option<Runs>>>;

impl Runs {
    pub(super) fn of(input: BatchStream, schema: SchemaRef, most_rows: usize) -> Rest {
        Arc::new(Mutex::new(Some(Self {
            input: input.fuse(),
            dictionaries: Dictionaries::new(schema),
            next: None,
            most_rows,
            rows: 0,
        })))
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
    pub(super) async fn next_run(
        rest: &Rest,
        call: &Call,
        page_bytes: usize,
        take_all: bool,
    ) -> Result<Option<Run>> {
        let taken = lock(rest).take();
        let mut runs = taken.ok_or_else(|| error!(Internal, "a file ended before its rows"))?;
        let (mut held, mut spilled, file) = (Vec::new(), Vec::new(), call.spill.file());
        let mut room = call.settings.memory.backlog().max(1);
        let mut nulls = Vec::new();
        if runs.next.is_none() {
            runs.rows %= runs.most_rows;
        }
        runs.dictionaries.start_file();
        while (room > 0 || take_all)
            && let Some(batch) = runs.pull().await?
        {
            nulls.push(NullStructs::of(&runs.dictionaries.encode(&batch)?)?);
            if room > 0 {
                room = room.saturating_sub(batch_bytes(&batch));
                held.push(batch);
            } else {
                spilled.push(file.write(&batch)?);
            }
        }
        let Some(first) = nulls.first() else {
            return Ok(None);
        };
        runs.dictionaries.count_values_again(nulls.len());
        let alike = nulls.iter().all(|own| own == first).then(|| first.clone());
        let page_bytes = match alike {
            Some(_) => page_bytes.max(runs.dictionaries.least_page_bytes()),
            None => ONE_PAGE,
        };
        runs.dictionaries.start_file();
        let spilled = spilled.into_iter().map(move |extent| file.read(extent));
        let ahead = held.into_iter().map(Ok).chain(spilled);
        let state = (runs, ahead, alike, Arc::clone(rest));
        let rows = stream::try_unfold(
            state,
            move |(mut runs, mut ahead, alike, rest)| async move {
                let stored = match (ahead.next(), &alike) {
                    (Some(batch), _) => Some(runs.dictionaries.encode(&batch?)?),
                    (None, Some(nulls)) => runs.one_more(page_bytes, nulls).await?,
                    (None, None) => None,
                };
                let Some(stored) = stored else {
                    *lock(&rest) = Some(runs);
                    return Ok(None);
                };
                Ok(Some((stored, (runs, ahead, alike, rest))))
            },
        );
        Ok(Some(Run {
            rows: rows.boxed().fuse().boxed(),
            page_bytes,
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
