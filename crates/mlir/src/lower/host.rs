//! The ops of the gpu dialect that the host runs.
//!
//! A token is a stream, as it is in MLIR's own lowering: an op goes into the stream of its first token, and gives that.

use smallvec::smallvec;
use warpsmith_base::{Result, Span};
use warpsmith_ir::{Build, Module, Op as Ir, Type, Value};

use super::Parts;
use super::body::Body;
use crate::types::Layout;
use crate::{Attr, Op};

pub struct HostProgram {
    pub module: Module,
    pub launches: Vec<LaunchSite>,
}

/// One `gpu.launch_func`.
pub struct LaunchSite {
    pub module: String,
    pub kernel: String,
    pub span: Span,
    pub params: Vec<LaunchParam>,
}

/// Where one of a kernel's parameters lies in the buffer that [`Service::Launch`] is given.
pub struct LaunchParam {
    pub offset: u64,
    pub size: u64,
    pub is_pointer: bool,
}

/// The functions that a host program needs of whatever runs it. Their parameters are pointers and `i64`s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// Bytes, and whether the host may use them too. Gives a pointer.
    Allocate,
    Free,
    /// Destination, source, bytes.
    Copy,
    /// Destination, bytes, the address of one element, its size.
    Fill,
    /// The rank of a memref, the address of its descriptor, the size of an element.
    Register,
    /// The aligned pointer of a memref.
    Unregister,
    /// The number of the site, the buffer, the sizes of the grid, block and cluster (0 for none), shared bytes,
    /// and the stream. With stream 0, the kernel has ended when this returns.
    Launch,
    /// Gives a stream, which is never 0.
    NewStream,
    /// Puts later work in one stream after the work so far in another.
    Follow,
    /// Waits for the work so far in a stream.
    Wait,
    /// As `mgpuTensorMapEncodeTiledMemref`: the rank and the descriptor of a memref, the numbers that `cuda.h` has for its
    /// element, interleave, swizzle, promotion and fill, and the address of the sides of the box. Gives a pointer.
    TensorMap,
    /// A message.
    Fail,
}

impl Service {
    const ALL: [Service; 12] = {
        use Service::*;
        [Allocate, Free, Copy, Fill, Register, Unregister, Launch, NewStream, Follow, Wait, TensorMap, Fail]
    };

    pub fn name(self) -> &'static str {
        match self {
            Service::Allocate => "gpu.alloc",
            Service::Free => "gpu.dealloc",
            Service::Copy => "gpu.memcpy",
            Service::Fill => "gpu.memset",
            Service::Register => "gpu.host_register",
            Service::Unregister => "gpu.host_unregister",
            Service::Launch => "gpu.launch_func",
            Service::NewStream => "gpu.stream",
            Service::Follow => "gpu.follow",
            Service::Wait => "gpu.wait",
            Service::TensorMap => "nvgpu.tma.create.descriptor",
            Service::Fail => "cf.assert",
        }
    }

    pub fn named(name: &str) -> Option<Service> {
        Service::ALL.into_iter().find(|service| service.name() == name)
    }
}

impl Body<'_, '_> {
    pub fn gpu_on_host(&mut self, op: &Op, name: &str) -> Result<Parts> {
        let after = self.list(op, "after")?;
        let is_async = op.results.last().is_some_and(|&last| *self.type_of(last) == crate::Type::Token);
        let stream = is_async.then(|| match after.first() {
            Some(&first) if name != "wait" => first,
            _ => self.call_external(Service::NewStream.name(), &[], Type::I64),
        });
        // Only launches run beside the host, which does all else itself.
        let is_queued = matches!(name, "wait" | "alloc" | "launch_func");
        for other in after {
            match stream.filter(|_| is_queued) {
                Some(stream) if stream == other => {}
                Some(stream) => _ = self.call_external(Service::Follow.name(), &[stream, other], Type::VOID),
                None => _ = self.call_external(Service::Wait.name(), &[other], Type::VOID),
            }
        }
        let mut results = self.request(op, name, stream)?;
        results.extend(stream);
        Ok(results)
    }

