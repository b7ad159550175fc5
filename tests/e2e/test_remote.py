"""What is pushed, what is fetched, and when the remote is asked."""

import json
import shutil
import stat
import time

import pytest
from harness.answers import assert_mentions
from harness.ops import AXPY, write_files
from harness.paths import ROOT

pytestmark = pytest.mark.usefixtures("mock_remote")

SAMPLE = ROOT / "tests/e2e/samples/remote"
WITH_HEADER = '#include "gain.h"\n' + AXPY.replace("a * x", "GAIN * a * x")


def test_a_node_with_no_toolkit_fetches_once(cluster, opreg, mock_remote, driver, sandbox):
    [pushed] = cluster.push().json["pushed"]
    assert (pushed["op"], pushed["target"]) == ("axpy", "sm_90")
    sandbox.env.update(OPREG_JIT="off", OPREG_NVRTC="/nowhere")
    first = cluster.load()
    assert (first.json["outcome"], first.stderr) == ("fetched", "")
    mock_remote.requests.clear()
    assert opreg.json("load", "axpy")["outcome"] == "cached"
    assert mock_remote.requests == []
    assert driver.loaded() == ["sm_90", "sm_90"]


def test_another_toolkits_code_is_fetched_and_kept(cluster, opreg, mock_remote, nvrtc_prefix):
    cluster.push("sm_90", OPREG_NVRTC=nvrtc_prefix("12.4"))
    newer = {"OPREG_NVRTC": nvrtc_prefix("13.0")}
    assert cluster.build("axpy", "--arch", "sm_90", **newer) == {"sm_90": "fetched"}
    mock_remote.requests.clear()
    for command in (["load", "axpy"], ["build", "axpy"], ["load", "axpy"]):
        assert "cached" in opreg(*command, "--json", **newer).stdout
    assert mock_remote.requests == []


def test_an_older_toolkits_entry_serves_an_older_driver(cluster, driver, nvrtc_prefix):
    for release in ("12.4", "13.0"):
        cluster.push("sm_90", OPREG_NVRTC=nvrtc_prefix(release))
    driver.use("9.0", version="12.4")
    assert cluster.outcome(OPREG_JIT="off") == "fetched"
    assert driver.loaded() == ["sm_90"]


@pytest.mark.parametrize(
    ("device", "target"),
    [("8.0", "sm_80"), ("8.9", "sm_86"), ("9.0", "sm_90a"), ("12.0", "compute_86")],
)
def test_the_best_that_fits_is_taken(cluster, driver, device, target):
    cluster.push("sm_80,sm_86,sm_90a,compute_75,compute_86")
    driver.use(device)
    assert cluster.load(OPREG_JIT="off").json["target"] == target
    assert driver.loaded() == [target]


def test_what_one_gpu_settled_for_does_not_hold_back_another(cluster, opreg, driver):
    cluster.push("compute_75,sm_90")
    driver.use("8.0")
    assert cluster.load().json["target"] == "compute_75"
    driver.use("9.0")
    assert opreg.json("load", "axpy")["target"] == "sm_90"


def test_a_refusal_says_what_the_remote_has(cluster, driver, mock_remote):
    cluster.push("compute_90")
    driver.use("8.6")
    refusal = cluster.load(OPREG_JIT="off", status=3).stderr
    assert_mentions(refusal, mock_remote.url, "has only compute_90 PTX")
    assert driver.loaded() == []


def test_each_state_of_a_header_has_its_entry(cluster, write_op):
    def set_gain(gain):
        write_op(files={"axpy.cu": WITH_HEADER, "gain.h": f"#define GAIN {gain}"})

    for gain in range(11):
        set_gain(gain)
        cluster.push()
    for gain, outcome in {10: "fetched", 6: "fetched", 2: "fetched", 1: "compiled"}.items():
        set_gain(gain)
        assert cluster.outcome() == outcome
    assert "gain.h has changed" in cluster.load(OPREG_JIT="off", status=3).stderr


