//! The decide stage: the one place where the clauses give each row its action.

mod clauses;
mod effects;
mod inputs;
mod on;
mod rows;
#[cfg(test)]
mod tests;
mod values;

use std::future::ready;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt};

use self::clauses::Clauses;
pub(crate) use self::effects::Effects;
use self::effects::LaneEffects;
use self::inputs::clause_inputs;
pub(crate) use self::on::narrow_matches;
use crate::align::fill_missing;
use crate::base::{Ids, Lane, Resources, Result, RowAddress, Sortable, Tasks, unnamed};
use crate::matching::{Matches, SourceKeys, SourceRows};
use crate::plan::Plan;
use crate::reader::TargetReader;
use crate::source::Ledger;
use crate::storage::to_stored;

/// What the decide stage gives the write stage. Rows are decided as its lanes are read, and each
/// part leads to the next once its lanes have been read to their end.
pub(crate) struct Decisions {
    /// New rows, in the source's order.
    pub(crate) inserts: Vec<Lane<InsertBatch>>,
    pub(crate) then: BoxFuture<'static, Result<UpdateDecisions>>,
}

/// The decisions on the table's rows.
pub(crate) struct UpdateDecisions {
    /// The lanes of the matched rows, and those of the others. They are read one group at a time.
    pub(crate) groups: Vec<Vec<Lane<UpdateBatch>>>,
    pub(crate) then: BoxFuture<'static, Result<Effects>>,
}

/// New rows, with all the table's columns in their working types.
pub(crate) struct InsertBatch(pub(crate) RecordBatch);

/// New values for table rows, in some of the plan's updated columns. It sorts by address.
pub(crate) struct UpdateBatch(RecordBatch);

impl UpdateBatch {
    pub(crate) fn new(addresses: &Ids<RowAddress>, values: &[ArrayRef]) -> Result<Self> {
        unnamed([&[addresses.to_column()], values].concat(), addresses.len()).map(Self)
    }

    pub(crate) fn addresses(&self) -> Ids<RowAddress> {
        Ids::of(self.0.column(0))
    }

    pub(crate) fn values(&self) -> &[ArrayRef] {
        &self.0.columns()[1..]
    }

    /// The same rows, with only the values at these positions.
    pub(crate) fn project(&self, positions: &[usize]) -> Result<Self> {
        let values = positions
            .iter()
            .map(|&position| Arc::clone(&self.values()[position]));
        Self::new(&self.addresses(), &values.collect::<Vec<_>>())
    }
}

impl Sortable for UpdateBatch {
    fn into_batch(self) -> RecordBatch {
        self.0
    }

    fn from_batch(batch: RecordBatch) -> Self {
        Self(batch)
    }
}

/// Applies the plan's clauses to the matched rows, and to the unmatched ones of either side.
pub(crate) async fn decide(
    plan: &Arc<Plan>,
    reader: &Arc<TargetReader>,
    (keys, source, ledger): (&Arc<SourceKeys>, &SourceRows, &Arc<Ledger>),
    matches: Matches,
    resources: &Resources,
) -> Result<Decisions> {
    let (memory, matched) = (resources.memory, Arc::clone(&matches.matched));
    let blank = LaneEffects::blank(plan, keys, &matched, memory).await?;
    let clauses = Clauses {
        plan: Arc::clone(plan),
        reader: Arc::clone(reader),
        ledger: Arc::clone(ledger),
    };
    let inputs = clause_inputs(&clauses, (keys, source), matches, resources).await?;
    let (mut inserts, mut ends) = (Vec::new(), Vec::new());
    for rows in inputs.not_matched {
        let (lane, end) = clauses.apply(rows, blank.clone());
        let values = lane.map_ok(|written| written.values).boxed();
        let whole = fill_missing(values, &plan.inserted(), plan.snapshot.working(), memory);
        inserts.push(whole.map_ok(InsertBatch).boxed());
        ends.push(end);
    }
    let keys = Arc::clone(keys);
    let then = async move {
        let mut groups = Vec::new();
        for group in [inputs.matched.await?, inputs.by_source] {
            let lanes = group.into_iter().map(|rows| {
                let (lane, end) = clauses.apply(rows, blank.clone());
                ends.push(end);
                lane.map(|written| written?.into_update()).boxed()
            });
            groups.push(lanes.collect());
        }
        let then = async move {
            let mut all = blank;
            for end in ends {
                all.add(end.get().await?.effects);
            }
            all.finish(&clauses.plan, &keys, memory).await
        };
        Ok(UpdateDecisions {
            groups,
            then: then.boxed(),
        })
    };
    Ok(Decisions {
        inserts,
        then: then.boxed(),
    })
}

impl Decisions {
    /// Decides all rows and checks that they could be stored, for a run that ends here.
    pub(crate) async fn discard(self, plan: &Plan, tasks: &Tasks) -> Result<Effects> {
        fn check<B: Send + 'static>(
            lanes: Vec<Lane<B>>,
            values: fn(&B) -> &[ArrayRef],
            schema: &SchemaRef,
            tasks: &Tasks,
        ) -> BoxFuture<'static, Result<Vec<()>>> {
            tasks.in_parallel(lanes.into_iter().map(|lane| {
                let schema = Arc::clone(schema);
                lane.try_for_each(move |batch| ready(to_stored(values(&batch), &schema).map(drop)))
            }))
        }
        let stored = plan.snapshot.stored();
        check(self.inserts, |batch| batch.0.columns(), stored, tasks).await?;
        let (updates, updated) = (self.then.await?, Arc::new(stored.project(&plan.updated())?));
        for lanes in updates.groups {
            check(lanes, UpdateBatch::values, &updated, tasks).await?;
        }
        updates.then.await
    }
}
