"""Remotes that are slow, dead or wrong, entries that are not to be trusted, and secrets."""

import base64
import json
import random
import socket
import time

import pytest
from harness.answers import assert_mentions
from harness.servers import LOOPBACK, Mock, MockRequest

pytestmark = pytest.mark.usefixtures("mock_remote")

ENVELOPE = 8 + 32 + 64
SECRET = "Hunter2Hunter2"


@pytest.fixture
def stored(cluster, mock_remote):
    """The file of axpy's entry for sm_90."""
    return mock_remote.root / cluster.push().json["pushed"][0]["object"]


def assert_never_loaded(cluster, driver, words):
    __tracebackhide__ = True
    assert_mentions(cluster.load(OPREG_JIT="off", status=3).stderr, words)
    assert driver.loaded() == []
    assert not list(cluster.sandbox.cache.rglob("*.entry"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda data: data[ENVELOPE:], "not signed"),
        (lambda data: b"", "not signed"),
        (lambda data: data[:50], "cut short"),
        (lambda data: data[:-1], "signature is wrong"),
        (lambda data: data + b"\0", "signature is wrong"),
    ],
)
def test_a_damaged_entry_is_not_loaded_and_a_push_mends_it(cluster, driver, stored, change, words):
    stored.write_bytes(change(stored.read_bytes()))
    assert_never_loaded(cluster, driver, words)
    result = cluster.load()
    assert (result.json["outcome"], result.stderr.count("warning")) == ("compiled", 1)
    cluster.push()
    assert cluster.outcome() == "fetched"


def test_no_changed_bit_goes_unnoticed(cluster, driver, stored):
    sound = stored.read_bytes()
    chance = random.Random(5)
    for place in [0, 8, 40, ENVELOPE, *chance.sample(range(len(sound)), 24)]:
        changed = bytearray(sound)
        changed[place] ^= 1 << chance.randrange(8)
        stored.write_bytes(changed)
        assert_never_loaded(cluster, driver, "sign")


def test_an_untrusted_signer_is_named(cluster, driver):
    key, stranger = cluster.make_key()
    cluster.push(OPREG_REMOTE_KEY=key)
    assert_never_loaded(cluster, driver, stranger)


def test_a_signed_entry_serves_under_no_other_name(cluster, driver, stored, mock_remote, write_op):
    write_op("other")
    for pushed in (cluster.push("sm_80"), cluster.push(op="other")):
        stored.write_bytes((mock_remote.root / pushed.json["pushed"][0]["object"]).read_bytes())
        assert_never_loaded(cluster, driver, "signature is wrong")


@pytest.mark.parametrize("announced", [True, False])
def test_an_oversized_entry_is_dropped(cluster, driver, stored, mock_remote, announced):
    def answer(request):
        if not request.path.endswith(stored.name):
            return request.serve()
        request.reply(200, Content_Length=1 << 40 if announced else None)
        while True:
            request.wfile.write(bytes(1 << 20))

    mock_remote.answer = answer
    assert_never_loaded(cluster, driver, "larger than 256 MiB")


def test_a_list_can_name_nothing_outside_its_shelf(cluster, stored, mock_remote):
    lines = ["opreg-l1", "sm_90./../../x", "sm_90.a?b", "sm_90.gone", "sm_999z.0", stored.name]
    stored.with_name("list").write_text("\r\n".join(lines))
    mock_remote.requests.clear()
    assert cluster.outcome() == "fetched"
    asked = {path.split("/", 3)[3] for path in mock_remote.paths()}
    assert asked == {"ptx/list", "sm_90/list", "sm_90/sm_90.gone", f"sm_90/{stored.name}"}


def stall(request):
    request.server.ended.wait()


def drip(request):
    request.reply(200, Content_Length=60_000)
    while not request.server.ended.wait(0.05):
        request.wfile.write(b"o")


def for_entries(answer):
    return lambda request: (MockRequest.serve if request.path.endswith("list") else answer)(request)


