//! Makes a [`Plan`] from a description. Every name and expression is checked before a row is read.

use std::sync::Arc;

use arrow::datatypes::Fields;

use super::Plan;
use super::assignments::Binder;
use super::control_columns::control_columns;
use super::keys::{addressed_columns, key_columns, source_keys};
use super::spec::{ClauseRows, ClauseSpec, DuplicateKeys, MergeSpec};
use crate::align::Aligner;
use crate::base::{ExtraColumns, Result, bail, marks, names, working_field};
use crate::expr::{Expression, Planner};
use crate::storage::Snapshot;

impl Plan {
    /// Binds `spec` to a version of the table and to the `source`'s columns. Without those the source
    /// has no rows, and only by-source clauses remain. SQL is planned on a thread of its own.
    pub(crate) async fn new(
        spec: &Arc<MergeSpec>,
        base: &Snapshot,
        source: Option<&Fields>,
        extra_columns: ExtraColumns,
        planner: Planner,
    ) -> Result<Arc<Self>> {
        let has_sql = spec.scope.is_some()
            || spec.on.is_some()
            || spec
                .clauses
                .iter()
                .any(|clause| clause.expressions().next().is_some());
        let mut planner = planner.with_parameters(spec.parameters.clone());
        // Programs may rely on that in a builder's clauses. In a statement it is a date without its quotes.
        planner.counts_days = spec.statement.is_none() && spec.on.is_none();
        let (spec, snapshot, source) = (Arc::clone(spec), base.clone(), source.cloned());
        let bind = move |planner: &Planner| {
            Self::bind(&spec, snapshot, source.as_ref(), extra_columns, planner)
        };
        let plan = if has_sql {
            planner.run(bind).await?
        } else {
            bind(&planner)?
        };
        plan.check_blobs()?;
        Ok(Arc::new(plan))
    }

