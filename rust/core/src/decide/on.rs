//! Keeps the pairs that meet the terms of ON beside the keys.

use std::future::ready;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};

use super::clauses::Clauses;
use super::inputs::clause_inputs;
use crate::base::{Resources, Result, error};
use crate::matching::{Matches, PairBatch, SourceKeys, SourceRows, collect_pairs};
use crate::plan::Plan;
use crate::reader::TargetReader;
use crate::source::Ledger;

/// The matches as ON has them. A row that is left without a pair counts as not matched.
pub(crate) async fn narrow_matches(
    plan: &Plan,
    reader: &Arc<TargetReader>,
    (keys, source, ledger): (&Arc<SourceKeys>, &SourceRows, &Arc<Ledger>),
    mut matches: Matches,
    resources: &Resources,
) -> Result<Matches> {
    let Some(on) = plan.on.as_ref().filter(|_| matches.matched.pairs > 0) else {
        return Ok(matches);
    };
    let mut unmatched = std::mem::take(&mut matches.unmatched);
    unmatched.add(&matches.matched.target);
    let clauses = Clauses {
        plan: Arc::new(plan.testing_pairs(on)),
        reader: Arc::clone(reader),
        ledger: Arc::clone(ledger),
    };
    let inputs = clause_inputs(&clauses, (keys, source), matches, resources).await?;
    // Reading these lanes brings the source's values to their pairs.
    let unpaired = inputs.not_matched.into_iter();
    let unpaired = unpaired.map(|lane| lane.try_for_each(|_| ready(Ok(()))));
    resources.tasks.in_parallel(unpaired).await?;
    let lanes = inputs.matched.await?.into_iter().map(|lane| {
        let (clauses, on) = (clauses.clone(), on.clone());
        let pairs = lane.and_then(move |mut rows| {
            let (Clauses { plan, reader, .. }, on) = (clauses.clone(), on.clone());
            async move {
                let kept = rows.take_where(&on, &plan, &reader).await?;
                let pair = kept.addresses.as_ref().zip(kept.ordinals());
                let pair = pair.ok_or_else(|| error!(Internal, "a pair lacks one of its rows"))?;
                PairBatch::new(pair.0, pair.1, Vec::new())
            }
        });
        pairs.boxed()
    });
    let pairs = resources.tasks.interleave(lanes.collect());
    let (pairs, matched) = collect_pairs(pairs, keys, source.pair_order(), resources).await?;
    unmatched.subtract(&matched.target);
    Ok(Matches {
        pairs,
        matched: Arc::new(matched),
        unmatched,
    })
}
