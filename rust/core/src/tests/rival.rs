//! What another writer commits.

use super::{batch, upsert};
use crate::api::Table;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Rival {
    Append(i64, i64),
    Upsert(i64, i64),
    Delete(i64),
    Compact,
}

impl Rival {
    pub(crate) async fn commit(self, table: Table) {
        match self {
            Self::Append(id, v) => drop(
                table
                    .insert()
                    .execute_batches(vec![batch([(id, v)])])
                    .await
                    .unwrap(),
            ),
            Self::Upsert(id, v) => drop(
                upsert(&table)
                    .execute_batches(vec![batch([(id, v)])])
                    .await
                    .unwrap(),
            ),
            Self::Delete(id) => drop(
                table
                    .merge_insert(["id"])
                    .when_matched_delete(None)
                    .execute_batches(vec![batch([(id, 0)])])
                    .await
                    .unwrap(),
            ),
            Self::Compact => table.compact().await.unwrap(),
        }
    }
}
