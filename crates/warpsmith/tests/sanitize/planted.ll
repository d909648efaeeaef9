; Bugs that only unoptimised IR still shows, and the operations that the back end expands.
target triple = "nvptx64-nvidia-cuda"

@first = addrspace(4) externally_initialized global [4 x i32] [i32 1, i32 2, i32 3, i32 4]
@_ZN6tables6secondE = addrspace(4) externally_initialized global [4 x i32] [i32 5, i32 6, i32 7, i32 8]
@three_bytes = addrspace(1) global [3 x i8] zeroinitializer, align 4

declare ptr @malloc(i64)
declare void @free(ptr)

define i32 @thread() {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %first = mul i32 %block, 64
  %g = add i32 %first, %t
  ret i32 %g
}

define void @put(ptr %out, i32 %value) {
  %g = call i32 @thread()
  %to = getelementptr i32, ptr %out, i32 %g
  store i32 %value, ptr %to
  ret void
}

define ptr @dangling() {
  %own = alloca i32
  store i32 1, ptr %own
  ret ptr %own
}

define void @_ZN4demo4pokeEPii(ptr %array, i32 %index) noinline {
  %to = getelementptr i32, ptr %array, i32 %index
  store i32 1, ptr %to
  ret void
}

; finds one_branch_sets: nothing has written
define ptx_kernel void @one_branch_sets(ptr %in, ptr %out, ptr %aux) {
  %v = alloca i32
  %g = call i32 @thread()
  %is_odd = trunc i32 %g to i1
  br i1 %is_odd, label %set, label %use
set:
  store i32 %g, ptr %v
  br label %use
use:
  %x = load i32, ptr %v
  call void @put(ptr %out, i32 %x)
  ret void
}

; finds set_in_an_earlier_scope: nothing has written
define ptx_kernel void @set_in_an_earlier_scope(ptr %in, ptr %out, ptr %aux) {
  %v = alloca i64
  call void @llvm.lifetime.start.p0(ptr %v)
  store i64 1, ptr %v
  call void @llvm.lifetime.end.p0(ptr %v)
  call void @llvm.lifetime.start.p0(ptr %v)
  %x = load i64, ptr %v
  %low = trunc i64 %x to i32
  call void @put(ptr %out, i32 %low)
  ret void
}

; clean unset_but_not_chosen
define ptx_kernel void @unset_but_not_chosen(ptr %in, ptr %out, ptr %aux) {
  %v = alloca i32
  %x = load i32, ptr %v
  %zero = load i32, ptr %aux
  %never = icmp ne i32 %zero, 0
  %chosen = select i1 %never, i32 %x, i32 7
  call void @put(ptr %out, i32 %chosen)
  ret void
}

; finds returned_frame: out of bounds
define ptx_kernel void @returned_frame(ptr %in, ptr %out, ptr %aux) {
  %p = call ptr @dangling()
  %x = load i32, ptr %p
  call void @put(ptr %out, i32 %x)
  ret void
}

; finds local_overrun: in this call of `demo::poke(int*, int)`
define ptx_kernel void @local_overrun(ptr %in, ptr %out, ptr %aux) {
  %a = alloca [8 x i32]
  %b = alloca [8 x i32]
  call void @_ZN4demo4pokeEPii(ptr %b, i32 0)
  call void @_ZN4demo4pokeEPii(ptr %a, i32 8)
  ret void
}

; finds constant_underrun: offset -4 of the constant `tables::second`
define ptx_kernel void @constant_underrun(ptr %in, ptr %out, ptr %aux) {
  %at = getelementptr i32, ptr addrspace(4) @_ZN6tables6secondE, i32 -1
  %x = load i32, ptr addrspace(4) %at
  %y = load i32, ptr addrspace(4) @first
  %sum = add i32 %x, %y
  call void @put(ptr %out, i32 %sum)
  ret void
}

; finds heap_overrun: offset 16 of a block of the heap, which has 16 bytes
define ptx_kernel void @heap_overrun(ptr %in, ptr %out, ptr %aux) {
  %p = call ptr @malloc(i64 16)
  call void @_ZN4demo4pokeEPii(ptr %p, i32 4)
  ret void
}

; finds use_after_free: a freed block of the heap
define ptx_kernel void @use_after_free(ptr %in, ptr %out, ptr %aux) {
  %p = call ptr @malloc(i64 16)
  call void @free(ptr %p)
  %q = call ptr @malloc(i64 16)
  store i32 1, ptr %p
  ret void
}

; finds constant_divisor: division by zero
define ptx_kernel void @constant_divisor(ptr %in, ptr %out, ptr %aux) {
  %g = call i32 @thread()
  %x = srem i32 %g, 0
  call void @put(ptr %out, i32 %x)
  ret void
}

