"""The labels in Label Studio's JSON export."""

import warnings
from collections import defaultdict
from typing import Any

import pandas as pd

from caal_core.data.tables.options import Metadata
from caal_core.parts import PACKAGE

ANNOTATION = "annotation"

type Task = dict[str, Any]


def are_tasks(records: list[Task]) -> bool:
    """Whether each record has its `data` and a list of `annotations`, as Label Studio's tasks do."""
    return all(
        isinstance(task.get("data"), dict)
        and isinstance(task.get("annotations"), list)
        and all(isinstance(each, dict) and "result" in each for each in task["annotations"])
        for task in records
    )


def with_annotations(table: pd.DataFrame, tasks: list[Task]) -> pd.DataFrame:
    """The table of these tasks, with the choice that was made for each, or a gap if people differ.

    The column is `annotation`, or with several questions there is an `annotation.name` for each.
    """
    answers = [_answers(task) for task in tasks]
    questions = list(dict.fromkeys(question for given in answers for question in given))
    names = [ANNOTATION if len(questions) == 1 else f"{ANNOTATION}.{question}" for question in questions]
    for name, question in zip(names, questions, strict=True):
        table[name] = [_agreed(given[question]) for given in answers]
        if n_disputed := sum(len(given[question]) > 1 for given in answers):
            message = f"The annotators differ on {n_disputed:,} of the tasks, so {name!r} is blank there."
            warnings.warn(message, skip_file_prefixes=PACKAGE)
    decisions = next(iter(names), None)
    others = [
        name for name in table.columns if not name.startswith("data.") and name not in ("id", decisions)
    ]
    return Metadata(decisions=decisions, bookkeeping=others).attach(table)


def _answers(task: Task) -> dict[str, set[tuple[str, ...]]]:
    """For each question, the different choices that people made."""
    answers = defaultdict(set)
    for annotation in task["annotations"]:
        for result in [] if annotation.get("was_cancelled") else annotation["result"] or []:
            match result:
                case {"value": {"choices": [_, *_] as choices}}:
                    answers[result.get("from_name", "")].add(tuple(sorted(map(str, choices))))
    return answers


def _agreed(answers: set[tuple[str, ...]]) -> str | list[str] | None:
    if len(answers) != 1:
        return None
    (choices,) = answers
    return choices[0] if len(choices) == 1 else list(choices)
