//! Prints IR as text that LLVM 22 accepts and that our reader reads back. Debug information is left out.

mod body;
mod calls;
mod spelling;

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use warpsmith_ir::{
    Context, Function, FunctionInfo, Initializer, Inlining, LaunchBounds, Linkage, MemoryKind, Module, Space, SymbolId,
    SymbolKind, Type, Unroll, Variable, VariableRole,
};

use self::spelling::{Name, Quoted, address, attributes};
use crate::lower::data_layout;
use crate::names;

pub fn print(module: &Module) -> String {
    printed(&module.context, |printer| printer.module(module))
}

/// One function, for someone who is following a pass.
pub fn print_function(context: &Context, symbol: SymbolId, function: &Function) -> String {
    printed(context, |printer| {
        context.function(symbol).map_or(Ok(()), |info| printer.function(symbol, info, Some(function)))
    })
}

fn printed(context: &Context, print: impl FnOnce(&mut Printer) -> fmt::Result) -> String {
    let mut printer = Printer { context, out: String::new(), intrinsics: BTreeSet::new(), loops: Vec::new() };
    print(&mut printer).expect("writing to a string cannot fail");
    printer.out
}

struct Printer<'a> {
    context: &'a Context,
    out: String,
    /// The declarations of those that are called.
    intrinsics: BTreeSet<String>,
    /// The hint of each loop node, by its number.
    loops: Vec<Unroll>,
}

