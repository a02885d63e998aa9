//! The memory that evaluation may use, and the slicing of a batch that needs more.

use std::sync::{Arc, Mutex};

use arrow::array::{Array, ArrayRef};
use tokio_util::sync::CancellationToken;

use crate::base::{Error, ErrorKind, Memory, Result, array_bytes, error, lock};

/// Copies of its inputs that an expression may always make, however wide the rows are.
const COPIES: usize = 4;

#[derive(Clone, Debug)]
pub(super) struct Budget {
    /// The bytes for one lane's slice of a batch.
    slice: usize,
    /// The bytes for a single row that needs more, which one lane at a time may use.
    pub(super) row: usize,
    large_row: Arc<Mutex<()>>,
    /// Ends a long run of slices.
    pub(super) stop: CancellationToken,
}

pub(super) fn over_budget() -> Error {
    error!(
        ResourceLimit,
        "its values need more than a quarter of the memory limit; make them smaller or, in a merge, raise memoryLimit"
    )
}

/// What is left of `room` beside `bytes`.
pub(super) fn reserve(room: usize, bytes: usize) -> Result<usize> {
    room.checked_sub(bytes).ok_or_else(over_budget)
}

impl Budget {
    pub(super) fn new(memory: Memory, stop: CancellationToken) -> Self {
        // Arrow's offsets reach no further.
        let most = i32::MAX as usize;
        Self {
            slice: memory.expression().min(most),
            row: memory.expression_row().min(most),
            large_row: Arc::default(),
            stop,
        }
    }

    /// The bytes that the values of a whole batch may take.
    pub(super) fn for_all_rows(&self, inputs: &[ArrayRef]) -> usize {
        self.row + COPIES * inputs.iter().map(|own| array_bytes(own)).sum::<usize>()
    }

    /// Evaluates as many of the first `rows` as fit in one of `shares` equal shares, and at least one.
    /// `evaluate` takes the inputs, their length and the bytes that it may use.
    pub(super) fn leading(
        &self,
        inputs: &[ArrayRef],
        mut rows: usize,
        shares: usize,
        evaluate: impl Fn(&[ArrayRef], usize, usize) -> Result<ArrayRef>,
    ) -> Result<ArrayRef> {
        if self.stop.is_cancelled() {
            return Err(Error::cancelled());
        }
        loop {
            let inputs: Vec<_> = inputs.iter().map(|input| input.slice(0, rows)).collect();
            let copies = COPIES * inputs.iter().map(|a| array_bytes(a)).sum::<usize>();
            match evaluate(&inputs, rows, self.slice / shares + copies) {
                Err(error) if error.kind() == ErrorKind::ResourceLimit => {}
                outcome => return outcome,
            }
            if rows <= 1 {
                let _alone = lock(&self.large_row);
                return evaluate(&inputs, rows, self.row / shares + copies);
            }
            rows /= 2;
        }
    }
}
