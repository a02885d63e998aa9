//! The credentials of a table, which no text may show. A store's error can quote the request that
//! it refused.

use std::collections::{BTreeMap, HashMap};
use std::error::Error as _;
use std::sync::Mutex;

use lance_merge::Error;
use serde_json::{Value, json};

use crate::registry::lock;

/// Each secret that is in use, and by how many tables.
static IN_USE: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());

/// Lives as long as its table is open, or a call or a scan of it runs.
#[derive(Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub(crate) fn of(storage_options: &HashMap<String, String>) -> Self {
        let is_secret = |key: &str| {
            ["secret", "token", "password", "key"]
                .iter()
                .any(|word| key.to_lowercase().contains(word))
        };
        let secrets = storage_options
            .iter()
            .filter(|(key, value)| is_secret(key) && value.len() >= 6);
        let secrets: Vec<_> = secrets.map(|(_, value)| value.clone()).collect();
        let mut in_use = lock(&IN_USE);
        for secret in &secrets {
            *in_use.entry(secret.clone()).or_default() += 1;
        }
        Self(secrets)
    }

    /// An error as Java gets it: its kind, its message, and those of its causes.
    pub(crate) fn describe(&self, error: &Error) -> Value {
        let causes = std::iter::successors(error.source(), |&cause| cause.source());
        let causes: Vec<_> = causes
            .map(|cause| mask(cause.to_string(), &self.0))
            .collect();
        json!({ "kind": error.kind(), "message": mask(error.to_string(), &self.0), "causes": causes, "sourceRow": error.source_row(), "column": error.column() })
    }
}

impl Drop for Secrets {
    fn drop(&mut self) {
        let mut in_use = lock(&IN_USE);
        for secret in &self.0 {
            match in_use.get_mut(secret) {
                Some(tables) if *tables > 1 => *tables -= 1,
                _ => _ = in_use.remove(secret),
            }
        }
    }
}

/// Masks a text that may be about any open table.
pub(crate) fn mask_all(text: String) -> String {
    mask(text, lock(&IN_USE).keys())
}

fn mask<'a>(text: String, secrets: impl IntoIterator<Item = &'a String>) -> String {
    secrets.into_iter().fold(text, |text, secret| {
        if text.contains(secret) {
            text.replace(secret, "***")
        } else {
            text
        }
    })
}
