//! How our IR is said in LLVM 22's terms: the reverse of `lower`. Debug information is left out.

mod attributes;
mod body;
mod calls;
mod variables;

use std::collections::BTreeMap;

use warpsmith_ir::{self as ir, Context, FunctionInfo, Linkage, SymbolId, Type, Unroll, VariableRole};

use crate::form::{Function, Module, Node, Operand, Signature, Symbol, SymbolKind, Tuple};
use crate::lower::data_layout;

pub fn module(module: &ir::Module) -> Module<'_> {
    let context = &module.context;
    let mut raiser = Raiser::new(context);
    let mut symbols = variables::all(context);
    for symbol in context.symbols.keys() {
        if let Some(info) = context.function(symbol) {
            symbols.push(raiser.function(symbol, info, module.bodies[symbol].as_ref()));
        }
    }
    let annotations = raiser.annotations();
    symbols.extend(raiser.intrinsics.into_iter().map(|(name, signature)| Symbol {
        name: name.into(),
        linkage: Linkage::External,
        kind: SymbolKind::Function(Function { is_kernel: false, signature, body: None }),
    }));
    Module {
        data_layout: data_layout(&context.types),
        triple: context.target().triple,
        asm: &context.module_asm,
        symbols,
        nodes: raiser.nodes,
        annotations,
    }
}

pub fn function<'m>(context: &'m Context, symbol: SymbolId, body: &ir::Function) -> Option<Symbol<'m>> {
    Some(Raiser::new(context).function(symbol, context.function(symbol)?, Some(body)))
}

struct Raiser<'m> {
    context: &'m Context,
    /// Those that are called, and so must be declared.
    intrinsics: BTreeMap<String, Signature>,
    nodes: Vec<Tuple<'m>>,
}

impl<'m> Raiser<'m> {
    fn new(context: &'m Context) -> Raiser<'m> {
        Raiser { context, intrinsics: BTreeMap::new(), nodes: Vec::new() }
    }

    fn function(&mut self, symbol: SymbolId, info: &FunctionInfo, body: Option<&ir::Function>) -> Symbol<'m> {
        let data = &self.context.symbols[symbol];
        let mut signature = attributes::signature(&self.context.signatures[info.signature]);
        signature.attributes = attributes::of_function(self.context, info);
        let linkage = if body.is_some() { data.linkage } else { Linkage::External };
        let body = body.map(|body| body::raise(self, body));
        let kind = SymbolKind::Function(Function { is_kernel: info.is_kernel, signature, body });
        Symbol { name: (*data.name).into(), linkage, kind }
    }

    fn loop_node(&mut self, hint: Unroll) -> Node<'m> {
        let property = match hint {
            Unroll::By(count) => {
                vec![Node::Text("llvm.loop.unroll.count"), Node::Constant(Operand::constant(Type::I32, count.into()))]
            }
            Unroll::Full => vec![Node::Text("llvm.loop.unroll.enable")],
            Unroll::Never | Unroll::Unspecified => vec![Node::Text("llvm.loop.unroll.disable")],
        };
        let number = self.nodes.len();
        self.nodes.push(Tuple { is_distinct: true, operands: vec![Node::Numbered(number), Node::Tuple(property)] });
        Node::Numbered(number)
    }

    fn annotations(&mut self) -> Vec<usize> {
        let first = self.nodes.len();
        for symbol in self.context.symbols.keys() {
            let role = match self.context.variable(symbol).map(|variable| variable.role) {
                None | Some(VariableRole::Data) => continue,
                Some(VariableRole::Managed) => "managed",
                Some(VariableRole::Texture) => "texture",
                Some(VariableRole::Surface) => "surface",
                Some(VariableRole::Sampler) => "sampler",
            };
            let variable = variables::address(self.context, symbol, 0, variables::own_type(self.context, symbol));
            let is_set = Operand::constant(Type::I32, 1);
            let operands = vec![Node::Constant(variable), Node::Text(role), Node::Constant(is_set)];
            self.nodes.push(Tuple { is_distinct: false, operands });
        }
        (first..self.nodes.len()).collect()
    }
}
