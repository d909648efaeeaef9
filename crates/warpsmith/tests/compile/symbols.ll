; Names that PTX cannot spell, or keeps for itself, and that must not collide.
; run: zeros:i32:1
; out: arg0: i32[1] = [4321]
; compile: -O0
; lacks: ; exit
@a.b = addrspace(1) global i32 1
@a_b = addrspace(1) global i32 20
@"a; exit\0A" = internal addrspace(1) global i32 300
@WARP_SZ = addrspace(1) global i32 4000
define ptx_kernel void @"$L1"(ptr %out) {
  %a = load i32, ptr addrspace(1) @a.b
  %b = load i32, ptr addrspace(1) @a_b
  %c = load i32, ptr addrspace(1) @"a; exit\0A"
  %d = load i32, ptr addrspace(1) @WARP_SZ
  %1 = add i32 %a, %b
  %2 = add i32 %c, %d
  %3 = add i32 %1, %2
  store i32 %3, ptr %out
  ret void
}
; ---
; Initialisers that point to each other, to themselves, and from an unaligned place.
; run: zeros:i32:3
; out: arg0: i32[3] = [2, 1, 2]
@first = internal global { ptr, i32 } { ptr @second, i32 1 }
@second = internal global { ptr, i32 } { ptr @first, i32 2 }
@packed = global <{ i8, ptr }> <{ i8 1, ptr getelementptr (i8, ptr @second, i64 8) }>
define ptx_kernel void @k(ptr %out) {
  %p = load ptr, ptr @first
  %q = load ptr, ptr %p
  %r = load ptr, ptr getelementptr (i8, ptr @packed, i64 1), align 1
  %pv = getelementptr i8, ptr %p, i64 8
  %qv = getelementptr i8, ptr %q, i64 8
  %o1 = getelementptr i32, ptr %out, i64 1
  %o2 = getelementptr i32, ptr %out, i64 2
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %pv, i64 4, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %o1, ptr %qv, i64 4, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %o2, ptr %r, i64 4, i1 false)
  ret void
}
; ---
; compile: --arch sm_90
; has: .extern .shared .align 16 .b8 dynamic[];
; has: .global .align 4 .b8 kept[4];
; has: .visible .global .attribute(.managed)
; has: .visible .global .texref image;
; has: .maxntid 128, 1, 1
; has: .minnctapersm 2
; has: .maxnreg 40
; has: .reqnctapercluster 2, 1, 1
; has: .alias also, helper;
; lacks: dropped
; compile: --arch sm_80
; error: a kernel with a cluster size needs sm_90
@dynamic = external addrspace(3) global [0 x i8], align 16
@kept = internal addrspace(1) global i32 0
@dropped = internal addrspace(1) global i32 0
@managed = addrspace(1) global i32 0
@image = addrspace(1) global i64 0
@also = alias void (), ptr @helper
@llvm.used = appending global [1 x ptr] [ptr addrspacecast (ptr addrspace(1) @kept to ptr)]
define void @helper() {
  ret void
}
define ptx_kernel void @k(ptr %out) "nvvm.maxntid"="128" "nvvm.minctasm"="2" "nvvm.maxnreg"="40" "nvvm.cluster_dim"="2,1,1" {
  %handle = call i64 @llvm.nvvm.texsurf.handle.internal.p1(ptr addrspace(1) @image)
  store i64 %handle, ptr addrspace(3) @dynamic
  ret void
}
!nvvm.annotations = !{!0, !1}
!0 = !{ptr addrspace(1) @managed, !"managed", i32 1}
!1 = !{ptr addrspace(1) @image, !"texture", i32 1}
; ---
; The module's own target is the default, and a library asks which it is.
; compile:
; has: .version 7.1
; has: .target sm_86
; has: , 860;
; has: mul.rn.f32
; compile: --arch sm_121f --ftz -O0
; has: .version 8.8
; has: , 1210;
; has: mul.rn.ftz.f32
@question = private addrspace(4) constant [12 x i8] c"__CUDA_ARCH\00"
declare i32 @__nvvm_reflect(ptr)
define float @f(ptr %out, float %x) "target-cpu"="sm_86" {
  %arch = call i32 @__nvvm_reflect(ptr addrspacecast (ptr addrspace(4) @question to ptr))
  store i32 %arch, ptr %out
  %square = fmul float %x, %x
  ret float %square
}
; ---
; A private kernel goes by the name of its alias, and a second alias is a second kernel. So it is for a variable.
; run: --kernel first zeros:u32:1
; out: arg0: u32[1] = [5]
; run: --kernel second zeros:u32:1
; out: arg0: u32[1] = [5]
; compile:
; has: .visible .global .align 4 .b8 number[4]
; has: .visible .entry
; lacks: unit
@number = alias i32, ptr addrspace(1) @unit.number
@first = alias void (ptr), ptr @unit.fill
@second = alias void (ptr), ptr @first
@unit.number = private addrspace(1) global i32 5
define private ptx_kernel void @unit.fill(ptr %out) {
  %value = load i32, ptr addrspace(1) @unit.number
  store i32 %value, ptr %out
  ret void
}
; ---
; A kernel that is called, by itself too, is a function to its caller: its pointers may then lead to the stack.
; run: --kernel k zeros:u32:1 i32:3
; out: arg0: u32[1] = [6]
; run: --kernel add zeros:u32:1 i32:4
; out: arg0: u32[1] = [10]
define ptx_kernel void @add(ptr %to, i32 %n) "nvvm.maxntid"="32" {
  %old = load i32, ptr %to
  %new = add i32 %old, %n
  store i32 %new, ptr %to
  %less = sub i32 %n, 1
  %again = icmp ne i32 %less, 0
  br i1 %again, label %deeper, label %done
deeper:
  call ptx_kernel void @add(ptr %to, i32 %less)
  br label %done
done:
  ret void
}
define ptx_kernel void @k(ptr %out, i32 %n) {
  %slot = alloca i32
  store i32 0, ptr %slot
  call ptx_kernel void @add(ptr %slot, i32 %n)
  %sum = load i32, ptr %slot
  store i32 %sum, ptr %out
  ret void
}
; ---
; A later link may replace a weak function, so it is not inlined unless every definition is the same.
; compile:
; has: call.uni (%returned), replaceable
; lacks: (%returned), fixed
define weak i32 @replaceable() { ret i32 1 }
define weak_odr i32 @fixed() { ret i32 2 }
define i32 @f() {
  %a = call i32 @replaceable()
  %b = call i32 @fixed()
  %sum = add i32 %a, %b
  ret i32 %sum
}
; ---
; An initialiser may hold the low bytes of an address.
; run: zeros:u32:3
; out: arg0: u32[3] = [4, 0, 77]
@cell = addrspace(1) global [2 x i32] zeroinitializer
@parts = internal addrspace(1) constant { i32, i16, i16 } {
  i32 ptrtoint (ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @cell, i64 1) to i32),
  i16 trunc (i64 ptrtoint (ptr addrspacecast (ptr addrspace(1) @cell to ptr) to i64) to i16), i16 77 }