impl Printer<'_> {
    fn module(&mut self, module: &Module) -> fmt::Result {
        let context = self.context;
        writeln!(self.out, "target datalayout = \"{}\"", data_layout(&context.types))?;
        writeln!(self.out, "target triple = \"{}\"\n", context.target().triple)?;
        for line in context.module_asm.lines() {
            writeln!(self.out, "module asm {}", Quoted(line.as_bytes()))?;
        }
        for (symbol, data) in &context.symbols {
            match &data.kind {
                SymbolKind::Variable(variable) => self.variable(symbol, variable)?,
                SymbolKind::Function(_) => {}
                SymbolKind::Alias(target, offset) => {
                    let ty =
                        context.types.pointer(context.variable(*target).map_or(Space::GENERIC, |found| found.space));
                    let target = address(context, *target, *offset, ty);
                    writeln!(self.out, "{} = {}alias i8, {ty} {target}", Name(&data.name), linkage(data.linkage))?;
                }
            }
        }
        self.retained()?;
        for symbol in context.symbols.keys() {
            if let Some(info) = context.function(symbol) {
                self.out.push('\n');
                self.function(symbol, info, module.bodies[symbol].as_ref())?;
            }
        }
        self.out.push('\n');
        std::mem::take(&mut self.intrinsics).iter().try_for_each(|line| writeln!(self.out, "declare {line}"))?;
        self.metadata()
    }

    fn retained(&mut self) -> fmt::Result {
        let context = self.context;
        let retained = context.symbols.iter().filter(|(_, data)| data.retained);
        let list: Vec<_> =
            retained.map(|(symbol, _)| format!("ptr {}", address(context, symbol, 0, Type::PTR))).collect();
        if list.is_empty() {
            return Ok(());
        }
        let (count, list) = (list.len(), list.join(", "));
        writeln!(self.out, "@llvm.used = appending global [{count} x ptr] [{list}], section \"llvm.metadata\"")
    }

    fn variable(&mut self, symbol: SymbolId, variable: &Variable) -> fmt::Result {
        let data = &self.context.symbols[symbol];
        let linkage = if variable.initializer.is_some() { linkage(data.linkage) } else { "external ".to_owned() };
        write!(self.out, "{} = {linkage}addrspace({}) ", Name(&data.name), variable.space.0)?;
        self.out.push_str(if variable.externally_initialized { "externally_initialized " } else { "" });
        self.out.push_str(if variable.is_constant { "constant " } else { "global " });
        match &variable.initializer {
            None => write!(self.out, "[{} x i8]", variable.size)?,
            Some(_) if self.context.target().kind(variable.space) == MemoryKind::Shared => {
                write!(self.out, "[{} x i8] undef", variable.size)?
            }
            Some(initializer) => self.initializer(initializer, variable.size)?,
        }
        writeln!(self.out, ", align {}", variable.align.bytes())
    }

    /// A packed struct of runs of bytes and of addresses.
    fn initializer(&mut self, initializer: &Initializer, size: u64) -> fmt::Result {
        let (mut fields, mut done) = (Vec::new(), 0);
        for relocation in initializer.relocations.iter().map(Some).chain([None]) {
            let end = relocation.map_or(size, |relocation| relocation.offset);
            let data =
                initializer.bytes.get(done as usize..initializer.bytes.len().min(end as usize)).unwrap_or_default();
            let zeros = end - done - data.len() as u64;
            fields.extend((!data.is_empty()).then(|| (format!("[{} x i8]", data.len()), format!("c{}", Quoted(data)))));
            fields.extend((zeros > 0).then(|| (format!("[{zeros} x i8]"), "zeroinitializer".to_owned())));
            if let Some(relocation) = relocation {
                let value = address(self.context, relocation.symbol, relocation.addend, relocation.ty);
                let stored = Type::int(8 * relocation.size as u32);
                if stored == relocation.ty.as_int() {
                    fields.push((relocation.ty.to_string(), value));
                } else {
                    fields.push((stored.to_string(), format!("ptrtoint ({} {value} to {stored})", relocation.ty)));
                }
                done = end + self.context.types.size(stored);
            }
        }
        let (types, values): (Vec<_>, Vec<_>) =
            fields.iter().map(|(ty, value)| (&**ty, format!("{ty} {value}"))).unzip();
        match &values[..] {
            [only] => self.out.write_str(only),
            _ => write!(self.out, "<{{ {} }}> <{{ {} }}>", types.join(", "), values.join(", ")),
        }
    }

    fn function(&mut self, symbol: SymbolId, info: &FunctionInfo, body: Option<&Function>) -> fmt::Result {
        let context = self.context;
        let (data, signature) = (&context.symbols[symbol], &context.signatures[info.signature]);
        match body {
            Some(_) => write!(self.out, "define {}", linkage(data.linkage))?,
            None => self.out.push_str("declare "),
        }
        self.out.push_str(if info.is_kernel { "ptx_kernel " } else { "" });
        let params = signature.params.iter().enumerate().map(|(position, param)| {
            let name = body.map(|body| format!(" %{}", body.params()[position])).unwrap_or_default();
            format!("{}{}{name}", context.types.display(param.ty), attributes(param))
        });
        let params: Vec<_> = params.chain(signature.variadic.then(|| "...".to_owned())).collect();
        let result = spelling::result(context, &signature.result, Space::GENERIC);
        write!(self.out, "{result} {}({})", Name(&data.name), params.join(", "))?;
        self.function_attributes(info)?;
        match body {
            Some(body) => self.body(body),
            None => writeln!(self.out),
        }
    }

    /// Every function is said to be convergent: it may be, and LLVM finds out where it is not.
    fn function_attributes(&mut self, info: &FunctionInfo) -> fmt::Result {
        let LaunchBounds { max_threads, required_threads, cluster, min_blocks, max_registers, .. } = info.bounds;
        let switches = [
            (true, "convergent"),
            (info.inlining == Inlining::Always, "alwaysinline"),
            (info.inlining == Inlining::Never, "noinline"),
            (info.never_returns, "noreturn"),
            (info.flushes_subnormals, "\"denormal-fp-math-f32\"=\"preserve-sign,preserve-sign\""),
            (info.bounds.blocks_are_clusters, "\"nvvm.blocksareclusters\""),
        ];
        switches.iter().filter(|(set, _)| *set).try_for_each(|(_, name)| write!(self.out, " {name}"))?;
        for (name, sizes) in [("maxntid", max_threads), ("reqntid", required_threads), ("cluster_dim", cluster)] {
            sizes.iter().try_for_each(|[x, y, z]| write!(self.out, " \"nvvm.{name}\"=\"{x},{y},{z}\""))?;
        }
        let limits =
            [("minctasm", min_blocks), ("maxnreg", max_registers), ("maxclusterrank", info.bounds.max_cluster_blocks)];
        for (name, limit) in limits {
            limit.iter().try_for_each(|limit| write!(self.out, " \"nvvm.{name}\"=\"{limit}\""))?;
        }
        for (key, value) in [("target-cpu", &self.context.cpu), ("target-features", &self.context.features)] {
            value.iter().try_for_each(|value| write!(self.out, " \"{key}\"={}", Quoted(value.as_bytes())))?;
        }
        Ok(())
    }

    fn metadata(&mut self) -> fmt::Result {
        for (number, hint) in self.loops.iter().enumerate() {
            let property = match hint {
                Unroll::By(count) => format!("count\", i32 {count}"),
                Unroll::Full => "enable\"".to_owned(),
                Unroll::Never | Unroll::Unspecified => "disable\"".to_owned(),
            };
            writeln!(self.out, "!{number} = distinct !{{!{number}, !{{!\"llvm.loop.unroll.{property}}}}}")?;
        }
        let mut annotations = Vec::new();
        for (symbol, data) in &self.context.symbols {
            let Some(variable) = self.context.variable(symbol) else { continue };
            let role = match variable.role {
                VariableRole::Data => continue,
                VariableRole::Managed => "managed",
                VariableRole::Texture => "texture",
                VariableRole::Surface => "surface",
                VariableRole::Sampler => "sampler",
            };
            let (number, ty) = (self.loops.len() + annotations.len(), self.context.types.pointer(variable.space));
            writeln!(self.out, "!{number} = !{{{ty} {}, !\"{role}\", i32 1}}", Name(&data.name))?;
            annotations.push(format!("!{number}"));
        }
        if annotations.is_empty() {
            Ok(())
        } else {
            writeln!(self.out, "!nvvm.annotations = !{{{}}}", annotations.join(", "))
        }
    }
}

/// With a space after it, unless it is the default.
fn linkage(linkage: Linkage) -> String {
    names::linkage_name(linkage).map(|name| format!("{name} ")).unwrap_or_default()
}
