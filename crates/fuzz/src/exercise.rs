//! Takes an input through its reader, and on through all that is cheap.

use std::time::Duration;

use warpsmith_amdgpu::object::CodeObject;
use warpsmith_amdgpu::read::bundle;
use warpsmith_amdgpu::{asm, dis, kernels};
use warpsmith_base::{Diagnostic, DiagnosticKind, Result, SourceId, Sources};
use warpsmith_compiler::{Emit, Inputs, Options};
use warpsmith_mlir::Syntax;
use warpsmith_runtime::{Cpu, Device, Jit, Launch};

use crate::Reader;

impl Reader {
    /// Gives the report if the input is refused.
    pub fn exercise(self, input: &[u8]) -> Result<(), String> {
        with_source(input, |sources, id| match self {
            Reader::IrText | Reader::Bitcode => compile(sources, id),
            Reader::Mlir => mlir(sources, id),
            Reader::Ptx => run(sources, id),
            Reader::AmdSource => amd_source(sources),
            Reader::AmdObject => amd_object(input),
        })
    }
}

/// Gives the report if the job fails, but panics if it finds that a pass broke the IR.
pub fn with_source<T>(input: &[u8], job: impl FnOnce(&mut Sources, SourceId) -> Result<T>) -> Result<T, String> {
    let mut sources = Sources::default();
    let outcome = sources.add("input", input).map(|source| source.id).and_then(|id| job(&mut sources, id));
    outcome.map_err(|error| {
        let report = error.render(&sources);
        assert!(error.kind() != DiagnosticKind::Internal, "{report}");
        report
    })
}

/// What we write, we must read.
fn read_back<T>(written: &[u8], read: impl FnOnce(&mut Sources, SourceId) -> Result<T>) -> T {
    with_source(written, read).unwrap_or_else(|report| panic!("our own output is refused: {report}"))
}

/// The input's length chooses the options, so that a failure needs nothing but the input to happen again.
fn compile(sources: &mut Sources, id: SourceId) -> Result<()> {
    let length = sources.get(id).bytes.len() / 4;
    let arch = ["sm_52", "sm_75", "sm_80", "sm_90a", "sm_100a"][length % 5].parse().ok();
    let level = [3, 3, 0][length % 3];
    let emit = match length % 7 {
        0 => Emit::Llvm,
        1 => Emit::Bitcode,
        _ => Emit::Ptx,
    };
    let mut compiled = |emit| {
        let options = Options { arch, level, emit, verify_each: true, ..Options::default() };
        warpsmith_compiler::compile(sources, &Inputs { modules: vec![id], ..Inputs::default() }, &options)
    };
    read_back(&compiled(emit)?.bytes, |sources, id| match emit {
        Emit::Llvm => warpsmith_ir::verify(&warpsmith_llvm::read_text(sources.get(id), &warpsmith_compiler::NVPTX)?),
        Emit::Bitcode => {
            warpsmith_ir::verify(&warpsmith_llvm::read_bitcode(sources.get(id), &warpsmith_compiler::NVPTX)?)
        }
        _ => warpsmith_ptx::parse(sources.get(id)).map(drop).or_else(|error| {
            // Inline assembly may be anything at all.
            let has_assembly = compiled(Emit::Llvm)?.bytes.windows(5).any(|window| window == b" asm ");
            if has_assembly { Ok(()) } else { Err(error) }
        }),
    });
    Ok(())
}

fn mlir(sources: &mut Sources, id: SourceId) -> Result<()> {
    let document = warpsmith_mlir::read(sources.get(id))?;
    for syntax in [Syntax::Custom, Syntax::Generic] {
        let printed = warpsmith_mlir::print(&document, syntax);
        read_back(printed.as_bytes(), |sources, id| warpsmith_mlir::read(sources.get(id)));
    }
    let host = warpsmith_mlir::lower_host(&warpsmith_compiler::read_mlir(sources.get(id))?);
    compile(sources, id).or(host.map(drop))
}

/// Each parameter points into one buffer, or is a small number.
fn run(sources: &Sources, id: SourceId) -> Result<()> {
    warpsmith_ptx::Resources::of_kernels(&warpsmith_ptx::parse(sources.get(id))?).for_each(drop);
    let mut cpu = Cpu::new(1.try_into().ok()).with_jit(Jit::Always);
    let module = cpu.load(sources.get(id)).map_err(|error| error.diagnostic)?;
    let buffer = cpu.allocate(1 << 14, "the buffer").map_err(|error| error.diagnostic)?;
    module.kernels().iter().take(4).try_for_each(|kernel| {
        let argument = |size: u64| {
            let mut bytes = if size == 8 { buffer } else { 3 }.to_le_bytes().to_vec();
            bytes.resize(size.min(1 << 16) as usize, 0);
            bytes
        };
        let arguments = kernel.parameters.iter().map(|parameter| argument(parameter.size)).collect();
        let block = kernel.required_block.unwrap_or([64, 1, 1]);
        let timeout = Some(Duration::from_millis(5));
        let launch = Launch { block, shared: 256, arguments, timeout, ..Launch::default() };
        cpu.launch(&module, &kernel.name, &launch, &()).map_err(|error| error.diagnostic)
    })
}

pub(crate) fn assemble(sources: &mut Sources) -> Result<CodeObject<'static>> {
    let options = asm::Options { target: None, wave64: false, version: 6 };
    asm::assemble(sources, options, &mut |_, _, _| Err(Diagnostic::new("no file may be included")), &mut Vec::new())
}

fn amd_source(sources: &mut Sources) -> Result<()> {
    let object = assemble(sources)?;
    // A line of `.fill` can make gigabytes.
    if object.sections.iter().any(|section| section.size() > 1 << 16 || section.align > 1 << 16) {
        return Ok(());
    }
    for file in [Some(object.write()), object.link().ok()].into_iter().flatten() {
        read_back(&file, |_, _| amd_object(&file));
    }
    Ok(())
}

fn amd_object(file: &[u8]) -> Result<()> {
    for file in bundle::code_objects(file)? {
        let object = CodeObject::read(&file)?;
        kernels::kernels(&object);
        let source = dis::disassemble(&object);
        // llvm-mc writes the others too, so `dis` reads them, but `as` refuses them.
        if object.target.processor.is_in_version(object.version) {
            read_back(source.as_bytes(), |sources, _| assemble(sources));
        }
    }
    Ok(())
}
