//! Prints IR as text that LLVM 22 accepts and that our reader reads back.

mod body;
mod spelling;

use std::fmt::{self, Formatter};

use warpsmith_ir::{self as ir, Context, Linkage, SymbolId};

use self::spelling::{Name, Quoted, Speller, list};
use crate::form::{Function, Module, Symbol, SymbolKind, Variable};
use crate::{names, raise};

pub fn print(module: &ir::Module) -> String {
    let speller = Speller(&module.context.types);
    let module = raise::module(module);
    fmt::from_fn(|f| speller.module(f, &module)).to_string()
}

/// One function, for someone who is following a pass.
pub fn print_function(context: &Context, symbol: SymbolId, function: &ir::Function) -> String {
    let symbol = raise::function(context, symbol, function);
    fmt::from_fn(|f| symbol.iter().try_for_each(|symbol| Speller(&context.types).symbol(f, symbol))).to_string()
}

impl Speller<'_> {
    fn module(self, f: &mut Formatter, module: &Module) -> fmt::Result {
        writeln!(f, "target datalayout = \"{}\"\ntarget triple = \"{}\"\n", module.data_layout, module.triple)?;
        module.asm.lines().try_for_each(|line| writeln!(f, "module asm {}", Quoted(line.as_bytes())))?;
        for symbol in &module.symbols {
            if matches!(symbol.kind, SymbolKind::Function(_)) {
                writeln!(f)?;
            }
            self.symbol(f, symbol)?;
        }
        for (number, node) in module.nodes.iter().enumerate() {
            let distinct = if node.is_distinct { "distinct " } else { "" };
            writeln!(f, "!{number} = {distinct}!{{{}}}", list(&node.operands, |node| self.node(node)))?;
        }
        for (name, nodes) in module.named_nodes() {
            writeln!(f, "!{name} = !{{{}}}", list(nodes, |number| format!("!{number}")))?;
        }
        Ok(())
    }

    fn symbol(self, f: &mut Formatter, symbol: &Symbol) -> fmt::Result {
        let name = Name(&symbol.name);
        match &symbol.kind {
            SymbolKind::Variable(variable) => self.variable(f, symbol, variable),
            SymbolKind::Alias(target) => {
                writeln!(f, "{name} ={} alias i8, {}", linkage(symbol.linkage), self.typed(target))
            }
            SymbolKind::Retained(array) => {
                writeln!(f, "{name} = appending global {}, section \"llvm.metadata\"", self.typed(array))
            }
            SymbolKind::Function(function) => self.function(f, symbol, function),
        }
    }

    fn variable(self, f: &mut Formatter, symbol: &Symbol, variable: &Variable) -> fmt::Result {
        let linkage = if variable.initializer.is_some() { linkage(symbol.linkage) } else { " external".to_owned() };
        write!(f, "{} ={linkage} addrspace({}) ", Name(&symbol.name), variable.space.0)?;
        f.write_str(if variable.externally_initialized { "externally_initialized " } else { "" })?;
        write!(f, "{} {}", if variable.is_constant { "constant" } else { "global" }, self.ty(&variable.ty))?;
        variable.initializer.iter().try_for_each(|value| write!(f, " {}", self.value(&variable.ty, value)))?;
        writeln!(f, ", align {}", variable.align.bytes())
    }

    fn function(self, f: &mut Formatter, symbol: &Symbol, function: &Function) -> fmt::Result {
        let Function { is_kernel, required_size, signature, body } = function;
        write!(f, "{}{}", if body.is_some() { "define" } else { "declare" }, linkage(symbol.linkage))?;
        if *is_kernel {
            write!(f, " {}", names::kernel_convention(self.0.target.vendor).0)?;
        }
        write!(f, "{} {}", self.attributes(&signature.result.attributes), self.ty(&signature.result.ty))?;
        let params = signature.params.iter().enumerate().map(|(position, param)| {
            let name = body.as_ref().map(|body| format!(" {}", body.params[position])).unwrap_or_default();
            format!("{}{name}", self.slot(param))
        });
        let params: Vec<_> = params.chain(signature.fixed.map(|_| "...".to_owned())).collect();
        write!(f, " {}({}){}", Name(&symbol.name), params.join(", "), self.attributes(&signature.attributes))?;
        required_size.iter().try_for_each(|node| write!(f, " !reqd_work_group_size !{node}"))?;
        match body {
            Some(body) => self.body(f, body),
            None => writeln!(f),
        }
    }
}

/// With a space before it, unless it is the default.
fn linkage(linkage: Linkage) -> String {
    names::linkage_name(linkage).map(|name| format!(" {name}")).unwrap_or_default()
}
