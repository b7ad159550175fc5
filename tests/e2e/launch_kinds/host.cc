#include "request.h"

namespace {

Request& request_at(op::int64 address) { return *__builtin_bit_cast(Request*, address); }

op::LaunchConfig config_of(const opreg_launch& launch) {
  const auto extent = [](const op::int64* xyz) { return op::Dim3(xyz[0], xyz[1], xyz[2]); };
  return {.grid = extent(launch.grid),
          .block = extent(launch.block),
          .shared = launch.shared_bytes,
          .cluster = extent(launch.cluster),
          .cooperative = launch.cooperative,
          .dependent = launch.dependent};
}

}  // namespace

void launch(op::Call& call, const launch_args& args) {
  const opreg_launch& wanted = request_at(args.request).launch;
  if (__builtin_strcmp(wanted.kernel, "unpack") != 0) {
    return call.launch(wanted.kernel, config_of(wanted), args.out);
  }
  Aligned aligned{};
  aligned.values[31] = 40;
  call.launch("unpack", {}, char{2}, aligned, args.out);
}

void ask(op::Call& call, const ask_args& args) {
  Request& request = request_at(args.request);
  request.facts = call.gpu();
  request.target = call.target();
  request.has_kernel = call.has_kernel(request.launch.kernel);
  if (!request.has_kernel) return;
  request.occupancy = call.occupancy(request.launch.kernel, config_of(request.launch));
  request.native = call.native_kernel(request.launch.kernel);
}

void copy(op::Call& call, const copy_args& args) {
  Request& request = request_at(args.request);
  request.symbol_size = call.symbol(request.symbol).size;
  call.write_symbol(request.symbol, request.values, sizeof request.values, request.offset);
  call.launch("weigh", {}, args.out);
  int back[4] = {};
  call.read_symbol(request.symbol, back, sizeof back, request.offset);
  __builtin_memcpy(request.values, back, sizeof back);
}

void map(op::Call& call, const map_args& args) {
  call.launch("fetch", {}, call.tensor_map(args.x, request_at(args.request).map), args.out);
}
