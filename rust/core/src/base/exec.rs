//! The glue to DataFusion: its session, and a leaf plan made from a function.

use std::fmt;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::SchemaRef;
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::error::{DataFusionError, Result as PlanResult};
use datafusion::execution::{
    SendableRecordBatchStream, SessionState, SessionStateBuilder, TaskContext,
};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use datafusion::prelude::SessionConfig;
use futures::TryStreamExt;

use super::streams::BatchStream;

/// Functions and settings. It holds no tables, so neither a plan nor an expression can reach one.
pub(crate) static SESSION: LazyLock<SessionState> = LazyLock::new(|| {
    let mut config = SessionConfig::new();
    let options = config.options_mut();
    options.execution.time_zone = Some("+00:00".to_string());
    options.sql_parser.map_string_types_to_utf8view = false;
    let state = SessionStateBuilder::new().with_config(config);
    state.with_default_features().build()
});

pub(crate) fn statistics(
    schema: &SchemaRef,
    rows: Precision<usize>,
    bytes: Precision<usize>,
) -> Statistics {
    Statistics {
        num_rows: rows,
        total_byte_size: bytes,
        ..Statistics::new_unknown(schema)
    }
}

pub(crate) fn to_datafusion(schema: SchemaRef, stream: BatchStream) -> SendableRecordBatchStream {
    Box::pin(RecordBatchStreamAdapter::new(
        schema,
        stream.map_err(DataFusionError::from),
    ))
}

/// A plan without children, whose partitions come from a function.
pub(crate) struct LeafExec {
    name: &'static str,
    statistics: Arc<Statistics>,
    properties: Arc<PlanProperties>,
    open: Box<dyn Fn(usize) -> BatchStream + Send + Sync>,
}

impl LeafExec {
    pub(crate) fn plan(
        name: &'static str,
        schema: SchemaRef,
        partitions: usize,
        rows: Precision<usize>,
        open: impl Fn(usize) -> BatchStream + Send + Sync + 'static,
    ) -> Arc<dyn ExecutionPlan> {
        Arc::new(Self {
            name,
            statistics: Arc::new(statistics(&schema, rows, Precision::Absent)),
            properties: Arc::new(PlanProperties::new(
                EquivalenceProperties::new(schema),
                Partitioning::UnknownPartitioning(partitions),
                EmissionType::Incremental,
                Boundedness::Bounded,
            )),
            open: Box::new(open),
        })
    }
}

impl fmt::Debug for LeafExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let partitions = self.properties.partitioning.partition_count();
        write!(
            f,
            "{}: partitions={partitions}, rows={}",
            self.name, self.statistics.num_rows
        )
    }
}

impl DisplayAs for LeafExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl ExecutionPlan for LeafExec {
    fn name(&self) -> &str {
        self.name
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![]
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(
        &self,
        partition: usize,
        _: Arc<TaskContext>,
    ) -> PlanResult<SendableRecordBatchStream> {
        Ok(to_datafusion(self.schema(), (self.open)(partition)))
    }

    fn partition_statistics(&self, partition: Option<usize>) -> PlanResult<Arc<Statistics>> {
        Ok(match partition {
            None => Arc::clone(&self.statistics),
            Some(_) => Arc::new(Statistics::new_unknown(&self.schema())),
        })
    }
}
