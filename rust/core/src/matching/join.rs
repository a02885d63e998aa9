//! The join of the source's keys with the target's, as a DataFusion plan.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{JoinType, NullEquality};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::join_selection::JoinSelection;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::StreamExt;

use super::keys::KeyBatch;
use super::pairs::PairBatch;
use crate::base::{
    Ids, Lane, LeafExec, Ordinal, Result, RowAddress, RowId, SESSION, lazily, with_schema,
};
use crate::plan::Plan;

pub(super) const SOURCE: &str = "SourceKeysExec";
const TARGET: &str = "TargetScanExec";

/// One side of the join.
pub(super) struct JoinInput<R> {
    pub(super) rows: Precision<usize>,
    pub(super) partitions: usize,
    pub(super) open: Box<dyn Fn(usize) -> Lane<KeyBatch<R>> + Send + Sync>,
}

impl<R: RowId> JoinInput<R> {
    /// Only the row's ordinal or address and its key enter the join.
    fn into_plan(self, name: &'static str, row: &str, plan: &Plan) -> Arc<dyn ExecutionPlan> {
        let keys = plan
            .keys
            .iter()
            .map(|&key| plan.snapshot.working()[key].as_ref().clone());
        let fields: Vec<_> = std::iter::once(Field::new(row, DataType::UInt64, true))
            .chain(keys)
            .collect();
        let schema: SchemaRef = Arc::new(Schema::new(fields));
        LeafExec::plan(
            name,
            Arc::clone(&schema),
            self.partitions,
            self.rows,
            move |partition| {
                let schema = Arc::clone(&schema);
                let batches = (self.open)(partition).map(move |batch| {
                    let batch = batch?;
                    with_schema(
                        Arc::clone(&schema),
                        [&[batch.ids().to_column()], batch.keys()].concat(),
                        batch.len(),
                    )
                });
                batches.boxed()
            },
        )
    }
}

/// The pairs of the join, in as many lanes as its probe side has.
pub(super) fn lanes(
    plan: &Plan,
    source: JoinInput<Ordinal>,
    target: JoinInput<RowAddress>,
) -> Result<Vec<Lane<PairBatch>>> {
    let join = physical_plan(plan, source, target)?;
    let lanes = (0..join.output_partitioning().partition_count()).map(|partition| {
        let join = Arc::clone(&join);
        lazily(async move {
            let pairs = join.execute(partition, SESSION.task_ctx())?.map(|pairs| {
                let pairs = pairs?;
                PairBatch::new(&Ids::of(pairs.column(0)), &Ids::of(pairs.column(1)), vec![])
            });
            Ok(pairs.boxed())
        })
    });
    Ok(lanes.collect())
}

/// Plans pairs of an address and an ordinal. The source is the build side, unless the statistics
/// show that it has more rows than the target.
pub(super) fn physical_plan(
    plan: &Plan,
    source: JoinInput<Ordinal>,
    target: JoinInput<RowAddress>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let keys = plan.keys.iter().enumerate().map(|(position, &key)| {
        let column: Arc<dyn PhysicalExpr> = Arc::new(Column::new(
            plan.snapshot.working()[key].name(),
            position + 1,
        ));
        (Arc::clone(&column), column)
    });
    let join = HashJoinExec::try_new(
        source.into_plan(SOURCE, "_ordinal", plan),
        target.into_plan(TARGET, "_rowaddr", plan),
        keys.collect(),
        None,
        &JoinType::Inner,
        Some(vec![plan.keys.len() + 1, 0]),
        PartitionMode::CollectLeft,
        if (0..plan.keys.len()).any(|key| plan.spec.nulls_match(key)) {
            NullEquality::NullEqualsNull
        } else {
            NullEquality::NullEqualsNothing
        },
        false,
    )?;
    let selected = JoinSelection::new().optimize(Arc::new(join), SESSION.config_options())?;
    let collected = selected.transform_up(|node| match node.children().as_slice() {
        [build, probe] if build.output_partitioning().partition_count() > 1 => {
            let children = vec![
                Arc::new(CoalescePartitionsExec::new(Arc::clone(build))) as _,
                Arc::clone(probe),
            ];
            Arc::clone(&node)
                .with_new_children(children)
                .map(Transformed::yes)
        }
        _ => Ok(Transformed::no(Arc::clone(&node))),
    });
    Ok(collected.data()?)
}
