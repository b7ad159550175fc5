import json

from .paths import TEST_DRIVER


class Driver:
    """Puts the test driver in a sandbox, and reads what it was asked."""

    def __init__(self, sandbox):
        assert TEST_DRIVER.exists(), f"{TEST_DRIVER} is not built: run tools/test"
        self.env = sandbox.env
        self.log = sandbox.folder / "driver.jsonl"
        self.env.pop("CUDA_VISIBLE_DEVICES", None)
        self.env.update(LD_LIBRARY_PATH=TEST_DRIVER.parent, TEST_DRIVER_LOG=self.log)

    def use(self, *devices, version="13.0"):
        """Each device is a capability, with a name if wanted: "8.6", "9.0:NVIDIA H100"."""
        self.env.update(TEST_DRIVER_DEVICES=",".join(devices), TEST_DRIVER_VERSION=version)

    def fail(self, **codes):
        """fail(cuInit=803) makes that call return that error; fail() mends all."""
        self.env["TEST_DRIVER_FAIL"] = ",".join(f"{call}={code}" for call, code in codes.items())

    def stub(self):
        """Acts as the toolkit's link stub: every call returns 34 and writes nothing."""
        self.fail(**{"*": 34})

    def calls(self, *names):
        """The logged calls with these names, or all, in order."""
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return [call for call in map(json.loads, lines) if not names or call["call"] in names]

    def loaded(self):
        """The arch of each image that was handed over, accepted or not."""
        return [call.get("arch") for call in self.calls("cuLibraryLoadData")]

    def forget(self):
        self.log.unlink(missing_ok=True)
