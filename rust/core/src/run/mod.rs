//! Schedules the stages: for a merge or an insert in this process, and for one on a cluster.

mod auto_maintenance;
mod cluster;
mod execution;
mod explain;
mod insert;
mod maintenance;
mod merge;
mod options;
mod progress;
mod report;
mod retry;
mod scan;
mod stages;
#[cfg(test)]
mod tests;

pub(crate) use self::auto_maintenance::AutoMaintenance;
pub use self::cluster::{
    Cluster, ClusterCall, ClusterOperation, Round, RoundContext, RoundOutcome,
};
pub(crate) use self::execution::WriteCall;
pub(crate) use self::maintenance::Maintenance;
pub(crate) use self::merge::MergeCall;
pub use self::options::WriteOptions;
pub use self::report::{Phase, Progress, ProgressListener, WriteResult};
pub(crate) use self::scan::scan_table;
