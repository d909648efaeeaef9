//! How our IR is said in LLVM 22's terms: the reverse of `lower`. Debug information is left out.

mod attributes;
mod body;
mod calls;
mod variables;

use std::collections::BTreeMap;

use warpsmith_ir::{self as ir, Context, FunctionInfo, Linkage, SymbolId, Type, Unroll, VariableRole, Vendor};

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
    let flags = Vec::from_iter(context.code_object_version.map(|version| {
        raiser.add_node(vec![number(1), Node::Text("amdhsa_code_object_version"), number(100 * u32::from(version))])
    }));
    symbols.extend(raiser.intrinsics.into_iter().map(|(name, signature)| Symbol {
        name: name.into(),
        linkage: Linkage::External,
        kind: SymbolKind::Function(Function { is_kernel: false, required_size: None, signature, body: None }),
    }));
    Module {
        data_layout: data_layout(&context.types),
        triple: context.target().triple,
        asm: &context.module_asm,
        symbols,
        nodes: raiser.nodes,
        annotations,
        flags,
    }
}

pub fn function<'m>(context: &'m Context, symbol: SymbolId, body: &ir::Function) -> Option<Symbol<'m>> {
    Some(Raiser::new(context).function(symbol, context.function(symbol)?, Some(body)))
}

fn number<'m>(value: u32) -> Node<'m> {
    Node::Constant(Operand::constant(Type::I32, value.into()))
}

struct Raiser<'m> {
    context: &'m Context,
    /// Those that are called, and so must be declared.
    intrinsics: BTreeMap<String, Signature>,
    /// The types with which each of AMD's intrinsics was first called.
    overloads: BTreeMap<String, Vec<Type>>,
    nodes: Vec<Tuple<'m>>,
}

impl<'m> Raiser<'m> {
    fn new(context: &'m Context) -> Raiser<'m> {
        Raiser { context, intrinsics: BTreeMap::new(), overloads: BTreeMap::new(), nodes: Vec::new() }
    }

    fn function(&mut self, symbol: SymbolId, info: &FunctionInfo, body: Option<&ir::Function>) -> Symbol<'m> {
        let data = &self.context.symbols[symbol];
        let mut signature = attributes::signature(&self.context.signatures[info.signature]);
        signature.attributes = attributes::of_function(self.context, info);
        let is_amd = self.context.target().vendor == Vendor::Amd;
        if is_amd && info.is_kernel {
            signature.params.iter_mut().for_each(attributes::pass_by_reference);
        }
        let required_size = info.bounds.required_threads.filter(|_| is_amd && body.is_some());
        let required_size = required_size.map(|sizes| self.add_node(sizes.map(number).into()));
        let linkage = if body.is_some() { data.linkage } else { Linkage::External };
        let body = body.map(|body| body::raise(self, body));
        let kind = SymbolKind::Function(Function { is_kernel: info.is_kernel, required_size, signature, body });
        Symbol { name: (*data.name).into(), linkage, kind }
    }

    fn add_node(&mut self, operands: Vec<Node<'m>>) -> usize {
        self.nodes.push(Tuple { is_distinct: false, operands });
        self.nodes.len() - 1
    }

    fn loop_node(&mut self, hint: Unroll) -> Node<'m> {
        let property = match hint {
            Unroll::By(count) => {
                vec![Node::Text("llvm.loop.unroll.count"), number(count)]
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
            self.add_node(vec![Node::Constant(variable), Node::Text(role), number(1)]);
        }
        (first..self.nodes.len()).collect()
    }
}
