//! Finds rows by value through a scalar index.

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::prelude::{ident, lit};
use futures::TryStreamExt;
use lance::Dataset;
use lance::index::DatasetIndexExt;
use lance_core::datatypes::format_field_path;
use lance_index::IndexCriteria;
use lance_table::format::IndexMetadata;
use roaring::RoaringBitmap;

use super::damage::unreadable_index;
use super::indices::has_deferred_remaps;
use super::snapshot::Snapshot;
use crate::base::{AddressSet, Ids, Result, catching};

/// An index that finds exactly the rows that equal a value.
pub(crate) struct EqualityIndex {
    metadata: IndexMetadata,
    column: String,
    /// The fragments whose rows it knows.
    pub(crate) fragments: RoaringBitmap,
}

impl Snapshot {
    /// An index on a column that can be relied on to find each row with a given key.
    pub(crate) async fn equality_index(&self, column: usize) -> Result<Option<EqualityIndex>> {
        let (dataset, field) = (&self.dataset, self.stored().field(column));
        let indices = dataset.load_indices().await?;
        // Lance tells apart floats that are one key, and reads a dot or a backtick as a path.
        if indices.is_empty()
            || field.data_type().is_floating()
            || matches!(field.data_type(), DataType::Dictionary(..))
            || field.name().contains(['.', '`'])
            || has_deferred_remaps(dataset).await?
        {
            return Ok(None);
        }
        let path = format_field_path(&[field.name()]);
        let criteria = IndexCriteria::default()
            .for_column(&path)
            .supports_exact_equality();
        Ok(dataset.load_scalar_index(criteria).await?.map(|metadata| {
            let segments = indices
                .iter()
                .filter(|segment| segment.name == metadata.name);
            let covered = segments.flat_map(|segment| &segment.fragment_bitmap);
            EqualityIndex {
                fragments: covered.fold(RoaringBitmap::new(), |all, more| all | more),
                column: field.name().clone(),
                metadata,
            }
        }))
    }
}

impl EqualityIndex {
    pub(crate) fn name(&self) -> &str {
        &self.metadata.name
    }

    /// The live rows of `fragments` that have one of the `values`, of which one may be NULL.
    pub(crate) async fn find(
        &self,
        snapshot: &Snapshot,
        fragments: &RoaringBitmap,
        values: &[ArrayRef],
    ) -> Result<AddressSet> {
        match catching(self.search(&snapshot.dataset, fragments, values)).await {
            Ok(found) => Ok(found),
            Err(failure) => {
                let failure = unreadable_index(&snapshot.dataset, &self.metadata, failure);
                Err(snapshot.name_damaged_file(failure).await)
            }
        }
    }

    async fn search(
        &self,
        dataset: &Dataset,
        fragments: &RoaringBitmap,
        wanted: &[ArrayRef],
    ) -> Result<AddressSet> {
        let (mut values, mut has_null) = (Vec::new(), false);
        for column in wanted {
            has_null |= column.null_count() > 0;
            for row in (0..column.len()).filter(|&row| column.is_valid(row)) {
                values.push(lit(ScalarValue::try_from_array(column, row)?));
            }
        }
        let listed = (!values.is_empty()).then(|| ident(&self.column).in_list(values, false));
        let mut found = AddressSet::default();
        for filter in listed
            .into_iter()
            .chain(has_null.then(|| ident(&self.column).is_null()))
        {
            let mut scanner = dataset.scan();
            let fragments = dataset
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
                found.insert_all(&Ids::of(batch.column(0)));
            }
        }
        Ok(found)
    }
}
