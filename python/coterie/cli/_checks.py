"""Checks on the columns that DuckDB gives back. They stop the command, and convert nothing."""

from __future__ import annotations

import re

from coterie.cli._errors import CommandError, option, shown
from coterie.cli._source import (
    BOOLEANS,
    DATES,
    NUMBERS,
    TIMES,
    TIMESTAMPS,
    TYPES,
    WHOLE_NUMBERS,
    ZONED,
    Field,
    Source,
    literal,
    matches,
)

# What a person would take for a number or a date, however it is spelled.
_DIGITS = r"(\d+([.,]\d*)?|[.,]\d+|\d{1,3}([.,'\x{2019}_\pZ]\d{2,3})+([.,]\d+)?)([eE][-+]?\d+)?"
# Not any letters, for 12A and 3rd are words.
_JOINED = r"[kM]?Wh|[kM]W|[kKMGT]B|[kMG]?Hz|km/h|mph|lbs?|oz|m[lLs]|min|hrs?|yrs?|ft|m[2²³]|k?cal"
_UNIT = rf"(\pZ?[%\p{{Sc}}]|\pZ[\pL°/²³]{{1,4}}|[kmc]?[gm]|°[CF]?|{_JOINED})"
_NUMBER = rf"""[-+\x{{2212}}('"=<>~\p{{Sc}}\pZ]*([A-Z]{{3}}\pZ)?{_DIGITS}{_UNIT}?[-)'"\pZ]*"""
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\pL*\.?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
)
_DATE = rf"({_DAY})([T, ]+\d\d?:\d\d.*)?"
_TIME = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?"

_MARKS = [(".", ""), (",", ""), (".", ","), (",", "."), (".", " "), (",", " "), (".", "'")]


def holds_codes(source: Source, column: Field) -> bool:
    """Whether all cells are digits, some with leading zeros, as in postcodes."""
    has_others = source.first(column, "NOT " + matches(r"\d+"))
    return not has_others and bool(source.first(column, matches(r"0\d+")))


def check_words(source: Source, column: Field) -> None:
    """Stops if a column that was read as words is mostly numbers, dates or times."""
    likenesses = {NUMBERS: _NUMBER, DATES: _DATE, TIMES: _TIME}
    # Distinct cells count too, so that a great many "n/a" do not hide the numbers.
    shares = ", ".join(
        f"sum(n * {matches(like)}::INT) >= sum(n) / 2 "
        f"OR count_if({matches(like)}) > greatest(count(*) / 2, 2)"
        for like in likenesses.values()
    )
    verdicts = source.ask(
        f"SELECT {shares} FROM (SELECT {source.text(column)} AS cell, count(*) AS n FROM cells "
        "WHERE cell IS NOT NULL GROUP BY cell)"
    )[0]
    for kind, is_mostly in zip(likenesses, verdicts, strict=True):
        if is_mostly and not holds_codes(source, column):
            raise misfit(source, column, kind, is_fitted=False)


def first_misfit(source: Source, column: Field, kind: str) -> tuple[int, str] | None:
    """The first cell that DuckDB cannot read as this type."""
    if kind in (NUMBERS, WHOLE_NUMBERS):
        decimal, thousands = source.options.decimal or ".", source.options.thousands or ""
        spelled = matches(_number(decimal, thousands))
        is_plain = decimal == "." and not thousands
        return source.first(
            column, "try_cast(cell AS DOUBLE) IS NULL" if is_plain else f"NOT {spelled}"
        )
    if form := source.formats.get(kind):
        return source.first(column, f"try_strptime(cell, {literal(form)}) IS NULL")
    # A cast would take 01/02/03 for a day in the year 1.
    is_iso = matches(r"\d{4}-.*") if kind in (DATES, TIMESTAMPS, ZONED) else "true"
    return source.first(column, f"try_cast(cell AS {kind}) IS NULL OR NOT {is_iso}")


def misfit(source: Source, column: Field, kind: str, is_fitted: bool) -> CommandError:
    """The error for a column that should be of this type, with the cell and the remedy."""
    is_number = kind in (NUMBERS, WHOLE_NUMBERS)
    like = matches(_NUMBER if is_number else f"{_DATE}|{_TIME}")
    stray = source.first(column, f"NOT {like}") if kind != BOOLEANS else None
    if stray and stray[1].lower() == "nan":
        stray = source.first(column, f"NOT {like} AND lower(cell) <> 'nan'") or stray
    if kind == DATES and source.first(column, "contains(cell, ':')"):
        kind = TIMESTAMPS
    unread = first_misfit(source, column, kind)
    row, cell = stray or unread or source.first(column, "true") or (1, "")
    if kind == BOOLEANS or (stray and not re.search(r"\d", cell)):
        remedy = _stray_remedy(source, column, row, cell)
    elif stray:
        remedy = f"mend that cell, or {_stray_remedy(source, column, row, cell)}"
    elif not unread and not is_fitted:
        remedy = f"pass {option('kind', column.name + '=interval')} to read them as such"
    elif source.reader is None or kind == TIMES:
        remedy = "mend the column"
    elif is_number:
        remedy = _number_remedy(source, column)
    elif kind == DATES:
        remedy = "pass their format, as with --date-format '%d %b %Y'"
    else:
        remedy = "pass their format, as with --timestamp-format '%m/%d/%Y %H:%M'"
    if is_fitted:
        setting = f"where the model has {TYPES[kind]}"
    else:
        setting = f"so a column of {TYPES[kind]} was read as words"
        nominal, ignore = option("kind", f"{column.name}=nominal"), option("ignore", column.name)
        remedy += f" (or {nominal}, or {ignore})"
    return source.fault(f"row {row}, column {column.name!r} is {shown(cell)}, {setting}; {remedy}")


