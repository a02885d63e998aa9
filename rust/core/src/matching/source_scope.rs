//! Finds the table rows whose values in the columns of `scopeToSource` occur in the source.

use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use futures::StreamExt;
use hashbrown::HashSet;

use super::duplicates::comparable;
use super::keys::{SourceKeys, canonical_columns};
use super::pairs::PairOrder;
use super::read::{Overflow, read_source};
use super::source_rows::SourceRows;
use super::{MatchTarget, find_matches};
use crate::align::AlignedBatch;
use crate::base::{AddressSet, Counter, Resources, Result, batch_bytes, only_columns};
use crate::plan::Plan;
use crate::source::OpenSource;

/// The source's values in those columns, as the keys of a match of their own.
#[derive(Clone)]
pub(crate) struct SourceScope {
    plan: Arc<Plan>,
    values: Arc<SourceKeys>,
}

impl SourceScope {
    /// Takes the values from the `rows` of a merge's source, if it has such a scope.
    pub(crate) async fn of(
        merge: &Arc<Plan>,
        (source, rows): (&Arc<OpenSource>, &SourceRows),
        resources: &Resources,
    ) -> Result<Option<Self>> {
        let Some(plan) = merge.source_scope.clone() else {
            return Ok(None);
        };
        let lanes = rows.lanes(merge, resources.memory).await?;
        let lanes = lanes.into_iter().map(|lane| {
            let plan = Arc::clone(&plan);
            lane.map(move |batch| distinct(&batch?, &plan.source_keys))
                .boxed()
        });
        let lanes = lanes.collect();
        let (values, _) = read_source(&plan, source, lanes, Overflow::Discard, resources).await?;
        let values = Arc::new(values.deduplicated(&plan, resources.memory).await?);
        Ok(Some(Self { plan, values }))
    }

    /// The live rows of `target` that lie in the scope.
    pub(crate) async fn rows_in(
        &self,
        target: MatchTarget,
        resources: &Resources,
        rows_scanned: &Counter,
    ) -> Result<AddressSet> {
        let (Self { plan, values }, order) = (self, PairOrder::ByAddress);
        let found = find_matches(plan, values, target, order, resources, rows_scanned).await?;
        Ok(Arc::unwrap_or_clone(found.matched).target)
    }
}

/// One row for each value of some `columns`, so that the match is planned for about as many as there are.
fn distinct(batch: &RecordBatch, columns: &[usize]) -> Result<AlignedBatch> {
    let (values, mut seen) = (
        comparable(&canonical_columns(batch, columns))?,
        HashSet::new(),
    );
    let is_first: Vec<_> = values.iter().map(|value| seen.insert(value)).collect();
    let mut ascending = columns.to_vec();
    ascending.sort_unstable();
    let values = filter_record_batch(
        &only_columns(batch, &ascending)?,
        &BooleanArray::from(is_first),
    )?;
    Ok(AlignedBatch {
        cost: batch_bytes(&values),
        values,
    })
}
