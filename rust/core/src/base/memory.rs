//! The shares of the memory limit.

/// A lane with fewer rows and bytes than this is not worth a data file of its own.
pub(crate) const SMALL_ROWS: usize = 64 * 1024;
pub(crate) const SMALL_BYTES: usize = 8 << 20;

/// How the memory limit is shared out, in bytes. No stage uses all the shares at once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Memory {
    pub(crate) limit: usize,
    /// The most lanes that a stage runs at once.
    pub(crate) lanes: usize,
}

impl Memory {
    /// One batch in flight.
    pub(crate) fn batch(self) -> usize {
        (self.limit / 32 / self.lanes).min(4 << 20)
    }

    /// Source rows held from the read until they are written.
    pub(crate) fn source_rows(self) -> usize {
        self.limit / 2
    }

    /// The part of a one-shot source that is replayed from memory. It shares the buffers of those rows.
    pub(crate) fn replay(self) -> usize {
        (self.limit / 8).min(100_000_000)
    }

    /// The source's keys. The join's hash table takes up to twice as much again.
    pub(crate) fn keys(self) -> usize {
        (self.limit / 6).min(1 << 30)
    }

    /// Any other rows that wait to be sorted.
    pub(crate) fn sort(self) -> usize {
        self.limit / 8
    }

    /// The values that expressions compute for a batch, for each lane.
    pub(crate) fn expression(self) -> usize {
        self.limit / 8 / self.lanes
    }

    /// The values that they compute for one row that needs more, or before any row is read.
    pub(crate) fn expression_row(self) -> usize {
        self.limit / 4
    }

    /// Rows that wait for a writer, for each lane.
    pub(crate) fn backlog(self) -> usize {
        self.limit / 8 / self.lanes
    }

    /// How many writers one stream may feed. Fewer leave room for segments worth a file.
    pub(crate) fn stream_writers(self) -> usize {
        (self.limit / 4 / (32 << 20)).clamp(1, self.lanes)
    }

    /// The part of a stream that waits for one of those writers.
    pub(crate) fn segment(self) -> usize {
        self.limit / 4 / self.stream_writers()
    }

    /// All the files that a stage keeps open on an object store, beyond one for each lane.
    pub(crate) fn in_flight(self) -> usize {
        self.limit / 8
    }

    /// The buffers of one file reader or writer.
    pub(crate) fn file(self) -> usize {
        self.limit / 16 / self.lanes
    }
}
