//! `wgmma`, which here is complete at once. Each warp works out its own sixteen rows.

use warpsmith_base::float::Format;
use warpsmith_device::{ErrorKind, Outcome, fault};
use warpsmith_sanitizer::{PRODUCT_LANE, WARPS_PER_GROUP};

use super::descriptor::{Descriptor, Packing, Tile};
use super::eight::{Host, with_host};
use super::factor::LINES;
use super::room::{ROOM, Room};
use super::sum::{Sums, accumulate};
use crate::execute::context::Context;
use crate::program::{MatrixShape, WarpgroupFactor, WarpgroupProduct};
use crate::row::{LANES, Mask, first_lane};
use crate::warp::Warp;

#[inline(never)]
pub fn multiply(product: &WarpgroupProduct, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    let threads = context.launch.request.threads_per_block() as usize;
    if (context.warp + 1).next_multiple_of(WARPS_PER_GROUP) * LANES > threads {
        let deed = format!("needs a whole warpgroup of 128 threads for `wgmma`, but its block has {threads}");
        return fault(ErrorKind::Mask, first_lane(mask), deed);
    }
    ROOM.with_borrow_mut(|room| with_host!(context.vectors, |host| product.run(host, room, warp, context, mask)))
}

impl WarpgroupProduct {
    #[inline(always)]
    fn run<H: Host>(
        &self,
        host: H,
        room: &mut Room,
        warp: &mut Warp,
        context: &mut Context<'_>,
        mask: Mask,
    ) -> Outcome {
        let MatrixShape { m, n, k } = self.shape;
        let lane = first_lane(mask);
        let reader = (context.rank, PRODUCT_LANE);
        let bits = self.factors[0].slot;
        let tile = |descriptor, lines, depth, is_transposed| Tile {
            descriptor: Descriptor::of_wgmma(warp.get(descriptor, lane)),
            packing: Packing::dense(bits),
            lines,
            depth,
            is_transposed,
        };
        let depth = if self.sparsity.is_some() { k / 2 } else { k };
        let Room { factors: [a, b], sums } = room;
        a.restart(depth);
        match self.a {
            WarpgroupFactor::Registers(ref fragment) => fragment.add_to(host, a, self.factors[0], warp),
            WarpgroupFactor::Shared(descriptor) => {
                let first = context.warp % WARPS_PER_GROUP * m;
                let tile = tile(descriptor, first..first + m, depth, self.transposes[0]);
                tile.add_to(a, self.factors[0], reader, warp, context)?;
            }
        }
        b.restart(k);
        tile(self.b, 0..n, k, self.transposes[1]).add_to(b, self.factors[1], reader, warp, context)?;
        if self.negates {
            a.negate();
        }
        if let Some(sparsity) = self.sparsity {
            *a = sparsity.expand(a, k, bits, warp);
        }
        match warp.test(self.accumulates) & mask {
            0 => *sums = vec![Sums::default(); m * n / (LINES * LINES)],
            _ => self.addends.gather_sums(n, warp, sums),
        }
        let format = self.sums.ty.format().unwrap_or(Format::F32);
        accumulate(context.vectors, &self.arithmetic, format, [a.lines(0..m), b.lines(0..n)], sums);
        self.sums.scatter_sums(n, sums, warp, mask);
        Ok(())
    }
}