; finds wide_divisor: division by zero
define ptx_kernel void @wide_divisor(ptr %in, ptr %out, ptr %aux) {
  %zero = load i128, ptr %aux
  %q = udiv i128 9, %zero
  %x = trunc i128 %q to i32
  call void @put(ptr %out, i32 %x)
  ret void
}

; finds one_lane_of_a_divisor: division by zero
define ptx_kernel void @one_lane_of_a_divisor(ptr %in, ptr %out, ptr %aux) {
  %by = load <2 x i32>, ptr %in
  %q = sdiv <2 x i32> <i32 9, i32 9>, %by
  %x = extractelement <2 x i32> %q, i32 0
  call void @put(ptr %out, i32 %x)
  ret void
}

; finds read_then_add: race
define ptx_kernel void @read_then_add(ptr %in, ptr %out, ptr %aux) {
  %slot = load i32, ptr %aux
  %old = atomicrmw add ptr %aux, i32 1 monotonic
  call void @put(ptr %out, i32 %slot)
  ret void
}

; clean byte_maximum_beside_a_store
define ptx_kernel void @byte_maximum_beside_a_store(ptr %in, ptr %out, ptr %aux) {
  %g = call i32 @thread()
  %mine = getelementptr i8, ptr %out, i32 %g
  %is_odd = trunc i32 %g to i1
  br i1 %is_odd, label %atomic, label %plain
atomic:
  %old = atomicrmw umax ptr %mine, i8 1 monotonic
  ret void
plain:
  store i8 5, ptr %mine
  ret void
}

; finds byte_maximum_on_a_store: race
define ptx_kernel void @byte_maximum_on_a_store(ptr %in, ptr %out, ptr %aux) {
  %g = call i32 @thread()
  %i = lshr i32 %g, 1
  %mine = getelementptr i8, ptr %out, i32 %i
  %is_odd = trunc i32 %g to i1
  br i1 %is_odd, label %atomic, label %plain
atomic:
  %old = atomicrmw umax ptr %mine, i8 1 monotonic
  ret void
plain:
  store i8 5, ptr %mine
  ret void
}

; clean byte_swap_beside_a_store
define ptx_kernel void @byte_swap_beside_a_store(ptr %in, ptr %out, ptr %aux) {
  %g = call i32 @thread()
  %mine = getelementptr i8, ptr %out, i32 %g
  %is_odd = trunc i32 %g to i1
  br i1 %is_odd, label %atomic, label %plain
atomic:
  %old = cmpxchg ptr %mine, i8 0, i8 1 monotonic monotonic
  ret void
plain:
  store i8 5, ptr %mine
  ret void
}

; clean short_sum_beside_a_store
define ptx_kernel void @short_sum_beside_a_store(ptr %in, ptr %out, ptr %aux) {
  %g = call i32 @thread()
  %mine = getelementptr i16, ptr %out, i32 %g
  %is_odd = trunc i32 %g to i1
  br i1 %is_odd, label %atomic, label %plain
atomic:
  %old = atomicrmw add ptr %mine, i16 1 monotonic
  ret void
plain:
  store i16 5, ptr %mine
  ret void
}

; finds short_sum_on_a_store: race
define ptx_kernel void @short_sum_on_a_store(ptr %in, ptr %out, ptr %aux) {
  %g = call i32 @thread()
  %i = lshr i32 %g, 1
  %mine = getelementptr i16, ptr %out, i32 %i
  %is_odd = trunc i32 %g to i1
  br i1 %is_odd, label %atomic, label %plain
atomic:
  %old = atomicrmw add ptr %mine, i16 1 monotonic
  ret void
plain:
  store i16 5, ptr %mine
  ret void
}

; clean last_byte_of_a_variable
define ptx_kernel void @last_byte_of_a_variable(ptr %in, ptr %out, ptr %aux) {
  %last = getelementptr i8, ptr addrspace(1) @three_bytes, i32 2
  %old = atomicrmw add ptr addrspace(1) %last, i8 1 monotonic
  ret void
}

; finds byte_after_a_variable: out of bounds
define ptx_kernel void @byte_after_a_variable(ptr %in, ptr %out, ptr %aux) {
  %after = getelementptr i8, ptr addrspace(1) @three_bytes, i32 3
  %old = atomicrmw add ptr addrspace(1) %after, i8 1 monotonic
  ret void
}

define i32 @element(ptr byval([4 x i32]) %first, ptr byval([4 x i32]) %second, i32 %index) noinline {
  %at = getelementptr i32, ptr %first, i32 %index
  %x = load i32, ptr %at
  ret i32 %x
}

; finds parameter_overrun: offset 16 of the local variable
define ptx_kernel void @parameter_overrun(ptr %in, ptr %out, ptr %aux) {
  %x = call i32 @element(ptr byval([4 x i32]) %in, ptr byval([4 x i32]) %in, i32 4)
  call void @put(ptr %out, i32 %x)
  ret void
}
