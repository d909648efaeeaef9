//! `warpsmith compile`, beyond the files that `cases` runs.

use std::fs;
use std::path::Path;
use std::process::Command;

use assert_cmd::cargo::cargo_bin_cmd;
use tempfile::TempDir;

struct Outcome {
    status: i32,
    out: String,
    error: String,
}

fn warpsmith(folder: &Path, words: &str) -> Outcome {
    let output = cargo_bin_cmd!("warpsmith").args(words.split_whitespace()).current_dir(folder).output().unwrap();
    let [out, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Outcome { status: output.status.code().unwrap(), out, error }
}

fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

fn example(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(name)).unwrap()
}

/// LLVM makes the exit of this loop depend on an unsigned wrap, which real GPUs were reported to get wrong.
#[test]
fn the_strided_copy_copies_every_element() {
    let by_block_size = "%size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()\n  %next = add nsw i32 %index, %size";
    for (bound, stride) in [64, 96].into_iter().flat_map(|bound| [(bound, None), (bound, Some(by_block_size))]) {
        let mut text = example("copy.ll").replace("%index, 64", &format!("%index, {bound}"));
        text = stride.map_or(text.clone(), |stride| text.replace("%next = add nsw i32 %index, 32", stride));
        let folder = folder_with(&[("k.ll", &text)]);
        for options in ["--arch sm_61 -O0", "--arch sm_61 -O3", "--arch sm_75 -O0", "--arch sm_75 -O3"] {
            assert_eq!(
                warpsmith(folder.path(), &format!("run k.ll {options} --block 32 iota:u32:128 zeros:u32:128 --save ."))
                    .status,
                0
            );
            let saved = fs::read(folder.path().join("arg1.npy")).unwrap();
            let wanted: Vec<u8> =
                (0..128u32).flat_map(|index| if index < bound { index } else { 0 }.to_le_bytes()).collect();
            assert!(saved.ends_with(&wanted), "{options}, bound {bound}, stride {stride:?}");
            let ptx = warpsmith(folder.path(), &format!("compile k.ll {options}")).out;
            assert!(!ptx.contains(", -32"), "the counter starts below zero in\n{ptx}");
        }
    }
}

#[test]
fn the_sum_example_adds_up() {
    let folder = folder_with(&[("sum.ll", &example("sum.ll"))]);
    assert_eq!(
        warpsmith(folder.path(), "run sum.ll --grid 8 --block 128 iota:u32:1024 zeros:u32:1").out,
        "arg1: u32[1] = [523776]\n"
    );
}

#[test]
fn the_mlir_example_prints_squares() {
    let folder = folder_with(&[("squares.mlir", &example("squares.mlir"))]);
    assert!(warpsmith(folder.path(), "run squares.mlir").out.contains("[0,  1,  4,  9,  16,  25,  36,  49]"));
}

#[test]
fn a_file_as_people_save_it_compiles_the_same() {
    let clean = example("copy.ll");
    let saved = format!("\u{feff}; größe\r\n{}\0", clean.replace('\n', "\r\n").replace("  ", "\t"));
    let folder = folder_with(&[("clean.ll", &clean), ("saved.TXT", &saved)]);
    let [clean, saved] = ["clean.ll", "saved.TXT"].map(|name| warpsmith(folder.path(), &format!("compile {name}")).out);
    assert!(clean.contains(".entry copy(") && clean == saved);
}

#[test]
fn no_file_is_lost_to_a_failure_or_a_slip() {
    let folder = folder_with(&[
        ("good.ll", &example("copy.ll")),
        ("bad.ll", "define"),
        ("empty.ll", "\n"),
        ("k.ptx", "earlier"),
    ]);
    let read = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!((warpsmith(folder.path(), "compile bad.ll -o k.ptx").status, read("k.ptx").as_str()), (1, "earlier"));
    assert!(warpsmith(folder.path(), "compile empty.ll -o k.ptx").error.contains("empty.ll is empty"));
    assert!(warpsmith(folder.path(), "compile good.ll -o ./good.ll").error.contains("would overwrite the input"));
    assert_eq!(warpsmith(folder.path(), "compile good.ll -o k.ptx").status, 0);
    assert!(read("k.ptx").contains(".entry copy(") && fs::read_dir(&folder).unwrap().count() == 4);

    let several = warpsmith(folder.path(), "compile bad.ll good.ll --out-dir out");
    assert!(
        several.status == 1 && several.error.contains("bad.ll:1") && several.error.contains("1 of 2"),
        "{}",
        several.error
    );
    assert_eq!(read("out/good.ptx"), read("k.ptx"));
}

