"""What `complete` and `predict` write: the main result, the extra files, and the summary."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rankfill.api import Completion
from rankfill.cli import lists, targets
from rankfill.cli.flags import Asking, Running
from rankfill.cli.session import Run
from rankfill.data.entries import Array
from rankfill.data.labels import Labels
from rankfill.data.wording import counted
from rankfill.errors import InputError
from rankfill.io.atomic import is_stream
from rankfill.io.container import Container
from rankfill.io.files.long import LongFile
from rankfill.io.files.output import output_ending, write_list
from rankfill.io.files.side import Wanted, read_wanted
from rankfill.io.files.source import PARQUET, ending_of

Stage = Callable[[Any], Any]

_FAR_FROM_ZERO = 10


def check(asking: Asking, running: Running, sources: list[str | None], others: list[str | None], is_long: bool) -> None:
    """Refuse, before anything is read, options that do not go together and outputs that cannot be written."""
    is_list = asking.at is not None or asking.ranks
    changes_table = asking.imputations or asking.expected or asking.replace_outliers or asking.replace_bounds
    conflicts = {
        "--at and --top both write the main result. Give one of them.": asking.at and asking.top,
        **lists.conflicts(asking),
        "--at-columns chooses the columns of --at. Give --at FILE too.": asking.at_columns and not asking.at,
        "--intervals is for filled cells or those of --at. Leave out --top.": asking.intervals and asking.ranks,
        "--imputations, --expected, --replace-outliers and --replace-bounds change the table, which is not written "
        "with --at or --top. Run them separately.": is_list and changes_table,
        "--probabilities is for filled cells or those of --at. Leave out --top.": asking.probabilities and asking.ranks,
        "--imputations writes its copies beside the output. Give -o FILE.": asking.imputations
        and is_stream(asking.output),
        f"--level is {asking.level}. Give a probability such as 0.9.": not 0 < asking.level < 1,
        f"--threshold is {asking.threshold}. Give a probability such as 0.5.": not 0 < asking.threshold <= 1,
        "Standard input can be read only once. Name a file for the other input.": sources.count("-") > 1,
    }
    for message, applies in conflicts.items():
        if applies:
            raise InputError(message)
    listed = [asking.intervals, asking.outliers, asking.schema, asking.probabilities, asking.embeddings]
    files = [*listed, asking.report, *others, *_copies(asking)]
    if _is_partitioned(asking, running.scheduler is not None or running.workers is not None):
        from rankfill.cluster import check_output

        if asking.intervals or asking.probabilities:
            raise InputError("The workers write predictions only. For other lists, end the name of -o in .parquet.")
        check_output(str(asking.output))
    else:
        files.append(asking.output)
        output_ending(asking.output, holds_labels=is_list or is_long)
    targets.check(files, [*sources, *lists.label_files(asking)])
    for target in listed:
        output_ending(target, holds_labels=True)


def check_data(asking: Asking, data: Any, is_saved: bool) -> None:
    """Refuse, before the fit, a filled table that cannot be made."""
    if asking.at or asking.ranks:
        lists.check_clicks(asking, data)
        return
    if lists.is_clicks(data) and (is_saved or asking.embeddings) and not asking.output:
        return
    if isinstance(data, Container):
        data.gaps()
    elif asking.output or asking.intervals or asking.probabilities or asking.replace_outliers or not is_saved:
        raise InputError("The data stays on the cluster, so no table is filled. Give --at, --top, or just --model.")


def _is_partitioned(asking: Asking, has_cluster: bool) -> bool:
    """Whether the workers read the cells asked for from Parquet, and write their predictions into a folder."""
    is_parquet = asking.at is not None and (os.path.isdir(asking.at) or ending_of(asking.at) in PARQUET)
    return has_cluster and is_parquet and not is_stream(asking.output) and not ending_of(str(asking.output))


def _copies(asking: Asking) -> list[str]:
    return targets.numbered(asking.output, asking.imputations) if asking.output and asking.imputations else []


def read_at(asking: Asking, columns: str | None, known: Sequence[Labels | None], data: Any, client: Any) -> Any:
    """The cells that --at lists, or the place from which the workers read them."""
    if asking.at is None:
        return None
    if not _is_partitioned(asking, client is not None):
        return read_wanted(asking.at, columns, known, data)
    from rankfill.cluster import Parquet

    return Parquet(asking.at, columns.split(",")[:2] if columns else None)


def write(fit: Completion, asking: Asking, wanted: Any, run: Run, source: str, seed: int, model: str | None) -> None:
    """Write all that was asked for, the main result last, and then say what was done."""
    with targets.staging() as stage:
        extras = list(_extras(fit, asking, wanted, stage, source, seed))
        if model is not None:
            fit.save(stage(model))
            extras.append(f"Saved the model to {model}.")
        results = list(_result(fit, asking, wanted, stage, run))
    run.say(*([fit.summary()] if fit.dataset and not run.quiet else []), *results, *extras)


def _result(fit: Completion, asking: Asking, wanted: Any, stage: Stage, run: Run) -> Iterator[str]:
    where = "standard output" if asking.output in (None, "-") else asking.output
    if isinstance(wanted, Wanted):
        columns, unseen = lists.predictions(fit, wanted)
        write_list(stage(asking.output), columns, wanted.names is not None, wanted.delimiter)
        yield from _predicted(len(wanted.ids[0][0]), unseen, where)
    elif wanted is not None:
        from rankfill.cluster import write_predictions

        written = write_predictions(fit, wanted, str(asking.output), run.client)
        yield from _predicted(written.cells, written.unseen, where)
    elif asking.ranks:
        columns, lines = lists.best(fit, asking, str(where))
        write_list(stage(asking.output), columns)
        yield from lines
    elif fit.dataset and fit.dataset.container and not lists.is_clicks(fit.dataset.container):
        table = fit.filled(_threshold(asking), expected=asking.expected, replace_bounds=asking.replace_bounds)
        table.write(stage(asking.output))
        replaced = {
            "outlier": len(fit.outliers(asking.threshold)) if asking.replace_outliers else 0,
            "bound": fit.summary().censored if asking.replace_bounds else 0,
        }
        filled = table.n_changed + table.n_spared - sum(replaced.values())
        if table.n_spared:
            replaced = {"cell": table.n_changed - filled}
            yield f"A formula is never replaced, so {counted(table.n_spared, 'cell')} stayed."
        yield _filled(fit, filled, replaced, where)
        if not table.n_changed and _has_lone_zeros(fit.dataset.container.observations.values):
            yield "Zeros stand far below all the other values. If they mark gaps, say --missing 0."
        if isinstance(fit.dataset.container, LongFile) and not table.n_changed:
            yield "A long table's gaps are its lines with an empty value. For other cells, use --at or --top."


def _has_lone_zeros(values: Array) -> bool:
    """Whether there are zeros, and none of the small numbers that real ones would have beside them."""
    return bool(values.min() == 0 < values.max() and values[values > 0].min() >= _FAR_FROM_ZERO)


def _threshold(asking: Asking) -> float:
    """As `replace_outliers` takes it."""
    return asking.replace_outliers and asking.threshold


def _predicted(cells: int, unseen: int, where: str | None) -> Iterator[str]:
    yield f"Wrote {counted(cells, 'prediction')} to {where}."
    if unseen:
        yield f"An unseen label stands in {unseen:,} of them: the model's prior prediction is used."


def _filled(fit: Completion, filled: int, replaced: dict[str, int], where: str | None) -> str:
    also = "".join(f", replaced {counted(count, noun)}" for noun, count in replaced.items() if count)
    if not filled and not also:
        cause = "No gap could be filled" if fit.summary().gaps_left else "There was no gap to fill"
        return f"{cause}, so the table was written unchanged to {where}."
    return f"Filled {counted(filled, 'cell')}{also}, and wrote the table to {where}."


def _extras(fit: Completion, asking: Asking, wanted: Any, stage: Stage, source: str, seed: int) -> Iterator[str]:
    if asking.intervals:
        write_list(stage(asking.intervals), lists.intervals(fit, wanted, asking.level))
        yield f"Wrote {100 * asking.level:g}% intervals to {asking.intervals}."
    if asking.outliers:
        columns = lists.outliers(fit, asking.threshold)
        write_list(stage(asking.outliers), columns)
        yield f"Listed {counted(len(columns['value']), 'suspect cell')} in {asking.outliers}."
    if asking.schema:
        write_list(stage(asking.schema), lists.schema(fit))
        yield f"Described the columns in {asking.schema}."
    if asking.embeddings:
        write_list(stage(asking.embeddings), lists.embeddings(fit, asking.by or "auto"))
        yield f"Wrote the vectors to {asking.embeddings}."
    if asking.probabilities:
        write_list(stage(asking.probabilities), lists.probabilities(fit, wanted))
        yield f"Wrote the levels' probabilities to {asking.probabilities}."
    if names := _copies(asking):
        copies = fit.sample(len(names), seed, _threshold(asking), replace_bounds=asking.replace_bounds)
        for name, table in zip(names, copies, strict=True):
            table.write(stage(name))
        yield f"Wrote {counted(len(names), 'imputation')}: {' to '.join(dict.fromkeys([names[0], names[-1]]))}."
    if asking.report:
        fit.report(stage(asking.report), "standard input" if source == "-" else os.path.basename(source))
        yield f"Wrote the report to {asking.report}."
