//! Chooses, by their cost, the ways in which a merge finds its rows. It reads none of them.

use std::sync::Arc;

use roaring::RoaringBitmap;

use super::conditions::IndexedTest;
use super::cost::Columns;
use super::index::KeyIndex;
use super::summaries::{Cached, SummaryCache, SummaryKey};
use super::summary::Summary;
use crate::base::{Memory, Result};
use crate::plan::Plan;
use crate::reader::TargetReader;

/// How the keys of one fragment are searched.
pub(in crate::matching) enum Search {
    Summary(Arc<Summary>),
    Index,
    /// All keys are read, and summarized under the key if there is one.
    Scan(Option<SummaryKey>),
}

/// What a run follows, and `explain` shows.
pub(in crate::matching) struct SearchChoice {
    /// One for each fragment.
    pub(in crate::matching) searches: Vec<Search>,
    /// Present if some search goes through it.
    pub(in crate::matching) key_index: Option<KeyIndex>,
    /// The most source rows for which summaries pay.
    pub(in crate::matching) most_for_summaries: u64,
    pub(in crate::matching) scope: Option<IndexedTest>,
    pub(in crate::matching) by_source: Vec<IndexedTest>,
}

impl SearchChoice {
    /// For this many `lookups` of the source's keys, or without any if those are not in memory.
    pub(in crate::matching) async fn new(
        plan: &Plan,
        reader: &TargetReader,
        lookups: Option<u64>,
        cache: &SummaryCache,
        memory: Memory,
    ) -> Result<Self> {
        let table = &plan.snapshot;
        let keys = Columns::new(table, reader.width(&plan.keys), |_| true);
        let mut choice = Self {
            searches: table.fragments().map(|_| Search::Scan(None)).collect(),
            key_index: None,
            most_for_summaries: keys.most_keys_for_summaries(),
            scope: None,
            by_source: IndexedTest::of_by_source(plan, reader).await?,
        };
        if let Some(lookups) = lookups {
            choice.use_index(plan, KeyIndex::choose(plan, reader, lookups).await?);
            let forced = plan.spec.tuning().summaries;
            if forced.unwrap_or(lookups <= choice.most_for_summaries) {
                choice.use_summaries(plan, cache, memory);
            }
        }
        if let Some(scope) = &plan.scope {
            // By-source clauses read the scope of every row. Other merges only scan keys.
            let reads_all = !plan.by_source.is_empty();
            let fragments = table.fragments().zip(&choice.searches);
            let read =
                fragments.filter(|(_, search)| reads_all || matches!(search, Search::Scan(_)));
            let read: RoaringBitmap = read.map(|(fragment, _)| fragment.id()).collect();
            let columns = match reads_all {
                true => plan.scope_columns(),
                false => plan.keys.clone(),
            };
            let is_read = |id| read.contains(id);
            choice.scope = IndexedTest::choose(plan, reader, scope, (&columns, &is_read)).await?;
        }
        Ok(choice)
    }

    fn use_index(&mut self, plan: &Plan, index: Option<KeyIndex>) {
        let tuning = plan.spec.tuning();
        self.key_index =
            index.filter(|_| tuning.summaries != Some(true) || tuning.index == Some(true));
        let Some(KeyIndex { index, .. }) = &self.key_index else {
            return;
        };
        for (fragment, search) in plan.snapshot.fragments().zip(&mut self.searches) {
            if index.fragments.contains(fragment.id()) {
                *search = Search::Index;
            }
        }
    }

    /// A summary that is there costs less than the index, but none is built where the index serves.
    fn use_summaries(&mut self, plan: &Plan, cache: &SummaryCache, memory: Memory) {
        let (table, ids) = (&plan.snapshot, plan.snapshot.field_ids(&plan.keys));
        let fragments = table.fragments().zip(&mut self.searches);
        let keyed = fragments.filter_map(|(fragment, search)| {
            let to_summarize = matches!(search, Search::Scan(_)).then(|| fragment.rows() as usize);
            Some(((SummaryKey::of(fragment, &ids)?, to_summarize), search))
        });
        let (keys, searches): (Vec<_>, Vec<_>) = keyed.unzip();
        let cached = cache.look_up(&keys, plan.spec.tuning().summaries == Some(true));
        // Building a summary holds a hash for each row. What does not fit is left to later merges.
        let mut room = memory.source_rows() / 8;
        for (((key, rows), cached), search) in keys.into_iter().zip(cached).zip(searches) {
            match (cached, rows) {
                (Cached::Ready(summary), _) => *search = Search::Summary(summary),
                (Cached::WorthBuilding, Some(rows)) if rows <= room => {
                    room -= rows;
                    *search = Search::Scan(Some(key));
                }
                _ => {}
            }
        }
        if !self
            .searches
            .iter()
            .any(|search| matches!(search, Search::Index))
        {
            self.key_index = None;
        }
    }
}
