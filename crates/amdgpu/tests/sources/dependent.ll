; Each step uses the last one's result at once, so that llc has to wait between them.
define amdgpu_kernel void @chain(ptr addrspace(1) %out, float %scale, i32 %rounds) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %start = uitofp i32 %id to float
  br label %loop

loop:
  %round = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = phi float [ %start, %entry ], [ %chosen, %loop ]
  %root = call float @llvm.amdgcn.sqrt.f32(float %x)
  %quotient = fdiv float %scale, %root
  %bits = bitcast float %quotient to i32
  %shifted = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %bits, i32 273, i32 15, i32 15, i1 true)
  %lane = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %shifted)
  %other = call i32 @llvm.amdgcn.readlane.i32(i32 %bits, i32 %lane)
  %is_less = icmp ult i32 %other, %shifted
  %chosen = select i1 %is_less, float %root, float %quotient
  %next = add i32 %round, 1
  %is_done = icmp eq i32 %next, %rounds
  br i1 %is_done, label %exit, label %loop

exit:
  %place = getelementptr float, ptr addrspace(1) %out, i32 %id
  store float %chosen, ptr addrspace(1) %place
  ret void
}
