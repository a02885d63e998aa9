//! Turns Java's description of a source into the engine's.

use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt, stream};
use lance_merge::bridge::{StreamSupplier, relaxed, with_parameters};
use lance_merge::{Error, ErrorKind, Result, Source};
use serde::Deserialize;
use serde_json::json;

use crate::calls::{Answer, Caller};
use crate::export::{decode_schema, encode_schema};
use crate::import::{BufferGuard, ExportedBatch, Ownership};
use crate::parameters::ParameterSpecs;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SourceSpec {
    row_count: Option<i64>,
    steps: Option<Vec<SourceStep>>,
    parameters: Option<ParameterSpecs>,
    #[serde(flatten)]
    kind: Kind,
}

/// A computed column or, without a name, a filter.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SourceStep {
    column: Option<String>,
    sql: String,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
enum Kind {
    Batches { batches: Vec<ExportedBatch> },
    Rescannable { partitions: usize },
    Projectable { schema: String },
    Rows { ordered: bool },
    OneShot,
    Parquet { paths: Vec<String> },
    ArrowFiles { paths: Vec<String> },
    Lance { uri: String },
}

impl SourceSpec {
    /// The rows of a source that is one batch.
    pub(crate) fn into_batch(self, guard: BufferGuard) -> Result<RecordBatch> {
        if let Kind::Batches { batches } = self.kind
            && let Ok([batch]) = <[_; 1]>::try_from(batches)
        {
            return batch.import(&Ownership::Borrow(guard));
        }
        Err(Error::new(
            ErrorKind::Internal,
            "the source must be one batch",
        ))
    }

    pub(crate) async fn into_source(
        self,
        caller: &Arc<Caller>,
        guard: BufferGuard,
    ) -> Result<Source> {
        let readers = |partitions, schema| JavaReaders {
            caller: Arc::clone(caller),
            partitions,
            schema,
            closes: true,
            keeps_order: true,
            table: None,
        };
        let source = match self.kind {
            Kind::Batches { batches } => {
                // Validation reads every offset and string, so it is spread over the workers.
                let imports = batches.into_iter().map(move |batch| {
                    let ownership = Ownership::Borrow(guard.clone());
                    tokio::spawn(async move { batch.import(&ownership) })
                });
                Source::batches(
                    stream::iter(imports)
                        .buffered(64)
                        .map(|joined| joined?)
                        .boxed()
                        .try_collect()
                        .await?,
                )
            }
            Kind::Rescannable { partitions: 0 } => Source::batches(vec![]),
            Kind::Rescannable { partitions } => {
                Source::supplied(Arc::new(readers(partitions, None)))
            }
            Kind::Projectable { schema } => {
                let fields: Vec<_> = decode_schema(&schema)?
                    .fields()
                    .iter()
                    .map(|field| relaxed(field, true))
                    .collect();
                Source::supplied(Arc::new(readers(1, Some(Arc::new(Schema::new(fields))))))
            }
            Kind::Rows { ordered } => Source::supplied(Arc::new(JavaReaders {
                keeps_order: ordered,
                table: Some(OnceLock::new()),
                ..readers(1, None)
            })),
            Kind::OneShot => {
                let reader = JavaReaders {
                    closes: false,
                    ..readers(1, None)
                };
                Source::one_shot_later(async move { reader.open(0, None).await })
            }
            Kind::Parquet { paths } => Source::parquet(paths),
            Kind::ArrowFiles { paths } => Source::arrow_files(paths),
            Kind::Lance { uri } => Source::lance(uri),
        };
        let source = with_parameters(
            source,
            self.parameters.unwrap_or_default().into_parameters()?,
        );
        let steps = self.steps.into_iter().flatten();
        let source = steps.fold(source, |source, SourceStep { column, sql }| match column {
            Some(name) => source.with_column(name, sql),
            None => source.filter(sql),
        });
        match self.row_count.map(u64::try_from) {
            None => Ok(source),
            Some(Ok(rows)) => Ok(source.with_row_count(rows)),
            Some(Err(_)) => Err(Error::new(
                ErrorKind::InvalidInput,
                "withRowCount must not be negative",
            )),
        }
    }
}

struct JavaReaders {
    caller: Arc<Caller>,
    partitions: usize,
    schema: Option<SchemaRef>,
    /// False for a one-shot reader, which Java closes when it is used up.
    closes: bool,
    keeps_order: bool,
    /// The table's encoded schema, for a reader that takes its types from it.
    table: Option<OnceLock<String>>,
}

/// One of Java's readers.
struct OpenReader {
    caller: Arc<Caller>,
    stream: u64,
    closes: bool,
}

impl Drop for OpenReader {
    fn drop(&mut self) {
        if self.closes {
            self.caller
                .tell(json!({ "event": "close", "stream": self.stream }));
        }
    }
}

#[async_trait]
impl StreamSupplier for JavaReaders {
    fn partitions(&self) -> usize {
        self.partitions
    }

    fn projectable_schema(&self) -> Option<SchemaRef> {
        self.schema.clone()
    }

    fn keeps_order(&self) -> bool {
        self.keeps_order
    }

    fn meet(&self, table: &dyn Fn() -> Schema) -> Result<()> {
        if let Some(encoded) = &self.table {
            _ = encoded.set(encode_schema(&table())?);
        }
        Ok(())
    }

    async fn open(
        &self,
        partition: usize,
        columns: Option<Vec<String>>,
    ) -> Result<SendableRecordBatchStream> {
        let reader = OpenReader {
            caller: Arc::clone(&self.caller),
            stream: self.caller.new_id(),
            closes: self.closes,
        };
        let table = self.table.as_ref().and_then(OnceLock::get);
        let opened = self.caller.ask(json!({ "event": "open", "stream": reader.stream, "partition": partition, "columns": columns, "table": table }));
        let Answer::Schema(schema) = opened.await? else {
            return Err(Error::new(
                ErrorKind::Internal,
                "a reader was opened without a schema",
            ));
        };
        let batches = stream::try_unfold(reader, |reader| async move {
            Ok(
                match reader
                    .caller
                    .ask(json!({ "event": "next", "stream": reader.stream }))
                    .await?
                {
                    Answer::Batch(batch) => Some((batch, reader)),
                    _ => None,
                },
            )
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, batches)))
    }
}
