"""What an ELF file puts into a chip's memory."""

import io
from dataclasses import dataclass

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile


@dataclass(frozen=True)
class Image:
    segments: tuple[tuple[int, bytes], ...]
    """What a flasher writes, by load address."""
    ram_bytes: int
    """Stack included."""

    @property
    def flash_bytes(self) -> int:
        return sum(len(content) for _, content in self.segments)

    def __str__(self) -> str:
        return f"{self.flash_bytes:,} bytes of flash, {self.ram_bytes:,} of RAM with the stack"


def read_image(elf: bytes) -> Image:
    file = ELFFile(io.BytesIO(elf))
    loaded = (segment for segment in file.iter_segments("PT_LOAD") if segment["p_filesz"])
    writable = SH_FLAGS.SHF_ALLOC | SH_FLAGS.SHF_WRITE
    return Image(
        tuple((segment["p_paddr"], segment.data()) for segment in loaded),
        sum(
            section["sh_size"]
            for section in file.iter_sections()
            if section["sh_flags"] & writable == writable or section.name == ".stack"
        ),
    )