FAULTS = {
    "silent": (stall, "slower than OPREG_REMOTE_TIMEOUT"),
    "dripping": (drip, "slower than OPREG_REMOTE_TIMEOUT"),
    "dripping an entry": (for_entries(drip), "slower than OPREG_REMOTE_TIMEOUT"),
    "cutting an entry": (for_entries(lambda r: r.reply(200, b"o", Content_Length=9)), "artial"),
    "hanging up": (lambda request: None, "nothing"),
    "failing": (lambda request: request.reply(500), "status 500"),
    "forbidding": (lambda request: request.reply(401), "credentials"),
    "a login page": (lambda request: request.reply(200, b"<html>"), "not one of opreg's lists"),
    "a long page": (lambda request: request.reply(200, bytes(1 << 20)), "not one of opreg's lists"),
}


@pytest.mark.usefixtures("stored")
@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_remote_costs_one_wait_and_one_warning(cluster, opreg, mock_remote, write_op, fault):
    mock_remote.answer, words = FAULTS[fault]
    first = cluster.load(OPREG_REMOTE_TIMEOUT=1 if "slower" in words else 60, timeout=30)
    assert (first.json["outcome"], first.stderr.count("warning")) == ("compiled", 1)
    assert_mentions(first.stderr, mock_remote.url, words)

    mock_remote.requests.clear()
    write_op("other")
    second = opreg("load", "other", "--json")
    assert (second.json["outcome"], second.stderr) == ("compiled", "")
    assert mock_remote.requests == []


def test_many_ranks_share_one_wait(cluster, opreg, mock_remote):
    mock_remote.answer = stall
    ranks = [opreg.start("load", "axpy", "--json", OPREG_REMOTE_TIMEOUT=None) for _ in range(8)]
    outputs = [rank.communicate(timeout=30) for rank in ranks]
    assert sorted(json.loads(out)["outcome"] for out, _ in outputs) == ["cached"] * 7 + ["compiled"]
    assert sum(errors.count("warning") for _, errors in outputs) == 1
    assert len(mock_remote.requests) == 2


def test_with_no_cache_a_process_still_waits_once(cluster, steps, mock_remote, write_op):
    write_op("other")
    mock_remote.answer = lambda request: request.reply(500)
    steps("load axpy", "load other", OPREG_CACHE_DIR="/dev/null/cache")
    assert len(mock_remote.requests) == 2


def test_a_dead_remote_is_named_in_a_refusal(cluster):
    with socket.socket() as unheard:
        unheard.bind((LOOPBACK, 0))
        url = f"http://{LOOPBACK}:{unheard.getsockname()[1]}"
        assert cluster.outcome(OPREG_REMOTE=url) == "compiled"
        refusal = cluster.load(OPREG_REMOTE=url, OPREG_JIT="off", status=3).json["error"]
        assert_mentions(refusal, url, "connect")
        assert "connect" in cluster.push(OPREG_REMOTE=url, status=1).stderr


@pytest.mark.slow
@pytest.mark.usefixtures("stored")
def test_a_node_that_cannot_build_asks_again_sooner(cluster, opreg, mock_remote):
    mock_remote.answer = lambda request: request.reply(500)
    cluster.load(OPREG_JIT="off", status=3)
    mock_remote.answer = None
    assert "was not asked" in opreg("load", "axpy", OPREG_JIT="off", status=3).stderr
    time.sleep(10)
    assert "was not asked" in opreg("explain", "axpy").stdout
    assert opreg.json("load", "axpy", OPREG_JIT="off")["outcome"] == "fetched"


