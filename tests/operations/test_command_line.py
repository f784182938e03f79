import json


def test_telemetry_is_set_from_a_shell(gpufolio, tmp_path):
    """Django reads its own options only there, and not in `call_command`."""
    (tmp_path / "nodes.csv").write_text("node,gpus,model\nn1,8,H100\n")
    gpufolio("import_nodes", str(tmp_path / "nodes.csv"), "--cluster", "main")
    gpufolio("telemetry", "set", "step_s=60", "--cluster", "main")
    assert json.loads(gpufolio("telemetry", "show", "--cluster", "main").stdout)["step_s"] == 60
