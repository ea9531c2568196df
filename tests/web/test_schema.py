import subprocess
import sys


def test_schemathesis_finds_no_server_error_and_no_answer_off_the_schema(fleet, tmp_path):
    client, ids = fleet
    alert = client.get("/api/alerts").json()["items"][0]["id"]
    # Without real ids among its own, nearly every request would end at a 404.
    (tmp_path / "schemathesis.toml").write_text(f"""
        [dictionaries]
        frames = {{ values = {[ids["blurry"][100], ids["blurry"][170], ids["steady"][-1]]} }}
        sources = {{ values = [1, 2, {len(ids) + 1}] }}
        names = {{ values = ["blurry", "steady", "new"] }}
        alerts = {{ values = ["{alert}"] }}
        times = {{ values = ["0", "1h", "99999w", "0001-01-01", "9999-12-31T23:59:59-23:59"] }}
        [parameters]
        "path.frame" = {{ dictionary = "frames", probability = 0.6 }}
        "path.source" = {{ dictionary = "sources", probability = 0.6 }}
        "path.alert" = {{ dictionary = "alerts", probability = 0.6 }}
        "query.source" = {{ dictionary = "names", probability = 0.6 }}
        "query.since" = {{ dictionary = "times", probability = 0.9 }}
        "query.until" = {{ dictionary = "times", probability = 0.9 }}
    """)
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = [
        "--checks",
        checks,
        "--phases",
        "examples,coverage,fuzzing",
        "--max-examples",
        "10",
        "--seed",
        "0",
    ]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{client.base_url}/openapi.json", *options]
    done = subprocess.run([*command, "--request-timeout", "60"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "passed" in done.stdout, done.stdout + done.stderr
