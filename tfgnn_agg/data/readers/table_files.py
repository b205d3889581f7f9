"""CSV, TSV and Parquet files as a `Table`.

The first records decide the delimiter, the title lines and the header. Arrow then reads the whole file as text.
"""

import collections
import csv
import io
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tfgnn_agg.data import limits
from tfgnn_agg.data.readers import numerals
from tfgnn_agg.data.readers.damage import readable
from tfgnn_agg.data.readers.table import Table
from tfgnn_agg.errors import InputError

_SAMPLED_RECORDS = 100
_TITLE_LINES = 6
_DELIMITERS = "\t;,|"  # Of two that fit, the earlier wins: the commas may be decimal ones.

IsHeader = Callable[[list[str], list[list[str]]], bool]  # Gets the first row, and some of those below it.


class _Record(NamedTuple):
    line: int  # The first of its lines, from 1.
    last_line: int
    cells: list[str]


def read(path: str, is_header: IsHeader) -> Table:
    file = Path(path).expanduser()
    with readable(path):
        limits.check(file.stat().st_size, limits.MAX_TABLE_BYTES, f"bytes in {path}")
        if file.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise InputError(f'{path} is a workbook. Save the sheet as "CSV UTF-8".')
        return _read_parquet(file) if file.suffix.lower() in (".parquet", ".pq") else _read_text(file, is_header)


def _read_parquet(path: Path) -> Table:
    import pyarrow.parquet

    limits.check(pyarrow.parquet.read_metadata(path).num_rows, limits.MAX_EDGES, f"rows in {path}")
    table = pyarrow.parquet.read_table(path)
    return Table.from_columns(path.name, dict(zip(table.column_names, table.columns, strict=True)))


def _read_text(path: Path, is_header: IsHeader) -> Table:
    delimiter, width, sample = _find_delimiter(path)
    first, *below = sample
    while below and _is_title(first, below, width, is_header):
        first, *below = below
    heading = [first.cells[0].removeprefix("#").strip() or first.cells[0], *first.cells[1:]]
    has_header = is_header(heading, [record.cells for record in below])
    if has_header and len(heading) < width and any(any(record.cells[len(heading) :]) for record in below):
        raise _wrong_width(path, next(record for record in below if len(record.cells) > len(heading)), len(heading))
    skipped = first.last_line if has_header else first.line - 1
    header_cells = first.cells if has_header else None

    def rows() -> Iterator[_Record]:
        return (
            r for r in _records(path, delimiter) if r.line > skipped and not _is_aside(r.cells, header_cells, width)
        )

    if has_header and not below:
        columns = [pa.chunked_array([], pa.string())] * width
    else:
        try:
            columns = _read_cells(path, delimiter, width, skipped, header_cells)
        except pa.ArrowInvalid:
            if ragged := next((record for record in rows() if len(record.cells) != width), None):
                raise _wrong_width(path, ragged, width) from None
            raise
    names = [*heading, *[""] * width][:width] if has_header else list(map(str, range(width)))
    named = [
        (name or f"Unnamed: {position}", column)
        for position, (name, column) in enumerate(zip(names, columns, strict=True))
        if (name and has_header) or pc.any(pc.not_equal(column, "")).as_py()
    ]
    if repeated := [name for name, count in collections.Counter(name for name, _ in named).items() if count > 1]:
        raise InputError(f'{path.name}, line {first.line}: two columns are named "{repeated[0]}". Rename one.')
    return Table(
        path.name,
        dict(named),
        lambda row: f"line {next(itertools.islice(rows(), row, None)).line}",
        has_header,
        delimiter,
        numerals.decimal_mark(cell for record in below for cell in record.cells),
    )


def _records(path: Path, delimiter: str) -> Iterator[_Record]:
    """Yields the records that are not blank. This is slow, and serves the first lines and error messages."""
    with io.TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig", newline="") as file:
        reader, end = csv.reader(file, delimiter=delimiter), 0
        try:
            for cells in reader:
                start, end = end + 1, reader.line_num
                if any(cells := [cell.strip() for cell in cells]):
                    yield _Record(start, end, cells)
        except csv.Error as error:
            raise InputError(f"{path.name}, line {end + 1}: a cell does not end. Close its quotation mark.") from error


def _find_delimiter(path: Path) -> tuple[str, int, list[_Record]]:
    """Returns the delimiter that gives most of the first records the same width, that width, and those records."""
    fits = []
    for delimiter in _DELIMITERS + " ":
        sample = list(itertools.islice(_records(path, delimiter), _SAMPLED_RECORDS))
        widths = collections.Counter(len(record.cells) for record in sample if not _is_comment(record.cells))
        widths = widths or collections.Counter(len(record.cells) for record in sample)
        if not sample:
            raise InputError(f"{path.name} is empty. A table needs at least a header.")
        width = max(widths, key=lambda width: (widths[width] if width > 1 else widths[width] / 4, width))
        share = widths[width] / widths.total()
        # Spaces also occur inside cells, so they delimit only a file that has nothing better.
        fits.append(
            (share * (width > 1) if delimiter != " " else 0.4 * (share == 1 and width > 1), delimiter, width, sample)
        )
    return max(fits, key=lambda fit: fit[0])[1:]


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith(("# ", "##", "%", "//")) or cells[0] == "#"


def _is_title(record: _Record, below: list[_Record], width: int, is_header: IsHeader) -> bool:
    """Whether a line above the table is a title, a comment or Excel's `sep=;`."""
    if len(record.cells) != width and (sum(map(bool, record.cells)) == 1 or record.cells[0].startswith(("#", "%"))):
        return True
    # A line that fits the table is its header, as NumPy and SNAP comment it, or a row, unless a header follows.
    rows = [other.cells for other in (record, *below)]
    for position, cells in enumerate(rows[:_TITLE_LINES]):
        if position and is_header(cells, rows[position + 1 :]):
            return True
        if not _is_comment(cells) and 2 * sum(map(bool, cells)) > width:
            break
    return False


def _is_aside(cells: list[str], header: list[str] | None, width: int) -> bool:
    """Whether a line inside the table is a comment, or the header again where two files were joined."""
    return cells == header or (len(cells) != width and _is_comment(cells))


def _read_cells(
    path: Path, delimiter: str, width: int, skipped: int, header: list[str] | None
) -> list[pa.ChunkedArray]:
    def on_wrong_width(row: pyarrow.csv.InvalidRow) -> str:
        cells = [cell.strip() for cell in row.text.split(delimiter)]
        return "skip" if not any(cells) or _is_aside(cells, header, width) else "error"

    names = list(map(str, range(width)))
    table = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=skipped, block_size=2**24, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_wrong_width),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    if len(table) and "\n" in (last := table.columns[-1][-1].as_py()) and last.endswith("\n"):
        raise InputError(f'{path.name}: the quotation mark before "{last.splitlines()[0]}" is never closed. Close it.')
    columns = [pc.utf8_trim_whitespace(column) for column in table.columns]
    for unwanted in filter(None, ([""] * width, header)):
        same = pc.equal(columns[0], unwanted[0])
        for column, cell in zip(columns[1:], unwanted[1:], strict=False):
            if not pc.any(same).as_py():
                break
            same = pc.and_(same, pc.equal(column, cell))
        if pc.any(same).as_py():
            columns = [column.filter(pc.invert(same)) for column in columns]
    return columns


def _wrong_width(path: Path, record: _Record, width: int) -> InputError:
    return InputError(
        f"{path.name}, line {record.line}: {len(record.cells)} cells where the table has {width} columns. "
        "Give each row a cell for each column, put text that holds the delimiter in quotes, and remove any notes."
    )
