//! Packs the C libraries into the program, since `cargo install` installs nothing else. Internal to warpsmith: no stable API.
//!
//! Cargo builds every kind of file that a dependency lists, its `.so` and `.a` too, before it compiles the program. Stable
//! Cargo does not say where they are. But it tells rustc where each `.rlib` is, and they lie beside that.

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs};

use lzma_rust2::{XzOptions, XzWriter};
use proc_macro::{TokenStream, TokenTree};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The libraries share much of their code, so the compressor has to see further back than the size of one.
const DICTIONARY_BYTES: u32 = 16 << 20;
/// The quick presets take a quarter of the time, but leave a tenth more, for which the wheel has no room.
const XZ_PRESET: u32 = 6;

/// `bundle!("libNAME.so", ...)` is a `Bundle` of those files. Each `NAME` is a dependency of the crate that calls it.
#[proc_macro]
pub fn bundle(input: TokenStream) -> TokenStream {
    let literals = input.into_iter().filter(|token| matches!(token, TokenTree::Literal(_)));
    let names: Vec<String> = literals.map(|literal| literal.to_string().replace('"', "")).collect();
    let code = expand(&names).unwrap_or_else(|error| format!("compile_error!({:?})", error.to_string()));
    code.parse().expect("the code is Rust")
}

fn expand(names: &[String]) -> Result<String> {
    let arguments: Vec<String> = env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let value_after = |prefix: &str| arguments.iter().find_map(|word| word.strip_prefix(prefix));
    // `cargo check`, Clippy and editors build no libraries, and make no program.
    if !value_after("--emit=").is_some_and(|kinds| kinds.contains("link")) {
        return Ok("Bundle { files: &[], digest: 0, is_compressed: false, bytes: &[] }".into());
    }
    let mut bytes = Vec::new();
    let mut files = Vec::new();
    let mut folder = PathBuf::new();
    for name in names {
        let (package, extension) =
            name.trim_start_matches("lib").split_once('.').ok_or("a name lacks its extension")?;
        let rlib = value_after(&format!("{package}=")).ok_or_else(|| format!("{package} is no dependency"))?;
        let contents = stripped(&Path::new(rlib).with_extension(extension))?;
        files.push((name, contents.len()));
        bytes.extend(contents);
        folder = Path::new(rlib).with_file_name("");
    }
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    let digest = hasher.finish();
    // Compressing takes seconds, which a developer's build is spared.
    let is_compressed = value_after("debug-assertions=on").is_none() && value_after("opt-level=").is_some();
    if is_compressed {
        bytes = compressed(&bytes)?;
    }
    let path = folder.join(format!("warpsmith{}.bundle", value_after("extra-filename=").unwrap_or_default()));
    let mut file = fs::File::create(&path)?;
    file.write_all(&bytes)?;
    // Cargo would compile again for an included file that is newer than the start of this compilation.
    file.set_modified(SystemTime::UNIX_EPOCH)?;
    // In a section of their own, the bytes do not spread the program's constants over more pages.
    Ok(format!(
        "{{ #[allow(unsafe_code)] #[unsafe(link_section = \".bundle\")]
            static BYTES: [u8; {}] = *include_bytes!({path:?});
            Bundle {{ files: &{files:?}, digest: {digest}, is_compressed: {is_compressed}, bytes: &BYTES }} }}",
        bytes.len()
    ))
}

/// Four fifths of a static library are the debug information and the bitcode of Rust's own. A tenth of a shared one is the
/// names of its private functions.
fn stripped(library: &Path) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let copy = folder.path().join("stripped");
    let mut command = Command::new(env::var_os("OBJCOPY").unwrap_or("objcopy".into()));
    command.args(["-D", "--strip-unneeded", "-R", ".llvmbc", "-R", ".llvmcmd"]).arg(library).arg(&copy);
    let done = command.output().map_err(|error| format!("cannot run objcopy, of GNU binutils: {error}"))?;
    if !done.status.success() {
        return Err(String::from_utf8_lossy(&done.stderr).into());
    }
    Ok(fs::read(copy)?)
}

fn compressed(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut options = XzOptions::with_preset(XZ_PRESET);
    options.lzma_options.dict_size = DICTIONARY_BYTES;
    let mut writer = XzWriter::new(Vec::new(), options)?;
    writer.write_all(bytes)?;
    Ok(writer.finish()?)
}
