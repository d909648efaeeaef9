//! Which targets have what, by the table and by ptxas.

use std::process::Command;

use warpsmith_intrinsics::{Kind, Operand, Param, Row, Values, all, find, inline_ptx_version, select};
use warpsmith_ir::{Type, Types};
use warpsmith_ptx::{Arch, Version};

fn ty(param: &Param) -> Type {
    match param.kind {
        Kind::Is(ty) => ty,
        Kind::Pointer(space) => Types::new(&warpsmith_intrinsics::NVPTX).pointer(space),
        Kind::AnyPointer | Kind::Any => panic!("an instruction has definite types"),
    }
}

fn instructions() -> impl Iterator<Item = &'static Row> {
    all().filter(|found| found.is_canonical()).flat_map(|found| found.rows()).filter(|row| row.is_instruction())
}

/// The lowest version and the template, or the diagnostic. `constants` go to the last arguments.
fn selected(name: &str, constants: &[u64], arch: &str, version: Option<&str>) -> String {
    let name = format!("llvm.nvvm.{name}");
    let row = &find(&name).unwrap().rows()[0];
    let mut operands: Vec<Operand> =
        row.params().iter().map(|param| Operand { ty: ty(param), constant: None }).collect();
    for (operand, &constant) in operands.iter_mut().rev().zip(constants.iter().rev()) {
        operand.constant = Some(constant);
    }
    let results: Vec<Type> = row.results().iter().map(ty).collect();
    match select(&name, &operands, &results, arch.parse().unwrap(), version.map(|version| version.parse().unwrap())) {
        Ok(selection) => format!("{}: {}", selection.version, selection.template),
        Err(error) => format!("{error}; {}", error.help().join("; ")).replace("llvm.nvvm.", ""),
    }
}

#[test]
fn the_version_is_the_lowest_that_serves_on_the_architecture() {
    assert_eq!(selected("ff2bf16x2.rz.relu", &[], "sm_80", None), "7.0: cvt.rz.relu.bf16x2.f32 $0, $1, $2;");
    assert!(selected("ff2bf16x2.rz.relu", &[], "sm_90", Some("8.5")).starts_with("7.8:"));
    assert!(selected("ff.to.e4m3x2.rn", &[], "sm_89", None).starts_with("8.1:"));
    assert!(selected("ff.to.e4m3x2.rn", &[], "sm_90", None).starts_with("7.8:"));
}

#[test]
fn too_old_a_target_is_told_the_lowest_that_serves() {
    assert_eq!(
        selected("f2bf16.rn", &[], "sm_75", None),
        "`f2bf16.rn` needs sm_80 or later, but the target is sm_75; `--arch sm_80` serves, with PTX 7.0 or later"
    );
    assert!(selected("f2bf16.rn.satfinite", &[], "sm_80", Some("8.0")).contains("needs PTX 8.1 or later on sm_80"));
    assert!(selected("wgmma.fence.sync.aligned", &[], "sm_100a", None).contains("needs sm_90a, but"));
}

#[test]
fn a_family_takes_in_its_later_members_and_no_others() {
    let has = |arch| selected("tcgen05.wait.ld", &[], arch, None).ends_with("tcgen05.wait::ld.sync.aligned;");
    assert!(["sm_100a", "sm_100f", "sm_101a", "sm_103f", "sm_110a"].into_iter().all(has));
    assert!(!["sm_90a", "sm_100", "sm_103", "sm_120a"].into_iter().any(has));
}

#[test]
fn what_ptx_dropped_points_to_its_successor() {
    assert!(selected("shfl.up.i32", &[], "sm_61", None).starts_with("5.0: shfl.up.b32"));
    assert!(selected("shfl.up.i32", &[], "sm_70", Some("6.3")).starts_with("6.0: shfl.up.b32"));
    for (arch, version) in [("sm_70", None), ("sm_70", Some("6.4")), ("sm_80", None)] {
        assert!(selected("shfl.up.i32", &[], arch, version).contains("use `shfl.sync.up.i32`"));
        assert!(selected("vote.any", &[], arch, version).contains("use `vote.any.sync`"));
    }
}

#[test]
fn wmma_is_spelt_for_the_version() {
    let name = "wmma.m16n16k16.load.c.row.f16";
    assert!(selected(name, &[], "sm_70", Some("6.0")).starts_with("6.0: wmma.load.c.sync.row"));
    assert!(selected(name, &[], "sm_70", None).starts_with("6.3: wmma.load.c.sync.aligned.row"));
}

#[test]
fn a_flag_chooses_modifiers_operands_and_targets() {
    let copy = |flags, arch| selected("cp.async.bulk.tensor.g2s.tile.1d", flags, arch, None);
    assert!(copy(&[0, 0, 0], "sm_90").ends_with("::bytes [${0:a}], [$2, {$3}], [${1:a}];"));
    assert!(copy(&[0, 1, 0], "sm_90").ends_with("::bytes.L2::cache_hint [${0:a}], [$2, {$3}], [${1:a}], ${5:i};"));
    assert!(copy(&[0, 0, 2], "sm_90").contains("needs one of sm_100f, sm_100a"));
}

