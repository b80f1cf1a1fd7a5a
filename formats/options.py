"""The options that settle an ambiguous file. The command line loads this, and no parser."""

from dataclasses import dataclass

from ..core.settings import as_choice, as_count

TOTALS, DECIMALS = ("drop", "keep"), (".", ",")


@dataclass(frozen=True)
class FileOptions:
    """What settles an ambiguous file. None leaves a question to the reader; see `read_table`."""

    header: bool | None = None
    row_names: bool | None = None
    totals: str | None = None
    skip: int = 0
    skip_footer: int = 0
    blank_is_zero: bool = False
    decimal: str | None = None
    sep: str | None = None
    quote: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        as_count(self.skip, "skip", 0)
        as_count(self.skip_footer, "skip_footer", 0)
        if self.totals is not None:
            as_choice(self.totals, "totals", TOTALS)
        if self.decimal is not None:
            as_choice(self.decimal, "decimal", DECIMALS)