#[test]
fn a_reader_that_has_gone_is_no_fault() {
    let folder = folder_with(&[("k.ll", &example("copy.ll"))]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = Command::new(env!("CARGO_BIN_EXE_warpsmith"));
    assert!(command.args(["compile", "k.ll"]).current_dir(&folder).stdout(writer).status().unwrap().success());
}

#[test]
#[cfg(target_os = "linux")]
fn a_closed_stream_is_not_left_for_a_file_to_take() {
    let script = r#""$0" compile /proc/self/fd/0 <&-"#;
    let output = Command::new("sh").args(["-c", script, env!("CARGO_BIN_EXE_warpsmith")]).output().unwrap();
    assert_eq!(String::from_utf8(output.stderr).unwrap().trim(), "error: /proc/self/fd/0 is empty");
}

#[test]
fn inputs_link_into_one_module() {
    let main = "define internal i32 @own() { ret i32 1 }\ndeclare i32 @other()\ndefine weak i32 @either() { ret i32 0 }
        define ptx_kernel void @k(ptr %p) { %a = call i32 @own()\n %b = call i32 @other()\n %c = call i32 @either()
        %d = add i32 %a, %b\n %e = add i32 %c, %d\n store i32 %e, ptr %p\n ret void }";
    let other = "define internal i32 @own() { ret i32 20 }\ndefine i32 @other() { %a = call i32 @own()\n ret i32 %a }
        define i32 @either() { ret i32 300 }\ndefine i32 @unused() { ret i32 0 }";
    let folder = folder_with(&[("main.ll", main), ("other.ll", other)]);
    let here = |words: &str| warpsmith(folder.path(), words);
    assert_eq!(here("compile main.ll other.ll -O0 -o both.ptx").status, 0);
    assert_eq!(here("run both.ptx zeros:u32:1").out, "arg0: u32[1] = [321]\n");
    assert_eq!(here("run main.ll --link other.ll zeros:u32:1").out, "arg0: u32[1] = [21]\n");
    assert!(!here("compile main.ll --link other.ll").out.contains("unused"));
    assert!(here("compile other.ll other.ll").error.contains("`other` is defined twice"));
}

#[test]
fn the_output_is_the_same_for_any_number_of_threads() {
    let kernel = example("copy.ll").replace("declare i32", "; ");
    let many: String = (0..1500).map(|number| kernel.replace("@copy", &format!("@copy{number}"))).collect();
    let folder = folder_with(&[("k.ll", &many)]);
    let [one, several] = [1, 4].map(|jobs| warpsmith(folder.path(), &format!("compile k.ll -j {jobs}")).out);
    assert!(one.contains("copy1499") && one == several);
}

#[test]
fn passes_can_be_watched_timed_and_left_out() {
    let folder = folder_with(&[("k.ll", &example("copy.ll"))]);
    let watched = warpsmith(folder.path(), "compile k.ll --print-after sroa --time-passes");
    assert!(
        watched.error.starts_with("; after sroa\ndefine ptx_kernel void @copy(")
            && watched.error.contains(" ms  simplify")
    );
    assert!(
        !watched.out.contains(".local")
            && warpsmith(folder.path(), "compile k.ll --disable-pass sroa").out.contains(".local")
    );
    assert_eq!(warpsmith(folder.path(), "compile k.ll --disable-pass nonsense").status, 2);
}

#[test]
fn input_past_a_limit_is_refused() {
    let deep = 100_000;
    let nested_type = format!("@g = external global {}i8{}", "[1 x ".repeat(deep), "]".repeat(deep));
    let nested_constant = format!("@g = global i64 {}1{}", "add (i64 1, i64 ".repeat(deep), ")".repeat(deep));
    let chained_names: String = (0..1000).map(|n| format!("%t{n} = type {{ %t{} }}\n", n + 1)).collect();
    for text in [nested_type, nested_constant, chained_names + "%t1000 = type { i8 }"] {
        let refusal = warpsmith(folder_with(&[("k.ll", &text)]).path(), "compile k.ll");
        assert!(refusal.status == 1 && refusal.error.contains("deeper than the limit of 256"), "{}", refusal.error);
    }
}
