"""What `read_trials` understood, in words."""

import numpy as np
import pandas as pd

from dynamics.core.errors import listing

from .columns import Roles
from .rows import Account


def left_out_text(account: Account) -> str:
    reasons = "; ".join(f"{count:,} ({reason})" for reason, count in (+account.left_out).items())
    return f"Rows left out: {reasons or 'none'}."


def summary(trials: pd.DataFrame, roles: Roles, account: Account) -> str:
    people = trials["participant"].nunique()
    blocks = pd.factorize(trials["block"], sort=True)[1] if "block" in trials else []
    columns = {"participant": "the files' names"} | {
        role: listing(map(repr, names), 4) for role, names in roles.items()
    }
    parts = [
        f"Read {len(trials):,} trials of {people:,} participant{'s' * (people != 1)}"
        + (f" in {len(blocks):,} block{'s' * (len(blocks) != 1)}." if len(blocks) else "."),
        left_out_text(account),
        f"Columns: {'; '.join(f'{role} from {names}' for role, names in columns.items())}.",
        f"Order of blocks: {listing(blocks, 12)}." if len(blocks) else "No column gives blocks.",
        *list(account.notes)[:20],
    ]
    if trials["file"].iat[0] != trials["file"].iat[-1]:
        files = trials.groupby("participant", sort=False)["file"].nunique()
        parts += [f"Participants in more than one file: {listing(files.index[files > 1])}."] * bool(
            (files > 1).any()
        )
    if again := _restarting(trials):
        parts.append(
            f"The blocks of {listing(again)} start again. If one name stands for several people, give participant= "
            "the columns that tell them apart."
        )
    if account.unread:
        parts.append(
            f"Files not read: {listing((f'{name} ({why})' for name, why in account.unread.items()), 30)}."
        )
    return " ".join(parts)


def _restarting(trials: pd.DataFrame) -> list[str]:
    """The participants whose rows run through their blocks in order, and then do so again."""
    if "block" not in trials:
        return []
    person, names = pd.factorize(trials["participant"].to_numpy())
    order = np.argsort(person, kind="stable")
    steps, person = np.diff(pd.factorize(trials["block"], sort=True)[0][order]), person[order]
    same = np.diff(person) == 0
    back, onward = (
        np.bincount(person[1:][same & moved], minlength=len(names)) for moved in (steps < 0, steps > 0)
    )
    stay = np.bincount(person, minlength=len(names)) - back - onward
    return names[(back > 0) & (onward > back) & (stay > onward)].tolist()
