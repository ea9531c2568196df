"""The oddest k frames of a time window.

No one index orders by score within a range of time. So the search is best-first over cells of one source and
one hour: the roll-ups bound each cell's score, and an index orders the frames inside a cell. It opens about
k cells, however many rows there are.
"""

import bisect
import functools
import heapq
import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from oddframe.records import Input, Position
from oddframe.store.database import in_parts
from oddframe.store.episodes import holding
from oddframe.store.tables import HOUR, Time, episodes, frames, hours, pending, rule_states, sources

MAX_K = 100_000
END_OF_TIME = 2**35
_CELLS = 256
# Most cells give up one episode and no more, so each is read in pages that start small.
_FIRST_PAGE, _LARGEST_PAGE = 4, 1024
_MOST_EXCLUDED = 16
Ranking = Literal["surprise", "s"]


@dataclass(frozen=True, slots=True)
class OddFrame:
    frame: int
    source: str
    event_time: float
    surprise: float
    s: float
    nll: float
    complexity: float
    message_id: str | None
    input: Input
    origin: str
    partition: int
    offset: int
    episode_frames: int
    """How many frames this one stands for."""

    @property
    def position(self) -> Position:
        return Position(self.input, self.origin, self.partition, self.offset, 0)

    @property
    def place(self) -> str:
        """The file, or topic/partition@offset."""
        return str(self.position)


class _Cell(NamedTuple):
    source: int
    hour: int
    after: "_Found | None" = None
    page: int = _FIRST_PAGE


class _Episode(NamedTuple):
    start: float
    end: float
    frames: int


class _Found(NamedTuple):
    source: int
    score: float
    time: float
    id: int
    episode: _Episode | None


def top(
    connection: sa.Connection,
    k: int,
    *,
    by: Ranking = "surprise",
    names: Collection[str] | None = None,
    since: float | None = None,
    until: float | None = None,
    every_frame: bool = False,
) -> list[OddFrame]:
    """Oddest first, of the frames in (since, until]: each episode's oddest, or with `every_frame` all.

    A camera's frame has no episode until the rules have seen it, and is left out until then.
    """
    ids = (
        None
        if names is None
        else list(connection.scalars(sa.select(sources.c.id).where(sources.c.name.in_(names))))
    )
    search = _Search(connection, by, since or 0.0, END_OF_TIME if until is None else until, every_frame)
    sizes = {}
    for found in search.best_first(ids):
        sizes[found.id] = 1 if every_frame else search.leave_out_episode(found)
        if len(sizes) == k:
            break
    columns = frames.c[
        *("event_time", "surprise", "s", "nll", "complexity"),
        *("message_id", "input", "origin", "origin_partition", "origin_offset"),
    ]
    query = sa.select(frames.c.id, sources.c.name, *columns).join(sources, sources.c.id == frames.c.source_id)
    order = list(sizes)
    rows: dict[int, Any] = {
        row[0]: (*row, sizes[row[0]])
        for part in in_parts(order)
        for row in connection.execute(query.where(frames.c.id.in_(part)))
    }
    return [OddFrame(*rows[frame]) for frame in order if frame in rows]


# With the sources whose kind is not known yet, because the rules have seen no score of theirs.
_CAMERAS = sa.select(sources.c.id).where(
    sa.exists().where(rule_states.c.source_id == sources.c.id, rule_states.c.episode.is_not(None))
    | ~sa.exists().where(hours.c.source_id == sources.c.id, hours.c.scored > 0)
)


