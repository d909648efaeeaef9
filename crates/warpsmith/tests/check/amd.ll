; What IR means on an AMD GPU.
target triple = "amdgcn-amd-amdhsa"

; The lanes of a ballot are those that come to it in the same round of the loop.
; check: --arch gfx942 --kernel rounds --block 70 zeros:u64:280
; out: `rounds`: the code object agrees exactly with the IR
; check: --arch gfx1100 --kernel rounds --block 70 zeros:u64:280
; out: agrees exactly
; check: --arch gfx1201 --wave64 --sanitize --kernel rounds --block 70 zeros:u64:280
; out: agrees exactly
; check: --arch gfx942 --kernel rounds --block 70 zeros:u64:279
; error: the kernel is at fault: an access of 8 bytes is out of bounds, at offset 2232 of arg0
;
; check: --arch gfx942 --kernel rounds --block 70 zeros:u64:280
; change: global_store_dwordx2 => ; global_store_dwordx2
; error: the compiler is at fault: `arg0[0]` is 0, but the IR gives
; error: were never stored
define amdgpu_kernel void @rounds(ptr addrspace(1) %out) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  br label %loop
loop:
  %round = phi i32 [0, %entry], [%next, %latch]
  %sum = add i32 %thread, %round
  %rest = urem i32 %sum, 3
  %votes = icmp eq i32 %rest, 0
  br i1 %votes, label %vote, label %latch
vote:
  %lanes = call i64 @llvm.amdgcn.ballot.i64(i1 true)
  %place = getelementptr [4 x i64], ptr addrspace(1) %out, i32 %thread, i32 %round
  store i64 %lanes, ptr addrspace(1) %place
  br label %latch
latch:
  %next = add i32 %round, 1
  %again = icmp ult i32 %next, 4
  br i1 %again, label %loop, label %end, !llvm.loop !0
end:
  ret void
}

; The hidden arguments, the dispatch packet, an argument by reference, LDS by its size, and the null of each space.
; check: --arch gfx90a --kernel inputs --grid 1,1 --block 1 zeros:u32:5 bytes:0100000002000000 u32:16
; out: agrees exactly
define amdgpu_kernel void @inputs(ptr addrspace(1) %out, ptr addrspace(4) byref([2 x i32]) %pair, ptr addrspace(3) %lds) {
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %blocks = load i32, ptr addrspace(4) %hidden
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %size_place = getelementptr i8, ptr addrspace(4) %packet, i64 12
  %size = load i32, ptr addrspace(4) %size_place
  %second_place = getelementptr i32, ptr addrspace(4) %pair, i64 1
  %second = load i32, ptr addrspace(4) %second_place
  %last = getelementptr i32, ptr addrspace(3) %lds, i32 3
  store volatile i32 %second, ptr addrspace(3) %last
  %kept = load volatile i32, ptr addrspace(3) %last
  %zero = load volatile i64, ptr addrspace(1) %out
  %generic = inttoptr i64 %zero to ptr
  %private = addrspacecast ptr %generic to ptr addrspace(5)
  %null = ptrtoint ptr addrspace(5) %private to i32
  %a = insertelement <4 x i32> poison, i32 %blocks, i32 0
  %b = insertelement <4 x i32> %a, i32 %size, i32 1
  %c = insertelement <4 x i32> %b, i32 %kept, i32 2
  %d = insertelement <4 x i32> %c, i32 %null, i32 3
  store <4 x i32> %d, ptr addrspace(1) %out
  ret void
}

; check: --arch gfx1100 --kernel absent_lane --block 8 zeros:u32:1
; warning: this shuffle reads a lane that takes no part in it
; out: agrees
define amdgpu_kernel void @absent_lane(ptr addrspace(1) %out) {
  %value = call i32 @llvm.amdgcn.readlane.i32(i32 0, i32 20)
  %nothing = mul i32 %value, 0
  store i32 %nothing, ptr addrspace(1) %out
  ret void
}

!0 = !{!0, !{!"llvm.loop.unroll.disable"}}
