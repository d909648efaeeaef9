; check: --kernel unknown --arch sm_90a
; error: the IR cannot be checked: the interpreter cannot run the inline assembly `wgmma.fence
define ptx_kernel void @unknown() {
  call void asm sideeffect "wgmma.fence.sync.aligned;", ""()
  ret void
}
