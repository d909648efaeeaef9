; The accumulators of a wgmma are not copied in its loop, where they are still in flight. A comment stands in for it.
; compile: --arch sm_90a
; lacks: mov.b32
; run: --arch sm_90a f32:1 f32:3 f32:2 i64:3 zeros:f32:2
; out: arg4: f32[2] = [13.0, 192.0]
define ptx_kernel void @k(float %a, float %b, float %x, i64 %n, ptr %out) {
entry:
  br label %loop
loop:
  %left = phi i64 [ %n, %entry ], [ %fewer, %loop ]
  %sum = phi float [ %a, %entry ], [ %sum2, %loop ]
  %product = phi float [ %b, %entry ], [ %product2, %loop ]
  %first = call { float, float } asm sideeffect "/* wgmma.mma_async */ add.f32 $0, $0, $2; mul.f32 $1, $1, $2;", "=f,=f,f,0,1"(float %x, float %sum, float %product)
  %sum1 = extractvalue { float, float } %first, 0
  %product1 = extractvalue { float, float } %first, 1
  %second = call { float, float } asm sideeffect "/* wgmma.mma_async */ add.f32 $0, $0, $2; mul.f32 $1, $1, $2;", "=f,=f,f,0,1"(float %x, float %sum1, float %product1)
  %sum2 = extractvalue { float, float } %second, 0
  %product2 = extractvalue { float, float } %second, 1
  %fewer = sub i64 %left, 1
  %again = icmp ne i64 %fewer, 0
  br i1 %again, label %loop, label %done
done:
  store float %sum2, ptr %out
  %next = getelementptr float, ptr %out, i32 1
  store float %product2, ptr %next
  ret void
}
; ---
; Values that outlive the accumulators which they start, or that change places, keep registers of their own.
; run: --arch sm_90a f32:1 f32:3 f32:2 i64:3 zeros:f32:4
; out: arg4: f32[4] = [8.0, 16.0, 6.0, 1.0]
define ptx_kernel void @k(float %a, float %b, float %x, i64 %n, ptr %out) {
entry:
  br label %loop
loop:
  %left = phi i64 [ %n, %entry ], [ %fewer, %loop ]
  %one = phi float [ %a, %entry ], [ %product, %loop ]
  %other = phi float [ %b, %entry ], [ %sum, %loop ]
  %both = call { float, float } asm sideeffect "/* wgmma.mma_async */ add.f32 $0, $0, $2; mul.f32 $1, $1, $2;", "=f,=f,f,0,1"(float %x, float %one, float %other)
  %sum = extractvalue { float, float } %both, 0
  %product = extractvalue { float, float } %both, 1
  %fewer = sub i64 %left, 1
  %again = icmp ne i64 %fewer, 0
  br i1 %again, label %loop, label %done
done:
  %v0 = insertelement <4 x float> poison, float %sum, i32 0
  %v1 = insertelement <4 x float> %v0, float %product, i32 1
  %v2 = insertelement <4 x float> %v1, float %one, i32 2
  %v3 = insertelement <4 x float> %v2, float %a, i32 3
  store <4 x float> %v3, ptr %out
  ret void
}
