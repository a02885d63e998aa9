//! Narrows the target through an index on a column that a condition tests.

use super::cost::Columns;
use super::index::index_use;
use crate::base::{AddressSet, Result};
use crate::expr::{Expression, RangeTest};
use crate::plan::{Plan, target_columns};
use crate::reader::TargetReader;
use crate::storage::{EqualityIndex, Snapshot};

/// A test that every row passes for which a condition holds, and the index that answers it.
pub(in crate::matching) struct IndexedTest {
    pub(in crate::matching) index: EqualityIndex,
    test: RangeTest,
}

impl IndexedTest {
    /// The test of a `condition` that costs least, if that is less than reading some `columns` in
    /// the fragments whose id is `read`.
    pub(super) async fn choose(
        plan: &Plan,
        reader: &TargetReader,
        condition: &Expression,
        (columns, read): (&[usize], &(dyn Fn(u32) -> bool + Sync)),
    ) -> Result<Option<Self>> {
        let (table, mut best) = (&plan.snapshot, None);
        let Some(forced) = index_use(plan) else {
            return Ok(None);
        };
        for test in condition.range_tests(table.working()) {
            let index = table.equality_index(test.column).await?;
            let Some(index) = index.filter(EqualityIndex::is_ordered) else {
                continue;
            };
            let spared = |id| index.fragments.contains(id) && read(id);
            let rows = Columns::new(table, reader.width(columns), spared);
            let cost = |share| rows.through_range(share, reader.width(&[test.column]));
            if !forced && cost(0.0) >= rows.scan() {
                continue;
            }
            let sample = index.sample(table).await?;
            let one_value = sample.rows_per_value as f64 / index.rows as f64;
            let share = sample.values.and_then(|values| test.share_of(values));
            let listed = test
                .listed
                .map(|values| (values as f64 * one_value).min(1.0));
            let cost = cost(share.or(listed).unwrap_or(1.0));
            let is_better = best.as_ref().is_none_or(|(other, _)| cost < *other);
            if is_better && (forced || cost < rows.scan()) {
                best = Some((cost, Self { index, test }));
            }
        }
        Ok(best.map(|(_, chosen)| chosen))
    }

    /// A test for each by-source clause, or none unless all have one.
    pub(super) async fn of_by_source(plan: &Plan, reader: &TargetReader) -> Result<Vec<Self>> {
        let mut tests = Vec::new();
        for clause in &plan.by_source {
            let Some(condition) = &clause.condition else {
                return Ok(Vec::new());
            };
            let columns = target_columns(condition);
            match Self::choose(plan, reader, condition, (&columns, &|_| true)).await? {
                Some(test) => tests.push(test),
                None => return Ok(Vec::new()),
            }
        }
        Ok(tests)
    }

    /// The live rows that pass, and all rows of the fragments that the index lacks.
    pub(super) async fn candidates(&self, table: &Snapshot) -> Result<AddressSet> {
        let (index, filter) = (&self.index, self.test.expr.clone());
        let mut rows = index.select(table, &index.fragments, filter).await?;
        let lacked = table.fragments();
        let lacked = lacked.filter(|own| !index.fragments.contains(own.id()));
        rows.add(&lacked.map(|own| (own.id(), own.offsets())).collect());
        Ok(rows)
    }
}
