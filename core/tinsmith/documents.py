"""Reading TOML files into typed, validated structures."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tinsmith import limits
from tinsmith.errors import ProjectError
from tinsmith.files import read_bytes

Document = TypeVar("Document")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_bytes(path, limits.TEXT_FILE_BYTES).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ProjectError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise ProjectError(f"{path} is nested too deeply to be one of Tinsmith's files.") from None
    except ValueError as error:
        hint = " Write paths with / or in 'single quotes'." if "\\" in str(error) else ""
        raise ProjectError(f"{path} is not valid TOML: {error}.{hint}") from None


def validated(table: dict[str, Any], schema: type[Document], path: Path) -> Document:
    try:
        return msgspec.convert(table, schema)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$.", "`").replace("Object ", "A table ")
        raise ProjectError(f"Cannot read {path}: {problem}. Correct that entry.") from None
