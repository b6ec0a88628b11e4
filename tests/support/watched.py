"""Runs a program's Cortex-M4 build in an emulator that checks every access against the plan."""

import io

import numpy as np
import unicorn
from elftools.elf.elffile import ELFFile
from unicorn import arm_const as arm

from support import needs
from tinsmith.codegen import generate_sources
from tinsmith.device.toolchain import LINKER_SCRIPT, link_elf
from tinsmith.files import bundled
from tinsmith.progress import silent

FLASH, RAM, STACK, SIZE = 0x0800_0000, 0x2000_0000, 0x3000_0000, 4 << 20
_IT_STATE = 0x0600_FC00
_SCRIPT = f"""_start = model_run;
SECTIONS {{ .text {FLASH:#x} : {{ KEEP(*(.text.model_run)) *(.text*) *(.rodata*) }}
            .bss {RAM:#x} : {{ *(.bss*) }} /DISCARD/ : {{ *(.ARM.exidx*) }} }}"""


def _permissions(program):
    """For each call in turn: its layer, and the spans that it may read and may write."""
    graph, plan = program.graph, program.plan

    def span(name):
        return RAM + plan.offsets[name], RAM + plan.offsets[name] + graph[name].nbytes

    for index, step in enumerate(program.steps):
        scratch = RAM + plan.scratch_offsets.get(index, 0)
        own = [span(step.node.output), (scratch, scratch + step.demand.scratch_bytes)]
        inputs = [span(name) for name in step.node.inputs if name in plan.offsets]
        again = sum((each.end - each.start) * (each.times - 1) for each in step.repeats)
        yield from [(step.node.name, own + inputs, own)] * (len(step.calls) + again)


def run_watched(program, inputs, toolchain, watch=True):
    """The outputs, as `on_virtual_board` gives them. Only the first run is watched."""
    sources = generate_sources(program, "model") | {LINKER_SCRIPT: _SCRIPT}
    sources["runtime.c"] = bundled("tinsmith_firmware", "ports/common/runtime.c").read_text()
    elf = ELFFile(io.BytesIO(link_elf(sources, needs.toolchain(toolchain), silent)))
    symbols = {s.name: s["st_value"] for s in elf.get_section_by_name(".symtab").iter_symbols()}
    chip = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
    chip.ctl_set_cpu_model(arm.UC_CPU_ARM_CORTEX_M4)
    for start in (FLASH, RAM, STACK):
        chip.mem_map(start, SIZE)
    chip.mem_write(FLASH, elf.get_section_by_name(".text").data())
    calls, allowed, strays = _permissions(program), [], []

    def entered(*_):
        allowed[:] = next(calls)

    def touched(_chip, access, address, size, *_):
        # Unicorn stores an IT block's state for a hook, and would apply it to the next block too.
        if (status := chip.reg_read(arm.UC_ARM_REG_XPSR)) & _IT_STATE:
            chip.reg_write(arm.UC_ARM_REG_XPSR, status & ~_IT_STATE)
        spans = allowed[2 if access == unicorn.UC_MEM_WRITE else 1]
        if not any(low <= address and address + size <= high for low, high in spans):
            strays.append((allowed[0], address - RAM))

    entries = {symbols[c.kernel.function] - 1 for step in program.steps for c in step.calls}
    hooks = [chip.hook_add(unicorn.UC_HOOK_CODE, entered, None, at, at) for at in entries]
    both = unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE
    if watch:
        hooks.append(chip.hook_add(both, touched, None, RAM, RAM + SIZE))
    graph, offsets, results = program.graph, program.plan.offsets, []
    for run in zip(*inputs, strict=True):
        chip.mem_write(RAM, np.random.default_rng(len(results)).bytes(program.plan.size))
        for name, values in zip(graph.inputs, run, strict=True):
            chip.mem_write(RAM + offsets[name], values.tobytes())
        chip.reg_write(arm.UC_ARM_REG_SP, STACK + SIZE)
        chip.reg_write(arm.UC_ARM_REG_LR, FLASH + SIZE - 3)
        chip.emu_start(symbols["model_run"], FLASH + SIZE - 4)
        results.append([chip.mem_read(RAM + offsets[n], graph[n].nbytes) for n in graph.outputs])
        while hooks:
            chip.hook_del(hooks.pop())
        chip.ctl_flush_tb()
    assert not strays and next(calls, None) is None, strays[:5]
    return [
        np.frombuffer(b"".join(runs), graph[name].format.dtype).reshape(-1, *graph[name].shape)
        for name, runs in zip(graph.outputs, zip(*results, strict=True), strict=True)
    ]
