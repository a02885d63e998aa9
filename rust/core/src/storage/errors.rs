//! Turns Lance's errors into ours. Their kinds come from their types.

use std::io;

use lance::Error as Lance;

use crate::base::{Error, ErrorKind, Link, is_disk_full, next_link};

/// An error and all below it, also those that Lance's `source` passes over.
fn chain(error: Link<'_>) -> Vec<Link<'_>> {
    let links = std::iter::successors(Some(error), |&link| match link.downcast_ref() {
        Some(Lance::External { source }) => Some(source.as_ref() as Link<'_>),
        Some(Lance::Shared { source }) => Some(source.as_ref() as Link<'_>),
        _ => next_link(link),
    });
    links.collect()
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

/// When Lance fails to close a local file, all that it keeps of the system's error is its number.
/// This can go when it keeps the error.
fn failed_to_close(link: Link<'_>) -> Option<io::Error> {
    let Lance::IO { source, .. } = link.downcast_ref()? else {
        return None;
    };
    let text = source.to_string();
    let rest = text.strip_prefix("failed to shutdown local writer")?;
    let (number, _) = rest.rsplit_once("(os error ")?.1.split_once(')')?;
    number.parse().ok().map(io::Error::from_raw_os_error)
}

/// Describes an error of Lance's as one of this `kind`, unless it only wraps one of ours.
pub(super) fn lance_error(kind: ErrorKind, cause: &Lance) -> Error {
    let chain = chain(cause);
    let locations: Vec<_> = chain.iter().copied().filter_map(location).collect();
    let error = Error::from_chain(kind, &chain, &locations);
    let mut closing = chain.iter().copied().filter_map(failed_to_close);
    if closing.any(|cause| is_disk_full(&cause)) {
        return error.for_full_disk();
    }
    error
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
            _ if chain(&cause)
                .iter()
                .any(|link| link.is::<tokio::task::JoinError>()) =>
            {
                ErrorKind::Internal
            }
            _ => ErrorKind::Storage,
        };
        lance_error(kind, &cause)
    }
}

/// Whether the store refused a request for lack of rights, and so has not carried it out.
pub(super) fn is_denied(cause: Link<'_>) -> bool {
    use object_store::Error::{PermissionDenied, Unauthenticated};
    chain(cause).iter().any(|link| {
        matches!(
            link.downcast_ref(),
            Some(PermissionDenied { .. } | Unauthenticated { .. })
        )
    })
}

#[cfg(test)]
mod tests {
    use datafusion::error::DataFusionError;

    use super::*;
    use crate::base::error;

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
