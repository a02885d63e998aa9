//! Narrows the target through a scalar index on one of the key columns.

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::prelude::{ident, lit};
use futures::TryStreamExt;
use lance::index::DatasetIndexExt;
use lance_core::datatypes::format_field_path;
use lance_index::IndexCriteria;
use lance_table::format::IndexMetadata;
use roaring::RoaringBitmap;

use crate::align::Layout;
use crate::batch::u64_values;
use crate::error::{Result, catching};
use crate::merge::keys::FIRST_KEY;
use crate::merge::plan::Plan;
use crate::table::{Addresses, blame_file, has_deferred_remaps, unreadable_index};

/// One lookup in an index costs about as much as scanning this many keys.
const ROWS_PER_LOOKUP: u64 = 16 * 1024;

pub(super) struct KeyIndex {
    pub(super) metadata: IndexMetadata,
    /// The indexed column's place among the keys, and its name.
    key: usize,
    column: String,
    pub(super) fragments: RoaringBitmap,
    /// The most keys that it serves at less cost than a scan.
    pub(super) most_lookups: u64,
}

impl KeyIndex {
    /// An index that serves `lookups` keys at less cost than a scan.
    pub(super) async fn choose(plan: &Plan, layout: &Layout, lookups: u64) -> Result<Option<Self>> {
        let (dataset, forced) = (&layout.dataset, plan.spec.tuning().index);
        if plan.spec.use_index == Some(false) || forced == Some(false) {
            return Ok(None);
        }
        if has_deferred_remaps(dataset).await? {
            return Ok(None);
        }
        let indices = dataset.load_indices().await?;
        for (key, &column) in plan.keys.iter().enumerate().filter(|_| !indices.is_empty()) {
            let field = layout.stored.field(column);
            // Lance tells apart floats that match here, and reads a dot or a backtick as a path.
            if field.data_type().is_floating()
                || matches!(field.data_type(), DataType::Dictionary(..))
                || field.name().contains(['.', '`'])
            {
                continue;
            }
            let path = format_field_path(&[field.name()]);
            let criteria = IndexCriteria::default()
                .for_column(&path)
                .supports_exact_equality();
            let Some(index) = dataset.load_scalar_index(criteria).await? else {
                continue;
            };
            let segments = indices.iter().filter(|segment| segment.name == index.name);
            let fragments = segments
                .flat_map(|segment| &segment.fragment_bitmap)
                .fold(RoaringBitmap::new(), |all, more| all | more);
            let covered = dataset
                .fragments()
                .iter()
                .filter(|fragment| fragments.contains(fragment.id as u32));
            let rows: usize = covered.filter_map(|fragment| fragment.physical_rows).sum();
            let most_lookups = rows as u64 / ROWS_PER_LOOKUP;
            if rows > 0 && (forced == Some(true) || lookups <= most_lookups) {
                return Ok(Some(Self {
                    metadata: index,
                    key,
                    column: field.name().clone(),
                    fragments,
                    most_lookups,
                }));
            }
        }
        Ok(None)
    }

    /// The rows of `fragments` that have one of the source's values in the indexed column.
    pub(super) async fn candidates(
        &self,
        layout: &Layout,
        fragments: &RoaringBitmap,
        keys: &[RecordBatch],
    ) -> Result<Addresses> {
        match catching(self.look_up(layout, fragments, keys)).await {
            Ok(found) => Ok(found),
            Err(failure) => {
                let failure = unreadable_index(&layout.dataset, &self.metadata, failure);
                Err(blame_file(&layout.dataset, failure).await)
            }
        }
    }

    async fn look_up(
        &self,
        layout: &Layout,
        fragments: &RoaringBitmap,
        keys: &[RecordBatch],
    ) -> Result<Addresses> {
        let (mut values, mut has_null) = (Vec::new(), false);
        for column in keys.iter().map(|batch| batch.column(FIRST_KEY + self.key)) {
            has_null |= column.null_count() > 0;
            for row in (0..column.len()).filter(|&row| column.is_valid(row)) {
                values.push(lit(ScalarValue::try_from_array(column, row)?));
            }
        }
        let listed = (!values.is_empty()).then(|| ident(&self.column).in_list(values, false));
        let mut found = Addresses::default();
        for filter in listed
            .into_iter()
            .chain(has_null.then(|| ident(&self.column).is_null()))
        {
            let mut scanner = layout.dataset.scan();
            let fragments = layout
                .dataset
                .fragments()
                .iter()
                .filter(|fragment| fragments.contains(fragment.id as u32));
            scanner
                .with_fragments(fragments.cloned().collect())
                .filter_expr(filter)
                .with_row_address()
                .project::<&str>(&[])?;
            let mut batches = scanner.try_into_stream().await?;
            while let Some(batch) = batches.try_next().await? {
                found.insert_all(u64_values(&batch, 0));
            }
        }
        Ok(found)
    }
}
