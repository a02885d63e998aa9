//! The write stage: new data files, written in parallel and not yet part of the table.

mod columns;
mod data;
mod deleted_rows;
mod dictionaries;
mod files;
mod null_structs;
mod pages;
mod read_back;
mod rows;
mod runs;
mod symbols;
mod text;

pub(crate) use self::columns::{ColumnPatch, drop_unused_files, replace_columns, rewrite_columns};
pub(crate) use self::files::{NewFiles, blob_folder, local_path, sync_paths};
pub(crate) use self::read_back::read_back;
pub(crate) use self::rows::{RowWriter, SMALL_BYTES, SMALL_ROWS, Written};