    fn request(&mut self, op: &Op, name: &str, stream: Option<Value>) -> Result<Parts> {
        let (service, args): (Service, Parts) = match name {
            "wait" => return Ok(Parts::new()),
            "alloc" => {
                let is_shared = self.index(op.has("hostShared").into());
                let place = |this: &mut Self, bytes, _| {
                    Ok(this.call_external(Service::Allocate.name(), &[bytes, is_shared], Type::PTR))
                };
                return Ok(self.fresh(op.results[0], &self.list(op, "sizes")?, place)?.parts());
            }
            "dealloc" => self.pointers(op).map(|[allocated, _]| (Service::Free, smallvec![allocated]))?,
            "host_register" => {
                let ty = self.type_of(op.operands[0]);
                let mut args = self.parts(&op.operands);
                if args.len() != 2 {
                    return Err(op.fault("takes a memref with no rank"));
                }
                let element = self.lowered(ty.element())?;
                args.push(self.bytes_of(element, &[]));
                (Service::Register, args)
            }
            "host_unregister" => self.pointers(op).map(|[_, aligned]| (Service::Unregister, smallvec![aligned]))?,
            "memcpy" => {
                let ([to, _], [from, bytes]) = (self.extent(op, "to")?, self.extent(op, "from")?);
                (Service::Copy, smallvec![to, from, bytes])
            }
            "memset" => {
                let [to, bytes] = self.extent(op, "memref")?;
                let value = self.one(op, "value")?;
                let size = self.bytes_of(self.builder.ty(value), &[]);
                (Service::Fill, smallvec![to, bytes, self.spill(&[value])?.0, size])
            }
            "launch" => return Err(op.fault("has to be outlined first")),
            "launch_func" => (Service::Launch, self.launch(op, stream)?),
            "set_default_device" if self.builder.function.bits(self.one(op, "device")?) == Some(0) => {
                return Ok(Parts::new());
            }
            _ if op.spec.is_some_and(|spec| spec.group("after").is_some()) => {
                return Err(op.fault("belongs to the sparse library, which is not supported"));
            }
            _ => return Err(op.fault("cannot run on the host")),
        };
        self.call_external(service.name(), &args, Type::VOID);
        Ok(Parts::new())
    }

    /// Where the elements of a memref start, and their bytes.
    fn extent(&mut self, op: &Op, group: &str) -> Result<[Value; 2]> {
        let (ty, _) = self.ranked(op.group(group)[0])?;
        if !matches!(&ty.layout, Layout::RowMajor)
            && !matches!(&ty.layout, Layout::Strided { strides, .. } if *strides == [1])
        {
            return Err(op.fault(format!("needs elements that follow each other, and those of {ty} may not")));
        }
        let memref = self.descriptor(op, group)?;
        Ok([self.address(&memref, &[]), self.bytes_of(memref.element, &memref.sizes)])
    }

    fn launch(&mut self, op: &Op, stream: Option<Value>) -> Result<Parts> {
        let values = self.parts(op.group("args"));
        let (buffer, layout) = self.spill(&values)?;
        let types = &self.builder.context.types;
        let fields = (0..values.len() as u64).filter_map(|index| types.member(layout, index));
        let params = fields.map(|field| LaunchParam {
            offset: field.offset,
            size: types.size(field.ty),
            is_pointer: field.ty == Type::PTR,
        });
        let path = op.require("kernel", Attr::symbol)?;
        let (module, kernel) = (path[0].to_string(), path[1].to_string());
        self.unit.launches.push(LaunchSite { module, kernel, span: op.span, params: params.collect() });
        let mut args: Parts = smallvec![self.index(self.unit.launches.len() as i64 - 1), buffer];
        for group in ["gx", "gy", "gz", "bx", "by", "bz", "cx", "cy", "cz", "shared"] {
            let size = self.list(op, group)?.pop().unwrap_or_else(|| self.index(0));
            args.push(self.builder.resize(Ir::Zext, size, Type::I64));
        }
        args.push(stream.or(self.list(op, "stream")?.pop()).unwrap_or_else(|| self.index(0)));
        Ok(args)
    }

    pub fn tensor_map(&mut self, op: &Op) -> Result<Value> {
        let mut args = self.parts(op.group("memref"));
        if args.len() != 2 {
            return Err(op.fault("takes a memref with no rank"));
        }
        let element = self.type_of(op.operands[0]).element();
        args.push(self.index(match &*element.to_string() {
            "i8" | "si8" | "ui8" => 0,
            "i16" | "si16" | "ui16" => 1,
            "ui32" => 2,
            "i32" | "si32" => 3,
            "ui64" => 4,
            "i64" | "si64" => 5,
            "f16" => 6,
            "f32" => 7,
            "f64" => 8,
            "bf16" => 9,
            _ => return Err(op.fault(format!("cannot describe a tensor of {element}"))),
        }));
        let modes: [(&str, &[&str]); 4] = [
            ("interleave", &["none", "interleave_16b", "interleave_32b"]),
            ("swizzle", &["none", "swizzle_32b", "swizzle_64b", "swizzle_128b"]),
            ("l2promo", &["none", "l2promo_64b", "l2promo_128b", "l2promo_256b"]),
            ("oob", &["zero", "nan"]),
        ];
        for (key, words) in modes {
            let given = self.type_of(op.results[0]).parameter(key).map(Attr::to_string);
            let number = words.iter().position(|&word| Some(word) == given.as_deref());
            args.push(self.index(number.ok_or_else(|| op.fault(format!("needs a type with a valid `{key}`")))? as i64));
        }
        args.push(self.spill(&self.list(op, "box")?)?.0);
        Ok(self.call_external(Service::TensorMap.name(), &args, Type::PTR))
    }
}
