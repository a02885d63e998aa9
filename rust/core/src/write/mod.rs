//! The write stage: new data files, written in parallel and not yet part of the table.

mod columns;
mod data;
mod files;
mod pages;
mod rows;
mod symbols;
mod text;

pub(crate) use self::columns::{ColumnPatch, rewrite_columns};
pub(crate) use self::files::{NewFiles, blob_folder, local_path, sync_paths};
pub(crate) use self::rows::{RowWriter, SMALL_BYTES, SMALL_ROWS, Written};
