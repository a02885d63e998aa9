//! Finds rows by value through a scalar index.

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::{DataType, Field};
use datafusion::common::ScalarValue;
use datafusion::prelude::{Expr, ident, lit};
use futures::TryStreamExt;
use futures::future::try_join_all;
use lance::Dataset;
use lance::index::{DatasetIndexExt, DatasetIndexInternalExt};
use lance_core::datatypes::format_field_path;
use lance_index::metrics::NoOpMetricsCollector;
use lance_index::scalar::{SargableQuery, SearchOptions};
use lance_table::format::IndexMetadata;
use roaring::RoaringBitmap;

use super::btree_pages::{distinct_values, find_in_pages};
use super::damage::unreadable_index;
use super::indices::has_deferred_remaps;
use super::snapshot::{FragmentInfo, Snapshot};
use crate::base::{AddressSet, Ids, Result, bail, catching};

/// An index that finds exactly the rows that equal a value.
pub(crate) struct EqualityIndex {
    /// Those of its parts that cover some fragment. There is at least one.
    pub(super) segments: Vec<IndexMetadata>,
    pub(super) field: Field,
    /// The fragments whose rows it knows.
    pub(crate) fragments: RoaringBitmap,
    /// The rows of those fragments.
    pub(crate) rows: u64,
}

/// Why no index on a column can be relied on to find its values, if none can.
pub(super) fn obstacle_to_lookups(field: &Field) -> Option<&'static str> {
    match field.data_type() {
        kind if kind.is_floating() => Some("it holds floats, among which an index tells 0 from -0"),
        DataType::Dictionary(..) => Some("it is a dictionary"),
        _ if field.name().contains(['.', '`']) => {
            Some("Lance reads a dot or a backtick in its name as a path")
        }
        _ => None,
    }
}

pub(super) fn is_btree(index: &IndexMetadata) -> bool {
    has_details(index, "BTreeIndexDetails")
}

/// Whether an index orders a column's own values, and so answers equalities and ranges.
fn is_ordered(index: &IndexMetadata) -> bool {
    is_btree(index) || has_details(index, "BitmapIndexDetails")
}

/// An old Lance recorded no kind. Its scanner uses such an index if it can, and else reads the rows.
pub(super) fn finds_values(index: &IndexMetadata) -> bool {
    is_ordered(index) || index.index_details.is_none()
}

fn has_details(index: &IndexMetadata, kind: &str) -> bool {
    let details = index.index_details.as_ref();
    details.is_some_and(|details| details.type_url.ends_with(kind))
}

impl Snapshot {
    /// An index on a column that can be relied on to find each row with a given key.
    pub(crate) async fn equality_index(&self, column: usize) -> Result<Option<EqualityIndex>> {
        let (dataset, field) = (&self.dataset, self.stored().field(column));
        let indices = dataset.load_indices().await?;
        if indices.is_empty()
            || obstacle_to_lookups(field).is_some()
            || has_deferred_remaps(dataset).await?
        {
            return Ok(None);
        }
        let id = dataset.schema().fields[column].id;
        let live: RoaringBitmap = self.fragments().map(FragmentInfo::id).collect();
        let found = indices.iter().find(|index| {
            let covered = index.fragment_bitmap.as_ref();
            index.keyed_field() == Some(id)
                && finds_values(index)
                && covered.is_some_and(|covered| !covered.is_disjoint(&live))
        });
        let Some(found) = found else {
            return Ok(None);
        };
        let (mut segments, mut fragments) = (Vec::new(), RoaringBitmap::new());
        for segment in indices.iter().filter(|other| other.name == found.name) {
            let covered = segment.fragment_bitmap.as_ref().map(|own| own & &live);
            if let Some(covered) = covered.filter(|covered| !covered.is_empty()) {
                segments.push(segment.clone());
                fragments |= covered;
            }
        }
        let covered = self.fragments().filter(|own| fragments.contains(own.id()));
        let rows = covered.map(FragmentInfo::rows).sum();
        Ok((rows > 0).then(|| EqualityIndex {
            segments,
            field: field.clone(),
            fragments,
            rows,
        }))
    }
}

impl EqualityIndex {
    pub(crate) fn name(&self) -> &str {
        &self.segments[0].name
    }

    /// Whether it also answers ranges of values.
    pub(crate) fn is_ordered(&self) -> bool {
        self.segments.iter().all(is_ordered)
    }

