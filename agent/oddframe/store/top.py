"""The oddest k frames of a time window.

No one index orders by score within a range of time. So the search is best-first over cells of one source and
one hour: the roll-ups bound each cell's score, and an index orders the frames inside a cell. It opens about
k cells, however many rows there are. A filter on `meta` has roll-ups of its own.
"""

import bisect
import functools
import heapq
import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from oddframe.records import Input, Position
from oddframe.store import meta, top_pages
from oddframe.store.database import in_parts
from oddframe.store.frames import POSITION
from oddframe.store.tables import HOUR, frames, hours, pending, rule_states, sources
from oddframe.store.top_pages import Ranking as Ranking
from oddframe.store.windows import END_OF_TIME

MAX_K = 100_000
_CELLS = 256
# Most cells give up one episode and no more, so each is read in pages that start small.
_FIRST_PAGE, _LARGEST_PAGE = 4, 1024
_MOST_EXCLUDED = 16
_MANY = 2**62
_ROUNDING = 1e-4
"""A roll-up's peak may be this far under the stored score that it was worked out from."""
_plain_page = functools.cache(functools.partial(top_pages.page, sa.true()))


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
    """How many frames its episode has."""
    copies: int = 1
    """How many of its source's frames have the same pixels, with itself. A camera's are in its episodes."""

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
    left: int = _MANY
    """At most so many of its frames are still to be found."""
    peak: float = math.inf


class _Episode(NamedTuple):
    start: float
    end: float
    frames: int


class _Found(NamedTuple):
    source: int
    score: float
    time: float
    id: int
    digest: int
    unseen: bool
    episode: _Episode | None


def top(
    connection: sa.Connection,
    k: int,
    *,
    by: Ranking = "surprise",
    names: Collection[str] | None = None,
    since: float | None = None,
    until: float | None = None,
    where: meta.Where | None = None,
    every_frame: bool = False,
) -> list[OddFrame]:
    """Oddest first, of the frames in (since, until]: each episode's oddest and one of any copies, or
    with `every_frame` all.

    A camera's frame has no episode until the rules have seen it, and is left out until then.
    """
    ids = (
        None
        if names is None
        else list(connection.scalars(sa.select(sources.c.id).where(sources.c.name.in_(names))))
    )
    meta.check(connection, where := where or {})
    window = since or 0.0, END_OF_TIME if until is None else until
    search = _Search(connection, by, *window, where, every_frame)
    sizes = {}
    for found in search.best_first(ids):
        sizes[found.id] = 1 if every_frame else search.leave_out_its_like(found)
        if len(sizes) == k:
            break
    copies = search.copies()
    order = list(sizes)
    rows: dict[int, Any] = {
        row[0]: (*row, sizes[row[0]], copies.get(row[0], 1))
        for part in in_parts(order)
        for row in connection.execute(_ROWS.where(frames.c.id.in_(part)))
    }
    return [OddFrame(*rows[frame]) for frame in order if frame in rows]


_ROWS = sa.select(
    frames.c.id,
    sources.c.name,
    *frames.c["event_time", "surprise", "s", "nll"],
    frames.c.nll - frames.c.s,
    frames.c.message_id,
    *POSITION[:-1],
).join(sources, sources.c.id == frames.c.source_id)
# With the sources whose kind is not known yet, because the rules have seen no score of theirs.
_CAMERAS = sa.select(sources.c.id).where(
    sa.exists().where(rule_states.c.source_id == sources.c.id, rule_states.c.episode.is_not(None))
    | ~sa.exists().where(hours.c.source_id == sources.c.id, hours.c.scored > 0)
)


