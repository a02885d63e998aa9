//! The thread on which expressions are planned, and what those of one call share.

use std::cell::Cell;

use chrono::{DateTime, Utc};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::budget::{Budget, over_budget};
use super::parameters::Parameters;
use crate::base::{Error, Memory, Result, error};

/// Parsing and planning recurse, with large frames. Only the pages that are used take memory. This
/// can shrink when the SQL parser and DataFusion's planner no longer recurse for each level.
const STACK_BYTES: usize = 512 << 20;

/// Expressions are planned inside [`Planner::run`].
pub(crate) struct Planner {
    pub(super) now: DateTime<Utc>,
    pub(super) budget: Budget,
    pub(super) parameters: Parameters,
    /// Whether a date may be compared with a number, as its days since 1970.
    pub(crate) counts_days: bool,
    /// The bytes that computed constants may still take. None are given back, which also bounds
    /// the time spent on them.
    constants: Cell<usize>,
    abandoned: CancellationToken,
}

impl Planner {
    /// `stop` ends the evaluation of the expressions.
    pub(crate) fn new(memory: Memory, now: DateTime<Utc>, stop: CancellationToken) -> Self {
        let budget = Budget::new(memory, stop);
        Self {
            now,
            constants: Cell::new(budget.row),
            budget,
            parameters: Parameters::default(),
            counts_days: true,
            abandoned: CancellationToken::new(),
        }
    }

    /// A planner for SQL whose `$name`s have these values.
    pub(crate) fn with_parameters(self, parameters: Parameters) -> Self {
        Self { parameters, ..self }
    }

    /// Runs `work` on a thread of its own, so that it holds up no other call. Dropping the future
    /// ends the work at the next operator.
    pub(crate) async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _abandon_on_drop = self.abandoned.clone().drop_guard();
        let (sender, outcome) = oneshot::channel();
        std::thread::Builder::new()
            .name("lance-merge-plan".into())
            .stack_size(STACK_BYTES)
            .spawn(move || drop(sender.send(work(&self))))
            .map_err(|cause| error!(ResourceLimit, "cannot start a thread: {cause}"))?;
        outcome
            .await
            .map_err(|_| error!(InvalidInput, "an expression made the SQL planner fail"))?
    }

    pub(super) fn check_wanted(&self) -> Result<()> {
        if self.abandoned.is_cancelled() {
            return Err(Error::cancelled());
        }
        Ok(())
    }

    pub(super) fn room_for_constants(&self) -> usize {
        self.constants.get()
    }

    pub(super) fn keep_constant(&self, bytes: usize) -> Result<()> {
        let left = self.constants.get().checked_sub(bytes);
        self.constants.set(left.ok_or_else(over_budget)?);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::ErrorKind;
    use crate::expr::resolve::Sides;
    use crate::expr::{Expression, now};

    /// The test's runtime has one thread, which planning must leave free to drop the future.
    #[tokio::test]
    async fn planning_ends_when_nobody_waits_for_it() {
        let memory = Memory {
            limit: 1 << 20,
            lanes: 1,
        };
        let planner = Planner::new(memory, now(), CancellationToken::new());
        let ((start, started), (end, ended)) = (oneshot::channel(), oneshot::channel());
        let endless = planner.run(move |planner| {
            let sides = Sides {
                source: None,
                target: None,
            };
            start.send(()).unwrap();
            let mut attempts =
                std::iter::repeat_with(|| Expression::condition("1 < 2", sides, planner));
            end.send(attempts.find_map(Result::err)).unwrap();
            Ok(())
        });
        tokio::select! {
            _ = endless => unreachable!(),
            _ = started => {}
        }
        assert_eq!(ended.await.unwrap().unwrap().kind(), ErrorKind::Aborted);
    }
}
