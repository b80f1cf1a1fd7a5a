"""The public names that `formats` defines. A lazy stub can name only its own package's modules."""

from ..formats.grouper import Grouper as Grouper
from ..formats.grouping import Grouping as Grouping
from ..formats.storage import load_grouping as load_grouping
from ..formats.storage import save_grouping as save_grouping
from ..formats.tables import read_table as read_table
