//! Reads live rows through Lance's scanner, with JSON as text and blobs as bytes.

use std::collections::HashMap;

use arrow::array::RecordBatch;
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Field, Fields};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::{Expr, col, lit};
use futures::{StreamExt, TryStreamExt};
use lance::dataset::scanner::Scanner;
use lance_core::datatypes::BlobHandling;
use lance_core::{ROW_ADDR, ROW_OFFSET};

use super::damage::scan_naming_damage;
use super::indices::has_deferred_remaps;
use super::snapshot::Snapshot;
use crate::base::{
    AddressSet, BATCH_ROWS, Ids, Memory, Result, RowAddress, RowId, error, gather, to_datafusion,
    u64_values,
};

impl Snapshot {
    /// Scans the table, through its indices where they can serve the filter.
    pub(crate) async fn scan(
        &self,
        columns: Option<&[usize]>,
        filter: Option<Expr>,
        limit: Option<u64>,
    ) -> Result<SendableRecordBatchStream> {
        let mut scanner = self.scanner(columns)?;
        scanner.io_buffer_size(64 << 20);
        scanner.limit(limit.and_then(|rows| rows.try_into().ok()), None)?;
        if let Some(filter) = filter {
            let indexed = !has_deferred_remaps(&self.dataset).await?;
            scanner.filter_expr(filter).use_scalar_index(indexed);
        }
        scan_naming_damage(self.clone(), &scanner).await
    }

    /// Scans the `fragments` at these positions in [`Self::fragments`], within one lane's memory.
    /// The column after the table's last is each row's position among the live rows.
    pub(crate) async fn scan_fragments(
        &self,
        fragments: &[usize],
        columns: &[usize],
        filter: Option<Expr>,
        memory: Memory,
    ) -> Result<SendableRecordBatchStream> {
        let all = self.dataset.fragments();
        let mut scanner = self.scanner(Some(columns))?;
        scanner
            .io_buffer_size(memory.file() as u64)
            .batch_size_bytes(memory.batch() as u64)
            .batch_readahead(2)
            .fragment_readahead(1)
            .use_scalar_index(false)
            .with_fragments(
                fragments
                    .iter()
                    .map(|&position| all[position].clone())
                    .collect(),
            );
        if let Some(filter) = filter {
            let indexed = !has_deferred_remaps(&self.dataset).await?;
            scanner.filter_expr(filter).use_scalar_index(indexed);
        }
        scan_naming_damage(self.clone(), &scanner).await
    }

    /// Scans the live ones among `rows` that pass the filter. Their addresses follow the `columns`.
    pub(crate) async fn scan_rows(
        &self,
        rows: AddressSet,
        columns: &[usize],
        filter: Option<Expr>,
        limit: Option<u64>,
    ) -> Result<SendableRecordBatchStream> {
        /// Lance fetches listed rows one by one, which pays below this share of their fragments.
        const SPARSE: u64 = 64;
        let fragments = self.fragments();
        let fragments: Vec<_> = fragments
            .filter(|own| rows.in_fragment(own.id()).is_some())
            .collect();
        let all: u64 = fragments.iter().map(|own| own.rows()).sum();
        let is_whole = rows.len() == all;
        let mut scanner = self.scanner(Some(columns))?;
        scanner
            .io_buffer_size(64 << 20)
            .batch_size_bytes(8 << 20)
            .fragment_readahead(2)
            .with_row_address()
            .with_fragments(fragments.iter().map(|own| own.0.clone()).collect());
        if is_whole {
            scanner.limit(limit.and_then(|rows| rows.try_into().ok()), None)?;
        }
        if let Some(filter) = filter {
            let indexed = !has_deferred_remaps(&self.dataset).await?;
            scanner.filter_expr(filter).use_scalar_index(indexed);
        } else if rows.len() * SPARSE < all && rows.len() <= BATCH_ROWS as u64 {
            let listed = rows.iter().map(|address| lit(address.bits()));
            scanner.filter_expr(col(ROW_ADDR).in_list(listed.collect(), false));
        }
        let batches = scan_naming_damage(self.clone(), &scanner).await?;
        if is_whole {
            return Ok(batches);
        }
        let schema = batches.schema();
        let wanted = batches.err_into().map(move |batch: Result<RecordBatch>| {
            let batch = batch?;
            let addresses = Ids::of(batch.column(batch.num_columns() - 1));
            let is_wanted = addresses.iter().map(|row| Some(rows.contains(row)));
            Ok(filter_record_batch(&batch, &is_wanted.collect())?)
        });
        Ok(to_datafusion(schema, wanted.boxed()))
    }

    /// Some columns of the live rows at `addresses`, in that order, as a scan returns them.
    pub(crate) async fn take_with_blobs(
        &self,
        addresses: &Ids<RowAddress>,
        columns: &[usize],
    ) -> Result<RecordBatch> {
        let wanted = addresses.iter().map(|address| lit(address.bits()));
        let mut scanner = self.scanner(Some(columns))?;
        scanner
            .with_row_address()
            .filter_expr(col(ROW_ADDR).in_list(wanted.collect(), false));
        let batches = scan_naming_damage(self.clone(), &scanner).await?;
        let batches: Vec<_> = batches.try_collect().await?;
        let mut places = HashMap::new();
        for (batch, rows) in batches.iter().enumerate() {
            let found = u64_values(rows, rows.schema_ref().index_of(ROW_ADDR)?);
            places.extend((found.iter().enumerate()).map(|(row, bits)| (*bits, (batch, row))));
        }
        let place = |address: RowAddress| places.get(&address.bits()).copied();
        let picks: Option<Vec<_>> = addresses.iter().map(place).collect();
        let picks = picks.ok_or_else(|| error!(Internal, "a scan has passed over a live row"))?;
        gather(&batches, &picks)
    }

    /// What a scan's filter may read: the table's columns, and those that Lance keeps about each row.
    pub(crate) fn filterable_columns(&self) -> Fields {
        let kept = [
            &*lance_core::ROW_ID_FIELD,
            &*lance_core::ROW_ADDR_FIELD,
            &*lance_core::ROW_CREATED_AT_VERSION_FIELD,
            &*lance_core::ROW_LAST_UPDATED_AT_VERSION_FIELD,
        ];
        let own = self.dataset.schema().fields.iter().map(Field::from);
        own.chain(kept.map(Field::clone)).collect()
    }

    /// Projects on top-level columns, whatever characters their names hold.
    fn scanner(&self, columns: Option<&[usize]>) -> Result<Scanner> {
        let (mut scanner, fields) = (self.dataset.scan(), &self.dataset.schema().fields);
        scanner.blob_handling(BlobHandling::AllBinary);
        if let Some(columns) = columns.filter(|own| !own.iter().copied().eq(0..fields.len())) {
            let name = |column: &usize| fields.get(*column).map_or(ROW_OFFSET, |own| &own.name);
            let names = columns.iter().map(name);
            let quoted: Vec<_> = names
                .map(|name| (name, format!("`{}`", name.replace('`', "``"))))
                .collect();
            scanner.project_with_transform(&quoted)?;
        }
        Ok(scanner)
    }
}
