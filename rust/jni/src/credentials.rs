//! Java's supplier of credentials, which is reached through a call that lasts as long as its table.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use lance_merge::{CredentialsSupplier, Error, ErrorKind, Result};
use serde_json::json;

use crate::calls::{self, Answer, Caller};
use crate::secrets::{Secrets, mask_all};

pub(crate) struct JavaSupplier {
    caller: Arc<Caller>,
    /// Lance keeps a store's options in a global map, so only the secrets tell when a table is done.
    secrets: Weak<Secrets>,
}

impl JavaSupplier {
    /// Takes over a `credentials` call, which ends when the table's `secrets` are dropped.
    pub(crate) fn new(call: i64, secrets: &Arc<Secrets>) -> Result<Self> {
        let caller = calls::caller(call)
            .map_err(|misuse| Error::new(ErrorKind::Internal, misuse.to_string()))?;
        secrets.cancel_on_drop(caller.cancel.clone());
        Ok(Self {
            caller,
            secrets: Arc::downgrade(secrets),
        })
    }
}

#[async_trait]
impl CredentialsSupplier for JavaSupplier {
    async fn get(&self) -> Result<HashMap<String, String>> {
        let asking = self.caller.ask(json!({ "event": "credentials" }));
        let answer = self.caller.cancel.run_until_cancelled(asking).await;
        let problem = match (answer, self.secrets.upgrade()) {
            (Some(Ok(Answer::Credentials(options))), Some(secrets)) => {
                secrets.add(&options);
                return Ok(options);
            }
            (Some(Err(failure)), _) => mask_all(failure.to_string()),
            _ => "the credentials supplier can no longer be asked".to_string(),
        };
        Err(Error::new(ErrorKind::Storage, problem))
    }
}
