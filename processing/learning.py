"""Template update from walks that a card confirmed: which pending walks are learnt, and which are replaced.

A card proves only that its carrier has it. So a walk is learnt only as part of a group of walks that match
each other, that span several days, and that outnumber the walks of anyone else who has used the card. If the
owner has a reference, the group must on average match it too. The thresholds are the cascade's.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from footfall.processing.recognition.cascade import Cascade
from footfall.processing.recognition.types import VerificationResult, Walk

DAY_S = 86_400


@dataclass(frozen=True, slots=True, kw_only=True)
class LearningRules:
    min_day_count: int = 3
    """A group must span this many more days than the walks that it mismatches."""
    min_day_gap_s: float = 20 * 3600
    """Walks are on different days if they are this far apart, so that midnight does not count as a day."""
    max_daily_walk_count: int = 2
    """For each walker with the card, so that a borrower who comes first does not hide the owner's walks."""
    max_daily_walker_count: int = 2
    max_step_count: int = 6
    """Only this many of a walk's complete steps are kept."""
    max_learnt_walk_count: int = 24
    refresh_interval_s: float = 28 * DAY_S
    """A full reference that already admits the walker is updated at most this often."""
    pending_retention_s: float = 21 * DAY_S
    """Long enough for footwear that is worn once a week."""


DEFAULT_LEARNING_RULES = LearningRules()


@dataclass(frozen=True, slots=True, eq=False)
class DatedWalk:
    walk: Walk
    unix_s: float


def count_days(times_s: Iterable[float], rules: LearningRules) -> int:
    """Return the size of the largest subset of `times_s` whose gaps are all at least `min_day_gap_s`."""
    day_count, previous_s = 0, -math.inf
    for time_s in sorted(times_s):
        if time_s - previous_s >= rules.min_day_gap_s:
            day_count, previous_s = day_count + 1, time_s
    return day_count


def exceeds_daily_limit(
    newest: DatedWalk,
    pending: Sequence[DatedWalk],
    learnt_times_s: Iterable[float],
    cascade: Cascade,
    rules: LearningRules,
) -> bool:
    """Return whether enough walks are stored from within a day of `newest`, of its walker or of anyone."""
    recent_walks = [dated for dated in pending if abs(newest.unix_s - dated.unix_s) < rules.min_day_gap_s]
    learnt_count = sum(abs(newest.unix_s - time_s) < rules.min_day_gap_s for time_s in learnt_times_s)
    if learnt_count + len(recent_walks) >= rules.max_daily_walk_count * rules.max_daily_walker_count:
        return True
    threshold = cascade.settings.max_mismatch_log_likelihood_ratio
    own_count = sum(_compare_walks([dated], newest, cascade) > threshold for dated in recent_walks)
    return learnt_count + own_count >= rules.max_daily_walk_count


def select_walks_to_learn(
    newest: DatedWalk, pending: Sequence[DatedWalk], cascade: Cascade, owner: str, rules: LearningRules
) -> list[DatedWalk]:
    """Return `newest` and the `pending` walks that confirm it as `owner`'s, or none if too few do."""
    if count_days((dated.unix_s for dated in (newest, *pending)), rules) < rules.min_day_count:
        return []
    # The reference may have been learnt, or have changed, since a pending walk was stored.
    verifications = {dated: cascade.verify(dated.walk, owner) for dated in (newest, *pending)}
    candidates = [dated for dated in pending if verifications[dated].result != VerificationResult.MISMATCH]
    group = _find_matching_walks(newest, candidates, cascade)
    rival_times_s = [
        dated.unix_s
        for dated in pending
        if dated not in group
        and verifications[dated].log_likelihood_ratio is None  # with a reference, that decides instead
        and _compare_walks(group, dated, cascade) <= cascade.settings.max_mismatch_log_likelihood_ratio
    ]
    lead_day_count = count_days((dated.unix_s for dated in group), rules) - count_days(rival_times_s, rules)
    ratios = [ratio for dated in group if (ratio := verifications[dated].log_likelihood_ratio) is not None]
    matches_owner = not ratios or fmean(ratios) >= cascade.settings.min_match_log_likelihood_ratio
    return group if lead_day_count >= rules.min_day_count and matches_owner else []


def select_walks_to_replace[Key](
    learnt: Mapping[Key, DatedWalk], group: Sequence[DatedWalk], cascade: Cascade, rules: LearningRules
) -> list[Key]:
    """Return the keys of the `learnt` walks that must make room for `group`.

    They are the oldest that match `group`, so that the reference keeps footwear that is worn less often.
    """
    excess_count = len(learnt) + len(group) - rules.max_learnt_walk_count
    if excess_count <= 0:
        return []
    threshold = cascade.settings.min_match_log_likelihood_ratio
    return sorted(
        learnt, key=lambda key: (_compare_walks(group, learnt[key], cascade) < threshold, learnt[key].unix_s)
    )[:excess_count]


def _find_matching_walks(
    newest: DatedWalk, candidates: Sequence[DatedWalk], cascade: Cascade
) -> list[DatedWalk]:
    """Grow a group from `newest`, best match first. `newest` must in turn match the rest of the group."""
    threshold = cascade.settings.min_match_log_likelihood_ratio
    group = [newest]
    for dated in sorted(candidates, key=lambda other: -_compare_walks([newest], other, cascade)):
        if _compare_walks(group, dated, cascade) >= threshold:
            group.append(dated)
    return group if _compare_walks(group[1:], newest, cascade) >= threshold else [newest]


def _compare_walks(reference: Sequence[DatedWalk], probe: DatedWalk, cascade: Cascade) -> float:
    return cascade.compare_walks([dated.walk for dated in reference], probe.walk) or 0.0
