//! Takes a provider's batches through the source's steps and the aligner, and takes out the bad rows.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, UInt64Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{filter, filter_record_batch, nullif};
use arrow::datatypes::{DataType, UInt64Type};

use super::ledger::Ledger;
use super::steps::{BoundStep, Steps};
use crate::align::Aligner;
use crate::base::{
    Error, ExtraColumns, Faults, Result, all_but, error, leniently, marks, only_columns,
    u64_column, unnamed,
};

/// What all partitions of one read share.
pub(super) struct Intake {
    steps: Arc<Steps>,
    aligner: Arc<Aligner>,
    pub(super) ledger: Arc<Ledger>,
    extra_columns: ExtraColumns,
    needed: BTreeSet<usize>,
    faults: Option<usize>,
    positions: Option<usize>,
}

/// A batch on its way, by slot.
struct IntakeBatch {
    slots: BTreeMap<usize, ArrayRef>,
    /// Without these, the rows have the positions of the `range`.
    positions: Option<UInt64Array>,
    range: Range<u64>,
    /// By position and slot. One without a slot spoils its row, whichever columns are read.
    faults: BTreeMap<(u64, Option<usize>), Error>,
}

impl Intake {
    /// The provider's columns that a read for this `aligner` needs, and the slots in all.
    pub(super) fn needs(steps: &Steps, aligner: &Aligner) -> (Vec<usize>, BTreeSet<usize>) {
        let read = aligner.inputs().iter().map(|column| steps.outputs[*column]);
        let keys = aligner.keys.iter().map(|key| aligner.inputs()[*key]);
        let absences = keys.filter_map(|key| steps.absence_of(key));
        let hidden = [faults_slot(steps), positions_slot(steps)];
        let needed = steps.needed(read.chain(absences).chain(hidden.into_iter().flatten()));
        (needed.range(..steps.given.len()).copied().collect(), needed)
    }

    pub(super) fn new(
        steps: &Arc<Steps>,
        aligner: &Arc<Aligner>,
        ledger: Ledger,
        extra_columns: ExtraColumns,
    ) -> Self {
        Self {
            needed: Self::needs(steps, aligner).1,
            faults: faults_slot(steps),
            positions: positions_slot(steps),
            steps: Arc::clone(steps),
            aligner: Arc::clone(aligner),
            ledger: Arc::new(ledger),
            extra_columns,
        }
    }

    /// The aligned good rows of a batch that comes after `before` rows of its `partition`.
    pub(super) async fn take(
        &self,
        partition: usize,
        before: u64,
        batch: RecordBatch,
    ) -> Result<RecordBatch> {
        let mut rows = self.start(before, &batch);
        for step in &self.steps.steps {
            if step.output.is_none_or(|slot| self.needed.contains(&slot)) && rows.len() > 0 {
                rows.apply(step)?;
            }
        }
        if rows.len() == 0 {
            return unnamed(Vec::new(), 0);
        }
        let (mut aligned, faults) = self.align(&rows)?;
        if !faults.is_empty() {
            let good = all_but(rows.len(), faults.keys().copied());
            let placed = faults.into_iter();
            let placed = placed.map(|(row, fault)| ((partition, rows.position(row)), fault));
            self.ledger.set_aside(placed.collect()).await?;
            let keys = self.ledger.spares_keys().then(|| {
                let mut keys = self.aligner.keys.clone();
                keys.sort_unstable();
                let bad = BooleanArray::new(!good.values(), None);
                Result::<_>::Ok(filter_record_batch(&only_columns(&aligned, &keys)?, &bad)?)
            });
            self.ledger.withhold(good.false_count(), keys.transpose()?);
            aligned = filter_record_batch(&aligned, &good)?;
            rows.slots.clear();
            rows.retain(&good)?;
        }
        self.ledger.pass(partition, |passed| match &rows.positions {
            None => _ = passed.insert_range(rows.range.clone()),
            Some(positions) => {
                for run in positions.values().chunk_by(|a, b| a.wrapping_add(1) == *b) {
                    passed.insert_range(run[0]..=run[run.len() - 1]);
                }
            }
        });
        Ok(aligned)
    }

    fn start(&self, before: u64, batch: &RecordBatch) -> IntakeBatch {
        let slots = self.needed.iter().copied().zip(batch.columns().to_vec());
        let slots: BTreeMap<_, _> = slots.collect();
        let positions = self.positions.map(|slot| &slots[&slot]);
        let mut rows = IntakeBatch {
            positions: positions.map(|own| own.as_primitive::<UInt64Type>().clone()),
            range: before..before + batch.num_rows() as u64,
            slots,
            faults: BTreeMap::new(),
        };
        let Some(lists) = self.faults.map(|slot| rows.slots[&slot].as_list::<i32>()) else {
            return rows;
        };
        for row in (0..lists.len()).filter(|row| lists.is_valid(*row)) {
            let texts = lists.value(row);
            let texts: Vec<_> = texts.as_string::<i32>().iter().flatten().collect();
            for pair in texts.chunks_exact(2) {
                let slot = self.steps.given.find(pair[0]).map(|(slot, _)| slot);
                if slot.is_some() || self.extra_columns != ExtraColumns::Ignore {
                    let fault = error!(InvalidInput, "{}", pair[1]).in_column(pair[0]);
                    let place = (rows.position(row), slot);
                    rows.faults.entry(place).or_insert(fault);
                }
            }
        }
        rows
    }

