//! Turns the errors of other libraries into ours. Kinds come from their types.

use std::any::Any;
use std::error::Error as StdError;
use std::io;

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;

use super::{Error, ErrorKind};

/// An error in a chain of causes.
pub(crate) type Link<'a> = &'a (dyn StdError + 'static);

/// A copy of another library's error, which cannot itself be cloned.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Cause {
    message: String,
    #[source]
    source: Option<Box<Cause>>,
    /// Whether the chain has a failed request to a store or a file system.
    is_io: bool,
}

/// The error below this one. An I/O error's `source` would pass over the error that it wraps.
pub(crate) fn next_link(link: Link<'_>) -> Option<Link<'_>> {
    match link.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as Link<'_>),
        None => link.source(),
    }
}

pub(crate) fn is_disk_full(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
    )
}

impl Error {
    /// Describes a library's error, unless it only wraps one of ours.
    pub(crate) fn caused_by(kind: ErrorKind, cause: Link<'_>) -> Self {
        let chain: Vec<_> = std::iter::successors(Some(cause), |&link| next_link(link)).collect();
        Self::from_chain(kind, &chain, &[])
    }

    /// As [`Self::caused_by`], for an error and all below it. Its texts leave out the `noise`.
    pub(crate) fn from_chain(kind: ErrorKind, chain: &[Link<'_>], noise: &[String]) -> Self {
        if let Some(ours) = chain.iter().find_map(|link| link.downcast_ref::<Self>()) {
            return ours.clone();
        }
        let mut texts: Vec<_> = chain
            .iter()
            .map(|link| {
                let without = |text: String, part| text.replace(part, "");
                noise.iter().fold(link.to_string(), without)
            })
            .collect();
        texts.dedup();
        let mut message = texts[0].clone();
        for text in &texts {
            if !message.contains(text) {
                message = format!("{message}: {text}");
            }
        }
        let is_io = chain
            .iter()
            .any(|link| link.is::<object_store::Error>() || link.is::<io::Error>());
        let copy = |source, message| {
            Some(Box::new(Cause {
                message,
                source,
                is_io,
            }))
        };
        let error = Self {
            cause: texts.into_iter().rev().fold(None, copy),
            ..Self::new(kind, message)
        };
        let mut failed_io = chain.iter().filter_map(|link| link.downcast_ref());
        if failed_io.any(is_disk_full) {
            error.for_full_disk()
        } else {
            error
        }
    }

    pub(crate) fn for_full_disk(self) -> Self {
        self.with_kind(ErrorKind::ResourceLimit)
            .during("the disk is full; free some space and run again")
    }

    /// Whether bytes could not be read or written, as opposed to not understood.
    pub(crate) fn is_io(&self) -> bool {
        self.cause.as_ref().is_some_and(|cause| cause.is_io)
    }

    /// Describes a panic that was caught.
    pub(crate) fn panicked(panic: &(dyn Any + Send)) -> Self {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or_else(|| panic.downcast_ref::<&str>().copied());
        let cause = Cause {
            message: text.unwrap_or("a panic without a message").to_string(),
            source: None,
            is_io: false,
        };
        Self::caused_by(ErrorKind::Internal, &cause)
    }
}

/// Runs `work`, which fails instead of panicking. Lance panics on some damaged files and odd types.
pub(crate) async fn catching<T>(work: impl Future<Output = super::Result<T>>) -> super::Result<T> {
    let outcome = futures::FutureExt::catch_unwind(std::panic::AssertUnwindSafe(work)).await;
    outcome.unwrap_or_else(|panic| Err(Error::panicked(panic.as_ref())))
}

impl From<object_store::Error> for Error {
    fn from(cause: object_store::Error) -> Self {
        Self::caused_by(ErrorKind::Storage, &cause)
    }
}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self::caused_by(ErrorKind::Storage, &cause)
    }
}

impl From<ArrowError> for Error {
    fn from(cause: ArrowError) -> Self {
        let kind = match cause {
            ArrowError::OffsetOverflowError(_) | ArrowError::MemoryError(_) => {
                ErrorKind::ResourceLimit
            }
            _ => ErrorKind::Internal,
        };
        Self::caused_by(kind, &cause)
    }
}

impl From<DataFusionError> for Error {
    fn from(cause: DataFusionError) -> Self {
        Self::caused_by(ErrorKind::Internal, &cause)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(cause: tokio::task::JoinError) -> Self {
        Self::caused_by(ErrorKind::Internal, &cause)
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}
