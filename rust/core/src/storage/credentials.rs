//! Storage options that expire, and when they are asked for again.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use lance_io::object_store::{
    EXPIRES_AT_MILLIS_KEY, REFRESH_OFFSET_MILLIS_KEY, StorageOptionsAccessor,
    StorageOptionsProvider,
};
use tokio::sync::Mutex;
use uuid::Uuid;

use crate::base::{Error, Result, bail, error};

type Options = HashMap<String, String>;

/// Covers the store's own retries of a signed request, and clocks that differ.
const LEAD_MILLIS: u64 = 300_000;

/// The bounds of the pause before a supplier that has failed is asked again.
const LEAST_PAUSE_MILLIS: u64 = 200;
const MOST_PAUSE_MILLIS: u64 = 10_000;

const PATIENCE: Duration = Duration::from_secs(60);

/// Gives storage options, and is asked again before their `expires_at_millis`.
#[async_trait]
pub trait CredentialsSupplier: Send + Sync {
    /// Options under Lance's keys. They replace the table's options of the same names.
    async fn get(&self) -> Result<HashMap<String, String>>;
}

/// Asks a supplier when a request to the store finds its last answer due, and never in between.
///
/// Lance would ask before every request in an answer's last minute, and fail with the first failure.
/// So it is told that the options expire when they are due here, and it keeps them until then.
pub(super) struct Renewal {
    supplier: Arc<dyn CredentialsSupplier>,
    id: Uuid,
    state: Mutex<RenewalState>,
}

/// Times are in milliseconds since the epoch.
#[derive(Default)]
struct RenewalState {
    options: Options,
    expires: u64,
    due: u64,
    /// Why the last attempt brought nothing.
    failure: Option<Error>,
}

impl Renewal {
    pub(super) fn new(supplier: Arc<dyn CredentialsSupplier>) -> Self {
        Self {
            supplier,
            id: Uuid::new_v4(),
            state: Mutex::default(),
        }
    }

    /// What Lance needs to sign each request with the `fixed` options and the supplier's latest.
    pub(super) async fn accessor(
        self: &Arc<Self>,
        fixed: &Options,
    ) -> Result<StorageOptionsAccessor> {
        let provider = RenewedOptions {
            fixed: normalized(fixed.clone()),
            renewal: Arc::clone(self),
        };
        Ok(StorageOptionsAccessor::with_initial_and_provider(
            provider.current().await?,
            Arc::new(provider),
        ))
    }

    /// Options that have not expired, and when they are due.
    async fn current(&self) -> Result<(Options, u64)> {
        let mut state = self.state.lock().await;
        if now() >= state.due {
            let answer = tokio::time::timeout(PATIENCE, self.supplier.get()).await;
            let answer = answer.unwrap_or_else(|_| {
                bail!(
                    Storage,
                    "the credentials supplier has not answered in {PATIENCE:?}"
                )
            });
            state.update(answer, now());
        }
        match &state.failure {
            Some(failure) if now() >= state.expires => Err(failure.clone()),
            _ => Ok((state.options.clone(), state.due)),
        }
    }
}

impl RenewalState {
    fn update(&mut self, answer: Result<Options>, now: u64) {
        match answer.and_then(|options| Self::of(normalized(options), now)) {
            Ok(renewed) => *self = renewed,
            Err(failure) => {
                let left = self.expires.saturating_sub(now);
                let pause = (left / 2).clamp(LEAST_PAUSE_MILLIS, MOST_PAUSE_MILLIS);
                self.due = now + pause;
                if left > 0 {
                    log::warn!("{failure}; the last credentials serve for another {left} ms");
                    self.due = self.due.min(self.expires);
                }
                self.failure = Some(failure);
            }
        }
    }

