; A copy with a fixed stride, and what a compiler may do to it.
;
; check: --block 32 iota:u32:64 zeros:u32:64
; out: `copy`: the PTX agrees exactly with the IR
; check: --block 32 --trials 3 random:u32:64 zeros:u32:64
; out: in 3 trials
; check: --block 32 --trials 3 iota:u32:64 zeros:u32:64
; error: --trials needs a `random:` buffer
;
; The loop ends after one round.
; check: --block 32 iota:u32:64 zeros:u32:64
; change: setp.lt.s32 => setp.gt.s32
; error: the compiler is at fault: `arg1[32]` is 0, but the IR gives 32
; error: elements 32 to 63 of arg1 were never stored
; error: in the IR, thread (0,0,0) of block (0,0,0) stores it
;
; check: --block 32 --seed 7 --trials 2 random:u32:64 zeros:u32:64
; change: ld.global.b32 => ld.global.u16
; error: thread (0,0,0) of block (0,0,0) stored it here
; error: --> other.ptx:
; error: elements 0 to 63 of arg1 differ (64 of 64)
; error: `--seed 7` repeats this trial
;
; check: --block 32 iota:u32:64 zeros:u32:64
; change: setp.lt.s32 => setp.le.s32
; error: the compiler is at fault: out of bounds
;
; check: --block 32 iota:u32:64 zeros:u32:63
; error: the kernel is at fault: an access of 4 bytes is out of bounds, at offset 252 of arg1
; error: thread (31,0,0) of block (0,0,0)
define ptx_kernel void @copy(ptr %in, ptr %out) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  br label %loop
loop:
  %i = phi i32 [%thread, %entry], [%next, %loop]
  %from = getelementptr i32, ptr %in, i32 %i
  %to = getelementptr i32, ptr %out, i32 %i
  %element = load i32, ptr %from
  store i32 %element, ptr %to
  %step = call i32 asm "mov.u32 $0, %ntid.x;", "=r"()
  %next = add i32 %i, %step
  %more = icmp slt i32 %next, 64
  br i1 %more, label %loop, label %done
done:
  ret void
}
