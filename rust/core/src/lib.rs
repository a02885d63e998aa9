//! Upserts (SQL `MERGE`) and inserts Arrow data into [Lance](https://lance.org) tables.
//!
//! Open a [`Table`], and run its [`MergeInsertBuilder`] or [`InsertBuilder`] on a [`Source`], inside
//! a multi-threaded Tokio runtime. A merge passes through the stages `source`, `align`, `matching`,
//! `decide`, `write` and `commit`; `docs/architecture.md` follows it.
//!
//! Hidden items and the serialized forms of types serve the Java library, and may change.

#![forbid(unsafe_code)]
#![recursion_limit = "256"]

mod align;
mod api;
mod base;
mod commit;
mod decide;
mod expr;
mod matching;
mod plan;
mod reader;
mod run;
mod source;
mod storage;
#[cfg(test)]
mod tests;
mod write;

pub use arrow;
pub use datafusion;
pub use tokio_util::sync::CancellationToken;

#[doc(hidden)]
pub use crate::api::bridge;
pub use crate::api::{InsertBuilder, MergeInsertBuilder, StatementBuilder, Table};
pub use crate::base::{Error, ErrorKind, Result, RowCounts};
pub use crate::plan::{DuplicateKeys, WriteMode};
pub use crate::run::{Commit, Phase, Progress, ProgressListener, WriteResult};
pub use crate::source::{BadRow, BadRowListener, Source, SpillingTableProvider};
pub use crate::storage::{CredentialsSupplier, TableOptions};
