"""NVIDIA's back end, with its last two stages changed."""

from typing import Any

from triton.backends.nvidia import compiler as nvidia

from .. import __version__, compile
from ._switches import compiles_llvm_ir, runs_on_cpu

# Only the cubin reaches the driver, and the copy of the PTX in that has no Python lines. So the whole PTX follows this.
PTX_MARK = b"\0warpsmith: the PTX\0"

_is_nvidias_target = nvidia.CUDABackend.supports_target


class Backend(nvidia.CUDABackend):  # type: ignore[misc]
    @staticmethod
    def supports_target(target: Any) -> bool:
        return _is_nvidias_target(target) and (compiles_llvm_ir() or runs_on_cpu())

    def hash(self) -> str:
        """It keeps our kernels, and what autotuning made of them, apart in Triton's cache."""
        return f"{super().hash()}-warpsmith-{__version__}-{compiles_llvm_ir()}-{runs_on_cpu()}"

    def make_ptx(self, src: str, metadata: dict[str, Any], opt: Any, capability: int) -> str:
        if not compiles_llvm_ir():
            return str(super().make_ptx(src, metadata, opt, capability))
        version = nvidia.get_ptx_version_from_options(opt, capability)
        ptx = compile(
            src,
            arch=nvidia.sm_arch_from_capability(capability),
            ptx=f"{version // 10}.{version % 10}",
            fp_contract="fast" if opt.enable_fp_fusion else "off",
        )
        metadata["name"] = ptx.partition("\n.visible .entry ")[2].partition("(")[0]
        return ptx

    def make_cubin(self, src: str, metadata: dict[str, Any], opt: Any, capability: int) -> bytes:
        """ptxas runs for the CPU too, so that what it would refuse is refused."""
        cubin: bytes = super().make_cubin(src, metadata, opt, capability)
        return cubin + PTX_MARK + src.encode() if runs_on_cpu() else cubin


# Triton wants exactly one back end for a target.
nvidia.CUDABackend.supports_target = staticmethod(
    lambda target: _is_nvidias_target(target) and not Backend.supports_target(target)
)
