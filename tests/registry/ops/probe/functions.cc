#include <opreg/op.h>

void scale(op::Call& call, const scale_args& args) {
  if (call.on_gpu()) return call.fail(call.device_index() == 1 ? "ran on GPU 1" : "ran on GPU 0");
  const auto factor = static_cast<float>(args.count * (args.negate ? -args.rate : args.rate));
  for (op::int64 i = 0; i < args.y.size(); ++i) {
    args.y.data<float>()[i] = factor * args.x.data<float>()[i];
  }
}

void pairs(op::Call&, const pairs_args&) {}
