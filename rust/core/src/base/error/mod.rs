//! Errors, divided by what the caller should do next.

mod causes;

use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use self::causes::{Link, catching, is_disk_full, next_link};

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

/// An error with its kind, a message for the user, and the chain of errors below it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    #[source]
    cause: Option<Box<Cause>>,
    source_row: Option<u64>,
    column: Option<Box<str>>,
}

/// Builds an [`Error`] of a kind from a format string.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::base::Error::new($crate::base::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns an [`Error`] of a kind from a format string.
macro_rules! bail {
    ($($arguments:tt)+) => {
        return Err($crate::base::error!($($arguments)+))
    };
}

pub(crate) use bail;
pub(crate) use error;

use self::causes::Cause;

impl Error {
    /// Makes an error. A source may return one, inside `DataFusionError::External`, to choose the
    /// kind of its failure.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            cause: None,
            source_row: None,
            column: None,
        }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The place in the source, from 0 and before any filter, of the row whose value was refused.
    pub fn source_row(&self) -> Option<u64> {
        self.source_row
    }

    /// The column whose value was refused.
    pub fn column(&self) -> Option<&str> {
        self.column.as_deref()
    }

    pub(crate) fn in_row(self, row: u64) -> Self {
        Self {
            source_row: Some(row),
            ..self.during(format_args!("source row {row}"))
        }
    }

    pub(crate) fn in_column(self, name: &str) -> Self {
        Self {
            column: Some(name.into()),
            ..self
        }
    }

    pub(crate) fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Puts what was being done in front of the message.
    pub(crate) fn during(self, context: impl fmt::Display) -> Self {
        let message = format!("{context}: {}", self.message);
        Self { message, ..self }
    }

    pub(crate) fn cancelled() -> Self {
        error!(Aborted, "the call was cancelled")
    }
}

/// An option, or its default, unless it is below `least`.
pub(crate) fn at_least(name: &str, value: Option<i64>, least: i64, default: i64) -> Result<u64> {
    let value = value.unwrap_or(default);
    if value < least {
        bail!(
            InvalidInput,
            "{name} must be at least {least}, but is {value}"
        );
    }
    Ok(value as u64)
}
