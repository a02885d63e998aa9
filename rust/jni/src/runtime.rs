//! The threads of the library. None is attached to the JVM, so none holds up its exit.

use std::any::Any;
use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

use crate::Misuse;

/// Room to evaluate the deepest expression that is allowed. Only pages in use take memory.
const STACK_BYTES: usize = 32 << 20;

static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    cpu_pool::use_all_cores();
    // A panic reaches the caller as an exception, so it need not go to standard error as well.
    std::panic::set_hook(Box::new(|panic| log::debug!("{panic}")));
    // A second thread keeps timers and cancels going while one computes.
    let threads = lance_merge::bridge::cores().max(2);
    Builder::new_multi_thread()
        .worker_threads(threads)
        // File I/O. The engine's decoders take up to two for each core.
        .max_blocking_threads(4 * threads)
        .thread_name("lance-merge")
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()
});

pub(crate) fn runtime() -> Result<&'static Runtime, Misuse> {
    RUNTIME
        .as_ref()
        .map_err(|cause| format!("cannot start the engine's threads: {cause}").into())
}

pub(crate) fn describe_panic(panic: &(dyn Any + Send)) -> String {
    let text = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or_else(|| panic.downcast_ref::<&str>().copied());
    format!(
        "the native library panicked: {}",
        text.unwrap_or("no message")
    )
}

/// Lance encodes on a pool that leaves two cores free, which on a small machine is most of them, and
/// only an environment variable changes that. This module, and the wrapping of `getenv` in `build.rs`,
/// can go when Lance offers a way to size the pool from code.
#[cfg(target_os = "linux")]
mod cpu_pool {
    use std::ffi::{CStr, c_char};

    unsafe extern "C" {
        fn __real_getenv(name: *const c_char) -> *const c_char;
    }

    /// Setting a variable would race with the JVM's threads. So the linker sends this library's own
    /// reads of the environment here, where the variable gets another default.
    #[unsafe(no_mangle)]
    unsafe extern "C" fn __wrap_getenv(name: *const c_char) -> *const c_char {
        // SAFETY: as for `getenv`, the caller passes a C string.
        let (value, name) = unsafe { (__real_getenv(name), CStr::from_ptr(name)) };
        if value.is_null() && name == c"LANCE_IO_CORE_RESERVATION" {
            c"0".as_ptr()
        } else {
            value
        }
    }

    pub(super) fn use_all_cores() {}
}

#[cfg(not(target_os = "linux"))]
mod cpu_pool {
    pub(super) fn use_all_cores() {
        if std::env::var_os("LANCE_IO_CORE_RESERVATION").is_none() {
            // SAFETY: Windows and macOS lock the environment in `getenv` and `setenv`.
            unsafe { std::env::set_var("LANCE_IO_CORE_RESERVATION", "0") };
        }
    }
}