    fn of(options: Options, now: u64) -> Result<Self> {
        let expires = millis(&options, EXPIRES_AT_MILLIS_KEY)?.unwrap_or(u64::MAX);
        if expires <= now {
            bail!(
                Storage,
                "the supplied credentials have expired: their {EXPIRES_AT_MILLIS_KEY} is {expires}, and the time is {now}"
            );
        }
        let lead = millis(&options, REFRESH_OFFSET_MILLIS_KEY)?.unwrap_or(LEAD_MILLIS);
        Ok(Self {
            due: expires - lead.min((expires - now) / 2),
            options,
            expires,
            failure: None,
        })
    }
}

fn now() -> u64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH);
    elapsed.unwrap_or_default().as_millis() as u64
}

fn millis(options: &Options, key: &str) -> Result<Option<u64>> {
    let parsed = options.get(key).map(|text| {
        text.parse().map_err(|_| {
            error!(
                InvalidInput,
                "the supplied {key} must be a whole number of milliseconds, but is '{text}'"
            )
        })
    });
    parsed.transpose()
}

/// Lance takes more spellings of a fixed credential than of one that it renews.
fn normalized(options: Options) -> Options {
    let renamed = |(key, value): (String, String)| match key.to_ascii_lowercase().as_str() {
        "google_bearer_token" => ("google_storage_token".to_string(), value),
        lower => (lower.to_string(), value),
    };
    options.into_iter().map(renamed).collect()
}

struct RenewedOptions {
    fixed: Options,
    renewal: Arc<Renewal>,
}

impl RenewedOptions {
    async fn current(&self) -> Result<Options> {
        let (supplied, due) = self.renewal.current().await?;
        let mut options = self.fixed.clone();
        options.extend(supplied);
        options.insert(EXPIRES_AT_MILLIS_KEY.into(), due.to_string());
        options.insert(REFRESH_OFFSET_MILLIS_KEY.into(), "0".into());
        Ok(options)
    }
}

impl fmt::Debug for RenewedOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.provider_id())
    }
}

#[async_trait]
impl StorageOptionsProvider for RenewedOptions {
    async fn fetch_storage_options(&self) -> lance::Result<Option<Options>> {
        let options = self.current().await.map(Some);
        options.map_err(|failure| lance::Error::external(Box::new(failure)))
    }

    fn provider_id(&self) -> String {
        format!("credentials {}", self.renewal.id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::ErrorKind;

    const HOUR: u64 = 3_600_000;

    fn expiring(at: u64) -> Options {
        Options::from([("EXPIRES_AT_MILLIS".into(), at.to_string())])
    }

    fn after(answer: Options, now: u64) -> RenewalState {
        let mut state = RenewalState::default();
        state.update(Ok(answer), now);
        state
    }

    #[test]
    fn options_are_due_five_minutes_early_or_halfway() {
        assert_eq!(after(expiring(HOUR), 0).due, HOUR - 300_000);
        assert_eq!(after(expiring(HOUR), HOUR - 1000).due, HOUR - 500);
        assert!(after(Options::new(), HOUR).due > u64::MAX / 2);
        let mut own_lead = expiring(HOUR);
        own_lead.insert("refresh_offset_millis".into(), "7".into());
        assert_eq!(after(own_lead, 0).due, HOUR - 7);
    }

    #[test]
    fn a_failure_keeps_the_options_no_longer_than_they_last() {
        let mut state = after(expiring(HOUR), 0);
        for (now, due) in [
            (HOUR - 300_000, HOUR - 290_000),
            (HOUR - 10, HOUR),
            (HOUR, HOUR + 200),
        ] {
            state.update(Err(error!(Storage, "down")), now);
            assert_eq!((state.due, state.expires), (due, HOUR));
        }
        state.update(Ok(expiring(2 * HOUR)), HOUR);
        assert!(state.failure.is_none());
    }

    #[test]
    fn an_expired_answer_is_a_failure() {
        let failure = after(expiring(HOUR), HOUR).failure.unwrap();
        assert_eq!(failure.kind(), ErrorKind::Storage);
    }
}