define ptx_kernel void @k(ptr %out) {
  %all = load { i32, i16, i16 }, ptr addrspace(1) @parts
  %word = extractvalue { i32, i16, i16 } %all, 0
  %half = extractvalue { i32, i16, i16 } %all, 1
  %after = extractvalue { i32, i16, i16 } %all, 2
  %own = ptrtoint ptr addrspace(1) @cell to i32
  %low = trunc i32 %own to i16
  %a = sub i32 %word, %own
  %b = sub i16 %half, %low
  %1 = insertvalue { i32, i16, i16, i16 } zeroinitializer, i32 %a, 0
  %2 = insertvalue { i32, i16, i16, i16 } %1, i16 %b, 1
  %3 = insertvalue { i32, i16, i16, i16 } %2, i16 %after, 3
  store { i32, i16, i16, i16 } %3, ptr %out
  ret void
}
; ---
; clang's CUDA headers define this function, though it is named like a builtin.
; run: zeros:u32:1
; out: arg0: u32[1] = [8]
@tile = internal addrspace(3) global [4 x i32] undef
define linkonce_odr i32 @__nvvm_get_smem_pointer(ptr %generic) {
  %shared = addrspacecast ptr %generic to ptr addrspace(3)
  %address = ptrtoint ptr addrspace(3) %shared to i32
  ret i32 %address
}
define ptx_kernel void @k(ptr %out) {
  %first = addrspacecast ptr addrspace(3) @tile to ptr
  %third = getelementptr i32, ptr %first, i32 2
  %low = call i32 @__nvvm_get_smem_pointer(ptr %first)
  %high = call i32 @__nvvm_get_smem_pointer(ptr %third)
  %distance = sub i32 %high, %low
  store i32 %distance, ptr %out
  ret void
}
; ---
; A result and a frame have the names that NVIDIA's compilers give them, and a symbol of such a name gives way.
; compile: -O0
; has: __func_retval0
; has: (.param .b32 func_retval0) f(
; has: .b8 __local_depot0[4];
@func_retval0 = internal addrspace(1) global i32 1
@__local_depot0 = internal addrspace(1) global i32 2
define i32 @f() {
  %slot = alloca i32
  %first = load i32, ptr addrspace(1) @func_retval0
  store volatile i32 %first, ptr %slot
  %second = load i32, ptr addrspace(1) @__local_depot0
  ret i32 %second
}
