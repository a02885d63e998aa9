//! The steps of a call that Spark spreads over its executors.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use lance_merge::bridge::{
    self, Cluster, ClusterCall, ClusterOperation, ClusterSize, HeldSize, Round, RoundContext,
    RoundOutcome, WriteOptions,
};
use lance_merge::{Error, ErrorKind, Result, Table};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::calls::{Answer, Caller};
use crate::export::decode_schema;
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
#[serde(
    tag = "name",
    rename_all = "camelCase",
    rename_all_fields = "camelCase",
    deny_unknown_fields
)]
pub(crate) enum Step {
    Drive {
        size: ClusterSize,
    },
    Find {
        size: ClusterSize,
        version: u64,
    },
    ToBlocks {
        source: SourceSpec,
        key_columns: Vec<usize>,
    },
    Probe {
        context: RoundContext,
    },
    RouteSource {
        context: RoundContext,
        partitions: NonZeroUsize,
    },
    RouteTarget {
        context: RoundContext,
        partitions: NonZeroUsize,
    },
    RouteRemainder {
        sender: usize,
    },
    RunPartition {
        context: RoundContext,
        source: SourceSpec,
        spool: Option<PathBuf>,
    },
}

/// The reply to a round. Its attachments are the `chosen` results, and then the discarded ones.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RoundReply {
    chosen: usize,
    held: Option<HeldSize>,
    rows_scanned: Option<usize>,
    source_changed: Option<bool>,
    failure: Option<Failure>,
}

#[derive(Deserialize)]
struct Failure {
    kind: ErrorKind,
    message: String,
}

impl CallSpec {
    fn into_call(self, table: Result<Table>, caller: &Caller) -> Result<ClusterCall> {
        let operation = match self.merge.map(MergeRequest::into_spec).transpose()? {
            Some(merge) if self.dry_run == Some(true) => ClusterOperation::DryRun(merge),
            Some(merge) => ClusterOperation::Merge(merge),
            None if self.overwrite == Some(true) => ClusterOperation::Overwrite,
            None => ClusterOperation::Insert,
        };
        let (schema, options) = (
            decode_schema(&self.schema)?,
            self.options.unwrap_or_default(),
        );
        Ok(bridge::cluster(
            &table?,
            schema,
            operation,
            options,
            caller.cancel.clone(),
        ))
    }
}

impl Step {
    /// The steps that only cut blocks need no `table`.
    pub(crate) async fn run(
        self,
        spec: CallSpec,
        mut attachments: Vec<Vec<u8>>,
        table: Result<Table>,
        caller: Arc<Caller>,
        guard: BufferGuard,
    ) -> Result<Message> {
        let last = |attachments: &mut Vec<Vec<u8>>| {
            let missing = || Error::new(ErrorKind::Internal, "the step lacks an attachment");
            attachments.pop().ok_or_else(missing)
        };
        let (body, attachments): (Value, _) = match self {
            Self::Drive { size } => {
                let listens = spec.options.as_ref().and_then(|options| options.progress);
                let listener = (listens == Some(true)).then(|| Arc::clone(&caller) as _);
                let call = spec.into_call(table, &caller)?;
                (
                    json!(call.drive((caller, size), listener).await?),
                    Vec::new(),
                )
            }
            Self::Find { size, version } => {
                let call = spec.into_call(table, &caller)?;
                (
                    json!({}),
                    Vec::from_iter(call.find((caller, size), version).await?),
                )
            }
            Self::ToBlocks {
                source,
                key_columns,
            } => {
                let (rows, schema) = (source.into_batch(guard)?, decode_schema(&spec.schema)?);
                (json!({}), bridge::to_blocks(&rows, &schema, &key_columns)?)
            }
            Self::Probe { context } => {
                let (call, scan) = (spec.into_call(table, &caller)?, last(&mut attachments)?);
                let (found, rows_scanned) = call.probe(context, attachments, &scan).await?;
                (json!({ "rowsScanned": rows_scanned }), vec![found])
            }
            Self::RouteSource {
                context,
                partitions,
            } => {
                let call = spec.into_call(table, &caller)?;
                (
                    json!({}),
                    call.route_source(context, attachments, partitions.get())
                        .await?,
                )
            }
            Self::RouteTarget {
                context,
                partitions,
            } => {
                let (call, scan) = (spec.into_call(table, &caller)?, last(&mut attachments)?);
                let (blocks, rows_scanned) =
                    call.route_target(context, &scan, partitions.get()).await?;
                (json!({ "rowsScanned": rows_scanned }), blocks)
            }
            Self::RouteRemainder { sender } => {
                let (cuts, block) = (last(&mut attachments)?, last(&mut attachments)?);
                (
                    json!({}),
                    ClusterCall::route_remainder(block, &cuts, sender)?,
                )
            }
            Self::RunPartition {
                context,
                source,
                spool,
            } => {
                let call = spec.into_call(table, &caller)?;
                let blocks = source.into_source(&caller, guard).await?;
                (
                    json!({}),
                    vec![call.run_partition(context, blocks, spool).await?],
                )
            }
        };
        Ok(Message { body, attachments })
    }
}

#[async_trait]
impl Cluster for Caller {
    async fn run(&self, round: Round) -> Result<RoundOutcome> {
        let mut body = json!(round);
        body["event"] = "round".into();
        let attachments = round.attachments;
        let (reply, mut results) = match self.ask(Message { body, attachments }).await? {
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
            held: reply.held.unwrap_or_default(),
            rows_scanned: reply.rows_scanned.unwrap_or(0),
            source_changed: reply.source_changed == Some(true),
            failure: reply
                .failure
                .map(|failure| Error::new(failure.kind, failure.message)),
        })
    }
}
