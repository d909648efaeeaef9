//! Both sides of a call: parameters, arguments and results all pass through `.param` variables.

use warpsmith_ir::{Align, Extension, Param, Signature, SignatureId, Type, Value};

use super::Selector;
use super::address::{Address, Base};
use super::control::Label;
use super::memory::Opcode;
use crate::abi::{Slot, are_compatible};
use crate::features::Since;
use crate::names;
use crate::parts::{Class, Operands};
use crate::text::Text;

const MAX_BY_VALUE_BYTES: u64 = 512 << 10;
const READ: Opcode = ("ld.param", "", "", "");
const WRITE: Opcode = ("st.param", "", "", "");

impl Selector<'_> {
    pub(super) fn receive_params(&mut self) {
        let signature = &self.context.signatures[self.info.signature];
        if self.info.is_kernel {
            self.check_kernel(signature);
        }
        for (position, (&value, param)) in self.function.params().iter().zip(&signature.params).enumerate() {
            if param.by_value.is_some() {
                self.by_value.insert(value, position);
            } else if self.plan.is_needed(value) {
                let slot = Slot::of(&self.context.types, param, self.info.is_kernel);
                let operands = self.receive(slot, Base::Numbered("%param", position).into(), param.ty);
                self.define(value, &operands);
            }
        }
    }

    fn check_kernel(&mut self, signature: &Signature) {
        if signature.variadic || signature.result.ty != Type::VOID {
            return self.refuse("a kernel must return void, and cannot be variadic");
        }
        let slots = Slot::of_params(&self.context.types, signature, true);
        match slots.fold(0u64, |size, slot| size.next_multiple_of(slot.align().bytes()) + slot.size()) {
            0..=4096 => {}
            4097..=32764 => self.require(Since(70, 81), "a kernel with over 4096 bytes of parameters"),
            _ => self.refuse("a kernel can have at most 32764 bytes of parameters"),
        }
    }

    pub(super) fn variadic_args(&mut self, value: Value) {
        let signature = &self.context.signatures[self.info.signature];
        if !signature.variadic {
            self.refuse("`va_start` needs a variadic function");
        }
        let operands =
            self.receive(Slot::Scalar(64), Base::Numbered("%param", signature.params.len()).into(), Type::PTR);
        self.define(value, &operands);
    }

    pub(super) fn ret(&mut self, value: Option<Value>) {
        let types = &self.context.types;
        let result = &self.context.signatures[self.info.signature].result;
        if let Some(value) = value.filter(|&value| !self.function.is_undefined(value)) {
            self.send(Slot::of(types, result, false), Base::Name(names::RESULT).into(), result, value);
        }
        self.emit("ret", ());
    }

    fn receive(&mut self, slot: Slot, address: Address, ty: Type) -> Operands {
        let Slot::Scalar(bits) = slot else { return self.read(READ, address, ty, slot.align()) };
        let whole = self.read(READ, address, Type::int(bits), slot.align())[0];
        Operands::from_slice(&[self.converted(whole, Class::holding(ty.bits()))])
    }

    fn send(&mut self, slot: Slot, address: Address, param: &Param, value: Value) {
        match (slot, param.by_value) {
            (_, Some(by_value)) => self.copy_in(address, value, by_value.size, param.align.min(slot.align())),
            (Slot::Scalar(bits), _) => {
                let narrow = self.operand(value);
                let whole =
                    self.extended(narrow, param.ty.bits(), Class::holding(bits), param.extension == Extension::Sign);
                self.write(WRITE, address, Type::int(bits), &[whole], slot.align());
            }
            _ => {
                let operands = self.parts(value);
                self.write(WRITE, address, self.function.ty(value), &operands, slot.align());
            }
        }
    }

    /// A `.param` variable takes only constant offsets, so there can be no loop.
    fn copy_in(&mut self, to: Address, pointer: Value, size: u64, align: Align) {
        if size > MAX_BY_VALUE_BYTES {
            return self.refuse("an argument that is passed by value is over the limit of 512 KiB");
        }
        let from = self.plain_address(pointer);
        let space = self.space_name(self.function.ty(pointer).space());
        let mut offset = 0;
        while offset < size {
            let bytes = align.bytes().min(8).min(1 << (size - offset).ilog2());
            let ty = Type::int(8 * bytes as u32);
            let align = Align::of(bytes);
            let piece = self.read(("ld", space, "", ""), from.plus(offset), ty, align);
            self.write(WRITE, to.plus(offset), ty, &piece, align);
            offset += bytes;
        }
    }

    pub(super) fn call(&mut self, value: Value, signature: SignatureId) {
        let context = self.context;
        let args = self.function.args(value);
        let types = &context.types;
        let mut signature = &context.signatures[signature];
        let merged;
        let mut name = None;
        if let Some((symbol, info)) =
            self.function.callee(value).and_then(|symbol| Some((symbol, context.function(symbol)?)))
        {
            if info.is_kernel {
                let name = &context.symbols[symbol].name;
                return self.refuse(format!("`{name}` is a kernel, which device code can call only by its name"));
            }
            let own = &context.signatures[info.signature];
            if own.has_same_types(signature) {
                merged = Signature { params: signature.params_for(own).collect(), ..*own };
                signature = &merged;
            }
            name = are_compatible(types, signature, own).then(|| Base::Name(&self.emitter.names[symbol]));
        }
        let callee = Address::from(name.unwrap_or_else(|| Base::Register(self.register(args[0]))));

        self.out.push_str("\t{\n");
        let result = Slot::of_result(types, signature);
        let variadic = Param::new(Type::PTR);
        for (position, slot) in Slot::of_params(types, signature, false).enumerate() {
            self.declare(slot, ("%arg", position));
            let param = signature.params.get(position).unwrap_or(&variadic);
            self.send(slot, Base::Numbered("%arg", position).into(), param, args[1 + position]);
        }
        if let Some(slot) = result {
            self.declare(slot, "%returned");
        }
        let prototype = name.is_none().then(|| self.prototype(result, Slot::of_params(types, signature, false)));
        // The active threads of a direct call all go to one place.
        ("\tcall", name.map(|_| ".uni"), " ", result.map(|_| "(%returned), "), callee, ", (").put(&mut self.out);
        (0..args.len() - 1).for_each(|position| ((position > 0).then_some(", "), "%arg", position).put(&mut self.out));
        (")", prototype.map(|label| (", ", label)), ";\n").put(&mut self.out);
        if let Some(slot) = result {
            let operands = self.receive(slot, Base::Name("%returned").into(), signature.result.ty);
            self.define(value, &operands);
        }
        self.out.push_str("\t}\n");
    }

    fn declare(&mut self, slot: Slot, name: impl Text) {
        self.out.push('\t');
        slot.declare(name, &mut self.out);
        self.out.push_str(";\n");
    }

    fn prototype(&mut self, result: Option<Slot>, params: impl Iterator<Item = Slot>) -> Label {
        let label = self.new_label();
        let out = &mut self.out;
        (label, ": .callprototype (").put(out);
        if let Some(slot) = result {
            slot.declare("_", out);
        }
        out.push_str(") _ (");
        for (position, slot) in params.enumerate() {
            (position > 0).then_some(", ").put(out);
            slot.declare("_", out);
        }
        out.push_str(");\n");
        label
    }
}
