"""The remote cache on a real nginx and a real S3 server."""

import urllib.parse

import pytest
from harness.answers import assert_mentions
from harness.ops import AXPY
from harness.servers import LOOPBACK, Nginx, SeaweedFS

# Over the size at which libcurl starts to send "Expect: 100-continue".
LARGE = "__device__ char table[3 << 20] = {1};\n" + AXPY.replace("a * x[i]", "table[i]")


@pytest.fixture
def nginx(tmp_path_factory):
    server = Nginx(tmp_path_factory.mktemp("nginx"))
    with server.serving():
        yield server


@pytest.fixture
def filled_nginx(nginx, cluster, mock_remote):
    """Gives the address of an nginx that holds axpy, whether or not it can take a push."""
    mock_remote.root = nginx.root
    cluster.push()
    return f"{LOOPBACK}:{nginx.https}"


@pytest.fixture(scope="module")
def seaweedfs(tmp_path_factory):
    server = SeaweedFS(tmp_path_factory.mktemp("seaweedfs"))
    with server.serving():
        yield server


def keys(pair):
    return {"AWS_ACCESS_KEY_ID": pair[0], "AWS_SECRET_ACCESS_KEY": pair[1]}


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_nginx_takes_a_push_and_serves_it(nginx, cluster, sandbox, write_op, scheme):
    if not nginx.takes_puts:
        pytest.skip("this nginx was built without WebDAV")
    write_op(files={"axpy.cu": LARGE})
    place = f"{LOOPBACK}:{getattr(nginx, scheme)}/private/team"
    password = urllib.parse.quote(nginx.password, safe="")
    sandbox.env["OPREG_REMOTE"] = f"{scheme}://{nginx.user}:{password}@{place}"
    sandbox.env["SSL_CERT_FILE"] = nginx.certificate
    assert cluster.push().json["remote"] == f"{scheme}://{place}"
    assert cluster.outcome(OPREG_JIT="off") == "fetched"

    wrong = {"OPREG_REMOTE": f"{scheme}://{nginx.user}:guess@{place}"}
    assert "401" in cluster.load(**wrong).stderr
    assert "401" in cluster.push(status=1, **wrong).stderr


def test_tls_is_verified(nginx, filled_nginx, cluster, sandbox):
    sandbox.env["OPREG_REMOTE"] = f"https://{filled_nginx}"
    assert cluster.outcome(SSL_CERT_FILE=nginx.certificate) == "fetched"

    stranger = {"SSL_CERT_FILE": nginx.misnamed_certificate}
    misnamed = stranger | {"OPREG_REMOTE": f"https://{LOOPBACK}:{nginx.misnamed}"}
    for settings in ({}, stranger, misnamed):
        result = cluster.load(**settings)
        assert result.json["outcome"] == "compiled"
        assert "certificate" in result.stderr


# One test, so that one server is started however the suite is shared out.
def test_s3_with_and_without_keys(seaweedfs, cluster, sandbox, write_op, mock_remote):
    write_op(files={"axpy.cu": LARGE})
    writer, reader = keys(seaweedfs.writer), keys(seaweedfs.reader)
    sandbox.env.update(
        OPREG_REMOTE="s3://private/a team/c++/é/",
        AWS_ENDPOINT_URL_S3=seaweedfs.endpoint,
        AWS_REGION="eu-west-1",
    )
    miss = cluster.load(**reader)
    assert (miss.json["outcome"], miss.stderr) == ("compiled", "")
    assert "AccessDenied" in cluster.push(status=1, **reader).stderr
    cluster.push("sm_90,compute_80", **writer)
    assert cluster.outcome(OPREG_JIT="off", **reader) == "fetched"
    assert cluster.outcome() == "compiled"

    for wrong, words in [
        (keys((seaweedfs.reader[0], "guess")), "SignatureDoesNotMatch"),
        (keys(("NOBODY", "guess")), "InvalidAccessKeyId"),
        (reader | {"OPREG_REMOTE": "s3://absent"}, "NoSuchBucket"),
        ({"AWS_ACCESS_KEY_ID": seaweedfs.reader[0]}, "or neither"),
    ]:
        assert_mentions(cluster.load(OPREG_JIT="off", status=3, **wrong).stderr, words)

    sandbox.env["OPREG_REMOTE"] = "s3://public"
    cluster.push(**writer)
    assert cluster.outcome(OPREG_JIT="off") == "fetched"
    assert mock_remote.requests == []


def test_s3_requests_are_signed_only_with_keys(cluster, mock_remote, sandbox):
    sandbox.env["OPREG_REMOTE"] = "s3://bucket/prefix"
    cluster.load()
    assert all("Authorization" not in request.headers for request in mock_remote.requests)
    assert mock_remote.paths()[0].startswith("/bucket/prefix/v1/")

    cluster.load(AWS_SESSION_TOKEN="token", AWS_DEFAULT_REGION="ap-south-1", **keys(("ID", "key")))
    assert_mentions(
        mock_remote.requests[-1].headers["Authorization"],
        "/ap-south-1/s3/aws4_request",
        "SignedHeaders=host;x-amz-content-sha256;x-amz-date;x-amz-security-token,",
    )
