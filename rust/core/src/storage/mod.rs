//! The only layer that knows Lance. No type of Lance's leaves it.
//!
//! A [`StoredTable`] gives a [`Snapshot`] of each version, which can be read. A [`FileWriter`] makes
//! data files for a snapshot, and [`StoredTable::commit`] turns an [`Edit`] of it into the next version.

mod btree_build;
mod btree_pages;
pub(crate) mod changes;
mod compaction;
mod credentials;
mod damage;
mod data;
mod deletions;
mod direct;
mod edit;
mod equality_index;
mod erasure;
mod errors;
mod evolution;
mod features;
#[cfg(test)]
mod hooks;
mod in_flight;
mod index_sample;
mod indices;
mod joined_reads;
mod key_indices;
mod large_entries;
mod large_values;
mod location;
mod manifest;
mod read;
mod scan;
mod snapshot;
mod source_store;
mod storable;
mod stored;
mod table;
mod types;
mod uncommitted;
mod upkeep;
mod versions;
mod widening;

pub(crate) use self::compaction::CompactionGoal;
pub use self::credentials::CredentialsSupplier;
pub(crate) use self::data::FileWriter;
pub(crate) use self::deletions::DeletedRows;
pub(crate) use self::edit::{Edit, NewFile, NewFragment, NewSchema, RewrittenColumns};
pub(crate) use self::equality_index::EqualityIndex;
pub(crate) use self::erasure::Leftovers;
#[cfg(test)]
pub(crate) use self::hooks::Hook;
#[cfg(test)]
pub(crate) use self::hooks::Io;
#[cfg(test)]
pub(crate) use self::hooks::Verdict;
#[cfg(test)]
pub(crate) use self::hooks::hooked;
pub(crate) use self::large_values::LargeValues;
pub use self::location::TableOptions;
pub(crate) use self::manifest::{
    Annotations, CommitOutcome, OPERATION_PROPERTY, may_have_committed,
};
pub(crate) use self::read::{FragmentRead, Sieve};
pub(crate) use self::snapshot::{FragmentInfo, Snapshot};
pub(crate) use self::source_store::{RangeReader, SourceStore};
pub(crate) use self::storable::{has_not_null, has_small_dictionary};
pub(crate) use self::stored::{check_not_null, to_stored};
pub(crate) use self::table::StoredTable;
pub(crate) use self::types::{
    JsonValues, encode_json, is_json, is_json_field, json_field, lance_json_to_arrow_json,
    register_functions, safe_coerce_scalar, type_name,
};
pub(crate) use self::uncommitted::{UncommittedFiles, local_path};
pub(crate) use self::upkeep::Upkeep;
pub(crate) use self::versions::VersionRecord;
pub(crate) use self::widening::WidenedFile;
