import copy
import pickle

import opreg
import opreg.torch
import pytest
import torch
from harness.paths import ROOT
from torch.fx.experimental.proxy_tensor import make_fx

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("torch_library")]

MANIFEST = """
[op]
name = "kinds"
version = "1.0.0"
summary = "Every kind of argument"

[variants]
factor = { default = 2, values = [2, 3] }

[host]
sources = ["host.cc"]
cpu = true

[functions.add_to]
arguments = [
  { name = "targets", kind = "tensor[]", dtypes = ["float32"], written = true },
  { name = "times", kind = "int", default = 1 },
  { name = "amount", kind = "tensor", dtypes = ["float32"] },
  { name = "negate", kind = "bool", default = false },
  { name = "count", kind = "tensor", dtypes = ["int64"], written = true, optional = true },
  { name = "more", kind = "tensor[]", dtypes = ["float32"], written = true, optional = true },
]

[functions.row_sums]
backward = "spread"
arguments = [
  { name = "x", kind = "tensor", dtypes = ["float32"] },
  { name = "start", kind = "tensor", dtypes = ["float32"], shape_of = "x[:-1]", optional = true },
  { name = "sums", kind = "tensor", dtypes = ["float64"], shape_of = "x[:-1]", returned = true },
]

[functions.spread]
arguments = [
  { name = "x", kind = "tensor", dtypes = ["float32"] },
  { name = "grad", kind = "tensor", dtypes = ["float64"], gradient_of = "sums" },
  { name = "grad_x", kind = "tensor", dtype_of = "x", shape_of = "x", returned = true, gradient_of = "x" },
]
"""  # noqa: E501

HOST = """
void add_to(op::Call&, const add_to_args& args) {
  const float amount = *args.amount.data<float>() * args.times * (args.negate ? -FACTOR : FACTOR);
  const auto add = [&](auto list) {
    for (const op::MutableTensor each : list) {
      for (op::int64 at = 0; at < each.size(); ++at) each.data<float>()[at] += amount;
    }
  };
  add(args.targets);
  add(args.more);
  if (args.count) ++*args.count.data<op::int64>();
}

void row_sums(op::Call&, const row_sums_args& args) {
  const op::int64 columns = args.x.shape(args.x.rank() - 1);
  for (op::int64 row = 0; row < args.sums.size(); ++row) {
    double sum = args.start ? args.start.data<float>()[row] : 0;
    for (op::int64 at = 0; at < columns; ++at) sum += args.x.data<float>()[row * columns + at];
    args.sums.data<double>()[row] = sum;
  }
}

void spread(op::Call&, const spread_args& args) {
  const op::int64 columns = args.x.shape(args.x.rank() - 1);
  for (op::int64 at = 0; at < args.x.size(); ++at) {
    args.grad_x.data<float>()[at] = args.grad.data<double>()[at / columns];
  }
}
"""


def write_kinds(folder):
    (folder / "op.toml").write_text(MANIFEST)
    (folder / "host.cc").write_text(HOST)
    return folder


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    return opreg.torch.register(opreg.load_op(write_kinds(tmp_path_factory.mktemp("op")), "cpu"))


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return request.param


@pytest.fixture
def norm():
    return opreg.torch.register("rms_norm")


def leaves(device, *shapes):
    seeded = torch.Generator().manual_seed(1)
    return [torch.randn(shape, generator=seeded).to(device).requires_grad_() for shape in shapes]


def torch_norm(x, weight, eps=1e-6, residual=None):
    total = x if residual is None else x + residual
    y = total * total.square().mean(-1, keepdim=True).add(eps).rsqrt() * weight
    return y if residual is None else (y, total)


def two_layers(forward, x, weight, residual):
    y, total = forward(x.sin(), weight, residual=residual)
    return forward(y, weight, 1e-3).cos().sum() + total.sum()


def assert_follows_torch(loss_of, inputs):
    found, wanted = loss_of(*inputs), two_layers(torch_norm, *inputs)
    torch.testing.assert_close(
        [found, torch.autograd.grad(found, inputs)],
        [wanted, torch.autograd.grad(wanted, inputs)],
        rtol=1e-4,
        atol=1e-5,
    )


def test_the_schema_follows_the_declaration(kinds, norm):
    assert str(kinds.add_to.overload._schema) == (
        "opreg_kinds::add_to(Tensor(a0!)[] targets, SymInt times, Tensor amount, "
        "bool negate, Tensor(a4!)? count, Tensor(a5!)[] more) -> ()"
    )
    assert norm.forward.overload is torch.ops.opreg_rms_norm.forward.default
    assert str(norm.forward.overload._schema).endswith("residual=None) -> (Tensor, Tensor?)")


