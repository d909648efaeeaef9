//! Describes an instruction to the sanitizer, which knows no PTX.

use warpsmith_device::Origin;
use warpsmith_sanitizer::{Role, Scope, Site, Update, Usage};

pub fn describe(origin: Origin, opcode: &str, usage: Usage) -> Site {
    let has = |words: &[&str]| opcode.split('.').any(|word| words.contains(&word));
    let name = opcode.split('.').next().unwrap_or(opcode);
    let role = match name {
        "st" | "red" if has(&["mbarrier::complete_tx::bytes"]) => Role::AsyncStore,
        "clusterlaunchcontrol" => Role::BulkCopy,
        "atom" => Role::Atomic,
        "red" | "sured" => Role::Reduction,
        "tex" | "tld4" => Role::Fetch,
        "cp" if has(&["arrive"]) => Role::ArriveAfterCopies,
        "cp" if has(&["bulk"]) => Role::BulkCopy,
        "cp" => Role::Copy,
        "mbarrier" if has(&["init"]) => Role::MbarrierInit,
        "mbarrier" => Role::Mbarrier,
        "wgmma" => Role::WarpgroupProduct,
        "tcgen05" if has(&["ld", "wait::ld"]) => Role::TensorLoad,
        "tcgen05" if has(&["st", "wait::st"]) => Role::TensorStore,
        "tcgen05" if has(&["mma", "cp", "shift"]) => Role::Pipelined,
        "tcgen05" if has(&["commit"]) => Role::ArriveAfterPipeline,
        "tcgen05" => Role::Matrix,
        "mma" | "wmma" | "ldmatrix" | "stmatrix" | "movmatrix" => Role::Matrix,
        "bar" | "barrier" if !has(&["warp", "cluster"]) && has(&["bar", "aligned"]) => Role::AlignedBarrier,
        _ => Role::Ordinary,
    };
    let is_fence = matches!(name, "fence" | "membar");
    let is_strong = match name {
        "ld" | "st" | "suld" => has(&["volatile", "relaxed", "acquire", "release", "cv"]),
        _ => is_fence || matches!(name, "atom" | "red" | "sured"),
    };
    let scope = is_strong.then_some(match () {
        () if has(&["cta"]) => Scope::Block,
        () if has(&["cluster"]) => Scope::Cluster,
        () => Scope::Device,
    });
    let releases = match is_fence {
        true => !has(&["proxy", "acquire", "mbarrier_init"]),
        false => is_strong && has(&["release", "acq_rel"]),
    };
    let update = match () {
        () if has(&["cas"]) => Update::CompareAndSwap,
        () if has(&["exch"]) => Update::Exchange,
        () if has(&["min", "max", "and", "or"]) => Update::Idempotent,
        () => Update::Other,
    };
    Site {
        origin,
        opcode: opcode.into(),
        role,
        scope,
        update,
        is_load: name.starts_with("ld") || matches!(name, "suld" | "tex" | "tld4"),
        is_volatile: has(&["volatile"]),
        releases,
        is_proxy_fence: has(&["cp_fenceproxy"]) || is_fence && has(&["proxy"]) && !has(&["alias"]),
        usage,
        ..Site::default()
    }
}
