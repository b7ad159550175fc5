#include "leaky_relu.h"

void forward(op::Call& call, const forward_args& args) {
  auto* y = args.y.data<float>();
  const auto* x = args.x.data<float>();
  const auto slope = static_cast<float>(args.slope);
  const op::int64 n = args.x.size();

  if (call.on_gpu()) {
    call.launch("leaky_relu_kernel", {.grid = op::ceil_div(n, 256), .block = 256}, y, x, slope, n);
  } else {
    call.parallel_for(n, 1 << 16, [=](op::int64 begin, op::int64 end) {
      for (op::int64 i = begin; i < end; ++i) y[i] = leaky_relu(x[i], slope);
    });
  }
}