@pytest.mark.parametrize("with_residual", [False, True])
def test_rms_norm_passes_opcheck(norm, device, with_residual):
    x, weight, residual = leaves(device, (2, 3, 16), 16, (2, 3, 16))
    torch.library.opcheck(norm.forward.overload, (x, weight, 1e-5, *[residual] * with_residual))


def test_written_lists_and_new_shapes_pass_opcheck(kinds):
    targets, amount = [torch.zeros(3), torch.ones(2, 2)], torch.ones(1)
    torch.library.opcheck(kinds.add_to.overload, (targets, 2, amount, False, None, []))
    torch.library.opcheck(
        kinds.add_to.overload, (targets, 2, amount, True, torch.zeros(1).long(), [torch.ones(4)])
    )
    torch.library.opcheck(kinds.row_sums.overload, (*leaves("cpu", (2, 3, 4)),))


def test_every_shipped_op_registers():
    for name in opreg.list_ops():
        operators = opreg.torch.register(name)
        for function, spec in operators.op.manifest.functions.items():
            schema = operators.function(function).overload._schema
            marked = [each.name for each in schema.arguments if each.alias_info]
            assert marked == [a.name for a in spec.arguments if a.written and not a.returned]


@pytest.mark.parametrize("how", ["plain", "registered"])
def test_gradients_follow_torchs(norm, device, how):
    forward = (norm.op if how == "plain" else norm).forward
    inputs = leaves(device, (5, 24), 24, (5, 24))
    assert_follows_torch(lambda *each: two_layers(forward, *each), inputs)


@pytest.mark.parametrize(
    "backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.matrix)]
)
def test_one_graph_serves_every_batch_size(norm, device, backend):
    compiled = torch.compile(
        lambda *each: two_layers(norm.forward, *each), fullgraph=True, dynamic=True, backend=backend
    )
    assert_follows_torch(compiled, leaves(device, (5, 24), 24, (5, 24)))
    with torch._dynamo.config.patch(error_on_recompile=True):
        assert_follows_torch(compiled, leaves(device, (7, 24), 24, (7, 24)))


@pytest.mark.parametrize(
    "backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.matrix)]
)
def test_a_compiled_graph_sees_what_was_written(kinds, backend):
    def step(first, second, count):
        before = first + 0
        kinds.add_to([first, second], amount=torch.ones(1), negate=True, count=count)
        return before, first * second

    first, second, count = torch.zeros(2), torch.ones(2), torch.zeros(1).long()
    before, after = torch.compile(step, fullgraph=True, backend=backend)(first, second, count)
    assert [each.tolist() for each in (before, after, first, count)] == [
        [0, 0],
        [2, 2],
        [-2, -2],
        [1],
    ]


def test_an_input_is_made_contiguous_but_a_written_tensor_is_never_copied(kinds):
    x = torch.arange(6.0).view(2, 3).T
    assert kinds.row_sums(x).tolist() == [3, 5, 7]
    with pytest.raises(opreg.InvalidError, match=r"targets\[0\] must be contiguous"):
        kinds.add_to([x], amount=torch.ones(1))


@pytest.mark.parametrize("how", ["plain", "registered"])
def test_a_gradient_is_never_lost(kinds, how):
    op = kinds.op if how == "plain" else kinds
    x, start = leaves("cpu", (2, 3), 2)
    with pytest.raises(opreg.InvalidError, match="start requires a gradient"):
        op.row_sums(x, start)
    with pytest.raises((opreg.InvalidError, RuntimeError), match=r"spread|backward"):
        torch.autograd.grad(op.row_sums(x).square().sum(), x, create_graph=True)[0].sum().backward()


def test_a_saved_input_that_was_overwritten_is_noticed(kinds):
    x = leaves("cpu", (2, 3))[0] + 1
    sums = kinds.op.row_sums(x)
    kinds.add_to([x.detach()], amount=torch.ones(1))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        sums.sum().backward()


def test_wrong_arguments_are_named(kinds, norm):
    with pytest.raises(opreg.InvalidError, match="amount is missing"):
        kinds.add_to([])
    x, weight = leaves("cpu", (2, 8), 8)
    with pytest.raises(opreg.InvalidError, match="takes only x, weight, eps, residual"):
        norm.op.forward(x, weight, y=torch.empty(2, 8))