    /// Rows of `fragments`, among them all live ones that have one of the `values`. One may be NULL.
    pub(crate) async fn find(
        &self,
        snapshot: &Snapshot,
        fragments: &RoaringBitmap,
        values: &[ArrayRef],
    ) -> Result<AddressSet> {
        if values.is_empty() {
            return Ok(AddressSet::default());
        }
        let has_null = values.iter().any(|column| column.null_count() > 0);
        let values = distinct_values(values)?;
        let gives_addresses =
            |own: &IndexMetadata| !snapshot.has_stable_row_ids() || own.results_are_row_addrs();
        if self.is_ordered()
            && self.segments.iter().all(gives_addresses)
            && values.data_type() == self.field.data_type()
        {
            let search = self.search(snapshot, fragments, &values, has_null);
            return self.naming_damage(snapshot, search).await;
        }
        let listed = scalars(&values)?;
        let column = || ident(self.field.name());
        let listed = (!listed.is_empty())
            .then(|| column().in_list(listed.into_iter().map(lit).collect(), false));
        let mut found = AddressSet::default();
        for filter in listed
            .into_iter()
            .chain(has_null.then(|| column().is_null()))
        {
            found.add(&self.select(snapshot, fragments, filter).await?);
        }
        Ok(found)
    }

    /// The live rows of `fragments` that pass a `filter` on the indexed column.
    pub(crate) async fn select(
        &self,
        snapshot: &Snapshot,
        fragments: &RoaringBitmap,
        filter: Expr,
    ) -> Result<AddressSet> {
        let scan = scan_addresses(&snapshot.dataset, fragments, filter);
        self.naming_damage(snapshot, scan).await
    }

    /// Asks the segments themselves, which spares the scanner's planning and its deletion files.
    async fn search(
        &self,
        snapshot: &Snapshot,
        fragments: &RoaringBitmap,
        values: &ArrayRef,
        has_null: bool,
    ) -> Result<AddressSet> {
        let searches = self.segments.iter().map(|segment| async move {
            // A segment keeps the entries of fragments that it no longer covers.
            let covered = segment.fragment_bitmap.as_ref();
            let covered = covered.map(|own| own & fragments).unwrap_or_default();
            if covered.is_empty() {
                return Ok(Vec::new());
            }
            let in_pages = match is_btree(segment) {
                true => find_in_pages(snapshot, segment, values).await?,
                false => None,
            };
            let mut found = match in_pages {
                Some(found) => found,
                None if values.is_empty() => AddressSet::default(),
                None => {
                    let query = SargableQuery::IsIn(scalars(values)?);
                    self.ask(snapshot, segment, query).await?
                }
            };
            if has_null {
                found.add(&self.ask(snapshot, segment, SargableQuery::IsNull()).await?);
            }
            let found = found.into_fragments();
            Result::<_>::Ok(found.filter(|(id, _)| covered.contains(*id)).collect())
        });
        let found = try_join_all(searches.collect::<Vec<_>>()).await?;
        Ok(found.into_iter().flatten().collect())
    }

    /// Lance's own search of a `segment`.
    async fn ask(
        &self,
        snapshot: &Snapshot,
        segment: &IndexMetadata,
        query: SargableQuery,
    ) -> Result<AddressSet> {
        let (path, metrics) = (
            format_field_path(&[self.field.name()]),
            &NoOpMetricsCollector,
        );
        let dataset = &snapshot.dataset;
        let index = dataset
            .open_scalar_index(&path, &segment.uuid, metrics)
            .await?;
        let options = SearchOptions::default().with_track_nulls(false);
        let result = index.search_with_options(&query, options, metrics).await?;
        if !result.is_exact() {
            bail!(Internal, "the index {} gave no exact answer", segment.name);
        }
        let rows = result.row_addrs().selected_rows();
        let fragments = snapshot
            .fragments()
            .filter(|own| rows.get(&own.id()).is_some());
        let found = fragments.map(|fragment| {
            // Without a bitmap, the answer is the whole fragment.
            let some = rows.get_fragment_bitmap(fragment.id()).cloned();
            (fragment.id(), some.unwrap_or_else(|| fragment.offsets()))
        });
        Ok(found.collect())
    }

    pub(super) async fn naming_damage<T>(
        &self,
        snapshot: &Snapshot,
        read: impl Future<Output = Result<T>> + Send,
    ) -> Result<T> {
        let failure = match catching(read).await {
            Ok(found) => return Ok(found),
            Err(failure) => unreadable_index(&snapshot.dataset, &self.segments[0], failure),
        };
        Err(snapshot.name_damaged_file(failure).await)
    }
}

fn scalars(values: &ArrayRef) -> Result<Vec<ScalarValue>> {
    let scalars = (0..values.len()).map(|row| ScalarValue::try_from_array(values, row));
    Ok(scalars.collect::<Result<_, _>>()?)
}

async fn scan_addresses(
    dataset: &Dataset,
    fragments: &RoaringBitmap,
    filter: Expr,
) -> Result<AddressSet> {
    let (mut scanner, mut found) = (dataset.scan(), AddressSet::default());
    let chosen = dataset.fragments().iter();
    let chosen = chosen.filter(|fragment| fragments.contains(fragment.id as u32));
    scanner
        .with_fragments(chosen.cloned().collect())
        .filter_expr(filter)
        .with_row_address()
        .project::<&str>(&[])?;
    let mut batches = scanner.try_into_stream().await?;
    while let Some(batch) = batches.try_next().await? {
        found.insert_all(&Ids::of(batch.column(0)));
    }
    Ok(found)
}