    fn bind(
        spec: &Arc<MergeSpec>,
        snapshot: Snapshot,
        given: Option<&Fields>,
        extra_columns: ExtraColumns,
        planner: &Planner,
    ) -> Result<Self> {
        let keys = key_columns(&spec.keys, &snapshot, "in the keys")?;
        let with_hidden = given.cloned().unwrap_or_default();
        let source = marks::visible(&with_hidden);
        let stores_all = spec.clauses.iter().any(ClauseSpec::stores_all);
        // As in SQL, a statement without `*` takes the columns that it names from any source.
        let extra_columns = match extra_columns {
            ExtraColumns::Refuse if spec.on.is_some() && !stores_all => ExtraColumns::Ignore,
            asked => asked,
        };
        let key_inputs = match given {
            Some(_) => source_keys(spec, &keys, (&source, &snapshot), planner)?,
            None => Vec::new(),
        };
        let control = control_columns(spec, &snapshot, &source, extra_columns, planner)?;
        let stored = (0..source.len()).filter(|column| !control.contains(column));
        let stored = stored.map(|column| Arc::clone(&source[column])).collect();
        let snapshot = snapshot.admit(&stored, extra_columns)?;
        let snapshot = snapshot.with_direct_reads(spec.tuning().direct_reads != Some(false));
        let bound = names::bind(snapshot.working(), &source)?;

        let same_keys = keys.iter().copied().zip(&key_inputs);
        let same_keys = same_keys.filter(|(key, input)| bound[*key] == Some(**input));
        let same_keys: Vec<_> = same_keys.map(|(key, _)| key).collect();

        // Expressions see a column that is matched or stored as it stands in the table.
        let seen = source.iter().enumerate().map(|(position, field)| {
            let column = bound.iter().position(|bound| *bound == Some(position));
            match column.filter(|column| stores_all || same_keys.contains(column)) {
                Some(column) => Arc::clone(&snapshot.working()[column]),
                None => working_field(field),
            }
        });
        let seen: Fields = seen.collect();
        let named = seen.iter().zip(&source).map(|(seen, own)| {
            let named = seen.as_ref().clone().with_name(own.name());
            let alias = own.metadata().get(marks::ALIAS).into_iter();
            alias.fold(named, |named, alias| {
                marks::with(&named, marks::ALIAS, alias)
            })
        });
        let mut binder = Binder {
            snapshot: &snapshot,
            same_keys: &same_keys,
            source: &with_hidden,
            named: named.collect(),
            seen,
            bound,
            planner,
            aligner: Aligner::default(),
            aligned_at: vec![None; source.len()],
        };
        let source_keys = match &spec.by_address {
            Some(by) => vec![binder.align(names::require(&source, &by.column, "the source")?)?],
            None => binder.align_as(&key_inputs, &keys)?,
        };
        let addressed = spec.by_address.as_ref();
        let addressed = addressed.map(|by| addressed_columns(by, &snapshot));
        let addressed = addressed.transpose()?;
        binder.aligner.keys.clone_from(&source_keys);
        let ranked = spec.latest_by().iter().filter(|_| given.is_some());
        let latest_by = ranked
            .map(|name| binder.align(names::require(&source, name, "the source")?))
            .collect::<Result<_>>()?;
        let mut group = |group| {
            let clauses = spec.clauses.iter().filter(|clause| clause.rows == group);
            let clauses =
                clauses.filter(|_| given.is_some() || group == ClauseRows::NotMatchedBySource);
            let bound = clauses.map(|clause| match &clause.place {
                Some(_) => binder.clause(clause).map_err(|error| error.during(clause)),
                None => binder.clause(clause),
            });
            bound.collect::<Result<Vec<_>>>()
        };
        let (matched, not_matched, by_source) = (
            group(ClauseRows::Matched)?,
            group(ClauseRows::NotMatched)?,
            group(ClauseRows::NotMatchedBySource)?,
        );
        let rest = spec.on.as_ref().and_then(|on| on.rest.as_ref());
        let on = rest.filter(|_| given.is_some());
        let on = on.map(|sql| binder.condition(sql, ClauseRows::Matched));
        let on = on.transpose().map_err(|error| error.during("in ON"))?;
        let inherited = binder.inherited(spec)?;
        let scoped = spec.scope_to_source.as_ref();
        let scoped = scoped.map(|names| scope_keys(names, &mut binder, given.is_some()));
        let scoped = scoped.transpose()?;
        let target = ClauseRows::NotMatchedBySource.sides(&source, &snapshot);
        let scope = spec
            .scope
            .as_ref()
            .map(|sql| Expression::condition(sql, target, planner))
            .transpose()?;
        let Binder {
            mut aligner,
            aligned_at,
            ..
        } = binder;
        aligner.acts_by_source = !by_source.is_empty();
        let (spec, aligner) = (Arc::clone(spec), Arc::new(aligner));
        let mut plan = Self {
            spec,
            snapshot,
            aligner,
            aligned_at,
            keys,
            source_keys,
            latest_by,
            inherited,
            on,
            matched,
            not_matched,
            by_source,
            scope,
            source_scope: None,
            addressed,
            not_stored: control
                .into_iter()
                .map(|column| source[column].name().clone())
                .filter(|name| !name.starts_with(marks::COMPUTED_KEY))
                .collect(),
        };
        plan.source_scope = scoped.map(|keys| Arc::new(plan.matching_on(keys)));
        let written = plan.writes_while_matching().into_iter().flatten();
        for (position, stored) in written.zip(plan.snapshot.stored().fields()) {
            Arc::make_mut(&mut plan.aligner).write_into(position, stored);
        }
        Ok(plan)
    }

    /// A plan that only matches, on other table columns and their aligned ones. Each value of the
    /// source counts once, and NULL is a value.
    fn matching_on(&self, (keys, source_keys): (Vec<usize>, Vec<usize>)) -> Self {
        let spec = MergeSpec {
            duplicate_keys: Some(DuplicateKeys::KeepFirst),
            null_keys_match: Some(true),
            use_index: self.spec.use_index,
            tuning: self.spec.tuning,
            ..MergeSpec::default()
        };
        Self {
            spec: Arc::new(spec),
            keys,
            source_keys,
            latest_by: Vec::new(),
            inherited: Vec::new(),
            on: None,
            matched: Vec::new(),
            not_matched: Vec::new(),
            by_source: Vec::new(),
            ..self.clone()
        }
    }
}

/// The table's columns of `scopeToSource`, and their aligned ones if the source has columns at all.
fn scope_keys(
    columns: &[String],
    binder: &mut Binder<'_>,
    has_columns: bool,
) -> Result<(Vec<usize>, Vec<usize>)> {
    let keys = key_columns(columns, binder.snapshot, "in scopeToSource")?;
    let mut inputs = Vec::new();
    for (key, name) in keys.iter().zip(columns).filter(|_| has_columns) {
        let Some(input) = binder.bound[*key] else {
            bail!(
                InvalidInput,
                "in scopeToSource: the source has no column '{name}'"
            );
        };
        inputs.push(input);
    }
    let aligned = binder.align_as(&inputs, &keys)?;
    Ok((keys, aligned))
}