def test_another_build_of_a_package_is_not_taken(cluster, write_op, sandbox):
    def site_with(version):
        record = {f"gains-{version}.dist-info/RECORD": f"gains/gain.h,sha256={version},1"}
        header = {"gains/gain.h": f"#define GAIN {version}"}
        return write_files(sandbox.folder / f"site{version}", record | header)

    write_op(files={"axpy.cu": WITH_HEADER}, cuda='include_dirs = ["package:gains/gains"]')
    cluster.push(PYTHONPATH=site_with(1))
    assert cluster.outcome(PYTHONPATH=site_with(1)) == "fetched"
    assert cluster.outcome(PYTHONPATH=site_with(2)) == "compiled"
    assert cluster.outcome() == "fetched"


def test_variants_and_host_code_are_pushed(cluster, sandbox, write_op):
    write_op(cuda="[variants]\ntile = { default = 32, values = [32, 64, 128] }")
    pushed = cluster.push("sm_90", "--set", "tile=64,128").json["pushed"]
    assert sorted(each["variant"] for each in pushed) == ["tile=128", "tile=64"]
    assert cluster.build("axpy", "--arch", "sm_90", "--set", "tile=64") == {"sm_90": "fetched"}
    assert cluster.build("axpy", "--arch", "sm_90") == {"sm_90": "compiled"}

    shutil.copytree(ROOT / "examples/ops/leaky_relu", sandbox.ops / "leaky_relu")
    assert len(cluster.push(op="leaky_relu").json["pushed"]) == 5
    assert cluster.outcome("leaky_relu", OPREG_JIT="off") == "fetched"


def test_shipped_host_code_is_neither_pushed_nor_sought(cluster, mock_remote):
    assert [each["target"] for each in cluster.push(op="fused_adam").json["pushed"]] == ["sm_90"]
    assert cluster.outcome("fused_adam", OPREG_JIT="off") == "fetched"
    assert not [path for path in mock_remote.paths() if "x86" in path]


def test_the_cache_and_bundles_come_before_the_remote(cluster, opreg, sandbox, mock_remote):
    cluster.push()
    bundle = sandbox.folder / "ops.bundle"
    mock_remote.requests.clear()
    opreg("bundle", "create", bundle, "axpy", "--arch", "sm_90")
    assert opreg.json("load", "axpy")["outcome"] == "cached"
    assert cluster.outcome(OPREG_BUNDLES=bundle) == "fetched"
    assert mock_remote.requests == []


def test_a_miss_is_one_round_of_requests_and_pushes_nothing(cluster, mock_remote, driver):
    def answer_together(request):
        deadline = time.monotonic() + 10
        while len(mock_remote.requests) < 4 and time.monotonic() < deadline:
            time.sleep(0.01)
        request.reply(404 if len(mock_remote.requests) == 4 else 500)

    mock_remote.answer = answer_together
    driver.use("8.9")
    result = cluster.load(OPREG_REMOTE_KEY=cluster.key)
    assert (result.json["outcome"], result.stderr) == ("compiled", "")
    shelves = sorted(path.split("/")[-2] for path in mock_remote.paths())
    assert shelves == ["ptx", "sm_80", "sm_86", "sm_89"]
    assert mock_remote.paths("PUT") == []


def test_many_ranks_fetch_once(cluster, opreg, mock_remote):
    [pushed] = cluster.push().json["pushed"]
    mock_remote.requests.clear()
    ranks = [opreg.start("load", "axpy", "--json", OPREG_JIT="off") for _ in range(16)]
    outcomes = [json.loads(rank.communicate()[0])["outcome"] for rank in ranks]
    assert sorted(outcomes) == ["cached"] * 15 + ["fetched"]
    assert len(mock_remote.requests) == 3
    assert mock_remote.paths()[-1] == "/" + pushed["object"]


def test_a_node_with_no_cache_still_fetches(cluster, opreg):
    cluster.push()
    result = opreg("load", "axpy", "--json", OPREG_CACHE_DIR="/dev/null/cache", OPREG_JIT="off")
    assert result.json["outcome"] == "fetched"
    assert "fetched anew" in result.stderr


