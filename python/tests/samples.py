"""Kernels for the tests."""

THREAD = "%thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()"
IR = f"""
@bias = addrspace(1) global i32 5

define ptx_kernel void @scale(ptr %data, float %by) {{
  {THREAD}
  %at = getelementptr float, ptr %data, i32 %thread
  %old = load float, ptr %at
  %new = fmul float %old, %by
  store float %new, ptr %at
  ret void
}}

define ptx_kernel void @copy(ptr %to, ptr %from) {{
  {THREAD}
  %source = getelementptr i32, ptr %from, i32 %thread
  %value = load i32, ptr %source
  %target = getelementptr i32, ptr %to, i32 %thread
  store i32 %value, ptr %target
  ret void
}}

define ptx_kernel void @store_then_load(ptr %first, ptr %second, ptr %out) {{
  store i32 7, ptr %first
  %value = load i32, ptr %second
  store i32 %value, ptr %out
  ret void
}}

define ptx_kernel void @collide(ptr %out) {{
  {THREAD}
  store i32 %thread, ptr %out
  ret void
}}

define ptx_kernel void @count(ptr %out, i64 %end) {{
entry:
  br label %loop
loop:
  %done = phi i64 [0, %entry], [%next, %loop]
  %next = add i64 %done, 1
  store volatile i64 %next, ptr %out
  %is_over = icmp eq i64 %next, %end
  br i1 %is_over, label %exit, label %loop
exit:
  ret void
}}

define ptx_kernel void @read_bias(ptr %out) {{
  %value = load i32, ptr addrspace(1) @bias
  store i32 %value, ptr %out
  ret void
}}

define ptx_kernel void @stop() {{
  call void @llvm.trap()
  unreachable
}}

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare void @llvm.trap()
"""
FOR_EVER = 1 << 62
SINE = """
define ptx_kernel void @sine(ptr %out, float %x) {
  %y = call float @__nv_sinf(float %x)
  store float %y, ptr %out
  ret void
}
declare float @__nv_sinf(float)
"""
