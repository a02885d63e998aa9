//! How much is asked of a store at the same time. On an object store a request mostly waits, so the
//! number follows the store and the memory, and not the cores.

use super::snapshot::Snapshot;

const LOCAL_REQUESTS: usize = 16;

/// At 30 ms a request, these stay below the 5,500 reads a second that S3 promises for one prefix.
pub(super) const REMOTE_REQUESTS: usize = 128;

/// What an open file holds besides its rows: its last block, and the state of its reader or writer.
const BYTES_PER_FILE: usize = 128 << 10;

impl Snapshot {
    /// How many small requests, such as those for deletion files, one step keeps in flight.
    pub(crate) fn requests_at_once(&self) -> usize {
        match self.is_remote() {
            true => REMOTE_REQUESTS,
            false => LOCAL_REQUESTS,
        }
    }

    /// How many of the files with these `sizes` in memory to work on at the same time, so that any
    /// of them together fit the `budget`. On local disk, and at the least, it is `usual`.
    pub(crate) fn files_at_once(
        &self,
        sizes: impl Iterator<Item = usize>,
        budget: usize,
        usual: usize,
    ) -> usize {
        match self.is_remote() {
            true => always_fitting(sizes.collect(), budget).max(usual),
            false => usual,
        }
    }
}

fn always_fitting(mut sizes: Vec<usize>, budget: usize) -> usize {
    sizes.sort_unstable();
    let largest = sizes.into_iter().rev().take(REMOTE_REQUESTS);
    let fitting = largest.scan(budget, |room, size| {
        *room = room.checked_sub(size.saturating_add(BYTES_PER_FILE))?;
        Some(())
    });
    fitting.count()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn the_largest_files_decide_how_many_fit() {
        assert_eq!(always_fitting(vec![0; 1000], 64 * MIB), REMOTE_REQUESTS);
        assert_eq!(always_fitting(vec![0; 1000], MIB), 8);
        assert_eq!(always_fitting(vec![0, 0, 3 * MIB, 0, 3 * MIB], 4 * MIB), 1);
        assert_eq!(always_fitting(vec![0, usize::MAX], 4 * MIB), 0);
    }
}
