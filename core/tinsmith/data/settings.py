"""What a project says about its samples."""

from tinsmith.documents import PathText, Section


class DataSource(Section, frozen=True):
    path: PathText