def test_explain_asks_and_keeps_nothing(cluster, opreg, mock_remote):
    assert_mentions(opreg("explain", "axpy").stdout, mock_remote.url, "nothing", "would compile")
    cluster.push()
    assert_mentions(opreg("explain", "axpy").stdout, "in the remote " + mock_remote.url, "fetch")
    assert opreg.json("load", "axpy")["outcome"] == "fetched"


def test_doctor_tests_access_and_trust(cluster, opreg, mock_remote):
    def finding(**options):
        findings = opreg.json("doctor", status=None, **options)["findings"]
        [remote] = [each for each in findings if each["topic"] == "remote"]
        return remote["level"], remote["text"]

    assert "no sign of a push" in finding()[1]
    cluster.push()
    assert finding()[0] == "ok"
    assert cluster.trust in finding(OPREG_REMOTE_TRUST=cluster.make_key()[1])[1]
    mock_remote.answer = lambda request: request.reply(503)
    level, text = finding()
    assert (level, "503" in text) == ("problem", True)

    opreg("explain", "axpy")
    mock_remote.answer = None
    assert "was not asked" in opreg("explain", "axpy").stdout
    assert finding()[0] == "ok"
    assert opreg.json("load", "axpy")["outcome"] == "fetched"


def test_a_key_is_private_and_never_overwritten(cluster, opreg, sandbox):
    before = cluster.key.read_text()
    assert stat.S_IMODE(cluster.key.stat().st_mode) == 0o600
    assert "exists" in opreg("remote", "keygen", cluster.key, status=1).stderr
    assert cluster.key.read_text() == before
    assert opreg("remote", "keygen", "new").stdout.startswith("OPREG_REMOTE_TRUST=opreg-public-")

    assert cluster.push(OPREG_REMOTE_KEY=before).json["signer"] == cluster.trust
    cluster.key.write_bytes(b"\xef\xbb\xbf" + before.strip().encode() + b"\r\n")
    assert cluster.push().json["signer"] == cluster.trust
    cluster.key = cluster.key.rename(sandbox.home / "key")
    assert cluster.push(OPREG_REMOTE_KEY="~/key").json["signer"] == cluster.trust
    cluster.key.chmod(0o640)
    assert "chmod 600" in cluster.push(status=2).stderr


def test_one_signers_push_leaves_anothers_entry(cluster):
    other_key, other_trust = cluster.make_key()
    cluster.push()
    cluster.push(OPREG_REMOTE_KEY=other_key)
    for trust in (cluster.trust, other_trust, f"{cluster.make_key()[1]}, {other_trust}"):
        assert cluster.outcome(OPREG_REMOTE_TRUST=trust) == "fetched"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"OPREG_REMOTE": None}, "set OPREG_REMOTE"),
        ({"OPREG_REMOTE_KEY": None}, "opreg remote keygen"),
        ({"OPREG_REMOTE": "ftp://"}, "must start with"),
        ({"OPREG_REMOTE": "s3://"}, "s3://BUCKET"),
    ],
)
def test_a_push_checks_its_settings_before_it_builds(cluster, sandbox, settings, words):
    assert words in cluster.push(status=2, **settings).stderr
    assert not (sandbox.folder / "ci").exists()


def test_a_push_fails_where_nothing_is_stored(cluster, mock_remote):
    mock_remote.answer = lambda request: request.reply(200 if request.command == "PUT" else 404)
    result = cluster.push(status=1)
    assert "does not give it back" in result.stderr
    assert result.json["pushed"] == []


def test_the_stored_sample_is_fetched(opreg, driver, mock_remote):
    mock_remote.root = SAMPLE
    trust = (SAMPLE / "trust").read_text()
    result = opreg.json("load", SAMPLE / "axpy", OPREG_REMOTE_TRUST=trust, OPREG_JIT="off")
    assert result["outcome"] == "fetched"
    assert driver.loaded() == ["sm_90"]
