"""The benchmark's tables. A `runs` is a list of (stream, result) pairs."""

from collections import Counter, defaultdict
from datetime import UTC, datetime

from benchmarks.days import ffmpeg, verdicts
from benchmarks.days.agents import SETTLING, TOP
from benchmarks.days.cameras import DAY, GROUPS
from benchmarks.days.drawings import KINDS
from benchmarks.days.streams import CREEP_DAYS
from benchmarks.tables import markdown

_HIGH_SURPRISE = 2


def section(title, rows):
    return f"### {title}\n\n{markdown(rows)}\n" if rows else ""


def of_agent(runs, *, alerts, drawings):
    clean, faults, creep = ([r for r in runs if r[0].part == part] for part in ("clean", "faults", "creep"))
    frames, seconds = sum(len(s.times) for s, _ in runs), sum(result["cpu_seconds"] for _, result in runs)
    sections = [
        section("Clean footage", [_clean_row(*each) for each in _by_camera(clean)]),
        section("Labelled real faults", [row for run in clean for row in _real_rows(*run)]),
        section("Planted faults, by kind", list(_kind_rows(faults))),
        section("Planted faults, by camera", [_camera_row(*each) for each in _by_camera(faults)]),
        section(f"A defocus that creeps in over {CREEP_DAYS} days", [_creep_row(*run) for run in creep]),
        section("Alerts on the untouched footage", _alert_rows(clean)) if alerts else "",
        section("Planted faults, by drawing", _drawing_rows(faults)) if drawings else "",
    ]
    return "".join(sections) + f"{frames:,} frames took the agent {seconds:,.0f} s of CPU time.\n"


def side_by_side(agents, measured):
    """`agents` has runs by name, and `measured` has FFmpeg's (stream, values) pairs."""
    rows = []
    for group in GROUPS:
        for name, runs in agents.items():
            if runs := [run for run in runs if run[0].part == "faults" and run[0].camera.group == group]:
                caught = {(v.stream.name, v.start) for v in _verdicts(runs) if v.reason}
                false = sum(len(verdicts.false_alerts(*run)) for run in runs)
                rows.append(_peer_row(group, name, runs, caught, false))
        if runs := [run for run in measured if run[0].camera.group == group]:
            cameras = [ffmpeg.best(own) for own in _split(runs).values()]
            for aim in dict.fromkeys(aim for _, aim in cameras[0]):
                for names in (*([name] for name in ffmpeg.FILTERS), ffmpeg.FILTERS):
                    choices = [camera[name, aim] for camera in cameras for name in names]
                    caught, false = (frozenset().union(*each) for each in zip(*choices, strict=True))
                    label = f"ffmpeg {names[0] if len(names) == 1 else 'all five'}, {aim}"
                    rows.append(_peer_row(group, label, runs, caught, len(false)))
    return section("Faults caught, and false alerts between them", rows)


def _peer_row(group, name, runs, caught, false):
    hits = defaultdict(list)
    for stream, _ in runs:
        for fault in stream.planted:
            hits[fault["kind"]].append((stream.name, fault["start"]) in caught)
    return {
        "Cameras": group,
        "Detector": name,
        "False alerts": f"{false} in {_days(runs):.0f} days",
        "Named kinds": _count([hit for kind in hits if KINDS[kind].reasons for hit in hits[kind]]),
        **{kind: f"{sum(hits[kind])}/{len(hits[kind])}" for kind in KINDS},
    }


def _clean_row(label, runs):
    false = [alert for run in runs for alert in verdicts.false_alerts(*run)]
    alerting, surprising, faulty, scored = [], [], [], 0
    for stream, result in runs:
        clean = {n for n, time in enumerate(stream.times) if stream.camera.is_clean(time)}
        firing = {n for alert in result["alerts"] for n in range(alert["fired"], alert["resolved"])}
        settled = {n for n in clean if stream.times[n] >= stream.times[0] + SETTLING}
        alerting += [n in firing for n in clean]
        scored += sum(n in clean for n, _ in result["surprise"])
        surprising += [value > _HIGH_SURPRISE for n, value in result["surprise"] if n in settled]
        faulty += [verdict for n, verdict in result["looks_faulty"] if n in clean]
    days = _days(runs)
    return {
        "Camera": label,
        "Clean days": f"{days:.1f}",
        "Clean frames": len(alerting),
        "Scored": scored,
        "False alerts": len(false),
        "In 30 days": f"{30 * len(false) / days:.1f}" if days >= 1 else "",
        "Reasons": _tally(alert["reason"] for alert in false),
        "Frames under an alert": _share(alerting),
        "Look faulty": _share(faulty),
        f"Surprise over {_HIGH_SURPRISE} after day 2": _share(surprising),
        "Silences": sum(result["silences"] for _, result in runs),
    }


