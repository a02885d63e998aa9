//! Reads the rows that some versions changed.
//!
//! Nothing is stored for this. `rows` compares each version with the one before and gives sets of
//! addresses, `pairs` finds the rows that an update has moved, and `version` reads their values.

mod columns;
mod output;
mod pairs;
mod rows;
mod version;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::Fields;
use datafusion::execution::SendableRecordBatchStream;
use futures::{StreamExt, TryStreamExt, stream, try_join};
use tokio_util::sync::{CancellationToken, DropGuard};

use self::columns::widest;
use self::output::{ChangeOutput, ChangedRun};
use self::rows::ChangedRows;
use self::version::{VersionReader, in_batches};
use super::options::WriteOptions;
use super::scan::ScanSpec;
use crate::base::{
    Error, Lane, Resources, Result, SpillSpace, Tasks, bail, error, stream_of, to_datafusion,
};
use crate::expr::{Planner, now};
use crate::storage::changes::FinalNames;
use crate::storage::{Snapshot, StoredTable};

/// How many manifests are read at a time.
const VERSIONS_AT_ONCE: usize = 8;

/// Reads what the versions after `after`, up to and with `up_to`, changed, in the last one's columns.
pub(crate) async fn scan_changes(
    table: &StoredTable,
    spec: ScanSpec,
    after: u64,
    up_to: u64,
) -> Result<SendableRecordBatchStream> {
    let latest = table.latest().await?;
    if after > up_to {
        bail!(
            InvalidInput,
            "changes needs the earlier version first, but got {after} and then {up_to}"
        );
    }
    if up_to == 0 || up_to > latest.version() {
        bail!(
            InvalidInput,
            "there is no version {up_to}: they count from 1, and the latest is {}",
            latest.version()
        );
    }
    let versions = VersionSource {
        table: table.clone(),
        latest,
    };
    let (first, last) = try_join!(versions.load(after.max(1)), versions.load(up_to))?;
    let (options, cancel) = (WriteOptions::default(), CancellationToken::new());
    let (memory, tasks) = (options.settings()?.memory, Tasks::new(&cancel));
    let (names, columns) = versions.columns(first.version(), &last).await?;
    let planner = Planner::new(memory, now(), tasks.stop_token());
    let output = Arc::new(ChangeOutput::new(&columns, spec, planner).await?);
    if output.limit == 0 {
        return Ok(to_datafusion(output.schema(), stream_of(vec![])));
    }
    let feed = Arc::new(ChangeFeed {
        names,
        resources: Resources {
            memory,
            spill: SpillSpace::new(options.spill_folder().await?, tasks.stop_token()),
            tasks,
        },
        versions: versions.clone(),
        columns,
        _stop_on_drop: cancel.drop_guard(),
    });
    let schema = output.schema();
    let batches = output.read(feed.runs((after > 0).then_some(first), up_to));
    let batches = batches.or_else(move |failure| {
        let versions = versions.clone();
        async move { Err(versions.blame_cleanup(after.max(1), failure).await) }
    });
    Ok(to_datafusion(schema, batches.boxed()))
}

#[derive(Clone)]
struct VersionSource {
    table: StoredTable,
    latest: Snapshot,
}

impl VersionSource {
    async fn load(&self, version: u64) -> Result<Snapshot> {
        let found = match version == self.latest.version() {
            true => Ok(self.latest.clone()),
            false => self.latest.at(version).await,
        };
        match found {
            Ok(found) => found.check_addressable().map(|()| found),
            Err(failure) => Err(self.blame_cleanup(version, failure).await),
        }
    }

    /// The `failure`, unless it comes from the loss of `version`.
    async fn blame_cleanup(&self, version: u64, failure: Error) -> Error {
        match self.table.still_has(version).await {
            Ok(false) => error!(
                InvalidInput,
                "cannot read the changes, since a cleanup has removed version {version}; scan the latest version, and go on from that"
            ),
            _ => failure,
        }
    }

