"""Which of its meanings each class name has, judged from the others, and WordNet's tree of them."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hierviz.errors import InputError, listing
from hierviz.hierarchy.levelling import levelled_paths
from hierviz.hierarchy.names import match_names, name_words, wordnet_id
from hierviz.hierarchy.tree import Hierarchy
from hierviz.hierarchy.wordnet.database import Sense, WordNet

NO_SENSE = "none"

# Weights of the evidence for a sense, as log odds. They were set on CIFAR-100's names.
_FOR_FREQUENCY, _FOR_USUAL_WORD, _FOR_PHYSICAL, _FOR_NEIGHBOURS = 0.7, 1.0, 1.0, 0.7
_ROUNDS = 6
_PHYSICAL = "physical entity"
# Too general or too technical to name a group.
_UNHELPFUL = frozenset(
    {
        "entity", _PHYSICAL, "abstraction", "object", "whole", "thing", "matter", "solid",
        "causal agent", "organism", "instrumentality", "psychological feature", "relation",
        "attribute", "group", "part", "chordate", "placental", "diapsid", "vascular plant",
        "spermatophyte", "angiosperm", "commodity", "consumer goods",
    }
)  # fmt: skip


@dataclass(frozen=True)
class Meanings:
    options: Mapping[str, Sequence[Sense]]
    """Every sense of each class, in WordNet's order."""
    chosen: Mapping[str, Sense]
    """Only the classes that have one."""

    @property
    def lacking(self) -> list[str]:
        return [name for name in self.options if name not in self.chosen]

    def changed(self, choices: Mapping[str, str]) -> "Meanings":
        """Apply the user's choices: for a class, its sense's number or id, or `none`."""
        classes = list(self.options)
        match = match_names(choices, classes)
        match.require_all("The list of classes")
        chosen = dict(self.chosen)
        for typed, choice in choices.items():
            name = classes[match.positions[typed]]
            chosen.pop(name, None)
            if choice != NO_SENSE:
                chosen[name] = self._option(name, choice)
        return replace(self, chosen=chosen)

    def kinds(self) -> dict[str, list[str]]:
        """What each class is a kind of, the most specific first."""
        return {name: kinds_of(sense) for name, sense in self.chosen.items()}

    def notes(self) -> list[str]:
        if not self.lacking:
            return []
        return [
            f"With no sense in WordNet, these keep their text vectors: {listing(self.lacking)}."
        ]

    def _option(self, name: str, choice: str) -> Sense:
        numbered = list(enumerate(self.options[name], start=1))
        for number, sense in numbered:
            if choice in (str(number), sense.id):
                return sense
        offered = "".join(f"\n  {number}: {sense.gloss}" for number, sense in numbered)
        raise InputError(f"'{name}' has no sense '{choice}'. Give {NO_SENSE}, or one of:{offered}")


def look_up(
    wordnet: WordNet, class_names: Sequence[str], ids: Mapping[str, str] | None = None
) -> Meanings:
    """A class with an id, in its name or in `ids`, has that sense. The others' are chosen."""
    odds: dict[str, dict[Sense, float]] = {}
    for name in class_names:
        if identifier := (ids or {}).get(name) or wordnet_id(name):
            odds[name] = {sense: 0.0} if (sense := wordnet.by_id(identifier)) else {}
        else:
            odds[name] = _odds_alone(wordnet, name)
    shares = {name: _shares(own) for name, own in odds.items()}
    for _ in range(_ROUNDS):
        shares = _weighed_by_neighbours(odds, shares)
    chosen = {name: max(own, key=own.__getitem__) for name, own in shares.items() if own}
    return Meanings({name: list(own) for name, own in odds.items()}, chosen)


def kinds_of(sense: Sense) -> list[str]:
    ranked = sorted(sense.kinds, key=lambda kind: (-len(kind.path), kind.id))
    return list(dict.fromkeys(kind.name for kind in ranked if kind.name not in _UNHELPFUL))


def _odds_alone(wordnet: WordNet, name: str) -> dict[Sense, float]:
    """The senses of the whole name, or else of its last words.

    Those count only for physical things: a sooty albatross is an albatross, but a pleural
    effusion is no outpouring of feeling.
    """
    words = [word.lower() for word in name_words(name)]
    for start in range(len(words)):
        noun = " ".join(words[start:])
        odds = {
            sense: _FOR_USUAL_WORD * (noun in (sense.name, f"{sense.name}s"))
            + _FOR_PHYSICAL * _is_physical(sense)
            - _FOR_FREQUENCY * math.log(rank)
            for rank, sense in enumerate(wordnet.senses(noun), start=1)
            if start == 0 or _is_physical(sense)
        }
        if odds:
            return odds
    return {}


def _is_physical(sense: Sense) -> bool:
    return any(kind.name == _PHYSICAL for kind in sense.kinds)


def _weighed_by_neighbours(
    odds: Mapping[str, Mapping[Sense, float]], shares: Mapping[str, Mapping[Sense, float]]
) -> dict[str, dict[Sense, float]]:
    """A sense gains for each of its ancestors that the other names probably have too."""
    own: dict[str, Counter[Sense]] = {name: Counter() for name in shares}
    everyone: Counter[Sense] = Counter()
    for name, senses in shares.items():
        for sense, share in senses.items():
            own[name].update(dict.fromkeys(sense.path, share))
        everyone.update(own[name])

    def support(name: str, sense: Sense) -> float:
        others = (max(0, everyone[kind] - own[name][kind]) for kind in sense.path)
        return _FOR_NEIGHBOURS * sum(map(math.log1p, others)) / math.sqrt(len(sense.path))

    return {
        name: _shares({sense: alone + support(name, sense) for sense, alone in senses.items()})
        for name, senses in odds.items()
    }


def _shares(odds: Mapping[Sense, float]) -> dict[Sense, float]:
    total = sum(map(math.exp, odds.values()))
    return {sense: math.exp(value) / total for sense, value in odds.items()}


def are_ids(class_names: Sequence[str], ids: Mapping[str, str] | None = None) -> bool:
    """Whether every class has a WordNet id, in its name or in `ids`."""
    return all(name in (ids or {}) or wordnet_id(name) for name in class_names)


def own_tree(meanings: Meanings) -> Hierarchy:
    """Its groups are the ancestors at which the classes part.

    A bare id becomes `tench (n01440764)`, which still matches it.
    """
    if meanings.lacking:
        raise InputError(
            f"WordNet has no noun {listing(meanings.lacking)}, so it has no tree for these "
            "classes. Correct them, or cluster the names."
        )
    senses = [meanings.chosen[name] for name in meanings.options]
    below = Counter(kind for sense in senses for kind in sense.path)
    chains = []
    for sense in senses:
        sizes_below = [*(below[kind] for kind in sense.path[1:]), 1]
        steps = zip(sense.path, sizes_below, strict=True)
        chains.append([kind for kind, size in steps if below[kind] > size])
    names = [
        f"{sense.name} ({name})" if name == sense.id else name
        for name, sense in zip(meanings.options, senses, strict=True)
    ]
    return Hierarchy(levelled_paths(names, chains, lambda kind: kind.name))
