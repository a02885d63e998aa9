//! Checks that no commit since a version has changed rows or columns.

use crate::base::{Result, bail};
use crate::storage::Snapshot;

/// The version that a caller has based a call on.
pub(crate) struct ExpectedVersion {
    version: u64,
    /// The last version that is known to have the same rows and columns.
    same_until: u64,
}

impl ExpectedVersion {
    pub(crate) fn new(version: u64) -> Self {
        Self {
            version,
            same_until: version,
        }
    }

    /// Looks at each commit up to `latest` once, and fails at the first that is a change.
    pub(crate) async fn check(&mut self, latest: &Snapshot) -> Result<()> {
        let (expected, last) = (self.version, latest.version());
        if expected > last {
            bail!(
                InvalidInput,
                "expectVersion is {expected}, but the table's latest version is {last}"
            );
        }
        if self.same_until >= last {
            return Ok(());
        }
        let mut before = latest.if_kept(self.same_until).await?;
        for version in self.same_until + 1..=last {
            let after = latest.if_kept(version).await?;
            let is_same = match (&before, &after) {
                (Some(before), Some(after)) => Some(before.has_same_content(after)),
                _ => None,
            };
            if is_same != Some(true) {
                let record = latest.record_of(version).await?;
                match (is_same, record) {
                    (_, Some(record)) if record.is_maintenance => {}
                    (Some(_), _) => bail!(
                        CommitConflict,
                        "expectVersion is {expected}, but version {version} has changed the table's rows or columns"
                    ),
                    (None, _) => bail!(
                        CommitConflict,
                        "expectVersion is {expected}, and a cleanup has removed the versions that would show whether the table has changed since"
                    ),
                }
            }
            (before, self.same_until) = (after, version);
        }
        Ok(())
    }
}
