//! Says which maintenance pays now, from a version's manifest alone.
//!
//! Fragments and index segments are joined only with neighbours of about their size. So a row is
//! rewritten a few times in all, and the work follows what has changed rather than the table.

use lance::Dataset;
use lance::dataset::optimize::CompactionOptions;
use lance_table::format::{Fragment, IndexMetadata};
use roaring::RoaringBitmap;

use super::indices::of_users;
use super::snapshot::{FragmentInfo, Snapshot};
use crate::base::Result;

/// Every merge opens each small fragment, which for this many costs about as much as the rest of it.
const SMALL_FRAGMENTS: usize = 32;

/// A fragment is small below this share of the rows and bytes that a compaction aims at.
const SMALL_SHARE: usize = 8;

/// A fragment is rewritten for its deleted rows once they are a quarter of it, and this many.
const DELETED_ROWS: u64 = 4096;

/// Scanning this many keys costs about as much as looking up a hundred.
const UNINDEXED_ROWS: u64 = 64 * 1024;

/// How much maintenance to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Upkeep {
    All,
    WhatPays,
}

impl Snapshot {
    pub(crate) fn compaction_pays(&self) -> Result<bool> {
        Ok(!worth_compacting(&self.dataset)?.is_empty())
    }

    pub(crate) async fn extending_indices_pays(&self) -> Result<bool> {
        Ok(!lagging_indices(&self.dataset).await?.is_empty())
    }
}

/// The ids of the fragments that it pays to rewrite.
pub(super) fn worth_compacting(dataset: &Dataset) -> Result<RoaringBitmap> {
    let options = CompactionOptions::from_dataset_config(dataset.config())?;
    let most_bytes = options.max_bytes_per_file.unwrap_or(usize::MAX);
    let is_small = |fragment: FragmentInfo<'_>| {
        (fragment.rows() as usize) < options.target_rows_per_fragment / SMALL_SHARE
            && fragment.bytes() < most_bytes / SMALL_SHARE
    };
    Ok(choose_fragments(dataset.fragments(), is_small))
}

fn choose_fragments(
    fragments: &[Fragment],
    is_small: impl Fn(FragmentInfo<'_>) -> bool,
) -> RoaringBitmap {
    let runs = fragments.split(|fragment| !is_small(FragmentInfo(fragment)));
    let crowded = runs.flat_map(|run| {
        let kept = run.len() - joined(&run.iter().map(live_rows).collect::<Vec<_>>());
        match run.len() - kept >= SMALL_FRAGMENTS {
            true => &run[kept..],
            false => &[],
        }
    });
    let worn = fragments.iter().filter(|fragment| {
        let (all, deleted) = (FragmentInfo(fragment).rows(), deleted_rows(fragment));
        deleted >= DELETED_ROWS.max(all / 4)
    });
    crowded.chain(worn).map(|own| own.id as u32).collect()
}

/// How many of the last `sizes` to join: all but the leading ones that outweigh the rest.
fn joined(sizes: &[u64]) -> usize {
    let mut rest: u64 = sizes.iter().sum();
    let outweighs = |size: &&u64| {
        rest -= **size;
        **size > rest
    };
    sizes.len() - sizes.iter().take_while(outweighs).count()
}

fn deleted_rows(fragment: &Fragment) -> u64 {
    let file = fragment.deletion_file.as_ref();
    file.and_then(|file| file.num_deleted_rows).unwrap_or(0) as u64
}

fn live_rows(fragment: &Fragment) -> u64 {
    let rows = FragmentInfo(fragment).rows();
    rows.saturating_sub(deleted_rows(fragment))
}

/// A segment of each index that lacks many rows, and how many of its last segments to join with those.
pub(super) async fn lagging_indices(dataset: &Dataset) -> Result<Vec<(IndexMetadata, usize)>> {
    let rows_in = |covered: &RoaringBitmap| -> u64 {
        let fragments = dataset.fragments().iter();
        let own = fragments.filter(|fragment| covered.contains(fragment.id as u32));
        own.map(live_rows).sum()
    };
    let all: u64 = dataset.fragments().iter().map(live_rows).sum();
    let mut indices = of_users(dataset).await?;
    indices.sort_by(|a, b| a.name.cmp(&b.name));
    let lagging = indices
        .chunk_by(|a, b| a.name == b.name)
        .filter_map(|segments| {
            let covered = segments.iter().map(|own| own.fragment_bitmap.as_ref());
            let mut sizes: Vec<_> = covered.map(|own| own.map(rows_in)).collect::<Option<_>>()?;
            let lacking = all.saturating_sub(sizes.iter().sum());
            sizes.push(lacking);
            (lacking >= UNINDEXED_ROWS)
                .then(|| (segments[0].clone(), joined(&sizes).saturating_sub(1)))
        });
    Ok(lagging.collect())
}

#[cfg(test)]
mod tests {
    use lance_table::format::{DeletionFile, DeletionFileType};

    use super::*;

    fn chosen(sizes: impl IntoIterator<Item = (usize, usize)>) -> Vec<u32> {
        let fragments = sizes.into_iter().zip(0..).map(|((rows, deleted), id)| {
            let mut fragment = Fragment::new(id).with_physical_rows(rows);
            fragment.deletion_file = Some(DeletionFile {
                read_version: 1,
                id,
                file_type: DeletionFileType::Bitmap,
                num_deleted_rows: Some(deleted),
                base_id: None,
            });
            fragment
        });
        let fragments: Vec<_> = fragments.collect();
        choose_fragments(&fragments, |own| own.rows() < 100_000)
            .into_iter()
            .collect()
    }

    #[test]
    fn many_small_fragments_are_joined_without_a_larger_neighbour() {
        let table = |middle, small| {
            let before = [(1_000_000, 0), (middle, 0)].into_iter();
            chosen(before.chain(std::iter::repeat_n((100, 0), small)))
        };
        assert!(table(50_000, 31).is_empty());
        assert_eq!(table(50_000, 32), (2..34).collect::<Vec<_>>());
        assert_eq!(table(3_000, 32), (1..34).collect::<Vec<_>>());
    }

    #[test]
    fn a_fragment_is_rewritten_once_a_quarter_of_it_is_deleted() {
        let sizes = [(1_000_000, 249_999), (1_000_000, 250_000), (100, 99)];
        assert_eq!(chosen(sizes), [1]);
    }

    #[test]
    fn joining_by_size_rewrites_each_row_a_few_times() {
        let (mut sizes, mut rewritten) = (Vec::new(), 0);
        for _ in 0..1024 {
            sizes.push(1);
            let last = sizes.split_off(sizes.len() - joined(&sizes).max(1));
            sizes.push(last.iter().sum());
            rewritten += sizes[sizes.len() - 1];
            assert!(sizes.len() <= 11);
        }
        assert!(rewritten <= 1024 * 11);
    }
}
