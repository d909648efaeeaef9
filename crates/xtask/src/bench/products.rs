//! Measures whole kernels that multiply matrices with each family of matrix instructions, beside scalar C.
//!
//! No kernel looks at the third axis of its grid, so that repeats the work. What a run with more rounds takes beyond one
//! with a single round is free of start-up, and of making the buffers.

use anyhow::Result;

use super::Workshop;
use crate::measure::output;

const SIDE: u32 = 384;
const ROUNDS: u32 = 11;
const RUNS: u32 = 5;
const GCC: &str = "-O2 -fno-tree-vectorize -ffp-contract=off bench/products/scalar.c -o scalar";
const CUDA: &str = "-x cuda --cuda-path=cuda --cuda-device-only -std=c++17 -w -O3 -S --cuda-gpu-arch=";
const HIP: &str = "-x hip --offload-device-only --no-gpu-bundle-output -nogpuinc -nogpulib -include bench/amd.h -O3 \
                   --offload-arch=";

struct Product {
    kernel: &'static str,
    /// Under `bench/`.
    file: &'static str,
    gpu: &'static str,
    /// Of A and B.
    element: &'static str,
    /// The columns and the rows of C that a block works out, and its threads.
    tile: [u32; 2],
    block: &'static str,
    /// How many elements the kernel counts as one, in the length of a row of A.
    packing: u32,
}

const fn product(
    kernel: &'static str,
    file: &'static str,
    gpu: &'static str,
    tile: [u32; 2],
    block: &'static str,
) -> Product {
    Product { kernel, file, gpu, element: "f16", tile, block, packing: 2 }
}

const NVIDIA: &str = "products/nvidia.cu";
const AMD: &str = "products/amd.cu";
const PRODUCTS: [Product; 10] = [
    Product { packing: 1, ..product("wmma_gemm", "kernels/wmma_gemm.cu", "sm_80", [16, SIDE], "32,24") },
    Product { packing: 1, ..product("mma_pipeline", "kernels/mma_pipeline.cu", "sm_80", [16, 16], "32") },
    product("mma_f16", NVIDIA, "sm_80", [64, 64], "128"),
    Product { element: "bf16", ..product("mma_bf16", NVIDIA, "sm_80", [64, 64], "128") },
    Product { element: "f32", packing: 1, ..product("mma_tf32", NVIDIA, "sm_80", [64, 64], "128") },
    Product { element: "i8", packing: 4, ..product("mma_s8", NVIDIA, "sm_80", [64, 64], "128") },
    product("wgmma_f16", NVIDIA, "sm_90a", [64, 64], "128"),
    product("tcgen05_f16", NVIDIA, "sm_100a", [64, 128], "128"),
    product("mfma_f16", AMD, "gfx942", [32, 32], "64"),
    product("wmma_f16", AMD, "gfx1100", [32, 16], "32"),
];

pub fn run(workshop: &Workshop) -> Result<()> {
    let folder = workshop.folder;
    #[cfg(unix)]
    std::os::unix::fs::symlink(crate::root().join("bench"), folder.join("bench"))?;
    output(folder, "gcc", GCC)?;
    let of_c: f64 = output(folder, folder.join("scalar"), "")?.trim().parse()?;
    println!("{:18} {:>12} {:>12} {:>12}", "products", "GPU", "GFLOP/s", "times C's");
    let report =
        |name, gpu, seconds: f64| println!("{name:18} {gpu:>12} {:12.1} {:12.1}", 2e-9 / seconds, of_c / seconds);
    report("scalar C", "", of_c);
    for product in &PRODUCTS {
        report(product.kernel, product.gpu, product.seconds(workshop)?);
    }
    Ok(())
}

impl Product {
    /// For one multiplication and one addition, on one core.
    fn seconds(&self, workshop: &Workshop) -> Result<f64> {
        let Product { kernel, file, gpu, element, tile, block, packing } = *self;
        let (options, code) = if gpu.starts_with("gfx") { (HIP, "k.hsaco") } else { (CUDA, "k.ptx") };
        output(workshop.folder, "clang-22", &format!("{options}{gpu} bench/{file} -o {code}"))?;
        let [across, down] = tile.map(|length| SIDE / length);
        let factor = format!("random:{element}:{SIDE}x{SIDE}");
        let arguments = format!("{factor} {factor} zeros:u32:{SIDE}x{SIDE} i32:{SIDE} i32:{}", SIDE / packing);
        let time = |rounds: u32| {
            let launch = format!("--kernel {kernel} -j 1 --grid {across},{down},{rounds} --block {block}");
            workshop.ours(&format!("run {code} {launch} {arguments}"), RUNS).map(|cost| cost.seconds)
        };
        Ok((time(ROUNDS)? - time(1)?) / f64::from(ROUNDS - 1) / f64::from(SIDE).powi(3))
    }
}
