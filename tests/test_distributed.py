import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from support import run

# Ray listens on every interface, so it gets a network of its own that has only loopback.
LOOPBACK_ONLY = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
ISOLATED = shutil.which("unshare") and subprocess.run([*LOOPBACK_ONLY, "true"]).returncode == 0


@pytest.mark.skipif(not ISOLATED, reason="needs a network namespace")
def test_ray_scans_a_folder_to_parquet(portrait_file, portrait_report, tmp_path):
    (pictures := tmp_path / "pictures").mkdir()
    shutil.copy(portrait_file, pictures / "a.PNG")
    (pictures / "b.jpg").write_bytes(b"junk")
    (pictures / "notes.txt").write_text("skipped")
    script = f"""
import ray
from fpdf_hf.distributed import scan_to_parquet
ray.init(address="local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
scan_to_parquet({str(pictures)!r}, {str(tmp_path / "out")!r})
"""
    # Without this file Ray asks cloud metadata servers where it runs, even with reports off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    local = {
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    }
    run(*LOOPBACK_ONLY, sys.executable, "-c", script, env=local)
    good, bad = pd.read_parquet(tmp_path / "out").sort_values("source").itertuples()
    assert json.loads(good.report)["faces"] == portrait_report.to_dict()["faces"]
    assert "not a JPEG" in bad.error