    /// The aligned batch, with NULL for what does not fit, and the first fault of each bad row. Those
    /// of the keys come first.
    fn align(&self, rows: &IntakeBatch) -> Result<(RecordBatch, BTreeMap<usize, Error>)> {
        let (aligner, mut faults) = (&self.aligner, BTreeMap::new());
        let mut aligned = BTreeMap::new();
        let all = aligner.keys.iter().copied();
        for position in all.chain(0..aligner.inputs().len()) {
            if aligned.contains_key(&position) {
                continue;
            }
            let (column, name) = (aligner.inputs()[position], aligner.name(position));
            let slot = self.steps.outputs[column];
            let mut found = rows.faults_of(Some(slot));
            let absence = self.steps.absence_of(column);
            if let Some(absence) = absence.filter(|_| aligner.keys.contains(&position)) {
                let lacking = rows.slots[&absence].as_boolean().values().set_indices();
                let fault = || error!(InvalidInput, "the row has no key column '{name}'");
                found.extend(lacking.map(|row| (row, fault())));
            }
            let values = std::slice::from_ref(&rows.slots[&slot]);
            let (values, unfit) = leniently(values, rows.len(), |own, _| {
                aligner.convert(position, &own[0])
            })?;
            aligned.insert(position, values);
            for (row, fault) in found.into_iter().chain(unfit) {
                faults.entry(row).or_insert_with(|| fault.in_column(name));
            }
        }
        for (row, fault) in rows.faults_of(None) {
            faults.entry(row).or_insert(fault);
        }
        Ok((
            unnamed(aligned.into_values().collect(), rows.len())?,
            faults,
        ))
    }
}

fn faults_slot(steps: &Steps) -> Option<usize> {
    steps.hidden(
        marks::FAULTS,
        |kind| matches!(kind, DataType::List(item) if item.data_type() == &DataType::Utf8),
    )
}

pub(super) fn positions_slot(steps: &Steps) -> Option<usize> {
    steps.hidden(marks::POSITION, |kind| kind == &DataType::UInt64)
}

impl IntakeBatch {
    fn len(&self) -> usize {
        let all = (self.range.end - self.range.start) as usize;
        self.positions.as_ref().map_or(all, UInt64Array::len)
    }

    fn position(&self, row: usize) -> u64 {
        let counted = self.range.start + row as u64;
        self.positions
            .as_ref()
            .map_or(counted, |own| own.value(row))
    }

    /// The faults of a slot, in the rows that are left.
    fn faults_of(&self, slot: Option<usize>) -> Faults {
        let own = self.faults.iter().filter(|((_, own), _)| *own == slot);
        let own = own.filter_map(|((position, _), fault)| {
            let row = match &self.positions {
                None => (position - self.range.start) as usize,
                Some(positions) => positions.values().binary_search(position).ok()?,
            };
            Some((row, fault.clone()))
        });
        own.collect()
    }

    fn retain(&mut self, kept: &BooleanArray) -> Result<()> {
        if kept.false_count() == 0 {
            return Ok(());
        }
        let positions = kept.values().set_indices().map(|row| self.position(row));
        let positions = u64_column(positions.collect::<Vec<_>>());
        self.positions = Some(positions.as_primitive().clone());
        for values in self.slots.values_mut() {
            *values = filter(values, kept)?;
        }
        Ok(())
    }

    /// A row for which a filter has no answer stays, as a bad one.
    fn apply(&mut self, step: &BoundStep) -> Result<()> {
        let inputs = step.inputs.iter();
        let given: Vec<_> = inputs.map(|(at, _)| Arc::clone(&self.slots[at])).collect();
        let (values, failed) = leniently(&given, self.len(), |given, rows| {
            let inputs = given.iter().zip(&step.inputs);
            let inputs = inputs.map(|(values, (_, conversion))| conversion.apply(values));
            let inputs = inputs.collect::<Result<Vec<_>>>()?;
            match (step.output, &step.unless) {
                (Some(_), None) => step.expression.values(&inputs, rows),
                _ => Ok(Arc::new(step.expression.holds(inputs, rows)?)),
            }
        })?;
        let inputs = step.inputs.iter();
        let mut faults: Faults = inputs
            .flat_map(|(at, _)| self.faults_of(Some(*at)))
            .collect();
        let failed = failed.into_iter();
        faults.extend(failed.map(|(row, fault)| (row, fault.in_column(&step.column))));
        let sound = all_but(self.len(), faults.iter().map(|(row, _)| *row));
        for (row, fault) in faults {
            let place = (self.position(row), step.output);
            self.faults.entry(place).or_insert(fault);
        }
        let Some(slot) = step.output else {
            let kept = values.as_boolean().values() | &!sound.values();
            return self.retain(&BooleanArray::new(kept, None));
        };
        // A value that is NULL for want of an input is itself absent.
        let none = BooleanBuffer::new_unset(self.len());
        let absences = step.absences.iter();
        let lacking = absences.fold(none.clone(), |any, at| {
            &any | self.slots[at].as_boolean().values()
        });
        let (values, absent) = match &step.unless {
            None => {
                let nulls = values.logical_nulls().map_or(none, |own| !own.inner());
                (values, &lacking & &nulls)
            }
            Some((old, conversion)) => {
                let absent = &lacking | &(values.as_boolean().values() & sound.values());
                for (row, fault) in self.faults_of(Some(*old)) {
                    if !absent.value(row) {
                        let place = (self.position(row), step.output);
                        self.faults.entry(place).or_insert(fault);
                    }
                }
                let old = conversion.apply(&self.slots[old])?;
                match old.data_type() {
                    DataType::Null => (old, absent),
                    _ => (
                        nullif(&old, &BooleanArray::new(absent.clone(), None))?,
                        absent,
                    ),
                }
            }
        };
        self.slots
            .insert(slot + 1, Arc::new(BooleanArray::new(absent, None)));
        self.slots.insert(slot, values);
        Ok(())
    }
}
