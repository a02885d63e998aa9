//! What one read of a source knows about its rows: where each came from, and which were set aside.

use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use roaring::RoaringTreemap;
use tokio::sync::watch;

use super::bad_rows::{BadRow, BadRows};
use super::provider::Origin;
use crate::base::{Counter, Error, Ordinal, Result, RowCounts, error, lock};

/// How the rows of a source get their numbers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Numbering {
    /// The source gives them.
    Given,
    /// They are counted, through the partitions in order.
    Counted,
    /// They have none, since the source is one part of many on a cluster.
    None,
}

pub(crate) struct Ledger {
    bad_rows: Arc<BadRows>,
    numbering: Numbering,
    origin: Option<Origin>,
    parts: Vec<LedgerPart>,
    /// The partitions of each lane.
    pub(super) lanes: Vec<Vec<usize>>,
    /// The key columns, if a by-source clause must spare the table rows of bad rows.
    spared_by: Vec<String>,
    set_aside: Mutex<RoaringTreemap>,
    /// Those of them that no stage has seen, and their aligned batches if their keys are spared.
    withheld: Counter,
    spared: Mutex<Vec<RecordBatch>>,
}

struct LedgerPart {
    /// Its rows, once that is known.
    rows: watch::Sender<Option<u64>>,
    /// The positions of the rows that were passed on.
    passed: Mutex<RoaringTreemap>,
}

/// A partition, and a row's position in it or, if the source gives numbers, in the source.
pub(super) type RowPlace = (usize, u64);

impl Ledger {
    pub(super) fn new(
        bad_rows: &Arc<BadRows>,
        (numbering, origin): (Numbering, Option<Origin>),
        lanes: Vec<Vec<usize>>,
        spared_by: Vec<String>,
    ) -> Self {
        let parts = lanes.iter().flatten().map(|_| LedgerPart {
            rows: watch::Sender::new(None),
            passed: Mutex::default(),
        });
        Self {
            bad_rows: Arc::clone(bad_rows),
            numbering,
            origin,
            parts: parts.collect(),
            lanes,
            spared_by,
            set_aside: Mutex::default(),
            withheld: Counter::default(),
            spared: Mutex::default(),
        }
    }

    pub(super) fn count(&self, partition: usize, rows: u64) {
        self.parts[partition].rows.send_replace(Some(rows));
    }

    pub(super) fn pass(&self, partition: usize, note: impl FnOnce(&mut RoaringTreemap)) {
        note(&mut lock(&self.parts[partition].passed));
    }

    /// Whether a by-source clause must spare the table rows that have the keys of bad rows.
    pub(super) fn spares_keys(&self) -> bool {
        !self.spared_by.is_empty()
    }

    pub(super) fn withhold(&self, rows: usize, keys: Option<RecordBatch>) {
        self.withheld.add(rows);
        lock(&self.spared).extend(keys);
    }

    /// The withheld rows, with only their keys, if those are to be spared.
    pub(crate) fn take_spared(&self) -> Vec<RecordBatch> {
        std::mem::take(&mut lock(&self.spared))
    }

    /// How many more bad rows are worth looking for.
    pub(crate) fn most_wanted(&self) -> usize {
        let limit = self.bad_rows.limit.unwrap_or(0);
        (limit.saturating_sub(lock(&self.set_aside).len()) as usize).saturating_add(1)
    }

    /// The stages' counts, which have the bad rows that they saw among the skipped ones, made whole.
    pub(crate) fn complete(&self, counts: RowCounts) -> RowCounts {
        let (bad, withheld) = (lock(&self.set_aside).len(), self.withheld.get());
        RowCounts {
            source: counts.source + withheld,
            skipped: counts.skipped.saturating_sub(bad - withheld),
            bad,
            ..counts
        }
    }

    /// As [`Self::set_aside`], for rows that a stage has found to be bad.
    pub(crate) async fn set_aside_passed(&self, faults: Vec<(Ordinal, Error)>) -> Result<()> {
        let placed = faults.into_iter().map(|(ordinal, fault)| {
            let mut row = ordinal.row();
            for &partition in &self.lanes[ordinal.lane()] {
                let passed = lock(&self.parts[partition].passed);
                match passed.select(row) {
                    Some(position) => return Ok(((partition, position), fault)),
                    None => row -= passed.len(),
                }
            }
            Err(fault)
        });
        self.set_aside(placed.collect::<Result<_>>()?).await
    }

    /// Reports bad rows, or fails with the first that may not be left out.
    pub(super) async fn set_aside(&self, faults: Vec<(RowPlace, Error)>) -> Result<()> {
        let (mut rows, mut outcome) = (Vec::new(), Ok(()));
        for (place, fault) in faults {
            if self.numbering == Numbering::None {
                return Err(fault);
            }
            let source_row = self.number(place).await?;
            let origin = self.origin.as_ref().map(|origin| origin(source_row));
            let fault = origin.into_iter().fold(fault, Error::during);
            let column = fault.column().unwrap_or_default().to_string();
            match self.admit(source_row, &column) {
                Ok(true) => rows.push(BadRow {
                    source_row,
                    column,
                    reason: fault.to_string(),
                }),
                Ok(false) => {}
                Err(why) => {
                    outcome = Err(why
                        .into_iter()
                        .fold(fault.in_row(source_row), Error::during));
                    break;
                }
            }
        }
        self.bad_rows.report(rows).await;
        outcome
    }

    /// Whether a bad row is a new one, or else what forbids leaving it out.
    fn admit(&self, row: u64, column: &str) -> Result<bool, Option<String>> {
        let limit = self.bad_rows.limit.ok_or(None)?;
        if self.spared_by.iter().any(|key| key == column) {
            return Err(Some(
                "a row with a bad key cannot be left out, since the by-source clause could not tell \
                 which table row to spare"
                    .to_string(),
            ));
        }
        let mut set_aside = lock(&self.set_aside);
        if set_aside.len() >= limit && !set_aside.contains(row) {
            return Err(Some(format!(
                "the source has more bad rows than onBadRow's limit of {limit}"
            )));
        }
        Ok(set_aside.insert(row))
    }

    /// Waits for the end of the partitions before, unless their sizes are known.
    async fn number(&self, (partition, mut row): RowPlace) -> Result<u64> {
        let before = self.parts[..partition].iter();
        for part in before.filter(|_| self.numbering == Numbering::Counted) {
            let mut rows = part.rows.subscribe();
            let known = rows
                .wait_for(Option::is_some)
                .await
                .ok()
                .and_then(|own| *own);
            row += known.ok_or_else(|| error!(Internal, "a partition was never counted"))?;
        }
        Ok(row)
    }
}