def _stray_remedy(source: Source, column: Field, row: int, cell: str) -> str:
    blank = f"pass {option('blank', cell[:60])} if it means a blank"
    if source.reader is None:
        return blank
    if cell == column.name:
        return "delete that copy of the header"
    if source.first(column, f"cell = {literal(cell)} AND at_row > {row}"):
        return blank
    options = source.options
    header_rows = 1 if options.header_rows is None else options.header_rows
    # Units and names stand in every column of numbers, and a blank in few.
    if row == 1 and not any(_is_filled_at_top(source, other) for other in source.fields):
        return (
            f"pass --header-rows {header_rows + 1} if that row holds units, "
            f"--skip {source.reader['skip'] + 1} if it is the header, or {blank[5:]}"
        )
    if row == source.n_rows:
        return f"{blank}, or --skip-last {(options.skip_last or 0) + 1} if that line is no row"
    return blank


def _is_filled_at_top(source: Source, column: Field) -> bool:
    return column.is_numeric and bool(source.first(column, "at_row = 1"))


def _number(decimal: str, thousands: str) -> str:
    whole = r"\d*" + (
        rf"|[1-9]\d{{0,2}}([{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}" * bool(thousands)
    )
    return rf"[-+]?({whole})([{decimal}]\d*)?([eE][-+]?\d+)?|(?i:nan|[-+]?inf)"


def _number_remedy(source: Source, column: Field) -> str:
    fitting = [m for m in _MARKS if not source.first(column, "NOT " + matches(_number(*m)))]
    needed = [marks for marks in fitting if not marks[1] or (marks[0], "") not in fitting]
    remedies = [
        option("decimal", decimal) + (f" {option('thousands', thousands)}" if thousands else "")
        for decimal, thousands in needed
    ]
    if remedies:
        return f"pass {' or '.join(remedies)}"
    return "save the column as plain numbers, with one decimal mark and no signs or units"


def check_numbers(source: Source, column: Field) -> None:
    """Stops where DuckDB may have mistaken a decimal mark for a thousands mark, or the reverse."""
    options = source.options
    if source.reader is None:
        return
    if options.thousands:
        # DuckDB drops this mark wherever it stands.
        if found := first_misfit(source, column, NUMBERS):
            raise source.fault(
                f"row {found[0]}, column {column.name!r} is {shown(found[1])}, where "
                f"{options.thousands!r} marks no thousands; {_number_remedy(source, column)}"
            )
    elif options.decimal is None and source.reader["delim"] == ";" and column.type == NUMBERS:
        # Semicolons are the habit of places that write a thousand as 1.000.
        ungrouped = "NOT " + matches(_number(",", "."))
        decimals = (other for other in source.fields if other.type == NUMBERS)
        found = source.first(column, "contains(cell, '.')")
        if found and not any(source.first(other, ungrouped) for other in decimals):
            raise source.fault(
                f"row {found[0]}, column {column.name!r} is {shown(found[1])}, whose point may "
                "mark decimals or thousands; pass --decimal . or --decimal , --thousands ."
            )


def check_dates(source: Source, column: Field) -> None:
    """Stops if the file's dates can be read in another order of day, month and year as well."""
    is_date = column.type == DATES
    given = source.options.date_format if is_date else source.options.timestamp_format
    form = source.formats.get(column.type, "")
    parts = re.fullmatch(r"%([dmy])(.)%[dm].%([dyY])(.*)", form)
    if given or not parts:
        return
    mark, rest = parts[2], parts[4]
    orders = ["dmY", "mdY"] if parts[3] == "Y" else ["dmy", "mdy", "ymd"]
    read = f"try_strptime(cell, {literal(form)})"
    alike = [other for other in source.fields if other.type == column.type]
    possible, found = [form], None
    for rival in (mark.join(f"%{part}" for part in order) + rest for order in orders):
        reread = f"try_strptime(cell, {literal(rival)})"
        fails = f"{read} IS NOT NULL AND {reread} IS NULL"
        differing = source.first(column, f"{read} <> {reread}")
        if differing and not any(source.first(other, fails) for other in alike):
            possible.append(rival)
            found = found or differing
    if found:
        name = "date-format" if is_date else "timestamp-format"
        raise source.fault(
            f"row {found[0]}, column {column.name!r} is {shown(found[1])}, which can be more than "
            f"one date; pass {' or '.join(option(name, each) for each in possible)}"
        )
