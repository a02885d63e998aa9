//! The credentials of a table, which no text may show. A store's error can quote the request that
//! it refused.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::error::Error as _;
use std::sync::{Mutex, OnceLock};

use lance_merge::Error;
use serde_json::{Value, json};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::registry::lock;

/// Each secret that is in use, and by how many sets of options.
static IN_USE: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());

/// How many answers of a supplier stay masked. Older ones have long been out of use.
const RENEWALS_KEPT: usize = 32;

/// Lives as long as its table is open, or a call or a scan of it runs.
#[derive(Default)]
pub(crate) struct Secrets {
    /// Those of the fixed options, and then those of each answer of a supplier.
    sets: Mutex<Vec<SecretSet>>,
    supplier_call: OnceLock<DropGuard>,
}

impl Secrets {
    pub(crate) fn of(storage_options: &HashMap<String, String>) -> Self {
        let secrets = Self::default();
        secrets.add(storage_options);
        secrets
    }

    pub(crate) fn add(&self, storage_options: &HashMap<String, String>) {
        let mut sets = lock(&self.sets);
        sets.push(SecretSet::of(storage_options));
        if sets.len() > 1 + RENEWALS_KEPT {
            sets.remove(1);
        }
    }

    pub(crate) fn cancel_on_drop(&self, supplier_call: CancellationToken) {
        self.supplier_call
            .get_or_init(|| supplier_call.drop_guard());
    }

    /// An error as Java gets it: its kind, its message, and those of its causes.
    pub(crate) fn describe(&self, error: &Error) -> Value {
        let sets = lock(&self.sets);
        let masked = |text| mask(text, sets.iter().flat_map(|set| &set.0));
        let causes = std::iter::successors(error.source(), |&cause| cause.source());
        let causes: Vec<_> = causes.map(|cause| masked(cause.to_string())).collect();
        json!({ "kind": error.kind(), "message": masked(error.to_string()), "causes": causes, "sourceRow": error.source_row(), "column": error.column() })
    }
}

struct SecretSet(Vec<String>);

impl SecretSet {
    fn of(storage_options: &HashMap<String, String>) -> Self {
        let is_secret = |key: &str| {
            ["secret", "token", "password", "key", "authorization"]
                .iter()
                .any(|word| key.to_lowercase().contains(word))
        };
        let secrets: Vec<_> = storage_options
            .iter()
            .filter(|(key, _)| is_secret(key))
            .flat_map(|(_, value)| spellings(value))
            .filter(|secret| secret.len() >= 6)
            .collect();
        let mut in_use = lock(&IN_USE);
        for secret in &secrets {
            *in_use.entry(secret.clone()).or_default() += 1;
        }
        Self(secrets)
    }
}

impl Drop for SecretSet {
    fn drop(&mut self) {
        let mut in_use = lock(&IN_USE);
        for secret in &self.0 {
            match in_use.get_mut(secret) {
                Some(sets) if *sets > 1 => *sets -= 1,
                _ => _ = in_use.remove(secret),
            }
        }
    }
}

/// A value, and if it is one of Azure's shared access signatures, its Base64 part with and without
/// escapes. The client takes such a token apart, and spells it anew in each URL.
fn spellings(value: &str) -> Vec<String> {
    const ESCAPES: [(&str, &str); 3] = [("+", "%2B"), ("/", "%2F"), ("=", "%3D")];
    let mut parts = value.split(['?', '&']);
    let Some(signature) = parts.find_map(|part| part.strip_prefix("sig=")) else {
        return vec![value.to_string()];
    };
    let plain = ESCAPES.iter().fold(signature.to_string(), |text, pair| {
        text.replace(pair.1, pair.0)
            .replace(&pair.1.to_lowercase(), pair.0)
    });
    let escaped = ESCAPES
        .iter()
        .fold(plain.clone(), |text, pair| text.replace(pair.0, pair.1));
    vec![value.to_string(), plain, escaped]
}

/// Masks a text that may be about any open table.
pub(crate) fn mask_all(text: String) -> String {
    mask(text, lock(&IN_USE).keys())
}

fn mask<'a>(text: String, secrets: impl Iterator<Item = &'a String>) -> String {
    let mut found: Vec<_> = secrets.filter(|secret| text.contains(*secret)).collect();
    // One secret may be a part of another.
    found.sort_by_key(|secret| Reverse(secret.len()));
    found
        .into_iter()
        .fold(text, |text, secret| text.replace(secret, "***"))
}
