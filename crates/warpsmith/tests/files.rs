//! What every command promises of its files and streams: none that was read is lost, and no lost output is a success.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_warpsmith");

fn project() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    for name in ["../../../examples/copy.ll", "run/printf.ptx", "mlir/program.mlir"] {
        fs::copy(tests.join(name), folder.path().join(Path::new(name).file_name().unwrap())).unwrap();
    }
    let sine = "declare float @__nv_sinf(float)\n\
                define float @f(float %x) {\n%y = call float @__nv_sinf(float %x)\nret float %y\n}\n";
    let files = [
        ("main.s", ".amdgcn_target \"amdgcn-amd-amdhsa--gfx900\"\n.include \"body.s\"\n.incbin \"data\"\n"),
        ("body.s", "f: s_endpgm\n"),
        ("data", "1234"),
        ("sine.ll", sine),
        ("library.ll", "define float @__nv_sinf(float %x) {\nret float %x\n}\n"),
        ("main.cu", "#include \"my #1.h\"\n__global__ void k(int *out) { *out = VALUE; }\n"),
        ("my #1.h", "#define VALUE 1\n"),
    ];
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

/// The exit status, standard output and standard error of a script in which `$W` is the program.
fn shell(folder: &TempDir, script: &str) -> (i32, String, String) {
    let output = Command::new("sh").args(["-c", script]).env("W", PROGRAM).current_dir(folder).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

/// After `setup`, `command` is refused and `file` is as it was.
fn keeps(file: &str, setup: &str, command: &str) {
    let folder = project();
    assert_eq!(shell(&folder, setup), (0, String::new(), String::new()), "{setup}");
    let before = fs::read(folder.path().join(file)).unwrap();
    let (status, _, error) = shell(&folder, command);
    assert!(status == 1 && error.contains("would overwrite the input"), "{command}: {error}");
    assert!(fs::read(folder.path().join(file)).unwrap() == before, "{command}");
}

#[test]
fn no_command_writes_over_a_file_that_it_read() {
    keeps("copy.ll", "ln -s copy.ll soft", "$W compile copy.ll -o soft");
    keeps("copy.ll", "ln copy.ll hard", "$W compile hard -o copy.ll");
    keeps("copy.ll", "", "$W compile - -o copy.ll < copy.ll");
    keeps("copy.ll", "", "$W compile copy.ll >> copy.ll");
    keeps("copy.ll", "", "$W compile copy.ll -o /dev/fd/3 3<> copy.ll");
    keeps("copy.ll", "", "$W embed copy.ll -o copy.ll");
    keeps("library.ll", "ln -s library.ll copy.ptx", "$W compile -j1 copy.ll library.ll --out-dir .");
    keeps("library.ll", "", "$W compile sine.ll --link library.ll -o library.ll");
    keeps(
        "libdevice/libdevice.10.bc",
        "mkdir libdevice; cp library.ll libdevice/libdevice.10.bc",
        "CUDA_PATH=. $W compile sine.ll -o libdevice/libdevice.10.bc",
    );
    keeps("program.mlir", "", "$W opt program.mlir -o program.mlir");
    for file in ["main.s", "body.s", "data"] {
        keeps(file, "", &format!("$W as main.s -o {file}"));
    }
    keeps("main.o", "$W as main.s -o main.o", "$W dis main.o -o main.o");
    let launch = "copy.ll --block 32 --save . zeros:u32:64";
    keeps("arg1.npy", "$W compile copy.ll -o arg1.npy", &format!("$W check {launch} zeros:u32:64 --against arg1.npy"));
    keeps("arg1.npy", &format!("$W run {launch} zeros:u32:64"), &format!("$W run {launch} row-major:arg1.npy"));
}

#[test]
#[ignore = "needs clang"]
fn a_header_is_an_input_too() {
    keeps("my #1.h", "", "$W compile main.cu -o 'my #1.h'");
    keeps("my #1.h", "", "$W embed -x cuda - -o 'my #1.h' < main.cu");
}

#[test]
fn descriptors_are_written_in_place() {
    let folder = project();
    let wanted = format!("before\n{}after\n", shell(&folder, "$W compile copy.ll").1);
    for (path, number) in [("/dev/stdout", 1), ("/dev/stderr", 2), ("/dev/fd/5", 5), ("/proc/self/fd/7", 7)] {
        let script =
            format!("{{ echo before >&{number}; $W compile copy.ll -o {path}; echo after >&{number}; }} {number}> log");
        assert_eq!(shell(&folder, &format!("{script}; cat log")).1, wanted, "{path}");
    }
    let (_, kept, _) = shell(&folder, "ln -s new.ptx link; $W compile copy.ll -o link; test -L link && cat new.ptx");
    assert!(kept.contains(".entry"));
}

#[test]
fn output_that_is_lost_is_a_failure() {
    let folder = project();
    let printing = [
        "compile copy.ll",
        "run printf.ptx null",
        "run printf.ptx null --json",
        "run program.mlir",
        "builtins",
        "info copy.ll",
    ];
    for words in printing {
        assert_eq!(shell(&folder, &format!("$W {words}")).0, 0, "{words}");
        for stream in ["> /dev/full", ">&-"] {
            let (status, _, error) = shell(&folder, &format!("$W {words} {stream}"));
            assert!(status == 1 && error.contains("cannot write to standard output"), "{words} {stream}: {error}");
        }
    }
    for words in ["--help", "--version", "compile missing.ll", "compile copy.ll --time-passes -o copy.ptx"] {
        assert_eq!(shell(&folder, &format!("$W {words} > /dev/full 2>&1")).0, 1, "{words}");
    }
    assert_eq!(shell(&folder, "$W compile missing.ll copy.ll --out-dir out 2> /dev/full").0, 1);
    assert_eq!(shell(&folder, "$W as - --arch gfx900 -o empty.o <&-").0, 1);
}

#[test]
fn a_column_major_array_needs_its_order_named() {
    let folder = project();
    let write = |name: &str, is_fortran: &str, shape: &str, elements: [u32; 6]| {
        let fields = format!("{{'descr': '<u4', 'fortran_order': {is_fortran}, 'shape': ({shape}), }}");
        let header = [&b"\x93NUMPY\x01\x00\x76\x00"[..], format!("{fields:117}\n").as_bytes()].concat();
        fs::write(folder.path().join(name), [header, elements.map(u32::to_le_bytes).concat()].concat()).unwrap();
    };
    write("c.npy", "False", "2, 3", [0, 1, 2, 3, 4, 5]);
    write("f.npy", "True", "2, 3", [0, 3, 1, 4, 2, 5]);
    write("line.npy", "True", "6, 1", [0, 1, 2, 3, 4, 5]);
    let copy = "define ptx_kernel void @k(ptr %from, ptr %to) {\n%all = load [6 x i32], ptr %from\n\
                store [6 x i32] %all, ptr %to\nret void\n}\n";
    fs::write(folder.path().join("six.ll"), copy).unwrap();
    let run = |words: &str| shell(&folder, &format!("$W run six.ll {words} zeros:u32:6"));
    let (status, _, error) = run("f.npy");
    assert!(status == 1 && error.contains("Fortran") && error.contains("row-major:f.npy"), "{error}");
    for word in ["c.npy", "line.npy", "row-major:c.npy", "row-major:f.npy"] {
        assert_eq!(run(word).1, "arg1: u32[6] = [0, 1, 2, 3, 4, 5]\n", "{word}");
    }
    for word in ["column-major:c.npy", "column-major:f.npy"] {
        assert_eq!(run(word).1, "arg1: u32[6] = [0, 3, 1, 4, 2, 5]\n", "{word}");
    }
    for (order, name) in [("row-major", "f.npy"), ("column-major", "c.npy")] {
        assert_eq!(run(&format!("--save out {order}:{name}")).0, 0);
        assert_eq!(shell(&folder, &format!("cmp {name} out/arg0.npy")).0, 0);
    }
}
