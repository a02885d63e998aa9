//! A running call: the events that Java polls for, and the replies that it sends.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use futures::FutureExt;
use lance_merge::{BadRow, BadRowListener, Error, ErrorKind, Progress, ProgressListener, Result};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::Misuse;
use crate::cluster::RoundReply;
use crate::import::{BufferGuard, ExportedBatch, Ownership, SchemaAddress, import_schema};
use crate::message::Message;
use crate::operations::Request;
use crate::registry::{Registry, lock};
use crate::runtime::{describe_panic, runtime};

/// How long `finish` waits for the last task that holds a borrowed buffer.
const BUFFER_PATIENCE: Duration = Duration::from_secs(10);

static CALLS: Registry<Arc<Handle>> = Registry::new("call");

/// Java's end of a call.
struct Handle {
    caller: Arc<Caller>,
    events: Mutex<Receiver<Message>>,
    /// Disconnects when the last borrowed buffer is dropped.
    guards: Mutex<Receiver<()>>,
}

/// The engine's end of a call.
pub(crate) struct Caller {
    pub(crate) cancel: CancellationToken,
    events: Sender<Message>,
    next_id: AtomicU64,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Result<Answer>>>>,
}

#[derive(Deserialize)]
pub(crate) struct Reply {
    id: u64,
    #[serde(flatten)]
    body: ReplyBody,
}

#[derive(Deserialize)]
#[serde(tag = "reply", rename_all = "camelCase")]
enum ReplyBody {
    Opened { fields: Vec<SchemaAddress> },
    Batch { batch: ExportedBatch },
    End,
    Proceed,
    Results(Box<RoundReply>),
    Credentials { options: HashMap<String, String> },
    Failed { message: Option<String> },
}

/// A reply with its Arrow data imported.
pub(crate) enum Answer {
    Schema(SchemaRef),
    Batch(RecordBatch),
    Results(Box<RoundReply>, Vec<Vec<u8>>),
    Credentials(HashMap<String, String>),
    Nothing,
}

impl Caller {
    pub(crate) fn new_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    /// Java may have stopped listening, which is no fault.
    pub(crate) fn tell(&self, event: impl Into<Message>) {
        _ = self.events.send(event.into());
    }

    pub(crate) async fn ask(&self, event: impl Into<Message>) -> Result<Answer> {
        let mut event: Message = event.into();
        let (id, (sender, receiver)) = (self.new_id(), oneshot::channel());
        lock(&self.waiting).insert(id, sender);
        event.body["id"] = id.into();
        self.tell(event);
        receiver
            .await
            .unwrap_or_else(|_| Err(Error::new(ErrorKind::Aborted, "the call has ended")))
    }
}

#[async_trait]
impl ProgressListener for Caller {
    async fn report(&self, progress: Progress) {
        let mut event = json!(progress);
        event["event"] = "progress".into();
        // A listener that wants the call to stop cancels it.
        _ = self.ask(event).await;
    }
}

#[async_trait]
impl BadRowListener for Caller {
    async fn report(&self, rows: Vec<BadRow>) {
        // A consumer that throws cancels the call.
        _ = self.ask(json!({ "event": "badRows", "rows": rows })).await;
    }
}

pub(crate) fn start(request: Message<Request>) -> Result<i64, Misuse> {
    let ((events, event_receiver), (guard, guard_receiver)) = (mpsc::channel(), mpsc::channel());
    let caller = Arc::new(Caller {
        cancel: CancellationToken::new(),
        events,
        next_id: AtomicU64::new(1),
        waiting: Mutex::default(),
    });
    let (work, secrets) = request.body.prepare(
        request.attachments,
        Arc::clone(&caller),
        BufferGuard::new(guard),
    )?;
    let handle = Handle {
        caller: Arc::clone(&caller),
        events: Mutex::new(event_receiver),
        guards: Mutex::new(guard_receiver),
    };
    runtime()?.spawn(async move {
        let outcome = AssertUnwindSafe(work).catch_unwind().await;
        let outcome = outcome.unwrap_or_else(|panic| {
            Err(Error::new(
                ErrorKind::Internal,
                describe_panic(panic.as_ref()),
            ))
        });
        caller.tell(match outcome {
            Ok(Message { body, attachments }) => Message {
                body: json!({ "event": "done", "result": body }),
                attachments,
            },
            Err(error) => {
                let mut event = secrets.describe(&error);
                event["event"] = "failed".into();
                event.into()
            }
        });
    });
    Ok(CALLS.insert(Arc::new(handle)))
}

pub(crate) fn caller(call: i64) -> Result<Arc<Caller>, Misuse> {
    Ok(Arc::clone(&CALLS.get(call)?.caller))
}

pub(crate) fn poll(call: i64, timeout: Duration) -> Result<Option<Message>, Misuse> {
    Ok(lock(&CALLS.get(call)?.events).recv_timeout(timeout).ok())
}

pub(crate) fn reply(call: i64, reply: Message<Reply>) -> Result<(), Misuse> {
    let Message {
        body: reply,
        attachments,
    } = reply;
    let Some(waiting) = lock(&CALLS.get(call)?.caller.waiting).remove(&reply.id) else {
        return Ok(());
    };
    // The task that asked may have been cancelled meanwhile.
    _ = waiting.send(match reply.body {
        ReplyBody::Opened { fields } => import_schema(&fields).map(Answer::Schema),
        ReplyBody::Batch { batch } => batch.import(&Ownership::Copy).map(Answer::Batch),
        ReplyBody::Results(round) => Ok(Answer::Results(round, attachments)),
        ReplyBody::Credentials { options } => Ok(Answer::Credentials(options)),
        ReplyBody::End | ReplyBody::Proceed => Ok(Answer::Nothing),
        ReplyBody::Failed { message } => Err(Error::new(
            ErrorKind::Source,
            message.unwrap_or_else(|| "the source failed".into()),
        )),
    });
    Ok(())
}

pub(crate) fn cancel(call: i64) -> Result<(), Misuse> {
    CALLS.get(call).map(|handle| handle.caller.cancel.cancel())
}

pub(crate) fn finish(call: i64) -> Result<bool, Misuse> {
    let handle = CALLS.remove(call)?;
    handle.caller.cancel.cancel();
    lock(&handle.caller.waiting).clear();
    Ok(lock(&handle.guards).recv_timeout(BUFFER_PATIENCE) == Err(RecvTimeoutError::Disconnected))
}