#[test]
fn a_constant_that_ptxas_would_refuse_is_refused() {
    assert!(selected("barrier.cta.sync.aligned.all", &[16], "sm_80", None).contains("from 0 to 15, not 16"));
}

#[test]
fn a_mask_is_unsigned() {
    assert_eq!(selected("pm.event.mask", &[0x8001], "sm_80", None), "7.0: pmevent.mask 32769;");
}

#[test]
fn inline_ptx_raises_the_version() {
    let version = |text, arch: &str| inline_ptx_version(text, arch.parse().unwrap()).map(|version| version.to_string());
    for (text, arch, wanted) in [
        ("add.s32 $0, $1, 1;", "sm_80", None),
        ("@$2 ld.global.L1::evict_last.v2.b32 { $0, $1 }, [ $3 + 0 ];", "sm_80", Some("7.4")),
        ("{\nWAIT:mbarrier.try_wait.parity.acquire.cta.shared::cta.b64 P1, [$0], $1;}", "sm_90", Some("8.0")),
        ("cvt.rn.satfinite.e4m3x2.f32 $0, $1, $2;", "sm_89", Some("8.1")),
        ("cvt.rn.satfinite.e4m3x2.f32 $0, $1, $2;", "sm_90", None),
        ("mov.u32 $0, %aggr_smem_size;", "sm_90", Some("8.1")),
        ("// szext.wrap.s32\n/* bmsk.wrap.b32 */ mov.b32 elect, 1; /", "sm_80", None),
    ] {
        assert_eq!(version(text, arch).as_deref(), wanted, "{text}");
    }
}

/// What the opcode alone cannot tell: an operand decides, or the absence of a modifier.
fn depends_on_more_than_modifiers(row: &Row) -> bool {
    ["tex.", "tld4", "sust.p", "tensormap.replace.elemtype"].iter().any(|name| row.name().starts_with(name))
        || row.name().ends_with("block_scale")
}

#[test]
fn an_instruction_needs_the_same_version_inline() {
    for row in instructions().filter(|row| !depends_on_more_than_modifiers(row)) {
        let template = row.template();
        for (arch, wanted) in Arch::all().filter_map(|arch| Some((arch, row.gate().lowest_version(arch)?))) {
            let found = inline_ptx_version(&template, arch).unwrap_or(arch.first_version());
            assert_eq!(found, wanted, "{template} on {arch}");
        }
    }
}

fn registers(ty: Type, number: usize) -> String {
    match ty.total_bits() {
        _ if ty == Type::I128 => "%b64_0, %b64_1".to_owned(),
        32 => format!("%b32_{number}"),
        64 if ty.bits() == 16 => "%b32_0, %b32_1".to_owned(),
        _ if ty.is_vector() => {
            (0..ty.lanes() as usize).map(|n| registers(ty.scalar(), n)).collect::<Vec<_>>().join(", ")
        }
        1 => format!("%p{number}"),
        bits => format!("%b{}_{number}", bits.max(16)),
    }
}

/// A row's PTX, with the highest constant that it allows wherever one may stand, or only where one must.
fn statement(row: &Row, prefer_constants: bool) -> String {
    let mut text = row.template();
    for (number, param) in row.results().iter().chain(row.params()).enumerate().collect::<Vec<_>>().into_iter().rev() {
        let register = registers(ty(param), number);
        let literal = match param.values {
            Values::Always(set) => set.high.to_string(),
            Values::IfConstant(set) if prefer_constants => set.high.to_string(),
            Values::Any if prefer_constants => "-1".to_owned(),
            _ => register.clone(),
        };
        text = text.replace(&format!("${{{number}:i}}"), &literal).replace(&format!("${{{number}:a}}"), &register);
        text = text.replace(&format!("${number}"), &register);
    }
    text
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_takes_every_row_at_its_lowest_version_on_every_architecture() {
    let newest_known_to_ptxas = Version::new(8, 8);
    let folder = tempfile::tempdir().unwrap();
    let rows: Vec<(&Row, String)> =
        instructions().map(|row| (row, format!("{}\n{}\n", statement(row, false), statement(row, true)))).collect();
    for arch in Arch::all() {
        for version in Version::all().filter(|version| *version <= newest_known_to_ptxas) {
            let new = rows.iter().filter(|(row, _)| row.gate().lowest_version(arch) == Some(version));
            let body: String = new.map(|(_, text)| &**text).collect();
            if body.is_empty() {
                continue;
            }
            let declarations = ".reg .pred %p<40>; .reg .b16 %b16_<40>; .reg .b32 %b32_<128>; .reg .b64 %b64_<40>;";
            let ptx =
                format!(".version {version}\n.target {arch}\n.address_size 64\n.entry k() {{ {declarations}\n{body}}}");
            std::fs::write(folder.path().join("k.ptx"), ptx).unwrap();
            // For a virtual architecture ptxas only checks, which is quick.
            let target = arch.to_string().replace("sm_", "compute_");
            let done =
                Command::new("ptxas").args(["-w", "-arch", &target, "k.ptx"]).current_dir(&folder).output().unwrap();
            assert!(done.status.success(), "{arch}, PTX {version}: {}", String::from_utf8_lossy(&done.stderr));
        }
    }
}