def test_variants_and_namesakes_get_namespaces_of_their_own(kinds, tmp_path):
    assert opreg.torch.register(kinds.op) is kinds
    triple = opreg.torch.register(kinds.op.with_variant(factor=3))
    namesake = opreg.torch.register(opreg.load_op(write_kinds(tmp_path), "cpu"))
    assert [triple.namespace, namesake.namespace] == ["opreg_kinds_factor_3", "opreg_kinds_2"]
    target = torch.zeros(1)
    torch.ops.opreg_kinds_factor_3.add_to([target], 1, torch.ones(1), False, None, [])
    assert target.item() == 3


def test_operators_pickle_by_name(norm):
    assert pickle.loads(pickle.dumps(norm.forward)) is norm.forward
    assert copy.deepcopy(norm) is norm


def test_an_op_of_raw_kernels_is_refused(python, write_op, driver):
    write_op("axpy")
    result = python("import opreg; opreg.torch.register('axpy')", status=1)
    assert "axpy declares no functions" in result.stderr


@pytest.mark.matrix
def test_the_manuals_example_runs(python):
    example = (ROOT / "docs/torch.md").read_text().partition("```python\n")[2].partition("```")[0]
    python(example + "assert weight.grad.any()", timeout=600)


@pytest.mark.parametrize("transform", ["jvp", "jacfwd"])
def test_a_forward_derivative_is_refused_and_never_zero(transform):
    norm, x = opreg.torch.register("rms_norm"), torch.randn(4)

    def derivative(function):
        if transform == "jacfwd":
            return torch.func.jacfwd(function)(x).sum(1)
        return torch.func.jvp(function, (x,), (torch.ones(4),))[1]

    with pytest.raises(opreg.InvalidError, match="weight has a forward-mode tangent"):
        derivative(lambda weight: norm.forward(x, weight))
    with pytest.raises(opreg.InvalidError, match="would drop a forward-mode tangent"):
        derivative(lambda weight: norm.forward.overload(x, weight)[0])
    constant = derivative(lambda factor: factor * norm.forward(x, x))
    torch.testing.assert_close(constant, norm.forward(x, x))


def test_none_leaves_a_number_out_as_in_a_plain_call():
    norm, x = opreg.torch.register("rms_norm"), torch.randn(4) / 1000
    assert torch.equal(norm.forward(x, x, eps=None), norm.forward(x, x))


@pytest.mark.parametrize("device", ["emu", "emu:checked"])
def test_emu_never_shares_the_cpus_registration(llvm, device):
    emulated = opreg.torch.register(opreg.load_op("rms_norm", device))
    assert emulated.op.device == device
    assert emulated.namespace == "opreg_rms_norm_" + device.replace(":", "_")
    assert not opreg.torch.register("rms_norm").op.device.startswith("emu")


@pytest.mark.parametrize("mode", ["real", "fake"])
def test_a_trace_gets_the_registered_call_and_refuses_the_plain_one(norm, mode):
    x = torch.randn(4)
    traced = make_fx(lambda x: norm.forward(x, x), tracing_mode=mode)(x + 1)
    assert torch.equal(traced(x), norm.op.forward(x, x))
    with pytest.raises(opreg.InvalidError, match=r"opreg\.torch\.register"):
        make_fx(lambda x: norm.op.forward(x, x), tracing_mode=mode)(x)


def jit_trace(function):
    """Older releases offer it as torch.jit.trace."""
    return lambda *inputs: torch.jit._trace.trace(function, inputs, check_trace=False)


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace.*")
@pytest.mark.parametrize("trace", [make_fx, jit_trace])
def test_a_trace_never_misses_a_write_in_place(kinds, trace):
    def through(add_to):
        def add_one(x):
            total = x.clone()
            add_to([total], amount=torch.ones(1))
            return total

        return trace(add_one)(torch.zeros(1))

    with pytest.raises(opreg.InvalidError, match=r"opreg\.torch\.register"):
        through(kinds.op.add_to)
    if trace is make_fx:
        assert through(kinds.add_to)(torch.full([1], 5.0)) == 7
    else:
        with pytest.raises(opreg.InvalidError, match="writes in place"):
            through(kinds.add_to)


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace.*")
def test_jit_trace_takes_a_plain_call_within_an_autograd_function(norm):
    class Norm(torch.autograd.Function):
        @staticmethod
        def forward(_, x):
            return norm.op.forward(x, x)

    x = torch.randn(4)
    assert torch.equal(jit_trace(lambda x: Norm.apply(x) + 0)(x + 1)(x), norm.op.forward(x, x))


def test_fx_traces_a_call_that_leaves_a_result_out():
    norm, x = opreg.torch.register("rms_norm"), torch.randn(4)
    traced = torch.fx.symbolic_trace(lambda x: norm.forward(x, x) + 1)
    assert torch.equal(traced(x), norm.forward(x, x) + 1)
