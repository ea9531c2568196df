from click.testing import CliRunner

from oddframe.cli.main import main


def simulate(kind, folder, *flags):
    return CliRunner().invoke(main, ["simulate", kind, str(folder), *flags], catch_exceptions=False)


def test_a_second_run_adds_new_pictures_after_the_first(tmp_path):
    (tmp_path / "holiday.jpg").touch()
    simulate("parts", tmp_path, "--count", "2")
    simulate("parts", tmp_path, "--count", "1", "--fault", "rust")
    files = sorted(tmp_path.glob("0*"))
    assert [path.name for path in files] == ["000001-normal.jpg", "000002-normal.jpg", "000003-rust.jpg"]
    assert len({path.read_bytes() for path in files}) == 3


def test_a_fault_of_another_kind_is_refused_with_the_right_names(tmp_path):
    done = simulate("uploads", tmp_path / "new", "--fault", "rust")
    assert (done.exit_code, "sideways" in done.stderr) == (1, True)
    assert not (tmp_path / "new").exists()
