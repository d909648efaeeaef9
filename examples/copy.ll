; Each thread copies every 32nd element:
;
;   for (int i = threadIdx.x; i < 64; i += 32) out[i] = in[i];
;
; This is unoptimised IR, as a front end writes it. Run it on the CPU, or look at its PTX:
;
;   warpsmith run examples/copy.ll --block 32 iota:u32:64 zeros:u32:64
;   warpsmith compile examples/copy.ll
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @copy(ptr %in, ptr %out) {
entry:
  %i = alloca i32
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  store i32 %thread, ptr %i
  br label %test

test:
  %index = load i32, ptr %i
  %more = icmp slt i32 %index, 64
  br i1 %more, label %body, label %done

body:
  %from = getelementptr inbounds i32, ptr %in, i32 %index
  %to = getelementptr inbounds i32, ptr %out, i32 %index
  %element = load i32, ptr %from
  store i32 %element, ptr %to
  %next = add nsw i32 %index, 32
  store i32 %next, ptr %i
  br label %test

done:
  ret void
}

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
