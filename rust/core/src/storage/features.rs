//! The table features that can be written safely.

use lance::Dataset;
use lance::index::DatasetIndexExt;
use lance_file::version::ConcreteFileVersion;
use lance_table::feature_flags as flags;
use lance_table::system_index::mem_wal::MEM_WAL_INDEX_NAME;

use crate::base::{Result, bail, check_depth};

/// Listed here so that a newer Lance does not admit a feature that this crate has never met.
const HANDLED: u64 = flags::FLAG_DELETION_FILES
    | flags::FLAG_STABLE_ROW_IDS
    | flags::FLAG_USE_V2_FORMAT_DEPRECATED
    | flags::FLAG_TABLE_CONFIG
    | flags::FLAG_BASE_PATHS
    | flags::FLAG_DISABLE_TRANSACTION_FILE
    | flags::FLAG_COVERED_INDEX_METADATA
    | flags::FLAG_MIXED_DATA_FILE_VERSIONS
    | flags::FLAG_FRAG_REUSE_WITH_STABLE_ROW_IDS
    | flags::FLAG_FRAGMENT_REUSE_INDEX
    | flags::FLAG_SPILLED_ROW_LINEAGE
    | flags::FLAG_NON_REUSABLE_FIELD_IDS;

pub(super) async fn check_writable(dataset: &Dataset) -> Result<()> {
    let manifest = &dataset.manifest;
    if manifest.data_storage_format.lance_file_format() == ConcreteFileVersion::V1 {
        bail!(
            UnsupportedTable,
            "the table uses the legacy (v1) file format; copy it into a table of version 2.0 or later"
        );
    }
    if manifest
        .fragments
        .iter()
        .any(|fragment| !fragment.overlays.is_empty())
    {
        bail!(
            UnsupportedTable,
            "the table has data overlay files; compact it with Lance first"
        );
    }
    let wanted = manifest.writer_feature_flags;
    // Such blobs share one folder, so a call could neither sync nor remove just its own.
    if wanted & flags::FLAG_MANAGED_BLOBS != 0 {
        bail!(
            UnsupportedTable,
            "the table has managed blobs; write to it through Lance"
        );
    }
    if wanted & !HANDLED != 0 || !flags::can_write_dataset(wanted) {
        bail!(
            UnsupportedTable,
            "the table needs writer feature flags {wanted:#x}, which this version does not support"
        );
    }
    if manifest
        .fragments
        .iter()
        .any(|fragment| fragment.physical_rows.is_none())
    {
        bail!(
            UnsupportedTable,
            "the table has fragments without a row count; compact it with Lance first"
        );
    }
    if dataset
        .load_indices()
        .await?
        .iter()
        .any(|index| index.name == MEM_WAL_INDEX_NAME)
    {
        bail!(
            UnsupportedTable,
            "the table has a MemWAL, whose rows a merge cannot see; write to it through Lance"
        );
    }
    check_depth(
        arrow::datatypes::Schema::from(dataset.schema()).fields(),
        "the table",
    )
}
