//! The public face of the crate: a table, and the builders of its merges and inserts.

#[doc(hidden)]
pub mod bridge;
mod insert;
mod merge;
mod setters;
mod statement;
mod table;

pub use self::insert::InsertBuilder;
pub use self::merge::MergeInsertBuilder;
pub use self::statement::StatementBuilder;
pub use self::table::Table;
