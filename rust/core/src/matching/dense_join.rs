//! The join for a source whose keys are distinct integers that lie close together.
//!
//! DataFusion's join has such a case too, but first copies all keys and ordinals into one batch, and
//! then fills its table on one core. For a source of millions of rows that is half of the merge.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::Array;

use super::integer_keys::IntegerKeys;
use super::keys::KeyBatch;
use super::pairs::PairBatch;
use crate::base::{Ordinal, Resources, Result, RowAddress, error, even_runs};

/// With this many slots a key, the table is no larger than DataFusion's copy.
const SLOTS_PER_KEY: u64 = 4;

/// A smaller source is joined too quickly to gain.
pub(super) const LEAST_ROWS: u64 = 64 * 1024;

/// A slot for each integer from the source's least key to its greatest.
pub(super) struct DenseKeys {
    least: u64,
    /// Zero, or one more than the number of a row, counted through all lanes.
    slots: Vec<AtomicU32>,
    /// For each lane, the rows in the lanes before it.
    before: Vec<u64>,
}

impl DenseKeys {
    /// `None` if the `keys` of a source with these `lane_rows` are not of that kind, or unless `forced`
    /// if they are few.
    pub(super) async fn new(
        keys: &[KeyBatch<Ordinal>],
        lane_rows: &[u64],
        forced: Option<bool>,
        resources: &Resources,
    ) -> Result<Option<Arc<Self>>> {
        let count = keys.iter().map(KeyBatch::len).sum::<usize>() as u64;
        let fits = lane_rows.iter().sum::<u64>() < u64::from(u32::MAX);
        let batches = keys
            .iter()
            .map(|batch| Some((IntegerKeys::without_nulls(batch.keys())?, batch.ids())));
        let batches = batches.collect::<Option<Vec<_>>>();
        let Some(batches) = batches.filter(|_| fits && forced.unwrap_or(count >= LEAST_ROWS))
        else {
            return Ok(None);
        };
        let (mut least, mut greatest) = (u64::MAX, 0);
        for (low, high) in batches.iter().filter_map(|(keys, _)| keys.bounds()) {
            (least, greatest) = (least.min(low), greatest.max(high));
        }
        let span = greatest.checked_sub(least);
        let Some(span) = span.filter(|span| *span < count * SLOTS_PER_KEY) else {
            return Ok(None);
        };
        let before = lane_rows
            .iter()
            .scan(0, |rows, own| Some(std::mem::replace(rows, *rows + own)));
        let table = Arc::new(Self {
            least,
            slots: (0..=span).map(|_| AtomicU32::new(0)).collect(),
            before: before.collect(),
        });
        let parts = even_runs(batches, resources.memory.lanes, |(keys, _)| keys.len());
        let fills = parts.into_iter().map(|part| {
            let table = Arc::clone(&table);
            async move {
                for (keys, ordinals) in part {
                    let (slots, before) = (table.slots.as_slice(), table.before.as_slice());
                    keys.for_each(|row, key| {
                        let ordinal = ordinals.get(row);
                        let number = before[ordinal.lane()] + ordinal.row() + 1;
                        slots[(key - least) as usize].store(number as u32, Relaxed);
                    });
                    tokio::task::yield_now().await;
                }
                Ok(())
            }
        });
        resources.tasks.in_parallel(fills).await?;
        // A key that came twice has filled only one slot.
        let filled = table.slots.iter().filter(|slot| slot.load(Relaxed) != 0);
        Ok((filled.count() as u64 == count).then_some(table))
    }

    pub(super) fn pairs(&self, target: &KeyBatch<RowAddress>) -> Result<PairBatch> {
        let keys = IntegerKeys::of(target.keys());
        let keys = keys.ok_or_else(|| error!(Internal, "the two sides have other key types"))?;
        let (nulls, ids) = (target.keys()[0].nulls(), target.ids());
        let mut found = vec![0; target.len()];
        keys.for_each(|row, key| {
            let slot = usize::try_from(key.wrapping_sub(self.least)).ok();
            let slot = slot.and_then(|slot| self.slots.get(slot));
            found[row] = slot.map_or(0, |slot| slot.load(Relaxed));
        });
        if let Some(nulls) = nulls {
            (!nulls.inner())
                .set_indices()
                .for_each(|row| found[row] = 0);
        }
        let mut addresses = ids.clone();
        if found.contains(&0) {
            let rows = ids.iter().zip(&found).filter(|(_, number)| **number != 0);
            addresses = rows.map(|(address, _)| address).collect();
            found.retain(|number| *number != 0);
        }
        let ordinals = found.into_iter().map(|number| {
            let number = u64::from(number) - 1;
            let lane = self.before.partition_point(|before| *before <= number) - 1;
            Ordinal::new(lane, number - self.before[lane])
        });
        PairBatch::new(&addresses, &ordinals.collect(), vec![])
    }
}
