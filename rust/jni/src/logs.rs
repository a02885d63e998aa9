//! Log records, queued until Java fetches them.

use std::sync::Mutex;

use log::{Level, LevelFilter, Log, Metadata, Record};
use serde_json::{Value, json};

use crate::Misuse;
use crate::registry::lock;
use crate::secrets::mask_all;

/// Records beyond this many are dropped, so that logging never blocks or fills memory.
const MOST_RECORDS: usize = 10_000;

static RECORDS: Mutex<Vec<Value>> = Mutex::new(Vec::new());

struct Queue;

impl Log for Queue {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        // What the libraries below call a warning or news is routine to a user of this one.
        let ours = record.target().starts_with("lance_merge");
        let level = if ours || record.level() == Level::Error {
            record.level()
        } else {
            record.level().max(Level::Debug)
        };
        if level <= log::max_level() {
            // The engine's own records never quote a store's error.
            let message = record.args().to_string();
            let message = if ours { message } else { mask_all(message) };
            let mut records = lock(&RECORDS);
            if records.len() < MOST_RECORDS {
                records.push(json!({ "level": level as usize, "target": record.target(), "message": message }));
            }
        }
    }

    fn flush(&self) {}
}

pub(crate) fn set_level(level: i32) -> Result<(), Misuse> {
    let level = LevelFilter::iter()
        .nth(level.try_into()?)
        .ok_or("no such log level")?;
    // It fails only when this logger is installed already.
    _ = log::set_logger(&Queue);
    log::set_max_level(level);
    Ok(())
}

pub(crate) fn drain() -> Option<Value> {
    let records = std::mem::take(&mut *lock(&RECORDS));
    (!records.is_empty()).then(|| records.into())
}
