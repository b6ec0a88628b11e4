"""HDF5 files, read in another process: a damaged one can crash the library, or make it loop."""

from tinsmith.formats.hdf5.store import Store, read_store

__all__ = ["Store", "read_store"]
