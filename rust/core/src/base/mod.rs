//! What every layer builds on: errors, memory, tasks, temp files, row ids and Arrow helpers.

mod batch;
mod counts;
mod error;
mod exec;
mod faults;
pub(crate) mod lists;
pub(crate) mod marks;
mod memory;
pub(crate) mod names;
mod row_ids;
mod row_sets;
mod scrub;
mod short_symbols;
mod sort_by_value;
mod spill;
mod splice;
mod streams;
mod tasks;
mod types;
mod wider;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use self::batch::{
    BATCH_ROWS, array_bytes, batch_bytes, concat, copied, detached, differing, distinct_ascending,
    even_runs, gather, only_columns, room_for, rows_within, show, u64_column, u64_values, unnamed,
    with_schema,
};
pub(crate) use self::counts::Counter;
pub use self::counts::RowCounts;
pub use self::error::{Error, ErrorKind, Result};
pub(crate) use self::error::{Link, at_least, bail, catching, error, is_disk_full, next_link};
pub(crate) use self::exec::{LeafExec, SESSION, statistics, to_datafusion};
pub(crate) use self::faults::{Faults, all_but, isolate, leniently};
pub(crate) use self::lists::Lists;
pub(crate) use self::marks::ANY_ZONE;
pub(crate) use self::memory::{Memory, SMALL_BYTES, SMALL_ROWS};
pub(crate) use self::names::{ExtraColumns, bind, find, require, suggestion};
pub(crate) use self::row_ids::{Ids, Ordinal, RowAddress, RowId};
pub(crate) use self::row_sets::{AddressSet, OrdinalSet};
pub(crate) use self::scrub::scrubbed;
pub(crate) use self::short_symbols::ShortSymbols;
pub(crate) use self::sort_by_value::sort_by_first_column;
pub(crate) use self::spill::{
    ALL_KEYS, Cursor, Extent, Sortable, Sorted, Sorter, SpillFile, SpillSpace, decode_batch,
    encode_batch, sort,
};
pub(crate) use self::splice::with_replaced;
pub(crate) use self::streams::{
    AfterStream, BatchStream, Lane, capped, coalesced, lazily, stream_of, unfold_to_end,
    with_first_error,
};
pub use self::tasks::cores;
pub(crate) use self::tasks::{Tasks, off_worker};
pub(crate) use self::types::{check_depth, children, list_item, unpacked, working_field};
pub(crate) use self::wider::wider_number;

/// Locks a mutex whose data stays usable after a panic, which fails the call anyway.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What a stage may use up. It gives no access to a table, to options or to progress.
#[derive(Clone)]
pub(crate) struct Resources {
    pub(crate) memory: Memory,
    pub(crate) tasks: Tasks,
    pub(crate) spill: SpillSpace,
}

#[cfg(test)]
impl Resources {
    pub(crate) fn for_test(limit: usize, lanes: usize) -> Self {
        let tasks = Tasks::default();
        Self {
            memory: Memory { limit, lanes },
            spill: SpillSpace::new(std::env::temp_dir(), tasks.stop_token()),
            tasks,
        }
    }
}
