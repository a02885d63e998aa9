//! The steps of a call that Spark spreads over its executors.

use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use lance_merge::bridge::{
    Cluster, ClusterJob, MergeSpec, Part, Pin, Round, RoundOutcome, WriteOptions,
};
use lance_merge::{Error, ErrorKind, Result, Table};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::calls::{Answer, Caller};
use crate::export::{StreamAddress, decode_schema};
use crate::import::Loan;
use crate::sources::SourceSpec;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct JobSpec {
    schema: String,
    merge: Option<MergeSpec>,
    options: Option<WriteOptions>,
    dry_run: Option<bool>,
    overwrite: Option<bool>,
}

#[derive(Deserialize)]
#[serde(tag = "name", rename_all = "camelCase", deny_unknown_fields)]
pub(crate) enum Step {
    Drive,
    RouteSource {
        pin: Pin,
        source: SourceSpec,
        partitions: NonZeroUsize,
        stream: StreamAddress,
    },
    RouteTarget {
        pin: Pin,
        fragments: Vec<u32>,
        partitions: NonZeroUsize,
        stream: StreamAddress,
    },
    RunPart {
        pin: Pin,
        source: SourceSpec,
    },
}

/// Parts are JSON inside strings, which Java passes on unread.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PartsReply {
    parts: Vec<String>,
    discarded: Option<Vec<String>>,
    rows_scanned: Option<usize>,
    failure: Option<Failure>,
}

#[derive(Deserialize)]
struct Failure {
    kind: ErrorKind,
    message: String,
}

fn internal(cause: impl ToString) -> Error {
    Error::new(ErrorKind::Internal, cause.to_string())
}

fn export(blocks: RecordBatch, stream: StreamAddress) -> Result<()> {
    let batches =
        RecordBatchStreamAdapter::new(blocks.schema(), futures::stream::iter([Ok(blocks)]));
    stream.fill(Box::pin(batches), Arc::default())
}

impl Step {
    pub(crate) async fn run(
        self,
        job: JobSpec,
        table: Table,
        caller: Arc<Caller>,
        loan: Loan,
    ) -> Result<Value> {
        let job = ClusterJob {
            table,
            schema: decode_schema(&job.schema)?,
            merge: job.merge,
            options: job.options.unwrap_or_default(),
            dry_run: job.dry_run == Some(true),
            overwrite: job.overwrite == Some(true),
            cancel: caller.cancel.clone(),
        };
        Ok(match self {
            Self::Drive => {
                let listener =
                    (job.options.progress == Some(true)).then(|| Arc::clone(&caller) as _);
                json!(job.drive(caller, listener).await?)
            }
            Self::RouteSource {
                pin,
                source,
                partitions,
                stream,
            } => {
                export(
                    job.route_source(
                        pin,
                        source.into_source(&caller, loan).await?,
                        partitions.get(),
                    )
                    .await?,
                    stream,
                )?;
                json!({})
            }
            Self::RouteTarget {
                pin,
                fragments,
                partitions,
                stream,
            } => {
                let (blocks, rows_scanned) =
                    job.route_target(pin, fragments, partitions.get()).await?;
                export(blocks, stream)?;
                json!({ "rowsScanned": rows_scanned })
            }
            Self::RunPart { pin, source } => {
                let part = job
                    .run_part(pin, source.into_source(&caller, loan).await?)
                    .await?;
                json!({ "part": serde_json::to_string(&part).map_err(internal)? })
            }
        })
    }
}

#[async_trait]
impl Cluster for Caller {
    async fn run(&self, round: Round) -> Result<RoundOutcome> {
        let mut event = json!(round);
        event["event"] = "round".into();
        let Answer::Parts(reply) = self.ask(event).await? else {
            return Err(internal("a round ended without parts"));
        };
        let parse = |parts: &[String]| {
            parts
                .iter()
                .map(|part| serde_json::from_str::<Part>(part).map_err(internal))
                .collect::<Result<_>>()
        };
        Ok(RoundOutcome {
            parts: parse(&reply.parts)?,
            discarded: parse(&reply.discarded.unwrap_or_default())?,
            rows_scanned: reply.rows_scanned.unwrap_or(0),
            failure: reply
                .failure
                .map(|failure| Error::new(failure.kind, failure.message)),
        })
    }
}
