//! Lance's compaction, steered around the cases in which it would damage the table.
//!
//! Each workaround names its fault, and can go when Lance has fixed that.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use futures::{StreamExt, TryStreamExt, stream};
use lance::Dataset;
use lance::dataset::index::DatasetIndexRemapperOptions;
use lance::dataset::optimize::{
    CompactionMode, CompactionOptions, CompactionPlan, CompactionTask, IndexRemapMode,
    RewriteResult, TaskData, commit_compaction, plan_compaction,
};
use lance_core::utils::tokio::get_num_compute_intensive_cpus;
use lance_table::system_index::frag_reuse::FRAG_REUSE_INDEX_NAME;

use super::data::{FileWriter, read_back};
use super::indices;
use super::manifest::{CheckedCommits, attach_columns};
use super::snapshot::{FragmentInfo, Snapshot};
use super::storable::{
    has_boolean_in_struct, has_list_in_struct, has_packed_struct, has_small_dictionary,
};
use super::table::StoredTable;
use super::uncommitted::UncommittedFiles;
use super::upkeep::{Upkeep, worth_compacting};
use crate::base::{BatchStream, ErrorKind, Result, RowAddress, bail};

/// What a compaction is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CompactionGoal {
    Upkeep(Upkeep),
    /// To rewrite just the fragments that hold deleted or overwritten values, without those.
    Erasure,
}

