//! Finds the rows on which work on a whole batch has failed.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, BooleanArray, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;

use super::error::{Error, ErrorKind, Result};

/// Rows of a batch, each with what is wrong with it.
pub(crate) type Faults = Vec<(usize, Error)>;

/// The first of `rows` rows, up to `most`, that `work` refuses on their own. `failure` is what it said of
/// them all, and is returned if no single row is to blame.
pub(crate) fn isolate(
    failure: Error,
    rows: usize,
    most: usize,
    work: impl Fn(Range<usize>) -> Result<()>,
) -> Result<Faults> {
    if failure.kind() != ErrorKind::InvalidInput {
        return Err(failure);
    }
    let (mut found, mut pending) = (Vec::new(), vec![rows / 2..rows, 0..rows / 2]);
    while let Some(range) = pending.pop().filter(|_| found.len() < most) {
        match (!range.is_empty()).then(|| work(range.clone())) {
            None | Some(Ok(())) => {}
            Some(Err(error)) if error.kind() != ErrorKind::InvalidInput => return Err(error),
            Some(Err(error)) if range.len() == 1 => found.push((range.start, error)),
            Some(Err(_)) => {
                let middle = range.start + range.len() / 2;
                pending.extend([middle..range.end, range.start..middle]);
            }
        }
    }
    if found.is_empty() {
        return Err(failure);
    }
    Ok(found)
}

/// True for each of `rows` rows that is not among the `faulty`.
pub(crate) fn all_but(rows: usize, faulty: impl IntoIterator<Item = usize>) -> BooleanArray {
    let mut kept = vec![true; rows];
    faulty.into_iter().for_each(|row| kept[row] = false);
    BooleanArray::new(BooleanBuffer::from(kept), None)
}

/// What `work` makes of `rows` rows of the `inputs`, with NULL in those that it refuses.
pub(crate) fn leniently(
    inputs: &[ArrayRef],
    rows: usize,
    work: impl Fn(&[ArrayRef], usize) -> Result<ArrayRef>,
) -> Result<(ArrayRef, Faults)> {
    let failure = match work(inputs, rows) {
        Ok(values) => return Ok((values, Faults::new())),
        Err(failure) => failure,
    };
    let faults = isolate(failure, rows, usize::MAX, |range| {
        let slice = |input: &ArrayRef| input.slice(range.start, range.len());
        work(&inputs.iter().map(slice).collect::<Vec<_>>(), range.len()).map(drop)
    })?;
    let kept = all_but(rows, faults.iter().map(|(row, _)| *row));
    let good = inputs.iter().map(|own| arrow::compute::filter(own, &kept));
    let good = work(&good.collect::<Result<Vec<_>, _>>()?, rows - faults.len())?;
    let mut places = 0..;
    let places = kept
        .values()
        .iter()
        .map(|kept| kept.then(|| places.next())?);
    Ok((take(&good, &places.collect::<UInt32Array>(), None)?, faults))
}
