//! Takes work off the start of every process: umbel runs at each launch and each tool call.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = std::env::var("TARGET").unwrap_or_default();
    if target.ends_with("-linux-gnu") {
        // With the unwinder linked in, `libgcc_s.so` need not be loaded.
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
        // At a fixed address, the loader has no 15,000 pointers to relocate.
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
