// run: i32:1
// fails: gives `index` 32 bits
gpu.module @kernels attributes {dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<index, 32 : i32>>} {
  gpu.func @k(%count: index) kernel {
    gpu.return
  }
}
