//! Takes a source through the stages one at a time, for the tests of each.

use std::sync::Arc;

use arrow::datatypes::Fields;
use tokio_util::sync::CancellationToken;

use super::{batch, stream, table_of};
use crate::api::{MergeInsertBuilder, Table};
use crate::base::{AddressSet, Counter, ExtraColumns, Resources, Result};
use crate::commit::PreparedChange;
use crate::decide::{Decisions, decide};
use crate::expr::{Planner, now};
use crate::matching::{
    MatchTarget, Matches, Overflow, SourceKeys, SourceRows, SummaryCache, find_matches, read_source,
};
use crate::plan::Plan;
use crate::reader::TargetReader;
use crate::source::{LazySource, Ledger, OpenSource, Opening, Source};
use crate::storage::{FileWriter, Snapshot, UncommittedFiles};
use crate::write::{RowWriter, stage};

/// A table of `(id, v)`, and resources for its stages.
pub(crate) struct Fixture {
    pub(crate) folder: tempfile::TempDir,
    pub(crate) table: Table,
    pub(crate) resources: Resources,
}

/// The outcome of the match stage, with what the later stages need.
pub(crate) struct Matched {
    pub(crate) plan: Arc<Plan>,
    pub(crate) reader: Arc<TargetReader>,
    pub(crate) keys: Arc<SourceKeys>,
    pub(crate) rows: SourceRows,
    pub(crate) matches: Matches,
    ledger: Arc<Ledger>,
}

pub(crate) async fn open_source(
    table: &Table,
    source: Source,
    resources: &Resources,
) -> Arc<OpenSource> {
    let opening = Opening {
        table: &table.stored,
        base: &table.stored.latest().await.unwrap(),
        extra_columns: ExtraColumns::Refuse,
        widen_types: false,
        resources,
        bad_rows: &Arc::default(),
        planner: &|| Planner::new(resources.memory, now(), CancellationToken::new()),
    };
    LazySource::new(source, false).get(&opening).await.unwrap()
}

impl Fixture {
    pub(crate) async fn new(rows: impl IntoIterator<Item = (i64, i64)>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            table: table_of(folder.path(), rows).await,
            folder,
            resources: Resources::for_test(64 << 20, 2),
        }
    }

    pub(crate) async fn latest(&self) -> Snapshot {
        self.table.stored.latest().await.unwrap()
    }

    pub(crate) async fn open(&self, source: Source) -> Arc<OpenSource> {
        open_source(&self.table, source, &self.resources).await
    }

    pub(crate) async fn plan(
        &self,
        merge: MergeInsertBuilder,
        source: &Fields,
        extra_columns: ExtraColumns,
    ) -> Result<Arc<Plan>> {
        let planner = Planner::new(self.resources.memory, now(), CancellationToken::new());
        Plan::new(
            &Arc::new(merge.spec),
            &self.latest().await,
            Some(source),
            extra_columns,
            planner,
        )
        .await
    }

    /// Matches a stream of `(id, v)` with the whole table.
    pub(crate) async fn matched(
        &self,
        merge: MergeInsertBuilder,
        rows: impl IntoIterator<Item = (i64, i64)>,
    ) -> Matched {
        let (resources, memory) = (&self.resources, self.resources.memory);
        let source = self.open(Source::one_shot(stream(vec![batch(rows)]))).await;
        let plan = self
            .plan(merge, source.schema().fields(), ExtraColumns::Refuse)
            .await
            .unwrap();
        let (lanes, ledger) = source.lanes(&plan.aligner, memory).await.unwrap();
        let (keys, rows) = read_source(&plan, &source, lanes, Overflow::Spill, resources)
            .await
            .unwrap();
        let keys = Arc::new(keys.deduplicated(&plan, memory).await.unwrap());
        let reader = TargetReader::new(plan.snapshot.clone(), memory);
        let target = MatchTarget::Table(Arc::clone(&reader), Arc::new(SummaryCache::new(0)));
        let matches = find_matches(
            &plan,
            &keys,
            target,
            rows.pair_order(),
            resources,
            &Counter::default(),
        )
        .await
        .unwrap();
        Matched {
            plan,
            reader,
            keys,
            rows,
            matches,
            ledger,
        }
    }

    pub(crate) async fn decide(&self, found: Matched) -> Decisions {
        decide(
            &found.plan,
            &found.reader,
            (&found.keys, &found.rows, &found.ledger),
            found.matches,
            &self.resources,
        )
        .await
        .unwrap()
    }

    /// Decides and writes, and commits nothing.
    pub(crate) async fn prepare(&self, found: Matched) -> PreparedChange {
        let (plan, reader, matched) = (
            Arc::clone(&found.plan),
            Arc::clone(&found.reader),
            found.matches.matched.as_ref().clone(),
        );
        let files = FileWriter {
            snapshot: plan.snapshot.clone(),
            resources: self.resources.clone(),
            files: UncommittedFiles::default(),
        };
        let writer = RowWriter::new(files, 1 << 20, Counter::default());
        let staged = stage(&plan, &reader, self.decide(found).await, writer)
            .await
            .unwrap();
        let counts = staged.effects.counts;
        PreparedChange::of_merge(&plan, matched, staged.finish().await.unwrap(), counts)
    }

    /// The data files on disk, committed or not.
    pub(crate) fn data_files(&self) -> usize {
        self.folder.path().join("data").read_dir().unwrap().count()
    }
}

/// Rows of one fragment.
pub(crate) fn rows_of(fragment: u32, offsets: impl IntoIterator<Item = u32>) -> AddressSet {
    [(fragment, offsets.into_iter().collect())]
        .into_iter()
        .collect()
}
