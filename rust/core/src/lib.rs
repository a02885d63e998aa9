//! Upserts (SQL `MERGE`) and inserts Arrow data into [Lance](https://lance.org) tables.
//!
//! Open a [`Table`], and run its [`MergeInsertBuilder`] or [`InsertBuilder`] on a [`Source`], inside
//! a multi-threaded Tokio runtime. Every call takes the same path through the modules:
//! `source`, `align`, `merge` (match and decide), `write`, `commit`.
//!
//! Hidden items and the serialized forms of types serve the Java library, and may change.

#![forbid(unsafe_code)]
#![recursion_limit = "256"]

mod align;
mod batch;
#[doc(hidden)]
pub mod bridge;
mod call;
mod commit;
mod error;
mod exec;
mod expr;
mod insert;
mod memory;
mod merge;
mod options;
mod report;
mod setters;
mod source;
mod spill;
mod table;
#[cfg(test)]
mod tests;
mod write;

pub use tokio_util::sync::CancellationToken;
pub use {arrow, datafusion};

pub use crate::error::{Error, ErrorKind, Result};
pub use crate::insert::InsertBuilder;
pub use crate::merge::{DuplicateKeys, MergeInsertBuilder, WriteMode};
pub use crate::report::{Phase, Progress, ProgressListener, RowCounts, WriteResult};
pub use crate::source::{Source, SpillingTableProvider};
pub use crate::table::{Table, TableOptions};