/// The table's own `lance.compaction.*` settings, as far as they are safe.
async fn options(dataset: &Dataset, goal: CompactionGoal) -> Result<CompactionOptions> {
    let mut options = CompactionOptions::from_dataset_config(dataset.config())?;
    if indices::has_deferred_remaps(dataset).await? {
        // An index that is remapped now loses the rows whose earlier moves it has not seen yet.
        options.defer_index_remap = true;
    } else if options.defer_index_remap {
        // Lance refuses to defer with stable row ids. A deferral also ends our use of the indices,
        // which maintenance that nobody has called for must not.
        options.defer_index_remap = goal == CompactionGoal::Upkeep(Upkeep::All)
            && !dataset.manifest.uses_stable_row_ids()
            && indices::needing_remap(dataset).await?.is_empty();
    }
    let columns = Schema::from(dataset.schema()).fields;
    if goal == CompactionGoal::Erasure {
        options.compaction_mode = Some(CompactionMode::Reencode);
        // One person's rows can lie in every fragment, and the usual map has an entry for each row.
        options.index_remap_mode = IndexRemapMode::Compact;
    } else if columns.iter().any(|column| needs_our_writer(column)) {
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

/// Reads some columns of the rows at some addresses, in that order and in their working types.
pub(crate) type ReadRows = dyn Fn(Vec<RowAddress>, Vec<usize>) -> BatchStream + Send + Sync;

/// A compaction that is planned, and not yet committed.
pub(crate) struct Compaction {
    /// The version to compact. Its commits go through our handler.
    pub(crate) snapshot: Snapshot,
    plan: CompactionPlan,
    goal: CompactionGoal,
}

/// The fragments that a compaction has written.
pub(crate) struct Compacted(Vec<RewriteResult>);

impl StoredTable {
    /// Plans a compaction, or refuses one that would break an index.
    pub(crate) async fn plan_compaction(
        &self,
        base: &Snapshot,
        goal: CompactionGoal,
    ) -> Result<Compaction> {
        let mut options = options(&base.dataset, goal).await?;
        let handler = CheckedCommits {
            unexpected_index: (!options.defer_index_remap).then_some(FRAG_REUSE_INDEX_NAME),
            ..CheckedCommits::for_maintenance(base).await?
        };
        let mut dataset = self.load_with(handler).await?;
        if goal == CompactionGoal::Upkeep(Upkeep::WhatPays) {
            let chosen = worth_compacting(&dataset)?;
            let ids = dataset.fragments().iter().map(|own| own.id as u32);
            options.excluded_fragment_ids = ids.filter(|id| !chosen.contains(*id)).collect();
        }
        let mut plan = self.plan_for(goal, &dataset, &options).await?;
        if plan.num_tasks() > 0 && options.defer_index_remap {
            check_deferral(&dataset, &plan).await?;
        } else if plan.num_tasks() > 0 {
            indices::check_readable(&dataset).await?;
        }
        if plan.num_tasks() > 0 && indices::rebuild_legacy_text_indices(&mut dataset).await? {
            plan = self.plan_for(goal, &dataset, &options).await?;
        }
        let snapshot = Snapshot::new(Arc::new(dataset), &self.location);
        Ok(Compaction {
            snapshot,
            plan,
            goal,
        })
    }

    async fn plan_for(
        &self,
        goal: CompactionGoal,
        dataset: &Dataset,
        options: &CompactionOptions,
    ) -> Result<CompactionPlan> {
        let mut plan = plan_compaction(dataset, options).await?;
        if goal == CompactionGoal::Erasure {
            let snapshot = Snapshot::new(Arc::new(dataset.clone()), &self.location);
            let tasks = snapshot.with_dead_values().map(|fragment| TaskData {
                fragments: vec![fragment.clone()],
            });
            plan.tasks = tasks.collect();
        }
        Ok(plan)
    }
}

impl Compaction {
    /// Writes the new fragments. The columns that need our writer are copied from `read`.
    pub(crate) async fn rewrite(&self, writer: &FileWriter, read: &ReadRows) -> Result<Compacted> {
        let tasks = self
            .plan
            .compaction_tasks()
            .map(|task| rewrite(writer, read, task, self.goal));
        let results = stream::iter(tasks.collect::<Vec<_>>())
            .buffer_unordered(get_num_compute_intensive_cpus())
            .try_collect();
        Ok(Compacted(results.await?))
    }

    pub(crate) async fn commit(&self, compacted: Compacted) -> Result<()> {
        let mut dataset = self.snapshot.dataset.as_ref().clone();
        let remapper = Arc::new(DatasetIndexRemapperOptions::default());
        commit_compaction(&mut dataset, compacted.0, remapper, &self.plan.options).await?;
        Ok(())
    }
}

/// Lance rewrites the rows, except for the columns that need our writer.
async fn rewrite(
    writer: &FileWriter,
    read: &ReadRows,
    task: CompactionTask,
    goal: CompactionGoal,
) -> Result<RewriteResult> {
    let snapshot = &writer.snapshot;
    let (own, lances): (Vec<_>, Vec<_>) = (0..snapshot.working().len()).partition(|&column| {
        // Lance would copy what lies under NULLs, and the entries of a dictionary that no row uses.
        needs_our_writer(snapshot.stored().field(column))
            || (goal == CompactionGoal::Erasure && !snapshot.has_blob(column))
    });
    if let Some(&column) = own.iter().find(|&&column| snapshot.has_blob(column)) {
        bail!(
            UnsupportedTable,
            "the column '{}' has a blob beside a list, a boolean, a packed struct or a dictionary with small indices, which cannot be compacted safely; give the blob a column of its own",
            snapshot.working()[column].name()
        );
    }
    let mut view = snapshot.dataset.as_ref().clone();
    // Lance has to write some column, even if ours then replaces it.
    let is_plain = |column: &&usize| snapshot.stored().field(**column).data_type().is_primitive();
    let shown = match lances.is_empty() {
        true => own.iter().find(is_plain).map(std::slice::from_ref),
        false => Some(lances.as_slice()),
    };
    if let Some(shown) = shown.filter(|_| !own.is_empty()) {
        Arc::make_mut(&mut view.manifest).schema.fields = snapshot.project(shown).fields;
    }
    let result = task.execute(&view).await?;
    let files = result.new_fragments.iter().flat_map(|f| &f.files).collect();
    writer.files.add_data(&view, files, false).await?;
    read_back(snapshot, &lances, &result.new_fragments).await?;
    if own.is_empty() {
        return Ok(result);
    }
    let added = with_columns(writer, read, &own, result).await;
    added.map_err(|failure| match failure.kind() {
        ErrorKind::InvalidInput => failure.with_kind(ErrorKind::UnsupportedTable),
        _ => failure,
    })
}

/// Copies `columns` of the live rows into the new fragments, which hold those rows in order.
async fn with_columns(
    writer: &FileWriter,
    read: &ReadRows,
    columns: &[usize],
    mut result: RewriteResult,
) -> Result<RewriteResult> {
    let mut live = Vec::new();
    for fragment in result.original_fragments.iter().map(FragmentInfo) {
        let deleted = writer.snapshot.deleted_rows(fragment.id()).await?;
        let offsets = (fragment.offsets() - deleted.to_bitmap()).into_iter();
        live.extend(offsets.map(|offset| RowAddress::new(fragment.id(), offset)));
    }
    let mut live = live.into_iter();
    for fragment in &mut result.new_fragments {
        let rows = FragmentInfo(fragment).rows();
        let values = read(
            live.by_ref().take(rows as usize).collect(),
            columns.to_vec(),
        );
        let file = writer.write_columns(columns, values, rows).await?;
        let by_lance = fragment.files.clone();
        attach_columns(&writer.snapshot, fragment, columns, &file);
        // If all the columns are ours, Lance's file is of no more use.
        let unused = by_lance.iter();
        let unused = unused.filter(|old| fragment.files.iter().all(|own| own.path != old.path));
        let (files, dataset) = (UncommittedFiles::default(), &writer.snapshot.dataset);
        files.add_data(dataset, unused.collect(), false).await?;
        files.remove_all().await;
    }
    Ok(result)
}
