"""The compilers: clang from the `ziglang` wheel, or an installed arm-none-eabi-gcc."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, TypeAlias

from tinsmith.device.tools import run_tool
from tinsmith.errors import BuildError
from tinsmith.progress import Progress

Toolchain: TypeAlias = Literal["clang", "gcc"]

LINKER_SCRIPT = "link.ld"
_GCC = "arm-none-eabi-gcc"
_COMMON = [
    "-std=c99", "-O2", "-Wall", "-Wextra", "-Werror", "-ffreestanding",
    "-ffp-contract=off",  # a fused multiply-add rounds once where the desk rounds twice
    "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections", "-T", LINKER_SCRIPT,
]  # fmt: skip
_CLANG_M4F = ["-target", "thumb-freestanding-eabihf", "-mcpu=cortex_m4+vfp4d16sp"]
_GCC_M4F = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]


class Overflow(BuildError):
    """The linker ran out of the memory region with this key."""

    def __init__(self, region: str, excess: int) -> None:
        super().__init__(f"The region {region} is {excess:,} bytes too small.")
        self.region, self.excess = region, excess


def zig_path() -> Path:
    spec = find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise BuildError("The bundled compiler is missing. Run `pip install ziglang`.")
    return Path(spec.origin).with_name("zig.exe" if sys.platform == "win32" else "zig")


def _command(toolchain: Toolchain, inputs: list[str]) -> list[str]:
    if toolchain == "clang":
        return [str(zig_path()), "cc", *_CLANG_M4F, *_COMMON, *inputs]
    if gcc := shutil.which(_GCC):
        return [gcc, *_GCC_M4F, *_COMMON, "-nostdlib", *inputs, "-lgcc"]
    raise BuildError(f"{_GCC} is not on the PATH. Install it, or use the bundled clang.")


def link_elf(sources: Mapping[str, str], toolchain: Toolchain, progress: Progress) -> bytes:
    """Compile and link files, given by name and text, for a Cortex-M4F."""
    inputs = [name for name in sources if name.endswith((".c", ".S"))]
    command = [*_command(toolchain, inputs), "-o", "firmware.elf"]
    with tempfile.TemporaryDirectory(prefix="tinsmith-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        for name, text in sources.items():
            (folder / name).write_text(text, "utf-8")
        # Objects would pile up in zig's shared cache, which should keep only its runtime library.
        environment = os.environ | {"ZIG_LOCAL_CACHE_DIR": str(folder / "cache")}
        status, output = run_tool(command, folder, "Compiling", progress, environment)
        if status and "cache directory" in output:  # no home folder, or one that is read-only
            environment["ZIG_GLOBAL_CACHE_DIR"] = str(folder / "cache")
            status, output = run_tool(command, folder, "Compiling", progress, environment)
        if status == 0:
            return (folder / "firmware.elf").read_bytes()
    if overflow := re.findall(r"region_(\w+)'.*overflowed by (\d+) bytes", output):
        region, excess = max(overflow, key=lambda found: int(found[1]))
        raise Overflow(region, int(excess))
    raise BuildError(f"{toolchain} could not build the firmware:\n{output[-2000:]}")
