//! Small kernels, each of whose threads stores its `%r`.

use warpsmith_base::Sources;
use warpsmith_interpreter::{Arena, Grid, Memory};

const THREADS: u32 = 40;

/// The results of two blocks, or the rendered fault.
fn launch(body: &str) -> Result<Vec<u32>, String> {
    let text = format!(
        "@shared = external addrspace(3) global [0 x i32]
        define ptx_kernel void @kernel(ptr %out) {{
          %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
          %y = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
          %width = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
          %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()
          %row = mul i32 %y, %width
          %t = add i32 %row, %x
          %odd = trunc i32 %t to i1
          {body}
          %slot = getelementptr [{THREADS} x i32], ptr %out, i32 %block, i32 %t
          store i32 %r, ptr %slot
          ret void
        }}"
    );
    let mut sources = Sources::default();
    let id = sources.add("test.ll", text).unwrap().id;
    let module = warpsmith_llvm::read_text(sources.get(id), &warpsmith_intrinsics::NVPTX)
        .unwrap_or_else(|error| panic!("{}", error.render(&sources)));
    let mut heap = Arena::default();
    let size = 8 * THREADS;
    let out = heap.allocate(size.into(), "out").unwrap();
    let grid = Grid { blocks: [1, 1, 2], threads: [THREADS / 4, 4, 1], dynamic_shared: 160, ..Grid::default() };
    grid.launch(&module, &mut heap, "kernel", &[out.to_le_bytes().into()])
        .map_err(|failure| failure.diagnostic.render(&sources))?;
    Ok(heap.bytes(out, size as usize).unwrap().as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
}

fn check(body: &str, wanted: impl Fn(u32) -> u32) {
    let wanted: Vec<u32> = (0..2 * THREADS).map(|index| wanted(index % THREADS)).collect();
    assert_eq!(launch(body).unwrap(), wanted, "{body}");
}

#[test]
fn a_barrier_orders_shared_memory() {
    let body = "%own = getelementptr i32, ptr addrspace(3) @shared, i32 %t
        store i32 %t, ptr addrspace(3) %own
        call void @llvm.nvvm.barrier0()
        %mirror = sub i32 39, %t
        %other = getelementptr i32, ptr addrspace(3) @shared, i32 %mirror
        %r = load i32, ptr addrspace(3) %other";
    check(body, |t| 39 - t);
}

#[test]
fn shuffles_keep_to_their_segments() {
    let shuffle =
        |mode, b, c| format!("%r = call i32 @llvm.nvvm.shfl.sync.{mode}.i32(i32 -1, i32 %t, i32 {b}, i32 {c})");
    check(&shuffle("idx", 3, 0x181f), |t| t / 8 * 8 + 3);
    check(&shuffle("up", 2, 0x1800), |t| if t % 8 < 2 { t } else { t - 2 });
    check(&shuffle("down", 3, 0x181f), |t| if t % 8 > 4 { t } else { t + 3 });
    check(&shuffle("bfly", 5, 31), |t| t ^ 5);
    let in_range = "%pair = call { i32, i1 } @llvm.nvvm.shfl.sync.up.i32p(i32 -1, i32 %t, i32 1, i32 0)
        %p = extractvalue { i32, i1 } %pair, 1
        %r = zext i1 %p to i32";
    check(in_range, |t| (t % 32 != 0).into());
}

#[test]
fn votes_count_the_threads_that_exist() {
    check("%r = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %odd)", |t| if t < 32 { 0xaaaa_aaaa } else { 0xaa });
    check("%r = call i32 @llvm.nvvm.barrier0.popc(i32 %x)", |_| 36);
    for (vote, wanted) in [("all", [0, 1]), ("any", [1, 1]), ("uni", [0, 1])] {
        let call = format!("%p = call i1 @llvm.nvvm.vote.{vote}.sync(i32 -1, i1 %late)");
        check(&format!("%late = icmp ugt i32 %t, 20\n{call}\n%r = zext i1 %p to i32"), |t| wanted[t as usize / 32]);
    }
}

#[test]
fn matches_and_reductions_keep_to_their_masks() {
    let by_parity = "%mask = select i1 %odd, i32 -1431655766, i32 1431655765";
    let reduce = |name: &str| {
        format!("{by_parity}\n%v = sub i32 %t, 4\n%r = call i32 @llvm.nvvm.redux.sync.{name}(i32 %v, i32 %mask)")
    };
    check(&reduce("add"), |t| {
        (0..THREADS).filter(|u| u % 2 == t % 2 && u / 32 == t / 32).sum::<u32>() - if t < 32 { 64 } else { 16 }
    });
    check(&reduce("min"), |t| (t / 32 * 32 + t % 2).wrapping_sub(4));
    check(&reduce("umin"), |t| if t < 32 { t % 2 } else { 28 + t % 2 });
    check("%k = lshr i32 %t, 2\n%r = call i32 @llvm.nvvm.match.any.sync.i32(i32 -1, i32 %k)", |t| {
        15 << (t % 32 / 4 * 4)
    });
}

#[test]
fn faults_name_their_cause() {
    for (body, cause) in [
        ("%r = udiv i32 1, %t", "thread (0,0,0) of block (0,0,0)"),
        ("%r = add i32 0, 0\ncall void @llvm.nvvm.wgmma.fence.sync.aligned()", "cannot run `llvm.nvvm.wgmma.fence"),
        ("%r = call i32 @llvm.nvvm.vote.ballot.sync(i32 1, i1 true)", "its mask leaves out"),
        ("%r = and i32 %t, 1\ncall void @llvm.nvvm.bar.sync(i32 %r)", "threads that never come"),
        ("%r = add i32 0, 0\nbr label %spin\nspin: br label %spin\nafter:", "loops for ever"),
    ] {
        let fault = launch(body).unwrap_err();
        assert!(fault.contains(cause), "{fault}");
    }
}
