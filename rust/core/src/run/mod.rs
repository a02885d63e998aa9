//! Schedules the stages: for a merge or an insert in this process, and for one on a cluster.

mod auto_maintenance;
mod changes;
mod cluster;
mod execution;
mod explain;
mod history;
mod insert;
mod maintenance;
mod merge;
mod options;
mod parts;
mod progress;
mod report;
mod retry;
mod scan;
mod stages;
#[cfg(test)]
mod tests;
mod widen;

pub(crate) use self::auto_maintenance::AutoMaintenance;
pub(crate) use self::changes::scan_changes;
pub use self::cluster::{
    Cluster, ClusterCall, ClusterOperation, ClusterSize, HeldSize, Round, RoundContext,
    RoundOutcome, to_blocks,
};
pub(crate) use self::execution::WriteCall;
pub use self::history::Commit;
pub(crate) use self::history::{cleanup, history, restore};
pub(crate) use self::maintenance::Maintenance;
pub(crate) use self::merge::MergeCall;
pub use self::options::WriteOptions;
pub use self::parts::{PartSpec, TablePart};
pub(crate) use self::parts::{read_part, split_table};
pub use self::report::{Phase, Progress, ProgressListener, WriteResult};
pub use self::scan::ScanSpec;
pub(crate) use self::scan::{scan_table, snapshot_at};
