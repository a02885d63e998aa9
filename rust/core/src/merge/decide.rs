//! The decide stage: the one place where the clauses give each row its action.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch, new_null_array};
use arrow::buffer::BooleanBuffer;
use futures::{StreamExt, TryStreamExt, stream};

use super::duplicates::duplicate_key;
use super::keys::{SourceKeys, show_key};
use super::ordinals::RowSet;
use super::plan::{Action, Assignment, Clause, Plan, Value, target_columns};
use super::rows::{Rows, differing};
use super::spec::DuplicateKeys;
use crate::batch::{BatchStream, u64_column, unnamed};
use crate::call::{Counter, lock};
use crate::error::{Result, bail};
use crate::table::{Addresses, TableReader};

type Values = BTreeMap<usize, ArrayRef>;

/// Decides batches from several lanes, and keeps the tally.
pub(super) struct Decider {
    pub(super) plan: Arc<Plan>,
    pub(super) reader: Arc<TableReader>,
    /// Source rows that reached a clause which writes or deletes.
    pub(super) acting: RowSet,
    /// Those of them that changed the table.
    pub(super) effective: RowSet,
    pub(super) inserted: Counter,
    pub(super) updated: Mutex<Addresses>,
    pub(super) deleted: Mutex<Addresses>,
    /// The table rows that were acted on, where repeated source keys are allowed this far.
    claimed: Option<Mutex<Addresses>>,
}

impl Decider {
    pub(super) fn new(plan: &Arc<Plan>, reader: &Arc<TableReader>, keys: &SourceKeys) -> Arc<Self> {
        let repeats =
            plan.spec.duplicate_keys() == DuplicateKeys::AllowNew && !plan.spec.drops_duplicates();
        Arc::new(Self {
            plan: Arc::clone(plan),
            reader: Arc::clone(reader),
            acting: RowSet::new(&keys.lane_rows),
            effective: RowSet::new(&keys.lane_rows),
            inserted: Counter::default(),
            updated: Mutex::default(),
            deleted: Mutex::default(),
            claimed: repeats.then(Mutex::default),
        })
    }

    /// For rows that are only in the source, returns batches of the plan's inserted columns.
    /// For the others, returns batches of an address and the plan's updated columns.
    pub(super) async fn decide(self: Arc<Self>, mut rows: Rows) -> Result<BatchStream> {
        let mut output = Vec::new();
        for (number, Clause { condition, action }) in self.clauses(&rows).iter().enumerate() {
            if rows.len() == 0 {
                break;
            }
            // A condition never sees the rows of an earlier clause, on which it might fail.
            let taken = match condition {
                Some(condition) => rows.take_where(condition, &self.plan, &self.reader).await?,
                None => std::mem::take(&mut rows),
            };
            if taken.len() > 0 {
                self.act(action, &taken)?;
                output.push(self.written(number, taken));
            }
        }
        Ok(stream::iter(output).flatten().boxed())
    }

    fn clauses(&self, rows: &Rows) -> &[Clause] {
        match (&rows.source, &rows.addresses) {
            (Some(_), Some(_)) => &self.plan.matched,
            (Some(_), None) => &self.plan.not_matched,
            (None, _) => &self.plan.by_source,
        }
    }

    fn act(&self, action: &Action, rows: &Rows) -> Result<()> {
        match action {
            Action::Nothing => Ok(()),
            Action::Fail => {
                let key = show_key(&self.plan, &self.source_keys(rows)?, 0);
                bail!(
                    Aborted,
                    "whenMatchedFail: the table already has a row with the key {key}"
                )
            }
            Action::Delete => {
                self.claim(rows)?;
                self.effective.insert_all(rows.ordinals());
                lock(&self.deleted).insert_all(rows.addresses());
                Ok(())
            }
            Action::Write(_) => self.claim(rows),
        }
    }

    /// What the clause of this number writes. Computed values may be far wider than the rows that
    /// they come from, so they are made in pieces, as those are wanted.
    fn written(self: &Arc<Self>, clause: usize, rows: Rows) -> BatchStream {
        let start = (Arc::clone(self), rows.len(), rows);
        let pieces = stream::try_unfold(start, move |(decider, most, mut rest)| async move {
            let assignments = match &decider.clauses(&rest)[clause].action {
                Action::Write(assignments) if rest.len() > 0 => assignments,
                _ => return Ok(None),
            };
            if rest.addresses.is_some() {
                let read = decider.plan.read_by_update(assignments);
                rest.load(&decider.reader, read).await?;
            }
            let mut rows = rest.slice(0, rest.len().min(most));
            let values = decider.evaluate(assignments, &mut rows)?;
            let count = rows.len();
            let batch = match rows.addresses {
                Some(_) => decider.update(assignments, rows, values)?,
                None => Some(decider.insert(&rows, &values)?),
            };
            let rest = rest.slice(count, rest.len() - count);
            Result::<_>::Ok(Some((batch, (decider, 2 * count, rest))))
        });
        pieces.try_filter_map(|batch| async { Ok(batch) }).boxed()
    }

