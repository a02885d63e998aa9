//! What an index tells of its column's values without being searched. It only feeds estimates.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::compute::kernels::cmp::not_distinct;
use arrow::compute::{partition, take};
use lance::index::DatasetIndexInternalExt;
use lance_core::datatypes::format_field_path;
use lance_index::metrics::NoOpMetricsCollector;
use lance_table::format::IndexMetadata;

use super::btree_pages::PageTable;
use super::equality_index::{EqualityIndex, is_btree};
use super::snapshot::Snapshot;
use crate::base::Result;

const MOST_VALUES: usize = 1024;

/// How the values of an indexed column are spread.
pub(crate) struct IndexSample {
    /// About how many rows share a row's value.
    pub(crate) rows_per_value: u64,
    /// Values with equally many rows between them, if the index has such.
    pub(crate) values: Option<ArrayRef>,
}

impl EqualityIndex {
    /// From the oldest segment, which is mostly the largest.
    pub(crate) async fn sample(&self, snapshot: &Snapshot) -> Result<IndexSample> {
        let read = self.read_sample(snapshot, &self.segments[0]);
        self.naming_damage(snapshot, read).await
    }

    async fn read_sample(
        &self,
        snapshot: &Snapshot,
        segment: &IndexMetadata,
    ) -> Result<IndexSample> {
        let dataset = &snapshot.dataset;
        if is_btree(segment)
            && let Some(pages) = PageTable::of(snapshot, segment).await?
        {
            return of_pages(pages.least(), pages.greatest(), self.rows);
        }
        let path = format_field_path(&[self.field.name()]);
        let index = dataset.open_scalar_index(&path, &segment.uuid, &NoOpMetricsCollector);
        let distinct = index.await?.statistics()?["num_bitmaps"].as_u64();
        Ok(IndexSample {
            rows_per_value: (self.rows / distinct.unwrap_or(self.rows).max(1)).max(1),
            values: None,
        })
    }
}

/// From the least and the greatest value of each page of a B-tree of `rows`.
fn of_pages(least: &ArrayRef, greatest: &ArrayRef, rows: u64) -> Result<IndexSample> {
    let count = least.len();
    let page_rows = rows / count as u64;
    // A value of r rows reaches across all but one in r of the ends of pages.
    let ends = count - 1;
    let crossed = not_distinct(&greatest.slice(0, ends), &least.slice(1, ends))?.true_count();
    let within_page = ((ends + 1) / (ends - crossed + 1)) as u64;
    // A value of many pages starts each of them.
    let runs = partition(&[Arc::clone(least)])?.ranges();
    let further: usize = runs.iter().map(|run| run.len() * (run.len() - 1)).sum();
    let across_pages = (further as u64).saturating_mul(page_rows) / count as u64;
    let picks = (0..count as u32).step_by(count.div_ceil(MOST_VALUES));
    Ok(IndexSample {
        rows_per_value: within_page.max(across_pages),
        values: Some(take(least, &UInt32Array::from_iter_values(picks), None)?),
    })
}

#[cfg(test)]
mod tests {
    use arrow::array::UInt64Array;

    use super::*;

    #[test]
    fn the_pages_tell_how_many_rows_share_a_value() {
        const PAGE: u64 = 1024;
        const ROWS: u64 = 5000 * PAGE;
        for shared in [1, 7, 333, 20_001, ROWS / 7] {
            let column = |row: u64| -> ArrayRef {
                let values = (0..ROWS / PAGE).map(|page| (page * PAGE + row) / shared);
                Arc::new(UInt64Array::from_iter_values(values))
            };

            let sample = of_pages(&column(0), &column(PAGE - 1), ROWS).unwrap();

            let found = sample.rows_per_value;
            assert!(
                shared <= 2 * found && found <= 2 * shared,
                "{found} for {shared}"
            );
            assert_eq!(sample.values.unwrap().len(), 1000);
        }
    }
}
