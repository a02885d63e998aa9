//! Java's requests, and the engine call behind each.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use lance_merge::bridge::{self, ScanSpec, WriteOptions};
use lance_merge::{Error, ErrorKind, Result, Table, TableOptions};
use serde::Deserialize;
use serde_json::json;

use crate::Misuse;
use crate::calls::Caller;
use crate::cluster::{CallSpec, Step};
use crate::credentials::JavaSupplier;
use crate::export::{StreamAddress, decode_schema, encode_schema};
use crate::import::BufferGuard;
use crate::message::Message;
use crate::parameters::{MergeRequest, ParameterSpecs};
use crate::parts::ReadStep;
use crate::registry::Registry;
use crate::runtime::runtime;
use crate::secrets::Secrets;
use crate::sources::SourceSpec;

static TABLES: Registry<(Table, Arc<Secrets>)> = Registry::new("table");

type Work = BoxFuture<'static, Result<Message>>;

#[derive(Deserialize)]
pub(crate) struct Request {
    table: Option<i64>,
    #[serde(flatten)]
    operation: Operation,
}

#[derive(Deserialize)]
#[serde(
    tag = "op",
    rename_all = "camelCase",
    rename_all_fields = "camelCase",
    deny_unknown_fields
)]
enum Operation {
    Open {
        uri: String,
        options: Option<OpenOptions>,
        credentials: Option<i64>,
    },
    Create {
        uri: String,
        options: Option<OpenOptions>,
        schema: String,
        or_open: Option<bool>,
        credentials: Option<i64>,
    },
    Credentials,
    Version,
    CountRows,
    LastCommitted {
        app_id: String,
    },
    LastState {
        app_id: String,
    },
    History,
    Restore {
        version: i64,
    },
    PurgeDeleted,
    Schema,
    CreateIndex {
        keys: Vec<String>,
    },
    Compact,
    OptimizeIndices,
    Cleanup {
        older_than_millis: i64,
    },
    Scan {
        columns: Option<Vec<String>>,
        filter: Option<String>,
        parameters: Option<ParameterSpecs>,
        version: Option<i64>,
        /// With a `version`, asks for the changes up to that.
        after: Option<i64>,
        limit: Option<i64>,
        stream: StreamAddress,
    },
    Insert {
        source: SourceSpec,
        options: Option<WriteOptions>,
        overwrite: Option<bool>,
    },
    Merge {
        source: SourceSpec,
        options: Option<WriteOptions>,
        merge: Box<MergeRequest>,
        mode: Option<Mode>,
    },
    Cluster {
        call: Box<CallSpec>,
        step: Step,
    },
    Parts {
        step: ReadStep,
    },
    RemoveIfNew,
    Panic,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Mode {
    Execute,
    DryRun,
    Explain,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct OpenOptions {
    storage_options: Option<HashMap<String, String>>,
    sync_to_disk: Option<bool>,
    cache_bytes: Option<i64>,
    own_text_compression: Option<bool>,
    auto_maintenance: Option<bool>,
    stable_row_ids: Option<bool>,
}

fn not_negative(name: &str, value: i64) -> Result<u64> {
    value.try_into().map_err(|_| {
        Error::new(
            ErrorKind::InvalidInput,
            format!("{name} must not be negative, but is {value}"),
        )
    })
}

fn table_options(
    given: Option<OpenOptions>,
    credentials: Option<i64>,
    secrets: &Arc<Secrets>,
) -> Result<TableOptions> {
    let given = given.unwrap_or_default();
    let storage_options = given.storage_options.unwrap_or_default();
    let mut options = TableOptions::default().storage_options(storage_options);
    if let Some(call) = credentials {
        options = options.credentials(Arc::new(JavaSupplier::new(call, secrets)?));
    }
    if let Some(sync) = given.sync_to_disk {
        options = options.sync_to_disk(sync);
    }
    if let Some(own) = given.own_text_compression {
        options = options.own_text_compression(own);
    }
    if let Some(auto) = given.auto_maintenance {
        options = options.auto_maintenance(auto);
    }
    if let Some(stable) = given.stable_row_ids {
        options = options.stable_row_ids(stable);
    }
    if let Some(bytes) = given.cache_bytes {
        options = options.cache_bytes(not_negative("cacheBytes", bytes)?);
    }
    Ok(options)
}

fn listeners(caller: &Arc<Caller>) -> bridge::Listeners {
    (Arc::clone(caller) as _, Arc::clone(caller) as _)
}

pub(crate) fn close_table(handle: i64) -> Result<(), Misuse> {
    let _runtime = runtime()?.enter();
    TABLES.remove(handle).map(drop)
}

impl Request {
    /// Takes hold of the table at once, so that Java may close it while the call runs.
    pub(crate) fn prepare(
        self,
        attachments: Vec<Vec<u8>>,
        caller: Arc<Caller>,
        guard: BufferGuard,
    ) -> Result<(Work, Arc<Secrets>), Misuse> {
        let (table, secrets) = self
            .table
            .map(|handle| TABLES.get(handle))
            .transpose()?
            .unzip();
        let secrets = secrets.unwrap_or_else(|| Arc::new(self.operation.secrets()));
        // A write answers a cancel itself, since it has files to remove. Anything else is dropped.
        let writes = matches!(
            self.operation,
            Operation::Insert { .. } | Operation::Merge { .. } | Operation::Cluster { .. }
        );
        let cancel = caller.cancel.clone();
        let work = self
            .operation
            .run(attachments, table, Arc::clone(&secrets), caller, guard)
            .boxed();
        let cancelled = || Err(Error::new(ErrorKind::Aborted, "the call was cancelled"));
        let work = if writes {
            work
        } else {
            cancel
                .run_until_cancelled_owned(work)
                .map(move |done| done.unwrap_or_else(cancelled))
                .boxed()
        };
        Ok((work, secrets))
    }
}

impl Operation {
    /// The credentials of the table that this opens.
    fn secrets(&self) -> Secrets {
        let (Self::Open { options, .. } | Self::Create { options, .. }) = self else {
            return Secrets::default();
        };
        let given = options
            .as_ref()
            .and_then(|own| own.storage_options.as_ref());
        given.map(Secrets::of).unwrap_or_default()
    }

    async fn run(
        self,
        attachments: Vec<Vec<u8>>,
        table: Option<Table>,
        secrets: Arc<Secrets>,
        caller: Arc<Caller>,
        guard: BufferGuard,
    ) -> Result<Message> {
        let table =
            table.ok_or_else(|| Error::new(ErrorKind::Internal, "the request names no table"));
        let result = match self {
            Self::Open {
                uri,
                options,
                credentials,
            } => {
                let options = table_options(options, credentials, &secrets)?;
                let table = Table::open(&uri, options).await?;
                json!({ "table": TABLES.insert((table, secrets)) })
            }
            Self::Create {
                uri,
                options,
                schema,
                or_open,
                credentials,
            } => {
                let schema = decode_schema(&schema)?;
                let options = table_options(options, credentials, &secrets)?;
                let table = match or_open {
                    Some(true) => Table::open_or_create(&uri, schema, options).await?,
                    _ => Table::create(&uri, schema, options).await?,
                };
                json!({ "table": TABLES.insert((table, secrets)) })
            }
            Self::Credentials => std::future::pending().await,
            Self::Version => json!({ "value": table?.version().await? }),
            Self::CountRows => json!({ "value": table?.count_rows().await? }),
            Self::LastCommitted { app_id } => {
                json!({ "value": table?.last_committed(&app_id).await? })
            }
            Self::LastState { app_id } => {
                json!({ "state": table?.last_state(&app_id).await?.unwrap_or_default() })
            }
            Self::History => json!({ "commits": table?.history().await? }),
            Self::Restore { version } => {
                json!({ "value": table?.restore(not_negative("version", version)?).await? })
            }
            Self::PurgeDeleted => table?.purge_deleted().await.map(|()| json!({}))?,
            Self::Schema => json!({ "schema": encode_schema(&table?.schema().await?)? }),
            Self::CreateIndex { keys } => table?.create_index(keys).await.map(|()| json!({}))?,
            Self::Compact => table?.compact().await.map(|()| json!({}))?,
            Self::OptimizeIndices => table?.optimize_indices().await.map(|()| json!({}))?,
            Self::Cleanup { older_than_millis } => table?
                .cleanup(Duration::from_millis(not_negative(
                    "olderThan",
                    older_than_millis,
                )?))
                .await
                .map(|()| json!({}))?,
            Self::Scan {
                columns,
                filter,
                parameters,
                version,
                after,
                limit,
                stream,
            } => {
                let version = version
                    .map(|version| not_negative("version", version))
                    .transpose()?;
                let spec = ScanSpec {
                    columns,
                    filter,
                    parameters: parameters.unwrap_or_default().into_parameters()?,
                    limit: limit.map(|rows| not_negative("limit", rows)).transpose()?,
                };
                let batches = match after.zip(version) {
                    Some((after, up_to)) => {
                        bridge::changes(&table?, spec, not_negative("after", after)?, up_to).await?
                    }
                    None => bridge::scan(&table?, spec, version).await?,
                };
                stream.fill(batches, secrets)?;
                json!({})
            }
            Self::Insert {
                source,
                options,
                overwrite,
            } => {
                let options = options.unwrap_or_default();
                let insert = bridge::insert(
                    &table?,
                    overwrite == Some(true),
                    options,
                    listeners(&caller),
                );
                let insert = insert.cancel_on(caller.cancel.clone());
                json!(
                    insert
                        .execute_source(source.into_source(&caller, guard).await?)
                        .await?
                )
            }
            Self::Merge {
                source,
                options,
                merge,
                mode,
            } => {
                let options = options.unwrap_or_default();
                let merge = bridge::merge(&table?, merge.into_spec()?, options, listeners(&caller));
                let merge = merge.cancel_on(caller.cancel.clone());
                let source = source.into_source(&caller, guard).await?;
                match mode {
                    None | Some(Mode::Execute) => json!(merge.execute_source(source).await?),
                    Some(Mode::DryRun) => json!(merge.dry_run(source).await?),
                    Some(Mode::Explain) => json!({ "text": merge.explain(source).await? }),
                }
            }
            Self::Cluster { call, step } => {
                return step.run(*call, attachments, table, caller, guard).await;
            }
            Self::Parts { step } => {
                let rows = attachments.into_iter().next();
                return step.run(table?, rows, secrets).await;
            }
            Self::RemoveIfNew => bridge::remove_if_new(&table?).await.map(|()| json!({}))?,
            #[expect(
                clippy::panic,
                reason = "lets the Java tests show that a panic does not crash the JVM"
            )]
            Self::Panic => panic!("a panic was asked for"),
        };
        Ok(result.into())
    }
}
