//! Streams of batches.

use arrow::array::RecordBatch;
use futures::channel::oneshot;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use super::batch::{batch_bytes, concat, split};
use super::error::{Error, Result, error};

/// One of the streams that a stage works on at the same time, each in a task of its own.
pub(crate) type Lane<T> = BoxStream<'static, Result<T>>;

pub(crate) type BatchStream = Lane<RecordBatch>;

/// A stream that does nothing until it is first polled.
pub(crate) fn lazily<T: 'static>(
    open: impl Future<Output = Result<Lane<T>>> + Send + 'static,
) -> Lane<T> {
    stream::once(open).try_flatten().boxed()
}

pub(crate) fn stream_of<T: Send + 'static>(items: Vec<T>) -> Lane<T> {
    stream::iter(items).map(Ok).boxed()
}

/// A value that is known only once a stream has been read to its end.
pub(crate) struct AfterStream<T>(oneshot::Receiver<T>);

impl<T> AfterStream<T> {
    /// Fails if the stream was dropped before its end.
    pub(crate) async fn get(self) -> Result<T> {
        let value = self.0.await;
        value.map_err(|_| error!(Internal, "a stream was dropped before its end"))
    }
}

/// Makes a stream from a `state`, whose `next` takes it and gives it back, and returns the state
/// that the stream ends with.
pub(crate) fn unfold_to_end<S, T, F>(
    state: S,
    next: impl Fn(S) -> F + Send + 'static,
) -> (Lane<T>, AfterStream<S>)
where
    S: Send + 'static,
    F: Future<Output = Result<(Option<T>, S)>> + Send + 'static,
{
    let (sender, last) = oneshot::channel();
    let items = stream::try_unfold((state, sender), move |(state, sender)| {
        next(state).map(|step| {
            Ok(match step? {
                (Some(item), state) => Some((item, (state, sender))),
                (None, state) => {
                    // Nobody waits for it if the call has failed.
                    _ = sender.send(state);
                    None
                }
            })
        })
    });
    (items.boxed(), AfterStream(last))
}

/// Passes `input` on, and returns a function that gives its first error, if it has had one. For a
/// reader that would report that error as its own.
pub(crate) fn with_first_error(
    input: BatchStream,
) -> (BatchStream, impl FnOnce() -> Option<Error>) {
    let (sender, mut first) = oneshot::channel();
    let mut sender = Some(sender);
    let watched = input.inspect_err(move |error| {
        if let Some(sender) = sender.take() {
            _ = sender.send(error.clone());
        }
    });
    (watched.boxed(), move || first.try_recv().ok().flatten())
}

/// Cuts batches that are over `bytes` or `rows`, and drops empty ones.
pub(crate) fn capped(input: BatchStream, bytes: usize, rows: usize) -> BatchStream {
    input
        .map_ok(move |batch| stream_of(split(batch, bytes, rows)))
        .try_flatten()
        .boxed()
}

/// Joins tiny batches, whose overhead would outweigh their rows.
pub(crate) fn coalesced(input: BatchStream, bytes: usize) -> BatchStream {
    const ENOUGH_ROWS: usize = 1024;
    let joined = stream::try_unfold(input.fuse(), move |mut input| async move {
        let (mut held, mut rows, mut size) = (Vec::new(), 0, 0);
        while rows < ENOUGH_ROWS && size <= bytes / 4 {
            let Some(batch) = input.try_next().await? else {
                break;
            };
            (rows, size) = (rows + batch.num_rows(), size + batch_bytes(&batch));
            held.push(batch);
        }
        Ok(concat(&held)?.map(|batch| (batch, input)))
    });
    joined.boxed()
}
