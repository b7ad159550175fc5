"""Reading what the command says."""


def assert_mentions(text, *words):
    __tracebackhide__ = True
    missing = [str(word) for word in words if str(word) not in text]
    assert not missing, f"{missing} not in:\n{text}"


def built(opreg, *arguments, **options):
    """The outcome of `opreg build` for each target."""
    __tracebackhide__ = True
    results = opreg.json("build", *arguments, **options)["results"]
    return {result["target"]: result["outcome"] for result in results}


def status_of(opreg, name="axpy", **options):
    """One op's row in `opreg report`."""
    (row,) = [op for op in opreg.json("report", **options)["ops"] if op["name"] == name]
    return row
