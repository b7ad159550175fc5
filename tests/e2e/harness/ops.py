from textwrap import dedent

AXPY = """\
extern "C" __global__ void axpy(float* y, const float* x, float a, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
"""

MANIFEST = """\
[op]
name = "{name}"
version = "1.0.0"
summary = "y += a * x"

[cuda]
sources = ["axpy.cu"]
kernels = ["axpy"]
{cuda}
"""


def write_files(folder, files):
    """Writes bytes as they are, and text without its common indentation."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
    return folder


def write_op(parent, name="axpy", files=None, *, cuda=""):
    """Writes axpy under this name. `files` adds or replaces files; `cuda` adds manifest lines."""
    axpy = {"op.toml": MANIFEST.format(name=name, cuda=dedent(cuda)), "axpy.cu": AXPY}
    return write_files(parent / name, axpy | (files or {}))
