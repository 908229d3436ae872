"""Which instruction this processor has for sums of byte products."""

from enum import Enum

import llvmlite.binding as llvm
from numba.core.registry import cpu_target

_SUM_OF_PRODUCTS = """
declare i32 @llvm.vector.reduce.add.v16i32(<16 x i32>)
define i32 @dot(<16 x i8> %a, <16 x i8> %b) {
  %wide_a = sext <16 x i8> %a to <16 x i32>
  %wide_b = sext <16 x i8> %b to <16 x i32>
  %products = mul <16 x i32> %wide_a, %wide_b
  %sum = call i32 @llvm.vector.reduce.add.v16i32(<16 x i32> %products)
  ret i32 %sum
}
"""


class Instructions(Enum):
    AVX512_VNNI = "AVX-512 VNNI"
    AVX_VNNI = "AVX-VNNI"
    AVX2 = "AVX2"
    ARM_DOT = "ARM dot product"
    PORTABLE = "portable"


def best_instructions() -> Instructions:
    """Of the processor that numba compiles for, so NUMBA_CPU_NAME and NUMBA_CPU_FEATURES can name a lesser one."""
    triple, name, features = cpu_target.target_context.codegen().magic_tuple()
    if triple.startswith(("aarch64", "arm64")):
        # ARM's features mostly go with the processor's name, and are not listed, so see what LLVM would use.
        machine = llvm.Target.from_triple(triple).create_target_machine(name, features)
        has_dot = "sdot" in machine.emit_assembly(llvm.parse_assembly(_SUM_OF_PRODUCTS))
        return Instructions.ARM_DOT if has_dot else Instructions.PORTABLE
    x86 = {"+avx512vnni": Instructions.AVX512_VNNI, "+avxvnni": Instructions.AVX_VNNI, "+avx2": Instructions.AVX2}
    return next((x86[feature] for feature in x86 if feature in features.split(",")), Instructions.PORTABLE)
