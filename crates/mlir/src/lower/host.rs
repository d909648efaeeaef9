//! The ops of the gpu dialect that the host runs. Each has ended when it returns, so tokens carry nothing.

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
    /// The number of the site, the buffer, the sizes of the grid, block and cluster (0 for none), shared bytes.
    Launch,
    /// A message.
    Fail,
}

impl Service {
    const ALL: [Service; 8] = {
        use Service::*;
        [Allocate, Free, Copy, Fill, Register, Unregister, Launch, Fail]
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
            Service::Fail => "cf.assert",
        }
    }

    pub fn named(name: &str) -> Option<Service> {
        Service::ALL.into_iter().find(|service| service.name() == name)
    }
}

impl Body<'_, '_> {
    pub fn gpu_on_host(&mut self, op: &Op, name: &str) -> Result<Parts> {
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
            "launch_func" => (Service::Launch, self.launch(op)?),
            "set_default_device" if self.builder.function.bits(self.one(op, "device")?) == Some(0) => {
                return Ok(Parts::new());
            }
            _ => return Err(op.fault("cannot run on the host")),
        };
        Ok(smallvec![self.call_external(service.name(), &args, Type::VOID)])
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

    fn launch(&mut self, op: &Op) -> Result<Parts> {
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
        Ok(args)
    }
}
