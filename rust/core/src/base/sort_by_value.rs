//! Sorts any number of rows by a column's values, for an index.

use std::sync::Arc;

use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::prelude::SessionConfig;

use super::error::Result;

/// The `rows` in the order of their first column, NULL first. What exceeds `bytes` of memory goes to
/// the system's temp folder.
pub(crate) fn sort_by_first_column(
    rows: Arc<dyn ExecutionPlan>,
    bytes: usize,
) -> Result<SendableRecordBatchStream> {
    // DataFusion counts a batch twice as it collects it, and up to five times as it merges it.
    let config = SessionConfig::new().with_sort_spill_reservation_bytes(bytes / 3 * 2);
    let runtime = RuntimeEnvBuilder::new().with_memory_limit(bytes, 1.0);
    let context = TaskContext::default()
        .with_session_config(config)
        .with_runtime(runtime.build_arc()?);
    let first = Arc::new(Column::new(rows.schema().field(0).name(), 0));
    let order = [PhysicalSortExpr::new_default(first)];
    let sort = SortExec::new(order.into(), Arc::new(CoalescePartitionsExec::new(rows)));
    Ok(sort.execute(0, Arc::new(context))?)
}

#[cfg(test)]
mod tests {
    use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
    use datafusion::datasource::memory::MemorySourceConfig;
    use futures::TryStreamExt;

    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn text_of_several_times_the_memory_is_sorted() {
        const ROWS: usize = 600_000;
        let key = |number: usize| format!("{number:032}");
        let batch = |start: usize| {
            let keys = (start..start + 5000).map(|row| key(row * 7919 % ROWS));
            let mut keys = StringArray::from_iter_values(keys);
            keys.shrink_to_fit();
            RecordBatch::try_from_iter([("key", Arc::new(keys) as ArrayRef)]).unwrap()
        };
        let batches: Vec<_> = (0..ROWS).step_by(5000).map(batch).collect();
        let schema = batches[0].schema();
        let rows = MemorySourceConfig::try_new_exec(&[batches], schema, None).unwrap();

        let sorted = sort_by_first_column(rows, 8 << 20).unwrap();

        let sorted: Vec<_> = sorted.try_collect().await.unwrap();
        let columns = sorted.iter().map(|rows| rows.column(0).as_string::<i32>());
        assert!(columns.flatten().flatten().eq((0..ROWS).map(key)));
    }
}
