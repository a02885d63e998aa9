//! Link options of the native library.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed=sorted.ld");
    if var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // `runtime::cpu_pool` says why, and when this can go.
        println!("cargo::rustc-link-arg=-Wl,--wrap=getenv");
        // The JVM unloads a library with its class loader, while the engine's threads still run in it.
        // This can go when all can be ended first; those of Lance's pool cannot.
        println!("cargo::rustc-link-arg=-Wl,-z,nodelete");
    }

    // The rest shrinks the jar, and needs LLD. Rust links one target with it, and Zig links all.
    let linker = var("RUSTC_LINKER").ok();
    let is_rusts_lld =
        linker.is_none() && var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu");
    if is_rusts_lld {
        println!("cargo::rustc-link-arg=-Wl,--icf=all");
    }
    if is_rusts_lld || linker.is_some_and(|linker| linker.contains("zigcc")) {
        let folder = var("CARGO_MANIFEST_DIR").unwrap_or_default();
        println!("cargo::rustc-link-arg=-Wl,-T,{folder}/sorted.ld");
    }
}
