//! The match stage: pairs each source row with the table rows that have its key.

pub(super) mod explain;
mod index;
mod join;
pub(super) mod narrow;
mod prefilter;
pub(super) mod scan;
mod summaries;
mod summary;

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use datafusion::common::stats::Precision;
use datafusion::physical_plan::ExecutionPlanProperties;
use futures::{StreamExt, TryStreamExt, stream};

use self::join::Side;
use self::narrow::Piece;
use self::prefilter::Prefilter;
use self::scan::TargetScan;
pub(crate) use self::summaries::SummaryCache;
use super::keys::SourceKeys;
use super::ordinals::RowSet;
use super::plan::Plan;
use crate::batch::{even_runs, lazily, stream_of, u64_values, unnamed};
use crate::call::{Call, Counter, lock};
use crate::error::Result;
use crate::exec::SESSION;
use crate::spill::{Sorted, Sorter};
use crate::table::{Addresses, Table, TableReader};

/// The order in which a later stage reads the pairs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PairOrder {
    ByAddress,
    ByOrdinal,
}

impl PairOrder {
    /// Turns a batch of addresses and ordinals into one that leads with the sort key, or back.
    pub(super) fn arrange(self, pairs: &RecordBatch) -> Result<RecordBatch> {
        let mut columns = pairs.columns().to_vec();
        if self == Self::ByOrdinal {
            columns.swap(0, 1);
        }
        unnamed(columns, pairs.num_rows())
    }
}

pub(super) struct Matches {
    pub(super) pairs: Arc<Sorted>,
    pub(super) order: PairOrder,
    pub(super) count: u64,
    pub(super) source_rows: Arc<RowSet>,
    pub(super) target_rows: Addresses,
}

impl Matches {
    pub(super) fn is_one_to_one(&self) -> bool {
        self.count == self.source_rows.len() && self.count == self.target_rows.len()
    }
}

/// Gathers pairs from several lanes.
pub(super) struct Collector {
    pairs: Sorter,
    order: PairOrder,
    count: Counter,
    source_rows: Arc<RowSet>,
    target_rows: Mutex<Addresses>,
}

impl Collector {
    pub(super) fn new(call: &Call, keys: &SourceKeys, order: PairOrder) -> Arc<Self> {
        Arc::new(Self {
            pairs: Sorter::new(&call.spill, call.settings.memory.sort()),
            order,
            count: Counter::default(),
            source_rows: Arc::new(RowSet::new(&keys.lane_rows)),
            target_rows: Mutex::default(),
        })
    }

    /// Takes a batch of addresses and ordinals.
    pub(super) fn add(&self, pairs: &RecordBatch) -> Result<()> {
        self.count.add(pairs.num_rows());
        self.source_rows.insert_all(u64_values(pairs, 1));
        lock(&self.target_rows).insert_all(u64_values(pairs, 0));
        self.pairs.push(self.order.arrange(pairs)?)
    }

    pub(super) fn finish(&self, call: &Call) -> Result<Matches> {
        Ok(Matches {
            pairs: self.pairs.finish(call.settings.memory.batch())?,
            order: self.order,
            count: self.count.get(),
            source_rows: Arc::clone(&self.source_rows),
            target_rows: std::mem::take(&mut lock(&self.target_rows)),
        })
    }
}

/// Matches one source against a version of the table.
pub(super) struct Matcher<'a> {
    pub(super) call: &'a Arc<Call>,
    pub(super) table: &'a Table,
    pub(super) plan: &'a Arc<Plan>,
    pub(super) reader: &'a Arc<TableReader>,
    pub(super) keys: &'a Arc<SourceKeys>,
}

