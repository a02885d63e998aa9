//! Link options of the native library.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // `runtime::cpu_pool` says why, and when this can go.
        println!("cargo::rustc-link-arg=-Wl,--wrap=getenv");
        // The JVM unloads a library with its class loader, while the engine's threads still run in it.
        // This can go when all can be ended first; those of Lance's pool cannot.
        println!("cargo::rustc-link-arg=-Wl,-z,nodelete");
    }
    // Rust links this target with LLD, which can fold identical functions and so shrink the jar.
    if std::env::var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu") {
        println!("cargo::rustc-link-arg=-Wl,--icf=all");
    }
}
