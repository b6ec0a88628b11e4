"""Samples: reading them, and fitting them to a model's inputs."""

from tinsmith.data.feed import Feed, Preprocessing
from tinsmith.data.files import Dataset, read_array, read_dataset
from tinsmith.data.settings import DataSource

__all__ = ["DataSource", "Dataset", "Feed", "Preprocessing", "read_array", "read_dataset"]
