//! The native methods of `io.lancemerge.internal.Native`. `docs/native-protocol.md` describes them.

#![recursion_limit = "256"]

mod calls;
mod cluster;
mod credentials;
mod export;
mod import;
mod logs;
mod message;
mod operations;
mod parameters;
mod parts;
mod registry;
mod runtime;
mod secrets;
mod sources;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use jni::errors::ThrowRuntimeExAndDefault;
use jni::objects::{JByteArray, JClass};
use jni::strings::JNIString;
use jni::sys::{jboolean, jint, jlong};
use jni::{Env, EnvUnowned, jni_str};

use crate::message::{JavaMessage, Message};

/// The system allocator keeps freed memory in an arena for each thread, which makes a JVM grow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A breach of the protocol. A call's own failure is an event instead.
type Misuse = Box<dyn std::error::Error>;

/// Runs the body of a native method. Misuse and panics become an `IllegalStateException`.
fn guarded<'local, T: Default>(
    mut env: EnvUnowned<'local>,
    body: impl FnOnce(&mut Env<'local>) -> Result<T, Misuse>,
) -> T {
    let outcome = env.with_env(|env| {
        let message = match catch_unwind(AssertUnwindSafe(|| body(env))) {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(misuse)) => misuse.to_string(),
            Err(panic) => runtime::describe_panic(panic.as_ref()),
        };
        if !env.exception_check() {
            // A throw that succeeds also returns an error.
            _ = env.throw_new(
                jni_str!("java/lang/IllegalStateException"),
                JNIString::new(message),
            );
        }
        Ok::<_, jni::errors::Error>(T::default())
    });
    outcome.resolve::<ThrowRuntimeExAndDefault>()
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_lancemerge_internal_Native_version<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
) -> JByteArray<'local> {
    guarded(env, |env| {
        Ok(env.byte_array_from_slice(env!("CARGO_PKG_VERSION").as_bytes())?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_lancemerge_internal_Native_start<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    request: JavaMessage<'local>,
) -> jlong {
    guarded(env, |env| calls::start(Message::from_java(env, &request)?))
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_lancemerge_internal_Native_poll<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    call: jlong,
    millis: jint,
) -> JavaMessage<'local> {
    guarded(env, |env| {
        let event = calls::poll(call, Duration::from_millis(millis.max(0) as u64))?;
        event.map_or_else(|| Ok(JavaMessage::default()), |event| event.into_java(env))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_lancemerge_internal_Native_reply<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    call: jlong,
    reply: JavaMessage<'local>,
) {
    guarded(env, |env| {
        calls::reply(call, Message::from_java(env, &reply)?)
    });
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_lancemerge_internal_Native_cancel<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    call: jlong,
) {
    guarded(env, |_| calls::cancel(call));
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_lancemerge_internal_Native_finish<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    call: jlong,
) -> jboolean {
    guarded(env, |_| calls::finish(call))
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_lancemerge_internal_Native_closeTable<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    table: jlong,
) {
    guarded(env, |_| operations::close_table(table));
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_lancemerge_internal_Native_setLogLevel<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    level: jint,
) {
    guarded(env, |_| logs::set_level(level));
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_lancemerge_internal_Native_drainLogs<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
) -> JByteArray<'local> {
    guarded(env, |env| match logs::drain() {
        Some(records) => Ok(env.byte_array_from_slice(&serde_json::to_vec(&records)?)?),
        None => Ok(JByteArray::default()),
    })
}
