//! Names the library as NVIDIA's is named, so that what is linked against it runs with either.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        // It may have left an exit handler, so it stays loaded.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libcuda.so.1,-z,nodelete");
        // One entry point calls another, and `cuGetProcAddress` hands them out. Those have to be our own, even if an
        // earlier library in the process has the same names.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-Bsymbolic-functions");
        // For `warpsmithOpenBeside`. The older kind of path goes before `LD_LIBRARY_PATH`, where NVIDIA's may be.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-rpath,$ORIGIN,--disable-new-dtags");
    }
}
