import itertools

from .answers import built


class Cluster:
    """A CI job that pushes, and nodes that each start with an empty cache."""

    def __init__(self, opreg, sandbox):
        self.opreg = opreg
        self.sandbox = sandbox
        self.numbers = itertools.count()
        self.key, self.trust = self.make_key()
        # On a busy machine, a sound remote must not pass for a slow one.
        sandbox.env.update(OPREG_REMOTE_TRUST=self.trust, OPREG_REMOTE_TIMEOUT=60)

    def make_key(self):
        file = self.sandbox.folder / f"key{next(self.numbers)}"
        return file, self.opreg.json("remote", "keygen", file)["public_key"]

    def push(self, archs="sm_90", *arguments, op="axpy", **options):
        __tracebackhide__ = True
        ci = {"OPREG_REMOTE_KEY": self.key, "OPREG_CACHE_DIR": self.sandbox.folder / "ci"}
        return self.opreg(
            "remote", "push", op, "--arch", archs, *arguments, "--json", **ci | options
        )

    def new_node(self):
        self.sandbox.cache = self.sandbox.folder / f"node{next(self.numbers)}"
        self.sandbox.env["OPREG_CACHE_DIR"] = self.sandbox.cache

    def load(self, op="axpy", **options):
        """On a new node."""
        __tracebackhide__ = True
        self.new_node()
        return self.opreg("load", op, "--json", **options)

    def outcome(self, op="axpy", **options):
        __tracebackhide__ = True
        return self.load(op, **options).json["outcome"]

    def build(self, *arguments, **options):
        __tracebackhide__ = True
        self.new_node()
        return built(self.opreg, *arguments, **options)