@pytest.mark.usefixtures("stored")
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"OPREG_REMOTE_TRUST": None}, "names no key"),
        ({"OPREG_REMOTE_TRUST": "opreg-public-short"}, "not a public key"),
        ({"OPREG_REMOTE_TIMEOUT": "soon"}, "number of seconds"),
        ({"OPREG_REMOTE_TOKEN": "a\r\nX-Other: b"}, "control character"),
    ],
)
def test_a_bad_setting_is_named_and_not_remembered(cluster, opreg, mock_remote, settings, words):
    mock_remote.requests.clear()
    assert words in cluster.load(OPREG_JIT="off", status=3, **settings).stderr
    assert mock_remote.requests == []
    assert opreg.json("load", "axpy")["outcome"] == "fetched"


def with_secrets(mock):
    """Each way to give a secret, and where a request then has it."""
    host = mock.url.removeprefix("http://")
    basic = base64.b64encode(f"ci:{SECRET}".encode()).decode()
    s3 = {"OPREG_REMOTE": "s3://bucket"}
    keys = {
        f"AWS_{name}": SECRET for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN")
    }
    return {
        "password": ({"OPREG_REMOTE": f"http://ci:{SECRET}@{host}"}, f"Basic {basic}"),
        "query": ({"OPREG_REMOTE": f"{mock.url}/?sig={SECRET}"}, f"list?sig={SECRET}"),
        "token": ({"OPREG_REMOTE_TOKEN": SECRET}, f"Bearer {SECRET}"),
        "aws": (s3 | keys, f"x-amz-security-token: {SECRET}"),
    }


def all_that_is_written(cluster, settings):
    settings = settings | {"OPREG_LOG": 1, "status": None}
    results = [cluster.load(OPREG_JIT="off", **settings), cluster.push(**settings)]
    commands = (["explain", "axpy"], ["doctor"], ["report"])
    results += [cluster.opreg(*command, "--json", **settings) for command in commands]
    files = [path for path in cluster.sandbox.cache.rglob("*") if path.is_file()]
    texts = [path.read_text(errors="replace") for path in files]
    return "".join(texts + [result.stdout + result.stderr for result in results])


@pytest.mark.parametrize("way", ["password", "query", "token", "aws"])
def test_a_secret_reaches_its_server_and_nothing_else(cluster, mock_remote, sandbox, way):
    settings, sent = with_secrets(mock_remote)[way]
    with Mock(sandbox.folder).serving() as elsewhere:

        def redirect_and_echo(request):
            echo = f"<Code>{SECRET}</Code>{request.path}{request.headers}".encode()
            request.reply(307, echo, Location=f"{elsewhere.url}/{SECRET}")

        mock_remote.answer = redirect_and_echo
        written = all_that_is_written(cluster, settings)
        assert elsewhere.requests == []
    assert "redirects are not followed" in written
    assert SECRET not in written
    first = mock_remote.requests[0]
    assert sent in f"{first.path}\n{first.headers}"


@pytest.mark.parametrize(
    "url",
    [
        "ci:{secret}@{host}",
        "ftp://ci:{secret}@{host}",
        "http://ci:{secret}/x@{host}",
        "http://{host}/{secret}@{host}",
        "http://ci:{secret}?x@{host}",
        "http://ci:{secret} x@{host}",
        "http://{host}/?a@{secret}",
        "s3://key:{secret}@bucket",
    ],
)
def test_a_mistyped_url_is_neither_used_nor_shown(cluster, mock_remote, url):
    url = url.format(secret=SECRET, host=mock_remote.url.removeprefix("http://"))
    errors = cluster.load(OPREG_JIT="off", OPREG_LOG=1, OPREG_REMOTE=url, status=3).stderr
    assert "OPREG_REMOTE" in errors
    assert SECRET not in errors
    assert mock_remote.requests == []


def test_a_misplaced_signing_key_is_not_shown(cluster):
    key = cluster.key.read_text().strip()
    for settings in (
        {"OPREG_REMOTE_TRUST": key, "OPREG_REMOTE_KEY": key},
        {"OPREG_REMOTE_KEY": key[:-1]},
        {"OPREG_REMOTE_KEY": key[1:]},
    ):
        assert key[20:40] not in all_that_is_written(cluster, settings)
