//! Lance's compaction, steered around the cases in which it would damage the table.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use lance::Dataset;
use lance::dataset::index::DatasetIndexRemapperOptions;
use lance::dataset::optimize::{
    CompactionMode, CompactionOptions, CompactionPlan, CompactionTask, RewriteResult,
    commit_compaction, plan_compaction,
};
use lance_core::utils::tokio::get_num_compute_intensive_cpus;
use roaring::RoaringBitmap;
use tokio_util::sync::CancellationToken;

use super::{Addresses, TableReader, address, indices};
use crate::align::{
    Layout, has_boolean_in_struct, has_list_in_struct, has_packed_struct, has_small_dictionary,
};
use crate::call::Call;
use crate::error::{Error, ErrorKind, Result, bail};
use crate::options::WriteOptions;
use crate::write::{read_back, replace_columns};

/// The table's own `lance.compaction.*` settings, as far as they are safe.
pub(super) async fn options(dataset: &Dataset) -> Result<CompactionOptions> {
    let mut options = CompactionOptions::from_dataset_config(dataset.config())?;
    if indices::has_deferred_remaps(dataset).await? {
        // An index that is remapped now loses the rows whose earlier moves it has not seen yet.
        options.defer_index_remap = true;
    } else if options.defer_index_remap {
        // Lance refuses to defer with stable row ids.
        options.defer_index_remap = !dataset.manifest.uses_stable_row_ids()
            && indices::needing_remap(dataset).await?.is_empty();
    }
    let columns = Schema::from(dataset.schema()).fields;
    if columns.iter().any(|column| needs_our_writer(column)) {
        options.compaction_mode = Some(CompactionMode::Reencode);
    } else if options.compaction_mode == Some(CompactionMode::ForceBinaryCopy) {
        options.compaction_mode = Some(CompactionMode::TryBinaryCopy);
    }
    Ok(options)
}

/// Whether Lance can fail to write a column, or write it unreadably.
fn needs_our_writer(column: &Field) -> bool {
    let kind = column.data_type();
    has_small_dictionary(column)
        || has_packed_struct(column)
        || has_list_in_struct(kind)
        || has_boolean_in_struct(kind)
}

/// Refuses a deferred remap that an index would not survive.
async fn check_deferral(dataset: &Dataset, plan: &CompactionPlan) -> Result<()> {
    for (index, kind) in indices::needing_remap(dataset).await? {
        let covered = index.fragment_bitmap.as_ref();
        let mut fragments = plan.tasks.iter().flat_map(|task| &task.fragments);
        if fragments.any(|fragment| {
            covered.is_none_or(|covered| covered.contains(fragment.id as u32))
                && (kind.is_scalar() || fragment.deletion_file.is_some())
        }) {
            bail!(
                UnsupportedTable,
                "the table was compacted with defer_index_remap, and another compaction would break its {kind} index '{}'; \
                 drop that index, compact, and build it again",
                index.name
            );
        }
    }
    Ok(())
}

pub(super) async fn compact(dataset: &mut Dataset, options: CompactionOptions) -> Result<()> {
    let mut plan = plan_compaction(dataset, &options).await?;
    if plan.num_tasks() > 0 && options.defer_index_remap {
        check_deferral(dataset, &plan).await?;
    } else if plan.num_tasks() > 0 {
        indices::check_readable(dataset).await?;
    }
    if plan.num_tasks() > 0 && indices::rebuild_legacy_text_indices(dataset).await? {
        plan = plan_compaction(dataset, &options).await?;
    }
    let layout = Arc::new(Layout::new(Arc::new(dataset.clone())));
    let tasks: Vec<_> = plan.compaction_tasks().collect();
    let settings = WriteOptions::default().settings()?;
    // As a call, so that a failure removes the files of all tasks.
    let never = CancellationToken::new();
    let rewritten = Call::run(settings, None, &never, move |call| {
        async move {
            let tasks = tasks.into_iter().map(|task| {
                let (call, layout) = (Arc::clone(&call), Arc::clone(&layout));
                async move { rewrite(&call, &layout, task).await }
            });
            let results = stream::iter(tasks.collect::<Vec<_>>())
                .buffer_unordered(get_num_compute_intensive_cpus())
                .try_collect();
            let results = call.unless_stopped(results).await?;
            call.files.keep_all();
            Ok(results)
        }
        .boxed()
    });
    let remapper = Arc::new(DatasetIndexRemapperOptions::default());
    commit_compaction(dataset, rewritten.await?, remapper, &plan.options).await?;
    Ok(())
}

/// Lance rewrites the rows, except for the columns that need our writer.
async fn rewrite(
    call: &Arc<Call>,
    layout: &Arc<Layout>,
    task: CompactionTask,
) -> Result<RewriteResult> {
    let (own, lances): (Vec<_>, Vec<_>) = (0..layout.working.len())
        .partition(|&column| needs_our_writer(layout.stored.field(column)));
    if let Some(&column) = own.iter().find(|&&column| layout.has_blob(column)) {
        bail!(
            UnsupportedTable,
            "the column '{}' has a blob beside a list, a boolean, a packed struct or a dictionary with small indices, which cannot be compacted safely; give the blob a column of its own",
            layout.working[column].name()
        );
    }
    let mut view = layout.dataset.as_ref().clone();
    if !own.is_empty() && !lances.is_empty() {
        Arc::make_mut(&mut view.manifest).schema.fields = layout.project(&lances).fields;
    }
    let mut result = task.execute(&view).await?;
    let files = result.new_fragments.iter().flat_map(|f| &f.files).collect();
    call.files.add_data(&view, files, false).await?;
    read_back(layout, &lances, &result.new_fragments).await?;
    if !own.is_empty() {
        let added = add_columns(call, layout, &own, &mut result).await;
        added.map_err(|failure: Error| match failure.kind() {
            ErrorKind::InvalidInput => failure.with_kind(ErrorKind::UnsupportedTable),
            _ => failure,
        })?;
    }
    Ok(result)
}

/// Copies `columns` of the live rows into the new fragments, which hold those rows in order.
async fn add_columns(
    call: &Arc<Call>,
    layout: &Arc<Layout>,
    columns: &[usize],
    result: &mut RewriteResult,
) -> Result<()> {
    let reader = TableReader::new(Arc::clone(layout), call.settings.memory);
    let mut live = Vec::new();
    for fragment in &result.original_fragments {
        let id = fragment.id as u32;
        let deleted = RoaringBitmap::from(reader.deletions(id).await?.as_ref());
        let offsets = Addresses::offsets(fragment) - deleted;
        live.extend(offsets.into_iter().map(|offset| address(id, offset)));
    }
    let mut live = live.into_iter();
    for fragment in &mut result.new_fragments {
        let rows: Vec<_> = live
            .by_ref()
            .take(fragment.physical_rows.unwrap_or(0))
            .collect();
        let chunks: Vec<_> = rows
            .chunks(reader.batch_rows(columns))
            .map(Vec::from)
            .collect();
        let (reader, wanted) = (Arc::clone(&reader), columns.to_vec());
        let values = stream::iter(chunks).then(move |addresses| {
            let (reader, wanted) = (Arc::clone(&reader), wanted.clone());
            async move { reader.fetch(&addresses, &wanted).await }
        });
        replace_columns(call, layout, fragment, columns, values.boxed()).await?;
    }
    Ok(())
}
