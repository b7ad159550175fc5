"""Servers for the remote cache. Each listens on 127.0.0.1 alone, and contacts no other host."""

import contextlib
import http.client
import http.server
import json
import os
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

from .paths import ROOT

LOOPBACK = "127.0.0.1"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def installed(folder, program):
    path = ROOT / ".deps" / folder / "bin" / program
    return path if path.exists() else pytest.skip(f"tools/test could not install {folder}")


@contextlib.contextmanager
def running(command, folder, is_ready):
    log = folder / "server.log"
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "TMPDIR": str(folder)}
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 90
        while not is_ready():
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)
        yield
    finally:
        process.kill()
        process.wait()


NGINX_CONFIGURATION = """
daemon off;
{user}
master_process off;
pid {folder}/nginx.pid;
error_log stderr;
events {{}}
http {{
  access_log off;
  client_max_body_size 0;
  {temporary_paths}
  server {{
    listen 127.0.0.1:{http};
    listen 127.0.0.1:{https} ssl;
    ssl_certificate {folder}/certificate.pem;
    ssl_certificate_key {folder}/certificate.key;
    root {folder}/root;
    {puts}
    location /private/ {{
      auth_basic opreg;
      auth_basic_user_file {folder}/users;
    }}
  }}
  server {{
    listen 127.0.0.1:{misnamed} ssl;
    ssl_certificate {folder}/misnamed.pem;
    ssl_certificate_key {folder}/misnamed.key;
    root {folder}/root;
  }}
}}
"""


class Nginx:
    user, password = "builder", "pass-w0rd@of/nginx"

    def __init__(self, folder):
        self.program = installed("nginx", "nginx")
        self.folder = folder
        self.root = folder / "root"
        self.certificate = folder / "certificate.pem"
        self.misnamed_certificate = folder / "misnamed.pem"
        self.http, self.https, self.misnamed = free_ports(3)
        built_with = subprocess.run([self.program, "-V"], capture_output=True, check=True).stderr
        self.takes_puts = b"--with-http_dav_module" in built_with

    def serving(self):
        self.root.mkdir()
        make_certificate(self.certificate, f"IP:{LOOPBACK}")
        make_certificate(self.misnamed_certificate, "DNS:other.invalid")
        (self.folder / "users").write_text(f"{self.user}:{{PLAIN}}{self.password}\n")
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        text = NGINX_CONFIGURATION.format(
            # Its default names a group that not every system has.
            user="user root root;" if os.geteuid() == 0 else "",
            folder=self.folder,
            http=self.http,
            https=self.https,
            misnamed=self.misnamed,
            temporary_paths=" ".join(f"{kind}_temp_path {self.folder}/{kind};" for kind in kinds),
            puts="dav_methods PUT; create_full_put_path on;" if self.takes_puts else "",
        )
        (self.folder / "nginx.conf").write_text(text)
        command = [self.program, "-e", "stderr", "-c", self.folder / "nginx.conf"]
        return running(command, self.folder, lambda: accepts(self.https))


def make_certificate(certificate, name):
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    subject = ["-subj", "/CN=opreg test", "-addext", f"subjectAltName={name}"]
    key = certificate.with_suffix(".key")
    command = [*request.split(), *subject, "-out", certificate, "-keyout", key]
    subprocess.run(command, capture_output=True, check=True)


class SeaweedFS:
    """S3 with authentication. Only the bucket "public" can be read with no keys."""

    buckets = ("private", "public")
    writer = ("WRITERKEYID0123", "writer/secret+0123456789")
    reader = ("READERKEYID0123", "reader/secret+0123456789")

    def __init__(self, folder):
        self.program = installed("seaweedfs", "weed")
        self.folder = folder
        services = ("master", "volume", "filer", "s3")
        names = [f"{service}.port{kind}" for service in services for kind in ("", ".grpc")]
        self.ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.endpoint = f"http://{LOOPBACK}:{self.ports['s3.port']}"

    @contextlib.contextmanager
    def serving(self):
        def identity(name, keys, *actions):
            credentials = [{"accessKey": keys[0], "secretKey": keys[1]}] if keys else []
            return {"name": name, "credentials": credentials, "actions": actions}

        identities = [
            identity("writer", self.writer, "Read", "Write"),
            identity("reader", self.reader, "Read"),
            identity("anonymous", None, "Read:public"),
        ]
        (self.folder / "s3.json").write_text(json.dumps({"identities": identities}))
        # By default it binds the machine's own address, and opens a port for Iceberg.
        options = self.ports | {
            "ip": LOOPBACK,
            "ip.bind": LOOPBACK,
            "dir": self.folder,
            "master.telemetry": "false",
            "master.telemetry.url": "",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 32,
            "volume.minFreeSpace": 0,
            "filer.localSocket": "filer.sock",
            "s3": "true",
            "s3.config": "s3.json",
            "s3.localSocket": "s3.sock",
            "s3.port.iceberg": 0,
        }
        command = [self.program, "server", *(f"-{key}={value}" for key, value in options.items())]
        try:
            with running(command, self.folder, self.make_buckets):
                yield
        finally:
            # No option moves these.
            for name, port in self.ports.items():
                service = name.partition(".")[0]
                Path(f"/tmp/seaweedfs-{service}-grpc-{port}.sock").unlink(missing_ok=True)

    def make_buckets(self):
        if not accepts(self.ports["s3.port"]):
            return False
        for bucket in self.buckets:
            filer = http.client.HTTPConnection(LOOPBACK, self.ports["filer.port"], timeout=30)
            with contextlib.closing(filer):
                filer.request("POST", f"/buckets/{bucket}/")
                assert filer.getresponse().status == 201
        return True


class Mock(http.server.ThreadingHTTPServer):
    """Serves a folder and takes PUTs. `answer(request)`, where it is set, serves in its place."""

    request_queue_size = 64

    def __init__(self, root):
        super().__init__((LOOPBACK, 0), MockRequest)
        self.root = root
        self.url = f"http://{LOOPBACK}:{self.server_address[1]}"
        self.requests = []
        self.answer = None
        self.ended = threading.Event()

    def server_bind(self):
        self.socket.bind(self.server_address)  # without the base class's name look-up
        self.server_address = self.socket.getsockname()

    def handle_error(self, *_):
        """Clients hang up on purpose."""

    def paths(self, method="GET"):
        return [request.path for request in self.requests if request.command == method]

    @contextlib.contextmanager
    def serving(self):
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        try:
            yield self
        finally:
            self.ended.set()
            self.shutdown()
            self.server_close()


class MockRequest(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        (self.server.answer or MockRequest.serve)(self)

    do_PUT = do_GET  # noqa: N815

    def serve(self):
        file = self.server.root / self.path.partition("?")[0].lstrip("/")
        if self.command == "PUT":
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(self.body)
            self.reply(201)
        elif file.is_file():
            self.reply(200, file.read_bytes())
        else:
            self.reply(404)

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            if value is not None:
                self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
