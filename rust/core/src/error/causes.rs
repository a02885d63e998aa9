//! Turns the errors of other libraries into ours. Kinds come from their types.

use std::any::Any;
use std::error::Error as StdError;
use std::io;

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use lance::Error as Lance;

use super::{Error, ErrorKind};

type Link<'a> = &'a (dyn StdError + 'static);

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

/// An error and all below it, also those that `source` passes over.
fn chain(error: Link<'_>) -> impl Iterator<Item = Link<'_>> {
    std::iter::successors(Some(error), |&link| {
        match (link.downcast_ref(), link.downcast_ref::<io::Error>()) {
            (Some(Lance::External { source }), _) => Some(source.as_ref() as Link<'_>),
            (Some(Lance::Shared { source }), _) => Some(source.as_ref() as Link<'_>),
            (_, Some(error)) => error.get_ref().map(|inner| inner as Link<'_>),
            _ => link.source(),
        }
    })
}

/// The place in Lance's source that it appends to a message.
fn location(link: Link<'_>) -> Option<String> {
    match link.downcast_ref()? {
        Lance::SchemaMismatch { location, .. } => Some(format!(", location: {location}")),
        Lance::InvalidInput { location, .. }
        | Lance::DatasetAlreadyExists { location, .. }
        | Lance::DatasetNotFound { location, .. }
        | Lance::CorruptFile { location, .. }
        | Lance::NotSupported { location, .. }
        | Lance::CommitConflict { location, .. }
        | Lance::IncompatibleTransaction { location, .. }
        | Lance::RetryableCommitConflict { location, .. }
        | Lance::TooMuchWriteContention { location, .. }
        | Lance::Timeout { location, .. }
        | Lance::Internal { location, .. }
        | Lance::PrerequisiteFailed { location, .. }
        | Lance::Unprocessable { location, .. }
        | Lance::Arrow { location, .. }
        | Lance::Schema { location, .. }
        | Lance::NotFound { location, .. }
        | Lance::IO { location, .. }
        | Lance::Index { location, .. }
        | Lance::IndexNotFound { location, .. }
        | Lance::Wrapped { location, .. }
        | Lance::Cloned { location, .. }
        | Lance::Execution { location, .. }
        | Lance::VersionConflict { location, .. } => Some(format!(", {location}")),
        _ => None,
    }
}

fn is_disk_full(link: Link<'_>) -> bool {
    let is_full = |kind| {
        matches!(
            kind,
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
        )
    };
    if let Some(error) = link.downcast_ref::<io::Error>() {
        return is_full(error.kind());
    }
    // When Lance fails to close a local file, all that it keeps of the system's error is its number.
    let Some(Lance::IO { source, .. }) = link.downcast_ref() else {
        return false;
    };
    let text = source.to_string();
    let number = text
        .strip_prefix("failed to shutdown local writer")
        .and_then(|rest| rest.rsplit_once("(os error ")?.1.split_once(')'))
        .and_then(|(number, _)| number.parse().ok());
    number.is_some_and(|number| is_full(io::Error::from_raw_os_error(number).kind()))
}

impl Error {
    /// Describes a library's error, unless it only wraps one of ours.
    pub(crate) fn caused_by(kind: ErrorKind, cause: Link<'_>) -> Self {
        if let Some(ours) = chain(cause).find_map(|link| link.downcast_ref::<Self>()) {
            return ours.clone();
        }
        let locations: Vec<_> = chain(cause).filter_map(location).collect();
        let mut texts: Vec<_> = chain(cause)
            .map(|link| {
                let without = |text: String, location| text.replace(location, "");
                locations.iter().fold(link.to_string(), without)
            })
            .collect();
        texts.dedup();
        let mut message = texts[0].clone();
        for text in &texts {
            if !message.contains(text) {
                message = format!("{message}: {text}");
            }
        }
        let is_io =
            chain(cause).any(|link| link.is::<object_store::Error>() || link.is::<io::Error>());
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
        if chain(cause).any(is_disk_full) {
            return error
                .with_kind(ErrorKind::ResourceLimit)
                .during("the disk is full; free some space and run again");
        }
        error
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

impl From<Lance> for Error {
    fn from(cause: Lance) -> Self {
        let kind = match cause.find_root() {
            Lance::InvalidInput { .. }
            | Lance::InvalidTableLocation { .. }
            | Lance::DatasetAlreadyExists { .. }
            | Lance::SchemaMismatch { .. }
            | Lance::Schema { .. }
            | Lance::FieldNotFound { .. }
            | Lance::VersionNotFound { .. } => ErrorKind::InvalidInput,
            Lance::DatasetNotFound { .. } => ErrorKind::TableNotFound,
            Lance::NotSupported { .. } => ErrorKind::UnsupportedTable,
            Lance::CommitConflict { .. }
            | Lance::RetryableCommitConflict { .. }
            | Lance::IncompatibleTransaction { .. }
            | Lance::TooMuchWriteContention { .. } => ErrorKind::CommitConflict,
            _ if cause.is_commit_status_unknown() => ErrorKind::CommitStateUnknown,
            _ if chain(&cause).any(|link| link.is::<tokio::task::JoinError>()) => {
                ErrorKind::Internal
            }
            _ => ErrorKind::Storage,
        };
        Self::caused_by(kind, &cause)
    }
}

/// Whether the store refused a request for lack of rights, and so has not carried it out.
pub(crate) fn is_denied(cause: Link<'_>) -> bool {
    use object_store::Error::{PermissionDenied, Unauthenticated};
    chain(cause).any(|link| {
        matches!(
            link.downcast_ref(),
            Some(PermissionDenied { .. } | Unauthenticated { .. })
        )
    })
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
        match chain(&cause).find_map(|link| link.downcast_ref::<Lance>()) {
            Some(_) => Self::caused_by(ErrorKind::Storage, &cause),
            None => Self::caused_by(ErrorKind::Internal, &cause),
        }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::error;

    #[test]
    fn lances_own_locations_go_and_values_stay() {
        let value = "No space left on device, see main.rs:10:2 now";
        let error = Error::from(Lance::wrapped(Box::new(Lance::invalid_input(value))));
        assert_eq!(
            error.to_string(),
            format!("Wrapped error: Invalid user input: {value}")
        );
        assert_eq!(error.kind(), ErrorKind::Storage);
        assert_eq!(chain(&error).last().unwrap().to_string(), value);
    }

    #[test]
    fn a_full_disk_is_known_by_its_error() {
        let full = || io::Error::from_raw_os_error(28);
        let closing = Lance::io(format!("failed to shutdown local writer for a: {}", full()));
        for cause in [Lance::from(io::Error::other(full())), closing] {
            assert_eq!(Error::from(cause).kind(), ErrorKind::ResourceLimit);
        }
    }

    #[test]
    fn our_error_survives_other_libraries() {
        let wrapped = Lance::from(DataFusionError::from(error!(DuplicateKey, "3")));
        assert_eq!(Error::from(wrapped).kind(), ErrorKind::DuplicateKey);
    }
}