    /// The names that the columns of each version from `first` on have in `last`, by the latest
    /// version to which they apply, and the columns to read them all in. This also finds a missing
    /// version before any row is read.
    async fn columns(
        &self,
        first: u64,
        last: &Snapshot,
    ) -> Result<(BTreeMap<u64, FinalNames>, Fields)> {
        let mut columns = VersionReader::columns_of(last).await?;
        let (mut later, mut own) = (last.clone(), last.own_names());
        let mut names = BTreeMap::from([(last.version(), own.clone())]);
        let versions = stream::iter((first..last.version()).rev());
        let loads = versions.map(|version| self.load(version));
        let mut loads = loads.buffered(VERSIONS_AT_ONCE).boxed();
        while let Some(earlier) = loads.try_next().await? {
            if let Some(other) = later.names_before(&earlier, &own).await? {
                columns = widest(&columns, earlier.with_names(&other).working());
                names.insert(earlier.version(), other.clone());
                own = other;
            }
            later = earlier;
        }
        Ok((names, columns))
    }
}

/// One read of changes, which holds two versions at a time.
struct ChangeFeed {
    versions: VersionSource,
    names: BTreeMap<u64, FinalNames>,
    /// The last version's, in their widest types. A row has changed if it differs in these, whichever of them are read.
    columns: Fields,
    resources: Resources,
    _stop_on_drop: DropGuard,
}

impl ChangeFeed {
    fn reader(&self, snapshot: &Snapshot) -> Arc<VersionReader> {
        let names = self.names.range(snapshot.version()..).next();
        let renamed = names.map_or_else(|| snapshot.clone(), |(_, own)| snapshot.with_names(own));
        VersionReader::new(renamed, self.resources.memory)
    }

    /// The changed rows of each version after `first`, or from the table's creation on.
    fn runs(self: Arc<Self>, first: Option<Snapshot>, up_to: u64) -> Lane<ChangedRun> {
        let first = first.map(|snapshot| self.reader(&snapshot));
        let steps = stream::try_unfold(first, move |earlier| {
            let feed = Arc::clone(&self);
            async move {
                let version = earlier.as_ref().map_or(0, |own| own.snapshot().version()) + 1;
                if version > up_to {
                    return Ok(None);
                }
                let (later, runs) = feed.step(earlier, version).await?;
                Result::<_>::Ok(Some((runs, Some(later))))
            }
        });
        steps.try_flatten().boxed()
    }

    async fn step(
        &self,
        earlier: Option<Arc<VersionReader>>,
        version: u64,
    ) -> Result<(Arc<VersionReader>, Lane<ChangedRun>)> {
        let snapshot = self.versions.load(version).await?;
        let later = self.reader(&snapshot);
        let rows = match &earlier {
            Some(earlier) => {
                let (record, both) = (snapshot.commit_record().await?, [earlier, &later]);
                ChangedRows::between(both, &record, &self.columns, &self.resources).await?
            }
            None => ChangedRows {
                inserted: snapshot.live_rows(snapshot.addresses()).await?,
                ..ChangedRows::default()
            },
        };
        let earlier = earlier.unwrap_or_else(|| Arc::clone(&later));
        // Rows go before any come, so that a reader can apply them by key in this order.
        let kinds = [
            ("delete", Arc::clone(&earlier), rows.deleted),
            ("update_preimage", earlier, rows.preimages),
            ("update_postimage", Arc::clone(&later), rows.postimages),
            ("insert", Arc::clone(&later), rows.inserted),
        ];
        let runs = kinds.map(|(kind, reader, rows)| {
            let runs = in_batches(rows).map_ok(move |addresses| ChangedRun {
                version,
                kind,
                reader: Arc::clone(&reader),
                addresses,
            });
            runs.boxed()
        });
        Ok((later, stream::iter(runs).flatten().boxed()))
    }
}