class _Search:
    def __init__(
        self, connection: sa.Connection, by: Ranking, since: float, until: float, every_frame: bool
    ) -> None:
        self._connection, self._by = connection, by
        self._since, self._until = since, until
        self._left_out: dict[int, list[_Episode]] = {}
        self._cameras = set() if every_frame else set(connection.scalars(_CAMERAS))

    def best_first(self, ids: list[int] | None) -> Iterator[_Found]:
        heap: list[tuple[float, int, _Cell | _Found]] = []
        tie = itertools.count()
        cells = self._cells(ids)
        upcoming = next(cells, None)
        while heap or upcoming:
            if upcoming and (not heap or upcoming[0] > -heap[0][0]):
                item: _Cell | _Found = upcoming[1]
                upcoming = next(cells, None)
            else:
                item = heapq.heappop(heap)[2]
            if isinstance(item, _Cell):
                page = self._open(item)
                for found in page:
                    heapq.heappush(heap, (-found.score, next(tie), found))
                if len(page) == item.page:
                    rest = item._replace(after=page[-1], page=min(2 * item.page, _LARGEST_PAGE))
                    heapq.heappush(heap, (-page[-1].score, next(tie), rest))
            # By its start, since an episode may have grown since it was listed.
            elif not self._left_out_between(
                item.source, item.episode.start if item.episode else item.time, item.time
            ):
                yield item

    def leave_out_episode(self, found: _Found) -> int:
        """Pass over the rest of this frame's episode from now on. Returns the episode's size."""
        if (episode := found.episode) is None:
            return 1
        bisect.insort(self._left_out.setdefault(found.source, []), episode)
        return episode.frames

    def _left_out_between(self, source: int, start: float, end: float) -> list[_Episode]:
        """A source's episodes do not overlap, so their ends are in order too."""
        listed = self._left_out.get(source, [])
        first = bisect.bisect_left(listed, start, key=lambda episode: episode.end)
        return listed[first : bisect.bisect_right(listed, end, key=lambda episode: episode.start)]

    def _cells(self, ids: list[int] | None) -> Iterator[tuple[float, _Cell]]:
        """Each cell once, with the highest score that it may hold, highest first."""
        # Roll-ups outlast their frames.
        oldest = (
            sa.select(sa.func.min(frames.c.hour)).where(frames.c.source_id == sources.c.id).scalar_subquery()
        )
        stored_from = self._connection.scalar(sa.select(sa.func.min(oldest)).select_from(sources)) or 0
        first = max(int(self._since // HOUR), stored_from)
        last = int(self._until // HOUR)
        # Frames that the rules have yet to see are in no roll-up.
        place = (pending.c.source_id, frames.c.hour)
        unseen = sa.select(*place, sa.func.max(frames.c[self._by])).select_from(
            pending.outerjoin(frames, frames.c.id == pending.c.frame_id)
        )
        fresh = [
            (bound, _Cell(source, hour))
            for source, hour, bound in self._connection.execute(unseen.group_by(*place))
            if bound is not None and first <= hour <= last and (ids is None or source in ids)
        ]
        seen = set()
        for bound, cell in heapq.merge(
            sorted(fresh, reverse=True), self._rolled_up(ids, first, last), reverse=True
        ):
            if cell not in seen:
                seen.add(cell)
                yield bound, cell

    def _rolled_up(self, ids: list[int] | None, first: int, last: int) -> Iterator[tuple[float, _Cell]]:
        bound = hours.c[f"max_{self._by}"]
        query = sa.select(bound, hours.c.source_id, hours.c.period).where(
            hours.c.period.between(first, last), bound.is_not(None)
        )
        if ids is not None:
            query = query.where(hours.c.source_id.in_(ids))
        # Each round reads from the top again: an offset would miss cells that rose in the meantime.
        for limit in (_CELLS * 8**round for round in itertools.count()):
            rows = self._connection.execute(query.order_by(bound.desc()).limit(limit)).all()
            yield from ((score, _Cell(source, hour)) for score, source, hour in rows)
            if len(rows) < limit:
                return

    def _open(self, cell: _Cell) -> list[_Found]:
        start, end = max(self._since, cell.hour * HOUR), min(self._until, (cell.hour + 1) * HOUR)
        passed = self._left_out_between(cell.source, start, end)
        if any(episode.start <= start and end <= episode.end for episode in passed):
            return []
        # The shorter episodes are dropped after the query instead.
        excluded = heapq.nlargest(_MOST_EXCLUDED, passed, key=lambda episode: episode.frames)
        values: dict[str, float] = {"source": cell.source, "hour": cell.hour, "page": cell.page}
        values |= {"since": self._since, "until": self._until}
        if cell.after:
            values |= {"score": cell.after.score, "time": cell.after.time, "id": cell.after.id}
        for n, episode in enumerate(excluded):
            values |= {f"start_{n}": episode.start, f"end_{n}": episode.end}
        rows = self._connection.execute(
            _probe(self._by, len(excluded), cell.after is not None, cell.source in self._cameras), values
        )
        return [
            _Found(cell.source, score, time, frame, _Episode(*episode) if episode[-1] else None)
            for score, time, frame, *episode in rows
        ]


@functools.cache
def _probe(by: Ranking, excluded: int, resumed: bool, only_seen: bool) -> Any:
    """A page of one cell, oddest first, with each frame's episode. It takes longer to build than to run."""
    key, value = frames.c[by, "event_time", "id"], sa.bindparam
    # In disguise, so that the planner walks the index of scores and not that of times.
    time = sa.func.coalesce(frames.c.event_time, frames.c.event_time, type_=Time)
    query = (
        sa.select(*key)
        .where(
            frames.c.source_id == value("source"), frames.c.hour == value("hour"), frames.c[by].is_not(None)
        )
        .where(time > value("since"), time <= value("until"))
        .where(*(~time.between(value(f"start_{n}"), value(f"end_{n}")) for n in range(excluded)))
        .order_by(*(column.desc() for column in key))
        .limit(value("page"))
    )
    if only_seen:
        query = query.where(~sa.exists().where(pending.c.frame_id == frames.c.id))
    after = sa.tuple_(
        value("score", type_=sa.Double), value("time", type_=Time), value("id", type_=sa.BigInteger)
    )
    page = (query.where(sa.tuple_(*key) < after) if resumed else query).subquery()
    return (
        sa.select(page, *episodes.c["started_at", "ended_at", "frames"])
        .outerjoin_from(page, episodes, holding(value("source"), page.c.event_time))
        .order_by(*(column.desc() for column in page.c))
    )
