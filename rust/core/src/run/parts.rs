//! Reads one version in parts, for an engine that gives each part to a task.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, make_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, SchemaRef};
use arrow::error::ArrowError;
use datafusion::execution::SendableRecordBatchStream;
use futures::{StreamExt, TryStreamExt};
use serde::Serialize;

use super::options::WriteOptions;
use super::scan::{ScanSpec, plan_filter, positions};
use crate::base::{AddressSet, Result, children, error, list_item, to_datafusion, with_schema};
use crate::reader::TargetReader;
use crate::storage::Snapshot;

/// What opening a fragment costs, as the bytes that could be read meanwhile.
const FRAGMENT_BYTES: u64 = 256 << 10;

/// Rows of some neighbouring fragments.
#[derive(Default, Serialize)]
pub struct TablePart {
    /// At most this many are live.
    rows: u64,
    /// An estimate of their size in memory.
    bytes: u64,
    /// Which they are, for [`PartSpec`].
    #[serde(skip)]
    pub addresses: Vec<u8>,
}

/// What is read of one part.
pub struct PartSpec {
    /// Its `columns` must be given.
    pub scan: ScanSpec,
    /// From a [`TablePart`].
    pub addresses: Vec<u8>,
    /// The types to give those columns. A further field, if there is one, gets each row's address.
    pub schema: SchemaRef,
}

/// Cuts a version, or some of its rows, into parts of at most about `most_bytes` in some `columns`.
/// There are at least `tasks` parts if the fragments suffice.
pub(crate) fn split_table(
    table: &Snapshot,
    (columns, within): (&[String], Option<&[u8]>),
    (most_bytes, tasks): (u64, u64),
) -> Result<Vec<TablePart>> {
    let reader = TargetReader::new(table.clone(), WriteOptions::default().settings()?.memory);
    let width = reader.width(&positions(table, columns)?) as u64;
    let within = within.map(AddressSet::from_bytes).transpose()?;
    let fragments = table.fragments().filter_map(|fragment| match &within {
        Some(rows) => {
            let offsets = rows.in_fragment(fragment.id())?;
            Some((fragment.id(), offsets.clone(), offsets.len()))
        }
        None => Some((fragment.id(), fragment.offsets(), fragment.live_rows())),
    });
    let fragments: Vec<_> = fragments.filter(|(.., rows)| *rows > 0).collect();
    let cost = |rows: u64| rows * width + FRAGMENT_BYTES;
    let total: u64 = fragments.iter().map(|(.., rows)| cost(*rows)).sum();
    let limit = most_bytes.min((total / tasks.max(1)).max(16 * FRAGMENT_BYTES));
    let (mut parts, mut fragments) = (Vec::new(), fragments.into_iter().peekable());
    while fragments.peek().is_some() {
        let (mut chosen, mut rows, mut used) = (Vec::new(), 0, 0);
        while let Some((id, offsets, live)) =
            fragments.next_if(|(.., live)| used == 0 || used + cost(*live) / 2 <= limit)
        {
            chosen.push((id, offsets));
            (rows, used) = (rows + live, used + cost(live));
        }
        parts.push(TablePart {
            rows,
            bytes: rows * width,
            addresses: AddressSet::from_iter(chosen).into_bytes()?,
        });
    }
    Ok(parts)
}

/// Reads the live rows of a part that pass the filter.
pub(crate) async fn read_part(
    table: &Snapshot,
    part: PartSpec,
) -> Result<SendableRecordBatchStream> {
    let (scan, schema) = (part.scan, part.schema);
    let columns = positions(table, &scan.columns.unwrap_or_default())?;
    let filter = match scan.filter {
        Some(sql) => Some(plan_filter(table, sql, scan.parameters).await?),
        None => None,
    };
    let (rows, expr) = (
        AddressSet::from_bytes(&part.addresses)?,
        filter.as_ref().map(|filter| filter.expr.clone()),
    );
    let batches = table.scan_rows(rows, &columns, expr, scan.limit).await?;
    let batches = match filter {
        Some(filter) => filter.watch(batches),
        None => batches,
    };
    let wanted = Arc::clone(&schema);
    let batches = batches.err_into().map(move |batch: Result<RecordBatch>| {
        let batch = batch?;
        let columns = batch.columns().iter().zip(wanted.fields());
        let columns = columns.map(|(values, field)| as_type_of(field, values));
        with_schema(
            Arc::clone(&wanted),
            columns.collect::<Result<_>>()?,
            batch.num_rows(),
        )
    });
    Ok(to_datafusion(schema, batches.boxed()))
}

fn as_type_of(field: &Field, values: &ArrayRef) -> Result<ArrayRef> {
    cast_to(values, field.data_type()).map_err(|cause| {
        let (name, kind) = (field.name(), field.data_type());
        error!(
            InvalidInput,
            "cannot read the column '{name}' as {kind}: {cause}"
        )
    })
}

/// Arrow's own cast of a fixed-size list leaves its items as they are.
fn cast_to(values: &ArrayRef, wanted: &DataType) -> Result<ArrayRef, ArrowError> {
    let strict = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    let layout = match (list_item(values.data_type()), wanted) {
        (Some(item), DataType::List(_)) => DataType::List(Arc::clone(item)),
        (_, DataType::Struct(_) | DataType::Map(..)) => values.data_type().clone(),
        _ => return cast_with_options(values, wanted, &strict),
    };
    let data = cast_with_options(values, &layout, &strict)?.to_data();
    let inner = data.child_data().iter().zip(children(wanted));
    let inner = inner
        .map(|(own, field)| Ok(cast_to(&make_array(own.clone()), field.data_type())?.to_data()));
    let inner = inner.collect::<Result<_, ArrowError>>()?;
    let data = data
        .into_builder()
        .data_type(wanted.clone())
        .child_data(inner);
    Ok(make_array(data.build()?))
}
