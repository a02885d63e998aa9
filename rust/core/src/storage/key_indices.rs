//! Builds the indices through which merges look up their keys.

use arrow::datatypes::{DataType, Field};
use lance::index::DatasetIndexExt;
use lance_core::datatypes::format_field_path;
use lance_index::scalar::{BuiltinIndexType, ScalarIndexParams};

use super::btree_build::build_btree;
use super::equality_index::{finds_values, obstacle_to_lookups};
use super::indices::has_deferred_remaps;
use super::manifest::CheckedCommits;
use super::snapshot::Snapshot;
use super::table::StoredTable;
use super::types::is_json;
use crate::base::{Result, bail, require};

/// A lookup decodes a whole page, and opening the index reads an entry for each. A quarter of
/// Lance's default balances the two for a hundred keys among tens of millions.
const PAGE_ROWS: u64 = 1024;

impl StoredTable {
    /// Gives a B-tree to each of the `keys` that can use one and has none, in a commit each.
    pub(crate) async fn index_keys(&self, base: &Snapshot, keys: &[String]) -> Result<()> {
        let columns = indexable(base, keys)?;
        let settings = ScalarIndexParams::for_builtin(BuiltinIndexType::BTree)
            .with_params(&serde_json::json!({ "zone_size": PAGE_ROWS }));
        for column in columns {
            if has_key_index(base, column).await? {
                continue;
            }
            if has_deferred_remaps(&base.dataset).await? {
                bail!(
                    UnsupportedTable,
                    "the table was compacted with defer_index_remap, after which merges use no index"
                );
            }
            // On `base` itself, so that an index which another writer adds meanwhile is a conflict.
            let handler = CheckedCommits::for_maintenance(base).await?;
            let mut dataset = self.load_at(handler, base.version()).await?;
            let path = format_field_path(&[base.stored().field(column).name()]);
            build_btree(&mut dataset, &path, None, &settings).await?;
        }
        Ok(())
    }
}

/// The distinct key columns whose index a merge would use. It is an error if there is none.
fn indexable(table: &Snapshot, keys: &[String]) -> Result<Vec<usize>> {
    if keys.is_empty() {
        bail!(InvalidInput, "createIndex needs at least one key column");
    }
    let (mut columns, mut refusals) = (Vec::new(), Vec::new());
    for key in keys {
        let column = require(table.working(), key, "the table")?;
        match obstacle(table.stored().field(column), table.has_blob(column)) {
            Some(cause) => refusals.push(format!("'{key}', since {cause}")),
            None if columns.contains(&column) => {}
            None => columns.push(column),
        }
    }
    if columns.is_empty() {
        bail!(
            InvalidInput,
            "no merge could use an index on {}",
            refusals.join(", nor on ")
        );
    }
    for refusal in refusals {
        log::warn!("createIndex passes over {refusal}");
    }
    Ok(columns)
}

fn obstacle(field: &Field, is_blob: bool) -> Option<&'static str> {
    let kind = field.data_type();
    let is_orderless = kind.is_nested() || *kind == DataType::Null || is_json(field) || is_blob;
    obstacle_to_lookups(field).or(is_orderless.then_some("Lance has no B-tree for its type"))
}

/// One that covers no row yet counts too, since `optimizeIndices` fills it.
async fn has_key_index(table: &Snapshot, column: usize) -> Result<bool> {
    let id = table.dataset.schema().fields[column].id;
    let indices = table.dataset.load_indices().await?;
    let mut own = indices
        .iter()
        .filter(|index| index.keyed_field() == Some(id));
    Ok(own.any(finds_values))
}
