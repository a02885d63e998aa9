//! Cuts a batch of rows where its old values would not fit in memory, as a few huge ones make it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use futures::{StreamExt, stream};

use super::TargetReader;
use crate::base::{Ids, RowAddress, lock, room_for};
use crate::storage::LargeValues;

/// What a reader has learnt, by fragment and columns.
#[derive(Default)]
pub(super) struct KnownValues(Mutex<HashMap<u32, ByColumns>>);

type ByColumns = HashMap<Vec<usize>, Arc<LargeValues>>;

impl KnownValues {
    /// Whether rows of this fragment are being sized one by one.
    pub(super) fn are_uneven(&self, fragment: u32) -> bool {
        let known = lock(&self.0);
        let mut values = known.get(&fragment).into_iter().flat_map(HashMap::values);
        values.any(|values| values.are_uneven())
    }
}

impl TargetReader {
    pub(super) async fn large_values(&self, fragment: u32, columns: &[usize]) -> Arc<LargeValues> {
        let columns = self.widths.variable(columns);
        if columns.is_empty() {
            return Arc::default();
        }
        if let Some(known) = lock(&self.known.0)
            .get(&fragment)
            .and_then(|own| own.get(&columns))
        {
            return Arc::clone(known);
        }
        let found = Arc::new(self.snapshot.large_values(fragment, &columns).await);
        let mut known = lock(&self.known.0);
        known
            .entry(fragment)
            .or_default()
            .insert(columns, Arc::clone(&found));
        found
    }

    /// Runs of positions in `addresses`, each of which has one row or `columns` that fit a batch.
    pub(super) async fn cuts(
        &self,
        addresses: &Ids<RowAddress>,
        columns: &[usize],
    ) -> Vec<Range<usize>> {
        let (mut cuts, mut start) = (Vec::new(), 0);
        if addresses.len() > 1 && !self.widths.variable(columns).is_empty() {
            let mut distinct: Vec<_> = addresses.iter().collect();
            distinct.sort_unstable();
            distinct.dedup();
            let sizes = self.sizes(&distinct, columns).await;
            // A batch that was sized by an estimate is not cut for being a little over.
            let (room, mut bytes) = (
                2 * room_for(columns.len(), self.memory.batch()) as u64,
                0u64,
            );
            let is_any_large = sizes.iter().any(|size| *size > 0);
            for (row, address) in addresses.iter().enumerate().take_while(|_| is_any_large) {
                let size = sizes[distinct.partition_point(|other| *other < address)];
                if row > start && bytes.saturating_add(size) > room {
                    cuts.push(start..row);
                    (start, bytes) = (row, 0);
                }
                bytes = bytes.saturating_add(size);
            }
        }
        cuts.push(start..addresses.len());
        cuts
    }

    async fn sizes(&self, ascending: &[RowAddress], columns: &[usize]) -> Vec<u64> {
        let runs = ascending.chunk_by(|a, b| a.fragment() == b.fragment());
        let sizes = runs.map(|run| async move {
            let offsets: Vec<_> = run.iter().map(|row| u64::from(row.offset())).collect();
            let values = self.large_values(run[0].fragment(), columns).await;
            values.sizes(&self.snapshot, &offsets).await
        });
        let at_once = self.fragments_at_once(columns);
        stream::iter(sizes.collect::<Vec<_>>())
            .buffered(at_once)
            .concat()
            .await
    }
}
