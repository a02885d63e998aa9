//! Reads a table through Lance's scanner.

use std::sync::Arc;

use arrow::datatypes::{Field, Fields};
use datafusion::execution::SendableRecordBatchStream;
use lance::Dataset;
use lance::dataset::scanner::Scanner;
use tokio_util::sync::CancellationToken;

use super::{Table, has_deferred_remaps, scan_blaming};
use crate::align::{Layout, names};
use crate::error::{Error, Result, error};
use crate::expr::{self, Filter, Planner};
use crate::options::WriteOptions;

impl Table {
    /// Reads the table, or some columns, the rows that pass an SQL filter, or an earlier version.
    #[doc(hidden)]
    pub async fn scan(
        &self,
        columns: Option<&[String]>,
        filter: Option<&str>,
        version: Option<u64>,
    ) -> Result<SendableRecordBatchStream> {
        let mut dataset = self.latest().await?;
        if let Some(version) = version.filter(|version| *version != dataset.manifest.version) {
            let found = dataset.checkout_version(version).await;
            dataset = Arc::new(found.map_err(|cause| {
                error!(
                    InvalidInput,
                    "cannot read version {version}: {}",
                    Error::from(cause)
                )
            })?);
        }
        let mut scanner = dataset.scan();
        scanner
            .io_buffer_size(64 << 20)
            .blob_handling(lance_core::datatypes::BlobHandling::AllBinary);
        if let Some(columns) = columns {
            let layout = Layout::new(Arc::clone(&dataset));
            let found = columns
                .iter()
                .map(|name| names::require(&layout.working, name, "the table"));
            select_columns(&mut scanner, &dataset, &found.collect::<Result<Vec<_>>>()?)?;
        }
        let Some(filter) = filter else {
            return scan_blaming(dataset, &scanner).await;
        };
        let (sql, columns) = (filter.to_string(), filterable(&dataset));
        let memory = WriteOptions::default().settings()?.memory;
        let planner = Planner::new(memory, expr::now(), CancellationToken::new());
        let planned = planner.run(move |planner| Filter::new(&sql, &columns, planner));
        let filter = planned
            .await
            .map_err(|error| error.during("cannot use the filter"))?;
        scanner
            .filter_expr(filter.expr.clone())
            .use_scalar_index(!has_deferred_remaps(&dataset).await?);
        Ok(filter.watch(scan_blaming(dataset, &scanner).await?))
    }
}

/// The table's columns, and those that Lance keeps about each row.
fn filterable(dataset: &Dataset) -> Fields {
    let kept = [
        &*lance_core::ROW_ID_FIELD,
        &*lance_core::ROW_ADDR_FIELD,
        &*lance_core::ROW_CREATED_AT_VERSION_FIELD,
        &*lance_core::ROW_LAST_UPDATED_AT_VERSION_FIELD,
    ];
    let own = dataset.schema().fields.iter().map(Field::from);
    own.chain(kept.map(Field::clone)).collect()
}

/// Projects a scan on top-level columns, whatever characters their names hold.
pub(crate) fn select_columns(
    scanner: &mut Scanner,
    dataset: &Dataset,
    columns: &[usize],
) -> Result<()> {
    let fields = &dataset.schema().fields;
    if !columns.iter().copied().eq(0..fields.len()) {
        let names = columns.iter().map(|&column| &fields[column].name);
        let quoted: Vec<_> = names
            .map(|name| (name, format!("`{}`", name.replace('`', "``"))))
            .collect();
        scanner.project_with_transform(&quoted)?;
    }
    Ok(())
}
