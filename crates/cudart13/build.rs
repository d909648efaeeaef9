//! Names the library and versions its symbols as NVIDIA does, so that what is linked against either runs with both.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        // `--default-symver` gives every symbol the library's name as its version. LLD lacks that option.
        println!("cargo::rustc-link-arg-cdylib=-fuse-ld=bfd");
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libcudart.so.13,--default-symver");
    }
}
