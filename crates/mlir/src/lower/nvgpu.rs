//! The nvgpu dialect: asynchronous copies and their barriers. Its matrices are in `matrix` and `warpgroup`.

use smallvec::smallvec;
use warpsmith_base::Result;
use warpsmith_intrinsics::space;
use warpsmith_ir::{Align, Build, Flags, Op as Ir, Space, Type, Value};
use warpsmith_llvm::lower::cast;

use super::body::Body;
use super::{Parts, Side, unsupported};
use crate::{Attr, Op};

const MBARRIER_BYTES: u64 = 8;

impl Body<'_, '_> {
    pub fn nvgpu(&mut self, op: &Op, name: &str) -> Result<Parts> {
        match (name, self.unit.side) {
            ("tma.create.descriptor", Side::Host) => return Ok(smallvec![self.tensor_map(op)?]),
            ("tma.create.descriptor", _) => {
                return Err(op.fault("belongs to the host, and cannot be compiled for a GPU"));
            }
            (_, Side::Host) => return Err(op.fault("cannot run on the host")),
            ("mbarrier.try_wait.parity", _) => {
                let args = [self.mbarrier(op)?, self.word(op, "phase")?, self.word(op, "ticks")?];
                return self.await_phase(args);
            }
            _ => {}
        }
        self.predicated(op, |this| match name {
            _ if let Some(recipe) = op.spec.and_then(|spec| spec.recipe) => this.follow(recipe, op),
            _ if let Some(action) = name.strip_prefix("mbarrier.") => this.on_mbarrier(op, action),
            _ if let Some(action) = name.strip_prefix("warpgroup.") => this.warpgroup(op, action),
            "ldmatrix" => this.load_tiles(op),
            "mma.sync" | "mma.sp.sync" => this.tile_product(op),
            "tma.async.load" | "tma.async.store" => this.tensor_copy(op),
            "device_async_copy" => this.async_copy(op),
            "device_async_create_group" => this.intrinsic("cp.async.commit.group", &[], Type::VOID),
            "device_async_wait" => {
                let pending = this.int32(op.attr("numGroups").and_then(Attr::int).unwrap_or(0));
                this.intrinsic("cp.async.wait.group", &[pending], Type::VOID)
            }
            "rcp" => {
                let name = format!("rcp.{}{}.f", op.require_word("rounding")?, if op.has("ftz") { ".ftz" } else { "" });
                this.per_lane(&this.list(op, "a")?, |this, lane| this.intrinsic(&name, lane, Type::F32))
            }
            _ => Err(unsupported(op)),
        })
    }

    /// An operand as an `i32`.
    fn word(&mut self, op: &Op, group: &str) -> Result<Value> {
        Ok(self.builder.resize(Ir::Zext, self.one(op, group)?, Type::I32))
    }

    /// The address of an element of a memref, in the space that an instruction needs.
    pub fn address_in(&mut self, space: Space, op: &Op, [memref, indices]: [&str; 2]) -> Result<Value> {
        let memref = self.descriptor(op, memref)?;
        let address = self.address(&memref, &self.list(op, indices)?);
        let own = self.builder.ty(address).space();
        if own != space && (space, own) != (space::GLOBAL, Space::GENERIC) {
            let kind = if space == space::SHARED { "shared" } else { "global" };
            return Err(op.fault(format!("needs a memref in {kind} memory")));
        }
        Ok(self.space_cast(address, self.builder.context.types.pointer(space)))
    }

    fn mbarrier(&mut self, op: &Op) -> Result<Value> {
        let offset = self.bytes_of(Type::I64, &self.list(op, "id")?);
        Ok(self.advance(self.one(op, "barriers")?, offset))
    }

    fn on_mbarrier(&mut self, op: &Op, action: &str) -> Result<Value> {
        let ty = self.result_type(op)?;
        if action == "create" {
            let count = self.type_of(op.results[0]).parameter("num_barriers").map_or(Some(1), Attr::int);
            let count = count.and_then(|count| u32::try_from(count).ok()).filter(|&count| count > 0);
            let size = u64::from(count.ok_or_else(|| op.fault("needs at least one barrier"))?) * MBARRIER_BYTES;
            return Ok(self.allocate_static("mbarrier", self.shared_variable(size, Align::of(MBARRIER_BYTES))));
        }
        let mut args: Parts = smallvec![self.mbarrier(op)?];
        args.extend(self.list(op, "state")?);
        if !op.group("count").is_empty() {
            args.push(self.word(op, "count")?);
        }
        match action {
            "get" => Ok(cast(&mut self.builder, Ir::PtrToInt, args[0], ty, Flags::empty())),
            "arrive.expect_tx" => self.intrinsic("mbarrier.arrive.expect.tx.scope.cta.space.cta", &args, Type::I64),
            "arrive.nocomplete" => self.intrinsic("mbarrier.arrive.noComplete.shared", &args, ty),
            _ => self.intrinsic(&format!("mbarrier.{action}.shared"), &args, ty),
        }
    }

    fn async_copy(&mut self, op: &Op) -> Result<Value> {
        let element = self.lowered(self.type_of(op.group("memref")[0]).element())?;
        let bits = i64::from(element.total_bits());
        let bytes = op.require("dstElements", Attr::int)?.saturating_mul(bits) / 8;
        let cache = if op.has("bypassL1") { "cg" } else { "ca" };
        if !matches!((cache, bytes), ("ca", 4 | 8) | (_, 16)) {
            return Err(op.fault("copies 4, 8 or 16 bytes, and 16 if it bypasses L1"));
        }
        if op.group("at").len() != self.type_of(op.group("from")[0]).shape().len() {
            return Err(op.fault("needs an index for each dimension of its source"));
        }
        let to = self.address_in(space::SHARED, op, ["memref", "indices"])?;
        let from = self.address_in(space::GLOBAL, op, ["from", "at"])?;
        let name = format!("cp.async.{cache}.shared.global.{bytes}");
        if op.group("count").is_empty() {
            return self.intrinsic(&name, &[to, from], Type::VOID);
        }
        let count = self.word(op, "count")?;
        let read_bits = self.builder.binary_const(Ir::Mul, count, bits);
        let read_bytes = self.builder.binary_const(Ir::Lshr, read_bits, 3);
        self.intrinsic(&format!("{name}.s"), &[to, from, read_bytes], Type::VOID)
    }

    fn tensor_copy(&mut self, op: &Op) -> Result<Value> {
        let is_load = op.is("nvgpu.tma.async.load");
        let mut args: Parts = smallvec![self.address_in(space::SHARED, op, ["memref", "indices"])?];
        if is_load {
            args.push(self.mbarrier(op)?);
        }
        args.push(self.one(op, "map")?);
        args.extend(self.list(op, "at")?.into_iter().map(|index| self.builder.resize(Ir::Zext, index, Type::I32)));
        let no_hint = self.index(0);
        let no = self.builder.constant(Type::I1, 0);
        if is_load {
            let blocks = self.list(op, "blocks")?.pop();
            let is_multicast = self.builder.constant(Type::I1, blocks.is_some().into());
            let blocks = blocks.unwrap_or_else(|| self.builder.constant(Type::I16, 0));
            args.extend([blocks, no_hint, is_multicast, no, self.int32(0)]);
        } else {
            args.extend([no_hint, no]);
        }
        let direction = if is_load { "g2s" } else { "s2g" };
        self.intrinsic(&format!("cp.async.bulk.tensor.{direction}.tile.{}d", op.group("at").len()), &args, Type::VOID)
    }
}
