//! Code objects inside offload bundles and host objects.

mod common;

use common::assemble;
use warpsmith_amdgpu::read::bundle::code_objects;

fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut bytes = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &(entries.len() as u64).to_le_bytes()].concat();
    let mut offset = 256;
    for (id, entry) in entries {
        bytes.extend([offset, entry.len(), id.len()].into_iter().flat_map(|number| (number as u64).to_le_bytes()));
        bytes.extend(id.bytes());
        offset += entry.len();
    }
    bytes.resize(256, 0);
    bytes.into_iter().chain(entries.iter().flat_map(|entry| entry.1.iter().copied())).collect()
}

fn compressed(version: u16, zstd: bool, bundle: &[u8]) -> Vec<u8> {
    let body = match zstd {
        true => ruzstd::encoding::compress_to_vec(bundle, ruzstd::encoding::CompressionLevel::Fastest),
        false => miniz_oxide::deflate::compress_to_vec_zlib(bundle, 6),
    };
    let width = if version == 3 { 8 } else { 4 };
    let [total, size] = [16 + 2 * width + body.len(), bundle.len()].map(|number| (number as u64).to_le_bytes());
    [b"CCOB", &version.to_le_bytes()[..], &[zstd.into(), 0], &total[..width], &size[..width], &[0; 8], &body].concat()
}

/// An x86-64 object with `fat_binary` in its `.hip_fatbin`.
fn host(fat_binary: &[u8]) -> Vec<u8> {
    let mut object = assemble("gfx900", ".section .hip_fatbin,\"a\"");
    object.sections[1].data = fat_binary.to_vec().into();
    let mut file = object.write();
    file[18..20].copy_from_slice(&62_u16.to_le_bytes());
    file
}

#[test]
fn every_container_gives_its_code_objects() {
    let [old, new] = ["gfx90a", "gfx1100"].map(|target| assemble(target, "s_endpgm").write());
    let plain = bundle(&[
        ("host-x86_64-unknown-linux-gnu-", b""),
        ("hipv4-amdgcn-amd-amdhsa--gfx90a", &old),
        ("hipv4-amdgcn-amd-amdhsa--gfx1100", &new),
    ]);
    for file in [plain.clone(), compressed(2, false, &plain), compressed(3, true, &plain)] {
        assert!(code_objects(&file).unwrap() == [&old[..], &new]);
        assert!(code_objects(&host(&[&file[..], &[0; 100], &file].concat())).unwrap() == [&old[..], &new, &old, &new]);
        (0..file.len()).for_each(|length| assert!(code_objects(&file[..length]).is_err()));
    }
    assert!(code_objects(&host(b"")).unwrap_err().message().contains("no offload bundle"));
}
