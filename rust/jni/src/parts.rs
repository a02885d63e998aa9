//! The steps of a read that Spark spreads over its executors.

use std::sync::Arc;

use lance_merge::bridge::{self, PartSpec, ScanSpec};
use lance_merge::{Result, Table};
use serde::Deserialize;
use serde_json::json;

use crate::export::{StreamAddress, decode_schema, encode_schema};
use crate::message::Message;
use crate::parameters::ParameterSpecs;
use crate::secrets::Secrets;

#[derive(Deserialize)]
#[serde(
    tag = "name",
    rename_all = "camelCase",
    rename_all_fields = "camelCase",
    deny_unknown_fields
)]
pub(crate) enum ReadStep {
    Describe {
        version: Option<u64>,
    },
    Split {
        version: Option<u64>,
        columns: Vec<String>,
        most_bytes: u64,
        tasks: u64,
    },
    Read {
        version: u64,
        columns: Vec<String>,
        schema: String,
        filter: Option<String>,
        parameters: Option<ParameterSpecs>,
        limit: Option<u64>,
        stream: StreamAddress,
    },
}

impl ReadStep {
    /// `rows` are the addresses that are to be split or read.
    pub(crate) async fn run(
        self,
        table: Table,
        rows: Option<Vec<u8>>,
        secrets: Arc<Secrets>,
    ) -> Result<Message> {
        Ok(match self {
            Self::Describe { version } => {
                let (version, schema) = bridge::describe(&table, version).await?;
                json!({ "version": version, "schema": encode_schema(&schema)? }).into()
            }
            Self::Split {
                version,
                columns,
                most_bytes,
                tasks,
            } => {
                let split = bridge::split(
                    &table,
                    version,
                    (&columns, rows.as_deref()),
                    (most_bytes, tasks),
                );
                let (version, parts) = split.await?;
                Message {
                    body: json!({ "version": version, "parts": parts }),
                    attachments: parts.into_iter().map(|part| part.addresses).collect(),
                }
            }
            Self::Read {
                version,
                columns,
                schema,
                filter,
                parameters,
                limit,
                stream,
            } => {
                let part = PartSpec {
                    scan: ScanSpec {
                        columns: Some(columns),
                        filter,
                        parameters: parameters.unwrap_or_default().into_parameters()?,
                        limit,
                    },
                    addresses: rows.unwrap_or_default(),
                    schema: decode_schema(&schema)?,
                };
                stream.fill(bridge::read_part(&table, version, part).await?, secrets)?;
                json!({}).into()
            }
        })
    }
}
