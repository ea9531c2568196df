import json
import os
import re

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from oddframe.cli.main import main
from oddframe.config.base import parse_duration
from oddframe.config.moment import parse_moment
from oddframe.config.settings import Settings, validate
from oddframe.errors import ConfigError
from oddframe.store.database import Database
from tests.support.data import ROOT
from tests.support.rows import scored, source_ids, store


@pytest.fixture
def top(tmp_path, monkeypatch):
    """Runs `top` over nine frames, with this text as its settings file."""
    monkeypatch.chdir(tmp_path)
    with Database("sqlite:///oddframe.db", create=True) as db:
        (cam,) = source_ids(db, "cam")
        store(db, [scored(cam, 1.0 + i, float(i)) for i in range(9)])

    def run(text, *flags, **environment):
        (tmp_path / "c.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        arguments = ["top", "--config", "c.toml", "--format", "jsonl", *flags]
        return CliRunner().invoke(main, arguments, env=environment, catch_exceptions=False)

    return run


def test_a_flag_beats_its_variable_which_beats_the_commands_table_which_beats_a_top_level_key(top):
    both = "k = 1\n[top]\nk = 2"
    runs = [top("k = 1"), top(both), top(both, ODDFRAME_K="3"), top(both, "-k", "4", ODDFRAME_K="3")]
    assert [len(run.stdout.splitlines()) for run in runs] == [1, 2, 3, 4]


def test_a_flag_beats_a_key_that_this_command_could_not_take(top):
    assert len(top("k = [1, 2]", "-k", "4").stdout.splitlines()) == 4


def test_a_file_that_is_a_pipe_is_obeyed(top):
    reading, writing = os.pipe()
    os.write(writing, b"k = 2")
    os.close(writing)
    with os.fdopen(reading):
        assert len(top("", "--config", f"/dev/fd/{reading}").stdout.splitlines()) == 2


def test_help_prints_no_secret_from_the_file(top):
    shown = top("db = 'postgresql://me:hunter2@db/oddframe'", "--help").stdout
    assert "--db" in shown
    assert "hunter2" not in shown


@pytest.mark.parametrize(
    ("text", "command"),
    [("score = 's'", "score a"), ("[score]\nformat = 'csv'", "evaluate --normal a --odd a")],
)
def test_the_score_command_and_the_score_flag_are_told_apart(tmp_path, text, command):
    (path := tmp_path / "c.toml").write_text(text)
    done = CliRunner().invoke(main, f"{command} --baseline absent --config {path}", catch_exceptions=False)
    assert "cannot read the baseline absent" in done.stderr


def test_a_file_saved_on_windows_reads_the_same(top):
    assert len(top("\ufeff# é\r\nk = 2\r\n").stdout.splitlines()) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("topics = 'a'", "unknown key 'topics'; did you mean topic"),
        ("topics = ['a']", "unknown key 'topics'; did you mean topic"),
        ("[top]\nsinse = '1h'", r"\[top\] has the unknown key 'sinse'; did you mean since"),
        ("[kafka]\nservers = 'a'", r"go under \[kafka_client\]"),
        ("[retension]\nframes = '1d'", "unknown table 'retension'; did you mean retention"),
        ("[retention]\nframes = '1 month'", "retention.frames: '1 month' is not a duration"),
        ("[retention]\nframes = 30", "retention.frames: .* needs a unit"),
        ("[[rules]]\nkind = 'drift'\nsensitivty = 2", r"rules\[1\].drift.sensitivty: unknown key"),
        ("[[rules]]\nkind = 'drift'\ndb = 'x'", "db: unknown key"),
        ("[[rules]]\nkind = 'drift'\nreceivers = ['pager']", "names the receiver 'pager'"),
        ("[[receivers]]\nkind = 'webhook'\nurl = 'hunter2'", "must be an http"),
        ("[[receivers]]\nkind='log'\n[[receivers]]\nkind='log'", "two receivers are called 'log'"),
        ("[rules]\nkind = 'drift'", r"rules: must be a list: .*\[\[double brackets"),
        ("[[rules]]\nkind = 'drift'\nsources = 'gate'", "sources: must be a list"),
        ("[[rules]]\nframes = 2", r"rules\[1\]: needs a `kind`"),
        ("[[rules]]\nkind = 'drfit'", "unknown kind 'drfit'; there are: .*'drift'"),
        ("[[receivers]]\nkind = 'webhook'", "url: must be given"),
        ("[retention]\nmax_size = 50", "retention.max_size: .* needs a unit"),
        ("retention = '30d'", "retention: must be a table"),
        ("[kafka_client]\nsecurity_protocol = 'sasl_ssl'", "security_protocol must be .* SASL_SSL"),
        ("[kafka_client]\nauto_offset_reset = 'largest'", "auto_offset_reset must be .* latest"),
        (r'folder = "C:\Users"', "not valid TOML.*'single ones'"),
        ("db = '${ABSENT}'", r"uses \$\{ABSENT\}"),
        ("[runn]\nport = 1", "unknown table 'runn'; did you mean run"),
        ("config = 'other.toml'", "unknown key 'config'"),
        ("k = 2.5", "c.toml: k: '2.5' is not a valid integer"),
        ("k = [1]", "one value, not a list"),
        ("k = ", "not valid TOML"),
        ("k = 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_mistake_is_named(top, text, message):
    done = top(text)
    assert done.exit_code != 0
    assert re.search(message, done.stderr), done.stderr
    assert "hunter2" not in done.stderr


def test_a_variable_overrides_one_key_of_a_table(monkeypatch):
    monkeypatch.setenv("ODDFRAME_BATCH__COUNT", "7")
    monkeypatch.setenv("ODDFRAME_KAFKA_CLIENT__SASL_PLAIN_PASSWORD", "007")
    settings = validate({"batch": {"count": 1, "age": "1s"}}, "file")
    assert (settings.batch.count, settings.batch.age) == (7, 1.0)
    assert settings.kafka_client == {"sasl_plain_password": "007"}


def test_a_wrong_variable_is_named_since_the_file_does_not_show_it(top):
    assert "set by ODDFRAME_BATCH__COUNT" in top("k = 1", ODDFRAME_BATCH__COUNT="many").stderr


@pytest.mark.parametrize("variable", ["ODDFRAME_PICTURES_KEEP", "ODDFRAME_PICTURE__KEEP"])
def test_a_misspelt_variable_is_refused_rather_than_ignored(top, variable):
    assert "did you mean ODDFRAME_PICTURES__KEEP?" in top("k = 1", **{variable: "false"}).stderr


def test_variables_that_are_no_ones_setting_are_left_alone(top):
    others = {f"ODDFRAME_{name}": "1" for name in ("SERVICE_HOST", "NOTIFY_URL", "DB_PASSWORD", "BATCH__AGE")}
    assert top("k = 1", **others).exit_code == 0


def test_a_variable_holds_one_source_even_with_a_space_in_its_name(top):
    with Database("sqlite:///oddframe.db") as db:
        (door,) = source_ids(db, "front door")
        store(db, [scored(door, 50.0, 1.0)])
    assert json.loads(top("k = 5", ODDFRAME_SOURCE="front door").stdout)["source"] == "front door"


def test_a_source_whose_name_looks_like_a_glob_is_capped_by_name():
    intake = validate({"intake": {"max_fps": {"gate[1]": 2, "*": 9}}}, "file").intake
    assert (intake.fps_cap("gate[1]"), intake.fps_cap("yard")) == (2, 9)


def test_with_no_settings_the_default_rules_are_on():
    kinds = {rule.kind for rule in validate({}, "nothing").rules}
    assert kinds == {"bayes_factor", "drift", "frozen", "flat", "silent", "rejects"}


def examples():
    yield from (pytest.param(path.read_text(), id=path.name) for path in (ROOT / "config").glob("*.toml"))
    for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for number, block in enumerate(re.findall(r"```toml\n(.*?)```", path.read_text(), re.S)):
            yield pytest.param(block, id=f"{path.name}-{number}")
    manifest = (ROOT / "docker/kubernetes/agent.yaml").read_text()
    yield pytest.param(re.search(r"oddframe.toml: \|\n(.*?)\n---", manifest, re.S)[1], id="kubernetes")


@pytest.mark.parametrize("text", list(examples()))
def test_every_example_loads(top, text):
    variables = dict.fromkeys(re.findall(r"\$\{(\w+)\}", text), "hunter2")
    done = top(text, "--db", "sqlite:///oddframe.db", **variables)
    assert done.exit_code == 0, done.stderr


@given(
    st.lists(st.tuples(st.integers(0, 999), st.sampled_from("smhdw")), min_size=1), st.sampled_from(["", " "])
)
def test_a_duration_is_the_sum_of_its_terms(terms, gap):
    seconds = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
    assert parse_duration(gap.join(f"{n}{gap}{unit}" for n, unit in terms)) == sum(
        n * seconds[u] for n, u in terms
    )


_KEYS = st.sampled_from(sorted(set(re.findall(r'"(\w+)": \{', json.dumps(Settings.model_json_schema())))))
_SCALARS = st.one_of(
    st.booleans(),
    st.integers(),
    st.floats(),
    st.dates(),
    st.text(max_size=12),
    st.sampled_from(
        ["drift", "top_k", "threshold", "webhook", "1h", "* * * * *", "http://a/", "1e999GB", "(", "a.b"]
    ),
)
_VALUES = st.recursive(
    _SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=4)
)


@given(st.dictionaries(st.sampled_from(sorted(Settings.model_fields)), _VALUES, max_size=3))
def test_any_tables_either_load_or_are_refused_with_a_message(tables):
    try:
        assert isinstance(validate(tables, "fuzz"), Settings)
    except ConfigError as error:
        assert len(str(error).splitlines()) > 1


@pytest.mark.parametrize("text", ["20270101", "1798761600"])
def test_a_bare_date_or_epoch_is_not_taken_for_seconds_ago(text):
    assert parse_moment("3600", 4000.0) == 400.0
    with pytest.raises(ValueError, match="may be a time or seconds ago"):
        parse_moment(text, 1.8e9)