    fn source_keys(&self, rows: &Rows) -> Result<Vec<ArrayRef>> {
        self.plan
            .source_keys
            .iter()
            .map(|&position| rows.aligned(position))
            .collect()
    }

    fn claim(&self, rows: &Rows) -> Result<()> {
        self.acting.insert_all(rows.ordinals());
        if let Some(claimed) = self.claimed.as_ref().filter(|_| rows.source.is_some()) {
            let mut claimed = lock(claimed);
            for (row, address) in rows.addresses().iter().enumerate() {
                if claimed.contains(*address) {
                    return Err(duplicate_key(&self.plan, &self.source_keys(rows)?, row));
                }
                claimed.insert_all(&[*address]);
            }
        }
        Ok(())
    }

    /// Cuts `rows` down to those whose values fit in memory together.
    fn evaluate(&self, assignments: &[Assignment], rows: &mut Rows) -> Result<Values> {
        let is_computed = |set: &&Assignment| matches!(set.value, Value::Computed(_));
        let shares = assignments.iter().filter(is_computed).count();
        let mut values = Values::new();
        for set in assignments {
            let mut new = match &set.value {
                Value::Aligned(position) => rows.aligned(*position)?,
                Value::Computed(sql) => {
                    let new = sql.leading(&rows.inputs(&self.plan, sql)?, rows.len(), shares)?;
                    if new.len() < rows.len() {
                        *rows = rows.slice(0, new.len());
                        values
                            .values_mut()
                            .for_each(|old| *old = old.slice(0, new.len()));
                    }
                    set.conversion.apply(&new)?
                }
            };
            if set.conversion.is_partial() && rows.addresses.is_some() {
                new = set.conversion.overlay(&new, &rows.old(set.column)?)?;
            }
            values.insert(set.column, new);
        }
        Ok(values)
    }

    fn insert(&self, rows: &Rows, values: &Values) -> Result<RecordBatch> {
        let value = |column: usize| match values.get(&column) {
            Some(value) => Arc::clone(value),
            None => new_null_array(self.plan.layout.working[column].data_type(), rows.len()),
        };
        self.check_scope(rows, |column| Ok(value(column)))?;
        self.effective.insert_all(rows.ordinals());
        self.inserted.add(rows.len());
        unnamed(
            self.plan.inserted().into_iter().map(value).collect(),
            rows.len(),
        )
    }

    fn update(
        &self,
        assignments: &[Assignment],
        mut rows: Rows,
        values: Values,
    ) -> Result<Option<RecordBatch>> {
        let mut changed = BooleanBuffer::new_unset(rows.len());
        for set in assignments
            .iter()
            .filter(|set| self.plan.spec.skip_unchanged() && !set.is_same_key)
        {
            changed = &changed | &differing(&values[&set.column], &rows.old(set.column)?)?;
        }
        rows.target.extend(values);
        if self.plan.spec.skip_unchanged() {
            rows = rows.filter(&BooleanArray::new(changed, None))?;
        }
        if rows.len() == 0 {
            return Ok(None);
        }
        self.check_scope(&rows, |column| rows.old(column))?;
        self.effective.insert_all(rows.ordinals());
        lock(&self.updated).insert_all(rows.addresses());
        let columns = self
            .plan
            .updated()
            .into_iter()
            .map(|column| rows.old(column));
        let columns = rows
            .addresses
            .clone()
            .map(|addresses| Ok(u64_column(addresses)))
            .into_iter()
            .chain(columns);
        unnamed(columns.collect::<Result<_>>()?, rows.len()).map(Some)
    }

    /// `value` gives a column of the rows as they would be written.
    fn check_scope(&self, rows: &Rows, value: impl Fn(usize) -> Result<ArrayRef>) -> Result<()> {
        let Some(scope) = &self.plan.scope else {
            return Ok(());
        };
        let columns = target_columns(scope);
        let inputs = columns
            .iter()
            .map(|&column| value(column))
            .collect::<Result<Vec<_>>>()?;
        if let Some(row) = (!scope.holds(inputs.clone(), rows.len())?.values())
            .set_indices()
            .next()
        {
            let values = columns.iter().zip(&inputs).map(|(&column, values)| {
                format!(
                    ", with {} = {}",
                    self.plan.layout.working[column].name(),
                    crate::batch::show(values, row)
                )
            });
            let key = self
                .source_keys(rows)
                .map(|keys| format!(" for the key {}", show_key(&self.plan, &keys, row)));
            bail!(
                InvalidInput,
                "the merge would write a row outside its scope{}{}",
                key.unwrap_or_default(),
                values.collect::<String>()
            );
        }
        Ok(())
    }
}
