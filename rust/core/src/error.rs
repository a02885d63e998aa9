//! Errors, divided by what the caller should do next.

use std::error::Error as StdError;
use std::fmt;

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use serde::{Deserialize, Serialize};

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Nothing was committed, except possibly after `CommitStateUnknown`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ErrorKind {
    /// A schema, value, expression or option is wrong.
    InvalidInput,
    /// Two source rows with one key would both act.
    DuplicateKey,
    /// A `fail` clause, the limit on deleted rows or a cancel stopped the call.
    Aborted,
    /// The source could not be read.
    Source,
    /// There is no table at the URI.
    TableNotFound,
    /// The table uses a feature that cannot be written safely.
    UnsupportedTable,
    /// Other writers kept winning the commit. The call is safe to run again.
    CommitConflict,
    /// Memory or disk space ran out.
    ResourceLimit,
    /// Reading or writing the table failed.
    Storage,
    /// The commit may or may not have happened. Its files are kept.
    CommitStateUnknown,
    /// A bug in this crate or below it.
    Internal,
}

/// An error with its kind and a message for the user.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// Builds an [`Error`] of a kind from a format string.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns an [`Error`] of a kind from a format string.
macro_rules! bail {
    ($($arguments:tt)+) => {
        return Err($crate::error::error!($($arguments)+))
    };
}

pub(crate) use {bail, error};

impl Error {
    /// Makes an error. A source may return one, inside `DataFusionError::External`, to choose the
    /// kind of its failure.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
        }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Describes a library's error, unless it only wraps one of ours.
    pub(crate) fn caused_by(kind: ErrorKind, cause: &(dyn StdError + 'static)) -> Self {
        let mut message = without_locations(&cause.to_string());
        for link in std::iter::successors(Some(cause), |&link| link.source()) {
            if let Some(ours) = link.downcast_ref::<Self>() {
                return ours.clone();
            }
            let text = without_locations(&link.to_string());
            if !message.contains(&text) {
                message = format!("{message}: {text}");
            }
        }
        if ["No space left on device", "Disk quota exceeded"]
            .iter()
            .any(|s| message.contains(s))
        {
            return error!(
                ResourceLimit,
                "the disk is full; free some space and run again: {message}"
            );
        }
        Self::new(kind, message)
    }

    /// Puts what was being done in front of the message.
    pub(crate) fn during(self, context: impl fmt::Display) -> Self {
        Self::new(self.kind, format!("{context}: {}", self.message))
    }

    pub(crate) fn cancelled() -> Self {
        error!(Aborted, "the call was cancelled")
    }
}

/// Drops the source locations that Lance appends to its messages, such as `, /a/b.rs:1:2`.
fn without_locations(message: &str) -> String {
    let mut kept = String::new();
    let mut rest = message;
    while let Some(at) = rest.find(".rs:") {
        let after = &rest[at + ".rs:".len()..];
        let tail = after.trim_start_matches(|c: char| c.is_ascii_digit() || c == ':');
        if tail.len() == after.len() {
            kept.push_str(&rest[..rest.len() - after.len()]);
        } else {
            let start = rest[..at]
                .rfind(", ")
                .or_else(|| rest[..at].rfind(' '))
                .unwrap_or(0);
            kept.push_str(&rest[..start]);
        }
        rest = tail;
    }
    kept + rest
}

impl From<lance::Error> for Error {
    fn from(cause: lance::Error) -> Self {
        use lance::Error as Lance;
        // Lance's wrapper leaves the error that it wraps out of the chain of sources.
        if let Lance::External { source } = &cause
            && !cause.is_commit_status_unknown()
        {
            return Self::caused_by(ErrorKind::Storage, source.as_ref());
        }
        let kind = match &cause {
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
            _ => ErrorKind::Storage,
        };
        Self::caused_by(kind, &cause)
    }
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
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
        error!(Internal, "{cause}")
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

    #[test]
    fn build_paths_are_dropped() {
        let message = "Not found: a.rs:b, /home/x y/src/io.rs:12:5, /src/lib.rs:1:1";
        assert_eq!(without_locations(message), "Not found: a.rs:b");
    }

    #[test]
    fn our_error_survives_other_libraries() {
        let wrapped = lance::Error::from(DataFusionError::from(error!(DuplicateKey, "3")));
        assert_eq!(Error::from(wrapped).kind(), ErrorKind::DuplicateKey);
    }
}
