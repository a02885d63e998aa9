//! One attempt of a merge: schedules read, match, decide and write against one version.

use std::sync::Arc;

use futures::{StreamExt, try_join};

use super::decide::Decider;
use super::keys::SourceKeys;
use super::lanes::{self, Pairing};
use super::matching::{Collector, Matcher, Matches, PairOrder};
use super::ordinals::ordinal;
use super::plan::Plan;
use super::read::{SourceRows, Tee, read};
use super::spec::DuplicateKeys;
use super::waiting::Waiting;
use super::{duplicates, updates};
use crate::batch::{BatchStream, Cursor};
use crate::call::{Call, lock};
use crate::commit::{Changes, Draft};
use crate::error::Result;
use crate::report::{Phase, RowCounts};
use crate::source::Input;
use crate::spill::{Sorted, Sorter};
use crate::table::{Addresses, Table, TableReader};
use crate::write::{RowWriter, Written};

/// A share of the table's rows, already scanned, that stands in for the whole table.
pub(super) struct TargetShare {
    pub(super) keys: Arc<Sorted>,
    pub(super) rows: Addresses,
}

/// What an attempt's outcome rests on.
pub(crate) struct Evidence {
    pub(super) plan: Arc<Plan>,
    pub(super) keys: Arc<SourceKeys>,
    pub(super) matches: Matches,
}

pub(super) struct Attempt {
    pub(super) call: Arc<Call>,
    pub(super) table: Table,
    pub(super) plan: Arc<Plan>,
    pub(super) reader: Arc<TableReader>,
    pub(super) share: Option<TargetShare>,
    pub(super) dry_run: bool,
}

/// The aligned column behind each of the table's, if rows can be written as soon as they are read.
pub(super) fn writes_while_matching(plan: &Plan) -> Option<Vec<usize>> {
    plan.as_plain_upsert().filter(|_| {
        !plan.spec.drops_duplicates() && plan.spec.tuning().write_while_matching != Some(false)
    })
}

/// The counts of a plain upsert whose matches are one to one.
pub(super) fn upsert_counts(keys: &SourceKeys, matches: &Matches) -> RowCounts {
    let (source, duplicate) = (keys.rows(), keys.dropped.len());
    RowCounts {
        source,
        duplicate,
        updated: matches.count,
        inserted: source - duplicate - matches.count,
        ..RowCounts::default()
    }
}

impl Attempt {
    pub(super) async fn run(&self, input: &Arc<Input>) -> Result<(Draft, Evidence)> {
        let (call, plan) = (&self.call, &self.plan);
        call.start_reading(input.row_count().await?);
        call.enter(Phase::Read).await?;
        let lanes = input.lanes(call, &plan.aligner).await?;
        let eager = writes_while_matching(plan).filter(|_| !self.dry_run);
        let (mut tees, mut copies) = (Vec::new(), Vec::new());
        for columns in eager
            .iter()
            .flat_map(|columns| std::iter::repeat_n(columns.clone(), lanes.len()))
        {
            let (tee, copy) = Tee::new(call.settings.memory.backlog());
            tees.push(tee);
            copies.push(copy.map(move |batch| Ok(batch?.project(&columns)?)).boxed());
        }
        let writer = self.writer(false);
        let writing = writer.start(copies);
        let matching = async {
            let (keys, rows) = read(call, plan, input, lanes, tees).await?;
            call.enter(Phase::Match).await?;
            let matches = self.find_matches(&keys, &rows, eager.is_some()).await?;
            call.enter(Phase::Decide).await?;
            let settled = eager.is_some() && matches.is_one_to_one();
            if settled {
                call.enter(Phase::Write).await?;
            }
            Ok((keys, rows, matches, settled))
        };
        let (new_fragments, (keys, rows, matches, settled)) =
            try_join!(async { writer.finish(writing.await?).await }, matching)?;
        let (changes, counts) = if settled {
            let changes = Changes {
                new_fragments,
                deletions: matches.target_rows.clone(),
                modified: plan.modified(),
                ..Changes::default()
            };
            (changes, upsert_counts(&keys, &matches))
        } else {
            // A key that the table repeats needs its row written more than once.
            call.files.remove_all().await;
            self.decide_and_write(&keys, &rows, &matches).await?
        };
        let draft = Draft {
            layout: Arc::clone(&plan.layout),
            changes,
            rows: counts,
            dry_run: self.dry_run,
        };
        Ok((
            draft,
            Evidence {
                plan: Arc::clone(plan),
                keys,
                matches,
            },
        ))
    }

    pub(super) fn writer(&self, keeps_row_ids: bool) -> RowWriter {
        let (call, layout) = (Arc::clone(&self.call), Arc::clone(&self.plan.layout));
        RowWriter {
            call,
            layout,
            sync: self.table.syncs(),
            dry_run: self.dry_run,
            keeps_row_ids,
        }
    }

    fn refuses_duplicates(&self) -> bool {
        self.plan.spec.duplicate_keys() == DuplicateKeys::Fail && !self.plan.spec.drops_duplicates()
    }

