import json


def test_a_site_at_an_https_address_passes_djangos_checks_with_a_key_of_its_own(gpufolio, tmp_path):
    home = tmp_path / "new"
    variables = {"GPUFOLIO_HOME": str(home), "GPUFOLIO_URL": "https://gpus.example.org"}
    gpufolio("check", "--deploy", "--fail-level", "WARNING", **variables)
    assert (home / "secret_key").read_text() != (tmp_path / "home" / "secret_key").read_text()
    assert (home / "secret_key").stat().st_mode & 0o077 == 0


def test_a_structured_log_has_one_line_for_an_error(gpufolio):
    code = "import logging; logging.getLogger('loop').error('two\\nlines', exc_info=ValueError('cause'))"
    [line] = gpufolio("shell", "--no-imports", "-c", code, GPUFOLIO_LOG_FORMAT="json").stderr.splitlines()
    record = json.loads(line)
    assert (record["levelname"], record["name"], record["message"]) == ("ERROR", "loop", "two\nlines")
    assert "cause" in record["exc_info"]