class _Search:
    def __init__(
        self,
        connection: sa.Connection,
        by: Ranking,
        since: float,
        until: float,
        where: meta.Where,
        every_frame: bool,
    ) -> None:
        self._connection, self._by = connection, by
        self._since, self._until = since, until
        self._where, self._matching = where, meta.matching(connection, where)
        self._left_out: dict[int, list[_Episode]] = {}
        # By source and digest: the frame that was listed, and how many copies of it have been passed over.
        self._listed: dict[tuple[int, int], int] = {}
        self._repeats: dict[int, Counter[int]] = {}
        self._page = (
            functools.cache(functools.partial(top_pages.page, self._matching)) if where else _plain_page
        )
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
                    if not found.unseen:
                        heapq.heappush(heap, (-found.score, next(tie), found))
                if item.page == len(page) < item.left:
                    rest = item._replace(
                        after=page[-1], page=min(2 * item.page, _LARGEST_PAGE), left=item.left - len(page)
                    )
                    heapq.heappush(heap, (-page[-1].score, next(tie), rest))
            elif (item.source, item.digest) in self._listed and not item.episode:
                self._repeats.setdefault(item.source, Counter())[item.digest] += 1
            # By its start, since an episode may have grown since it was listed.
            elif not self._left_out_between(
                item.source, item.episode.start if item.episode else item.time, item.time
            ):
                yield item

    def leave_out_its_like(self, found: _Found) -> int:
        """Pass over this frame's episode, or its copies, from now on. Returns the episode's size."""
        if (episode := found.episode) is None:
            if found.source not in self._cameras:
                self._listed[found.source, found.digest] = found.id
            return 1
        bisect.insort(self._left_out.setdefault(found.source, []), episode)
        return episode.frames

    def copies(self) -> dict[int, int]:
        """By listed frame, within the window and the filter."""
        key, time = frames.c["digest", "source_id"], frames.c.event_time
        query: Any = sa.select(*key, sa.func.count()).group_by(*key)
        query = query.where(top_pages.opaque(time > self._since, time <= self._until, self._matching))
        # In the index's own words, or SQLite would not take it.
        query = query.where(sa.text("NOT episodic"))
        return {
            self._listed[source, digest]: count
            for part in in_parts(list({digest for _, digest in self._listed}))
            for digest, source, count in self._connection.execute(query.where(frames.c.digest.in_(part)))
            if (source, digest) in self._listed
        }

    def _left_out_between(self, source: int, start: float, end: float) -> list[_Episode]:
        """A source's episodes do not overlap, so their ends are in order too."""
        listed = self._left_out.get(source, [])
        first = bisect.bisect_left(listed, start, key=lambda episode: episode.end)
        return listed[first : bisect.bisect_right(listed, end, key=lambda episode: episode.start)]

    def _cells(self, ids: list[int] | None) -> Iterator[tuple[float, _Cell]]:
        """Each cell once, with the highest score that it may hold, highest first."""
        first = max(int(self._since // HOUR), meta.first_hour(self._connection) or 0)
        last = int(self._until // HOUR)
        # Frames that the rules have yet to see are in no roll-up.
        place = (pending.c.source_id, frames.c.hour)
        unseen = sa.select(*place, sa.func.max(sa.case((self._matching, frames.c[self._by])))).select_from(
            pending.outerjoin(frames, frames.c.id == pending.c.frame_id)
        )
        fresh = [
            (bound, _Cell(source, hour))
            for source, hour, bound in self._connection.execute(unseen.group_by(*place))
            if bound is not None and first <= hour <= last and (ids is None or source in ids)
        ]
        seen, growing = set(), {cell[:2] for _, cell in fresh}
        for bound, cell in heapq.merge(
            sorted(fresh, reverse=True), self._rolled_up(ids, first, last), reverse=True
        ):
            if cell[:2] not in seen:
                seen.add(cell[:2])
                yield bound, _Cell(cell.source, cell.hour) if cell[:2] in growing else cell

    def _rolled_up(self, ids: list[int] | None, first: int, last: int) -> Iterator[tuple[float, _Cell]]:
        table = meta.cells(self._connection, self._where, first, last) if self._where else hours
        bound = table.c[f"max_{self._by}"]
        query = sa.select(bound, *table.c["source_id", "period", "scored"]).where(bound.is_not(None))
        if not self._where:
            query = query.where(hours.c.period.between(first, last))
        if ids is not None:
            query = query.where(table.c.source_id.in_(ids))
        # Each round reads from the top again: an offset would miss cells that rose in the meantime.
        for limit in (_CELLS * 8**round for round in itertools.count()):
            rows = self._connection.execute(query.order_by(bound.desc()).limit(limit)).all()
            for score, source, hour, count in rows:
                cell = _Cell(source, hour)
                # A rare value's frames are then found without reading the rest of the cell.
                yield score, cell._replace(left=int(count), peak=score + _ROUNDING) if self._where else cell
            if len(rows) < limit:
                return

    def _open(self, cell: _Cell) -> list[_Found]:
        start, end = max(self._since, cell.hour * HOUR), min(self._until, (cell.hour + 1) * HOUR)
        passed = self._left_out_between(cell.source, start, end)
        if any(episode.start <= start and end <= episode.end for episode in passed):
            return []
        # The shorter episodes are dropped after the query instead.
        excluded = heapq.nlargest(_MOST_EXCLUDED, passed, key=lambda episode: episode.frames)
        repeated = self._repeats.get(cell.source, Counter()).most_common(_MOST_EXCLUDED)
        values: dict[str, float] = {
            "source": cell.source,
            "hour": cell.hour,
            "page": min(cell.page, cell.left),
        }
        values |= {"since": self._since, "until": self._until, "peak": cell.peak}
        values |= {f"digest_{n}": digest for n, (digest, _) in enumerate(repeated)}
        if cell.after:
            values |= {"score": cell.after.score, "time": cell.after.time, "id": cell.after.id}
        for n, episode in enumerate(excluded):
            values |= {f"start_{n}": episode.start, f"end_{n}": episode.end}
        shape = len(excluded), len(repeated), cell.after is not None, cell.source in self._cameras
        rows = self._connection.execute(self._page(self._by, *shape), values)
        return [
            _Found(
                cell.source, score, time, frame, digest, unseen, _Episode(*episode) if episode[-1] else None
            )
            for score, time, frame, digest, unseen, *episode in rows
        ]
