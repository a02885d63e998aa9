//! The `TableProvider` that every source but a list is built on.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::error::Result as PlanResult;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt, stream};

use crate::base::{BatchStream, LeafExec, distinct_ascending, statistics};

/// Says where the row of a given number lies, for a message.
pub(super) type Origin = Arc<dyn Fn(u64) -> String + Send + Sync>;

/// What one scan asks of a partition.
pub(super) struct ScanRequest {
    /// The source's columns to return, in ascending order.
    pub(super) columns: Vec<usize>,
    /// Rows that fail it may be left out.
    pub(super) filter: Option<Expr>,
    /// Rows beyond it are never asked for.
    pub(super) limit: Option<usize>,
}

/// A provider whose partitions come from a function.
pub(super) struct FnProvider {
    pub(super) name: &'static str,
    pub(super) schema: SchemaRef,
    pub(super) partitions: usize,
    pub(super) rows: Precision<usize>,
    pub(super) bytes: Precision<usize>,
    pub(super) uses_filters: bool,
    pub(super) read: Arc<dyn Fn(usize, Arc<ScanRequest>) -> BatchStream + Send + Sync>,
}

impl fmt::Debug for FnProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

#[async_trait]
impl TableProvider for FnProvider {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    fn statistics(&self) -> Option<Statistics> {
        Some(statistics(&self.schema, self.rows, self.bytes))
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> PlanResult<Vec<TableProviderFilterPushDown>> {
        use TableProviderFilterPushDown::{Inexact, Unsupported};
        Ok(vec![
            if self.uses_filters {
                Inexact
            } else {
                Unsupported
            };
            filters.len()
        ])
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        let wanted = projection
            .cloned()
            .unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let (columns, order) = distinct_ascending(&wanted);
        let rows = if filters.is_empty() && limit.is_none() {
            self.rows
        } else {
            self.rows.to_inexact()
        };
        let request = Arc::new(ScanRequest {
            columns,
            filter: conjunction(filters.iter().cloned()),
            limit,
        });
        let (read, schema) = (
            Arc::clone(&self.read),
            Arc::new(self.schema.project(&wanted)?),
        );
        Ok(LeafExec::plan(
            self.name,
            schema,
            self.partitions,
            rows,
            move |partition| {
                let order = order.clone();
                let batches = limited(
                    read(partition, Arc::clone(&request)),
                    request.limit.unwrap_or(usize::MAX),
                );
                batches
                    .map(move |batch| Ok(batch?.project(&order)?))
                    .boxed()
            },
        ))
    }
}

fn limited(input: BatchStream, limit: usize) -> BatchStream {
    let batches = stream::try_unfold((input, limit), |(mut input, left)| async move {
        let batch = if left == 0 {
            None
        } else {
            input.try_next().await?
        };
        Ok(batch.map(|batch| {
            let rows = batch.num_rows().min(left);
            (batch.slice(0, rows), (input, left - rows))
        }))
    });
    batches.boxed()
}
