//! Gives each row of a lane the action of the first clause whose condition holds.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::TryStreamExt;

use super::UpdateBatch;
use super::effects::LaneEffects;
use super::rows::ClauseBatch;
use super::values::{assign, inserted_values, updated_values};
use crate::base::{
    AfterStream, Ids, Lane, Result, RowAddress, all_but, bail, error, isolate, unfold_to_end,
};
use crate::plan::{Action, Clause, Plan};
use crate::reader::TargetReader;
use crate::source::Ledger;

/// The plan's clauses, and the table whose values they read.
#[derive(Clone)]
pub(super) struct Clauses {
    pub(super) plan: Arc<Plan>,
    pub(super) reader: Arc<TargetReader>,
    pub(super) ledger: Arc<Ledger>,
}

/// What a clause writes: the plan's inserted columns, or with addresses its updated ones.
pub(super) struct NewValues {
    addresses: Option<Ids<RowAddress>>,
    pub(super) values: RecordBatch,
}

impl NewValues {
    pub(super) fn into_update(self) -> Result<UpdateBatch> {
        let addresses = self
            .addresses
            .ok_or_else(|| error!(Internal, "an update of no table row"))?;
        UpdateBatch::new(&addresses, self.values.columns())
    }
}

/// How far one lane has come.
pub(super) struct LaneState {
    clauses: Clauses,
    input: Lane<ClauseBatch>,
    unwritten: VecDeque<Unwritten>,
    pub(super) effects: LaneEffects,
}

/// Rows that a clause has taken, and whose values are still to be made.
struct Unwritten {
    clause: usize,
    rows: ClauseBatch,
    /// Computed values may be far wider than the rows that they come from, so they are made for a
    /// part of the rows at a time. This is twice as many as fitted the last time.
    most_rows: usize,
}

impl Clauses {
    /// What the clauses write for a lane of rows, and its `effects` once it has been read.
    pub(super) fn apply(
        &self,
        input: Lane<ClauseBatch>,
        effects: LaneEffects,
    ) -> (Lane<NewValues>, AfterStream<LaneState>) {
        let start = LaneState {
            clauses: self.clone(),
            input,
            unwritten: VecDeque::new(),
            effects,
        };
        unfold_to_end(start, |mut state| async move {
            Ok((state.next().await?, state))
        })
    }
}

fn clauses_for<'a>(plan: &'a Plan, rows: &ClauseBatch) -> &'a [Clause] {
    match (&rows.source, &rows.addresses) {
        (Some(_), Some(_)) => &plan.matched,
        (Some(_), None) => &plan.not_matched,
        (None, _) => &plan.by_source,
    }
}

impl LaneState {
    async fn next(&mut self) -> Result<Option<NewValues>> {
        loop {
            while let Some(unwritten) = self.unwritten.pop_front() {
                if let Some(written) = self.write_some(unwritten).await? {
                    return Ok(Some(written));
                }
            }
            let Some(rows) = self.input.try_next().await? else {
                return Ok(None);
            };
            // Rows in memory never wait, so this is where a cancel gets its chance.
            tokio::task::yield_now().await;
            self.choose(rows).await?;
        }
    }

    async fn choose(&mut self, mut rows: ClauseBatch) -> Result<()> {
        let Clauses { plan, reader, .. } = &self.clauses;
        for (clause, Clause { condition, action }) in clauses_for(plan, &rows).iter().enumerate() {
            if rows.len() == 0 {
                break;
            }
            // A condition never sees the rows of an earlier clause, on which it might fail.
            let taken = match condition {
                Some(condition) => rows.take_where(condition, plan, reader).await?,
                None => std::mem::take(&mut rows),
            };
            match action {
                _ if taken.len() == 0 => {}
                Action::Nothing => {}
                Action::Fail => {
                    let key = plan.show_key(&taken.source_keys(plan)?, 0);
                    bail!(
                        Aborted,
                        "whenMatchedFail: the table already has a row with the key {key}"
                    )
                }
                Action::Delete => {
                    self.effects.act(plan, &taken)?;
                    self.effects.delete(&taken);
                }
                Action::Write(_) => {
                    self.effects.act(plan, &taken)?;
                    self.unwritten.push_back(Unwritten {
                        clause,
                        most_rows: taken.len(),
                        rows: taken,
                    });
                }
            }
        }
        Ok(())
    }

    /// Makes the values of as many of the rows as fit in memory, and puts the others back.
    async fn write_some(&mut self, unwritten: Unwritten) -> Result<Option<NewValues>> {
        let (
            Clauses {
                plan,
                reader,
                ledger,
            },
            Unwritten {
                clause,
                rows: mut all,
                most_rows,
            },
        ) = (&self.clauses, unwritten);
        let Action::Write(assignments) = &clauses_for(plan, &all)[clause].action else {
            return Ok(None);
        };
        if all.addresses.is_some() {
            let read = plan.read_by_update(assignments, |absence| all.lacks(absence));
            all.load(reader, read).await?;
        }
        let count = all.len().min(most_rows);
        let (rows, values) = match (
            assign(plan, assignments, all.slice(0, count)),
            all.ordinals(),
        ) {
            (Err(failure), Some(ordinals)) => {
                let faults = isolate(failure, count, ledger.most_wanted(), |rows| {
                    assign(plan, assignments, all.slice(rows.start, rows.len())).map(drop)
                })?;
                let rows = all.filter(&all_but(all.len(), faults.iter().map(|(row, _)| *row)))?;
                let faults = faults
                    .into_iter()
                    .map(|(row, fault)| (ordinals.get(row), fault));
                ledger.set_aside_passed(faults.collect()).await?;
                if rows.len() > 0 {
                    self.unwritten.push_front(Unwritten {
                        clause,
                        rows,
                        most_rows,
                    });
                }
                return Ok(None);
            }
            (assigned, _) => assigned?,
        };
        if rows.len() < all.len() {
            let rest = all.slice(rows.len(), all.len() - rows.len());
            self.unwritten.push_front(Unwritten {
                clause,
                rows: rest,
                most_rows: 2 * rows.len(),
            });
        }
        let (rows, values) = match rows.addresses {
            Some(_) => updated_values(plan, assignments, rows, values)?,
            None => inserted_values(plan, rows, &values)?,
        };
        self.effects.write(&rows);
        Ok((rows.len() > 0).then_some(NewValues {
            addresses: rows.addresses,
            values,
        }))
    }
}