    pub(super) async fn find_matches(
        &self,
        keys: &Arc<SourceKeys>,
        rows: &SourceRows,
        all_act: bool,
    ) -> Result<Matches> {
        let (call, plan, memory) = (&self.call, &self.plan, self.call.settings.memory);
        if plan.spec.drops_duplicates() {
            duplicates::drop_all_but_one(plan, keys, memory).await?;
        } else if all_act && self.refuses_duplicates() {
            duplicates::refuse(plan, keys, None, memory).await?;
        }
        let order = if matches!(rows, SourceRows::Held(_)) {
            PairOrder::ByAddress
        } else {
            PairOrder::ByOrdinal
        };
        let collector = Collector::new(call, keys, order);
        let matcher = Matcher {
            call,
            table: &self.table,
            plan,
            reader: &self.reader,
            keys,
        };
        match &self.share {
            Some(share) => {
                matcher
                    .match_keys(Arc::clone(&share.keys), &collector)
                    .await?
            }
            None => matcher.match_table(&collector).await?,
        }
        collector.finish(call)
    }

    async fn decide_and_write(
        &self,
        keys: &Arc<SourceKeys>,
        rows: &SourceRows,
        matches: &Matches,
    ) -> Result<(Changes, RowCounts)> {
        let (call, plan, reader) = (&self.call, &self.plan, &self.reader);
        let memory = call.settings.memory;
        let decider = Decider::new(plan, reader, keys);
        let (mut written, mut update_lanes) = self
            .decide_source_rows(&decider, keys, rows, matches)
            .await?;
        if !plan.by_source.is_empty() {
            let mut unmatched = self.share.as_ref().map_or_else(
                || Addresses::all(&reader.layout.dataset),
                |share| share.rows.clone(),
            );
            unmatched.subtract(&matches.target_rows);
            update_lanes.push(lanes::by_source(call, &decider, unmatched));
        }
        let waiting = Waiting::if_needed(self, matches).await?;
        for lanes in update_lanes {
            if let Some(waiting) = &waiting {
                waiting.collect(lanes).await?;
            } else {
                written.extend(
                    self.writer(false)
                        .start(
                            lanes
                                .into_iter()
                                .map(|lane| updates::whole_rows(plan, reader, lane))
                                .collect(),
                        )
                        .await?,
                );
            }
        }
        if self.refuses_duplicates() {
            duplicates::refuse(plan, keys, Some(&decider.acting), memory).await?;
        }
        let (updated, deleted) = (
            std::mem::take(&mut *lock(&decider.updated)),
            std::mem::take(&mut *lock(&decider.deleted)),
        );
        let (source, duplicate) = (keys.rows(), keys.dropped.len());
        let skipped = source - duplicate - decider.effective.len();
        let counts = RowCounts {
            inserted: decider.inserted.get(),
            updated: updated.len(),
            deleted: deleted.len(),
            source,
            skipped,
            duplicate,
        };
        // A share's deletions are judged with those of all others.
        if self.share.is_none() {
            plan.spec.check_deleted_rows(counts.deleted)?;
        }
        call.enter(Phase::Write).await?;
        let mut changes = Changes {
            deletions: deleted,
            modified: plan.modified(),
            ..Changes::default()
        };
        if let Some(waiting) = waiting.filter(|_| !self.dry_run && !updated.is_empty()) {
            waiting.write(updated, &mut written, &mut changes).await?;
        } else {
            changes.deletions.union(&updated);
        }
        changes
            .new_fragments
            .extend(self.writer(false).finish(written).await?);
        Ok((changes, counts))
    }

    /// Writes the inserts, and returns the lanes of the matched rows' updates.
    async fn decide_source_rows(
        &self,
        decider: &Arc<Decider>,
        keys: &Arc<SourceKeys>,
        rows: &SourceRows,
        matches: &Matches,
    ) -> Result<(Vec<Written>, Vec<Vec<BatchStream>>)> {
        let (call, plan, memory) = (&self.call, &self.plan, self.call.settings.memory);
        let held = if let SourceRows::Held(held) = rows {
            Some(held)
        } else {
            None
        };
        let has_matched = matches.count > 0 && !plan.matched.is_empty();
        let has_new = keys.rows() > matches.source_rows.len() + keys.dropped.len()
            && !plan.not_matched.is_empty();
        let paired = (has_matched && held.is_none())
            .then(|| Arc::new(Sorter::new(&call.spill, memory.sort() * 2)));
        let mut written = Vec::new();
        if has_new || paired.is_some() {
            let writer = self.writer(false);
            let inserts =
                rows.lanes(call, plan)
                    .await?
                    .into_iter()
                    .enumerate()
                    .map(|(number, lane)| {
                        let pairing = paired.as_ref().map(|output| {
                            let pairs = matches.pairs.stream(
                                ordinal(number, 0)..=ordinal(number + 1, 0) - 1,
                                memory.backlog() / 2,
                            );
                            Pairing {
                                pairs: Cursor::new(pairs),
                                output: Arc::clone(output),
                            }
                        });
                        writer.widen(
                            lanes::not_matched(decider, (number, lane), keys, matches, pairing),
                            plan.inserted(),
                        )
                    });
            written = writer.start(inserts.collect()).await?;
        }
        let pairs = paired.map_or_else(
            || Ok(Arc::clone(&matches.pairs)),
            |paired| paired.finish(memory.batch()),
        )?;
        Ok((
            written,
            Vec::from_iter(
                has_matched.then(|| lanes::matched(call, decider, &pairs, matches.count, held)),
            ),
        ))
    }
}
