//! The public face of an insert.

use super::setters::write_option_setters;
use crate::base::Result;
use crate::run::{WriteCall, WriteResult};
use crate::source::Source;

/// Appends rows to a table, in the source's order and in one commit.
#[derive(Clone)]
#[must_use]
pub struct InsertBuilder {
    pub(super) call: WriteCall,
    pub(super) overwrite: bool,
}

impl InsertBuilder {
    /// Replaces all the table's rows. Its schema, indices and markers stay.
    pub fn overwrite(self) -> Self {
        Self {
            overwrite: true,
            ..self
        }
    }

    write_option_setters!();

    /// Runs on any source.
    pub async fn execute_source(self, source: Source) -> Result<WriteResult> {
        self.call.insert(source, self.overwrite).await
    }
}