impl Matcher<'_> {
    pub(super) async fn match_table(&self, collector: &Arc<Collector>) -> Result<()> {
        if self.keys.rows() == 0 {
            return Ok(());
        }
        let pieces = narrow::pieces(
            self.plan,
            &self.reader.layout,
            self.keys,
            self.table.summaries(),
            self.call.settings.memory,
        );
        self.match_pieces(pieces.await?, collector).await
    }

    pub(super) async fn match_pieces(
        &self,
        pieces: Vec<Piece>,
        collector: &Arc<Collector>,
    ) -> Result<()> {
        if pieces.is_empty() || self.keys.rows() == 0 {
            return Ok(());
        }
        let (call, memory) = (self.call, self.call.settings.memory);
        let table_rows = narrow::table_rows(&self.reader.layout);
        let partitions = call.settings.parallelism.min(pieces.len());
        let scan = Arc::new(TargetScan {
            call: Arc::clone(call),
            table: self.table.clone(),
            plan: Arc::clone(self.plan),
            reader: Arc::clone(self.reader),
            filter: if Prefilter::pays(self.plan, self.keys.rows(), table_rows) {
                Some(Prefilter::new(self.plan, self.keys, table_rows, memory).await?)
            } else {
                None
            },
            queue: Mutex::new(pieces.into_iter()),
        });
        if !self.keys.store.is_spilled() {
            let target = Side {
                rows: Precision::Inexact(table_rows as usize),
                partitions,
                open: Box::new(move |_| scan.lane()),
            };
            return self.join(&Sorted::ALL, target, collector).await;
        }
        let sorter = Arc::new(Sorter::new(&call.spill, memory.keys()));
        let lanes = (0..partitions).map(|_| {
            let sorter = Arc::clone(&sorter);
            scan.lane()
                .try_for_each(move |keys| std::future::ready(sorter.push(keys)))
        });
        call.in_parallel(lanes).await?;
        self.match_keys(sorter.finish(memory.batch())?, collector)
            .await
    }

    /// Joins with stored target keys, one range of hashes at a time, so that each build side fits.
    pub(super) async fn match_keys(
        &self,
        target: Arc<Sorted>,
        collector: &Arc<Collector>,
    ) -> Result<()> {
        let settings = &self.call.settings;
        for hashes in self
            .keys
            .store
            .ranges(Sorted::ALL, settings.memory.keys() / 2)
        {
            let bytes = settings.memory.backlog() / 2;
            let runs = even_runs(
                target.ranges(hashes.clone(), bytes),
                settings.parallelism,
                |_| 1,
            );
            let target = Arc::clone(&target);
            let side = Side {
                rows: Precision::Absent,
                partitions: runs.len(),
                open: Box::new(move |partition| {
                    let target = Arc::clone(&target);
                    let loads =
                        stream::iter(runs[partition].clone()).map(move |range| target.load(&range));
                    loads.map_ok(stream_of).try_flatten().boxed()
                }),
            };
            self.join(&hashes, side, collector).await?;
        }
        Ok(())
    }

    async fn join(
        &self,
        hashes: &RangeInclusive<u64>,
        target: Side,
        collector: &Arc<Collector>,
    ) -> Result<()> {
        let mut batches = self.keys.store.load(hashes)?;
        if self.plan.spec.drops_duplicates() {
            batches = batches
                .iter()
                .map(|batch| self.keys.without_dropped(batch))
                .collect::<Result<_>>()?;
        }
        let rows = batches.iter().map(RecordBatch::num_rows).sum();
        if rows == 0 {
            return Ok(());
        }
        let runs = even_runs(
            batches,
            self.call.settings.parallelism,
            RecordBatch::num_rows,
        );
        let source = Side {
            rows: Precision::Exact(rows),
            partitions: runs.len(),
            open: Box::new(move |run| stream_of(runs[run].clone())),
        };
        let join = join::plan(self.plan, source, target)?;
        let lanes = (0..join.output_partitioning().partition_count()).map(|partition| {
            let (join, collector) = (Arc::clone(&join), Arc::clone(collector));
            let pairs = lazily(async move {
                Ok(join
                    .execute(partition, SESSION.task_ctx())?
                    .err_into()
                    .boxed())
            });
            pairs.try_for_each(move |pairs| std::future::ready(collector.add(&pairs)))
        });
        self.call.in_parallel(lanes).await.map(drop)
    }
}
