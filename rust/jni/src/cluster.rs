//! The steps of a call that Spark spreads over its executors.

use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use lance_merge::bridge::{
    self, Cluster, ClusterOperation, Round, RoundContext, RoundOutcome, WriteOptions,
};
use lance_merge::{Error, ErrorKind, Result, Table};
use serde::Deserialize;
use serde_json::json;

use crate::calls::{Answer, Caller};
use crate::export::{StreamAddress, decode_schema};
use crate::import::BufferGuard;
use crate::message::Message;
use crate::parameters::MergeRequest;
use crate::sources::SourceSpec;

/// What all steps of one call have in common.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct CallSpec {
    schema: String,
    merge: Option<MergeRequest>,
    options: Option<WriteOptions>,
    dry_run: Option<bool>,
    overwrite: Option<bool>,
}

#[derive(Deserialize)]
#[serde(tag = "name", rename_all = "camelCase", deny_unknown_fields)]
pub(crate) enum Step {
    Drive,
    RouteSource {
        context: RoundContext,
        source: SourceSpec,
        partitions: NonZeroUsize,
        stream: StreamAddress,
    },
    RouteTarget {
        context: RoundContext,
        partitions: NonZeroUsize,
        stream: StreamAddress,
    },
    RunPartition {
        context: RoundContext,
        source: SourceSpec,
    },
}

/// The reply to a round. Its attachments are the `chosen` results, and then the discarded ones.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RoundReply {
    chosen: usize,
    rows_scanned: Option<usize>,
    failure: Option<Failure>,
}

#[derive(Deserialize)]
struct Failure {
    kind: ErrorKind,
    message: String,
}

fn export(blocks: RecordBatch, stream: StreamAddress) -> Result<()> {
    let batches =
        RecordBatchStreamAdapter::new(blocks.schema(), futures::stream::iter([Ok(blocks)]));
    stream.fill(Box::pin(batches), Arc::default())
}

impl Step {
    pub(crate) async fn run(
        self,
        spec: CallSpec,
        attachments: Vec<Vec<u8>>,
        table: Table,
        caller: Arc<Caller>,
        guard: BufferGuard,
    ) -> Result<Message> {
        let options = spec.options.unwrap_or_default();
        let listener = (options.progress == Some(true)).then(|| Arc::clone(&caller) as _);
        let operation = match spec.merge.map(MergeRequest::into_spec).transpose()? {
            Some(merge) if spec.dry_run == Some(true) => ClusterOperation::DryRun(merge),
            Some(merge) => ClusterOperation::Merge(merge),
            None if spec.overwrite == Some(true) => ClusterOperation::Overwrite,
            None => ClusterOperation::Insert,
        };
        let call = bridge::cluster(
            &table,
            decode_schema(&spec.schema)?,
            operation,
            options,
            caller.cancel.clone(),
        );
        Ok(match self {
            Self::Drive => json!(call.drive(caller, listener).await?).into(),
            Self::RouteSource {
                context,
                source,
                partitions,
                stream,
            } => {
                let source = source.into_source(&caller, guard).await?;
                export(
                    call.route_source(context, source, partitions.get()).await?,
                    stream,
                )?;
                json!({}).into()
            }
            Self::RouteTarget {
                context,
                partitions,
                stream,
            } => {
                let [scan] = attachments.as_slice() else {
                    return Err(Error::new(
                        ErrorKind::Internal,
                        "routeTarget takes one scan",
                    ));
                };
                let (blocks, rows_scanned) =
                    call.route_target(context, scan, partitions.get()).await?;
                export(blocks, stream)?;
                json!({ "rowsScanned": rows_scanned }).into()
            }
            Self::RunPartition { context, source } => {
                let result = call
                    .run_partition(context, source.into_source(&caller, guard).await?)
                    .await?;
                Message {
                    body: json!({}),
                    attachments: vec![result],
                }
            }
        })
    }
}

#[async_trait]
impl Cluster for Caller {
    async fn run(&self, round: Round) -> Result<RoundOutcome> {
        let mut body = json!(round);
        body["event"] = "round".into();
        let (reply, mut results) = match self
            .ask(Message {
                body,
                attachments: round.scans,
            })
            .await?
        {
            Answer::Results(reply, results) if reply.chosen <= results.len() => (reply, results),
            _ => {
                return Err(Error::new(
                    ErrorKind::Internal,
                    "a round ended without its results",
                ));
            }
        };
        Ok(RoundOutcome {
            discarded: results.split_off(reply.chosen),
            chosen: results,
            rows_scanned: reply.rows_scanned.unwrap_or(0),
            failure: reply
                .failure
                .map(|failure| Error::new(failure.kind, failure.message)),
        })
    }
}
