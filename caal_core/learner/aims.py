"""What a learner is after: its `goal`, and the class to `find`. A log remembers both."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from caal_core.auto.committee import Committee
from caal_core.data.checks import as_labels
from caal_core.data.names import folded
from caal_core.find.search import Likeliest, Ranking
from caal_core.goals.goals import Costs, as_goal
from caal_core.methods import Method
from caal_core.solvers.scaling import standardise

FIND_FALSE = (
    "find=False stands for no search, as does leaving it out. To search for False, pass find='False'."
)


class Aims(NamedTuple):
    """A learner's arguments of these names, or None for each that it does without."""

    goal: Any = None
    find: Any = None
    about: str | None = None

    @staticmethod
    def checked(goal: Any, find: Any, about: Any) -> dict[str, Any]:
        """The aims that were given. False, which stands for none, overrides what a log remembers."""
        given = {"goal": goal, "find": find, "about": about}
        given = {
            name: None if value is False else value for name, value in given.items() if value is not None
        }
        if given.get("find") is not None:
            (given["find"],) = as_labels([find])
        if given.get("about") is not None and not (isinstance(about, str) and about.strip()):
            raise ValueError(f"about= takes a sentence that describes what to find, not {about!r}.")
        if "goal" in given:
            given["goal"] = as_goal(given["goal"])
        return given

    def updated(self, given: Mapping[str, Any], former_names: Mapping[Any, Any]) -> Aims:
        """These remembered aims under those given, which may still call a class by a former name."""
        new = Aims(**given).renamed([former_names])
        about = None if "find" in given and new.find != self.find else self.about
        return self._replace(about=about)._replace(**{name: getattr(new, name) for name in given})

    def applied(self, method: Method) -> Method:
        """The method, turned to these aims."""
        if self.about is not None and self.find is None:
            raise ValueError("about= describes the rows of the class to find, so it needs find= too.")
        method = method.aiming(self.goal)
        return method if self.find is None else finding(method, self.find, self.about)

    def renamed(self, renamings: Iterable[Mapping[Any, Any]]) -> Aims:
        """These aims after each of the renamings. A name typed as text stands for the class it spells."""
        goal, find = self.goal, self.find
        for names in renamings:
            spelt = {folded(old): new for old, new in names.items()}
            find = None if find is None else names.get(find, spelt.get(folded(find), find))
            if isinstance(goal, Costs):
                goal = (
                    Method("", goal=goal)
                    .renaming({str(old): new for old, new in names.items()} | dict(names))
                    .goal
                )
        return Aims(goal, find, self.about)

    def to_json(self) -> list[Any]:
        """A form that JSON keeps, whose keys would all be text."""
        return [[*map(list, self.goal.items())] if isinstance(self.goal, Costs) else self.goal, *self[1:]]

    @staticmethod
    def from_json(stored: list[Any]) -> Aims:
        """The aims that `to_json` stood for."""
        goal, find, about = stored
        return Aims(Costs(goal) if isinstance(goal, list) else goal, find, about)


def finding(method: Method, wanted: Any, about: str | None = None) -> Method:
    """The method, turned to asking for the rows likeliest to be of one class.

    `auto`'s model gives way to one that is made for ranking a whole pool. Any other model is kept, and ranks.

    Parameters
    ----------
    method : the method to start from.
    wanted : the class.
    about : a sentence that describes the class. It bears only on a pool with text.

    Examples
    --------
    >>> finding(Method.named("auto"), "fraud").query
    Likeliest(wanted='fraud', about=None, by_model=False)
    """
    query = Likeliest(wanted, about, by_model=not isinstance(method.model, Committee))
    if not query.by_model:
        method = method.replace(prepare=standardise, model=Ranking(wanted, about))
    return method.replace(start=query, query=query)