def _real_rows(stream, result):
    for start, end, what in stream.camera.faults:
        if not stream.times[0] <= start <= stream.times[-1]:
            continue
        alerts = verdicts.real_fault_alerts(stream, result, start, end)
        yield {
            "Camera": f"{stream.camera.name} ({stream.camera.group})",
            "Fault": what,
            "From": _when(start),
            "Frames": stream.index(end) - stream.index(start) + 1,
            "First alert": _when(stream.times[alerts[0]["fired"]]) if alerts else "none",
            "Reasons": _tally(alert["reason"] for alert in alerts),
        }


def _kind_rows(runs):
    named = [name for name, kind in KINDS.items() if kind.reasons]
    for group in GROUPS:
        own = [v for v in _verdicts(runs) if v.stream.camera.group == group]
        for label, kinds in [*((name, [name]) for name in KINDS), ("**named kinds**", named)]:
            if found := [v for v in own if v.kind in kinds]:
                others = _tally(v.reason for v in found if v.reason and not v.right)
                yield {"Cameras": group, "Kind": label, **_caught(found), "Other reasons": others}


def _camera_row(label, runs):
    found = _verdicts(runs)
    tops = []
    for stream, result in runs:
        if sum(stream.times[fault["start"]] >= stream.times[0] + SETTLING for fault in stream.planted) >= TOP:
            tops.append(sum(map(stream.fault_at, result["top"])))
    return {
        "Camera": label,
        **_caught([v for v in found if KINDS[v.kind].reasons]),
        "Unnamed caught": _count([bool(v.reason) for v in found if not KINDS[v.kind].reasons]),
        "Missed under an earlier alert": sum(v.masked for v in found),
        "False alerts between": sum(len(verdicts.false_alerts(*run)) for run in runs),
        f"Planted in the top {TOP}, by replay": ", ".join(map(str, tops)) or "too few planted",
        "Places left out": sum(stream.left_out for stream, _ in runs),
    }


def _caught(found):
    return {
        "Caught": _count([bool(v.reason) for v in found]),
        "By day": _count([bool(v.reason) for v in found if not v.night]),
        "By night": _count([bool(v.reason) for v in found if v.night]),
        "Right reason": _count([v.right for v in found if v.reason and KINDS[v.kind].reasons]),
    }


def _creep_row(stream, result):
    start = stream.planted[0]["start"]
    alerts = [alert for alert in result["alerts"] if alert["fired"] >= start]

    def first(some):
        return f"{(stream.times[some[0]['fired']] - stream.times[start]) / DAY:.1f} days" if some else "never"

    return {
        "Camera": f"{stream.camera.name} ({stream.camera.group})",
        "`blurred` after": first([alert for alert in alerts if alert["reason"] == "blurred"]),
        "Any alert after": first(alerts),
        "Reasons": _tally(alert["reason"] for alert in alerts),
        "Firing at the end": _tally(
            a["reason"] for a in result["alerts"] if a["resolved"] == len(stream.times)
        ),
    }


def _alert_rows(runs):
    return [
        {
            "Camera": stream.camera.name,
            "Fired": _when(stream.times[alert["fired"]]),
            "Frame": alert["fired"],
            "Frames": alert["resolved"] - alert["fired"],
            "Label": "clean" if stream.camera.is_clean(stream.times[alert["fired"]]) else "",
            "Reason": alert["reason"],
            "Evidence": alert["evidence"],
        }
        for stream, result in runs
        for alert in result["alerts"]
    ]


def _drawing_rows(runs):
    drawings = defaultdict(list)
    for verdict in _verdicts(runs):
        drawings[verdict.kind, verdict.drawing].append(verdict)
    return [
        {
            "Kind": kind,
            "Drawing": name,
            **_caught(found),
            "Reasons": _tally(v.reason for v in found if v.reason),
        }
        for (kind, name), found in sorted(drawings.items())
    ]


def _by_camera(runs):
    """Each camera's runs, and after each group's cameras the whole group's."""
    for group in GROUPS:
        if own := [run for run in runs if run[0].camera.group == group]:
            yield from _split(own).items()
            yield f"**{group}**", own


def _split(runs):
    cameras = defaultdict(list)
    for run in runs:
        cameras[run[0].camera.name].append(run)
    return cameras


def _verdicts(runs):
    return [verdict for run in runs for verdict in verdicts.planted(*run)]


def _days(runs):
    return sum(stream.clean_days() for stream, _ in runs)


def _count(hits):
    return f"{sum(hits)}/{len(hits)} ({sum(hits) / len(hits):.0%})" if hits else ""


def _share(hits):
    return f"{sum(hits) / len(hits):.2%}" if hits else "not measured"


def _tally(reasons):
    return ", ".join(f"{reason} {count}" for reason, count in Counter(reasons).most_common())


def _when(time):
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M}"
