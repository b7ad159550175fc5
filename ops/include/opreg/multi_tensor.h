// Applies one elementwise rule to several lists of tensors, on a GPU or the CPU. An optimizer is a
// rule: a struct of its settings whose call operator takes one float from each list, by reference
// where it writes.
//
//   struct Sgd {
//     float lr;
//     OPREG_INLINE void operator()(float& param, float grad) const { param -= lr * grad; }
//   };
//   OPREG_MULTI_TENSOR_KERNEL(sgd, Sgd)                                  // in the CUDA source
//   op::multi_tensor_apply(call, "sgd", Sgd{lr}, args.params, args.grads);  // in the host function
//
// The manifest must declare the lists dense, of one shape (shape_of), and of float32, float16 or
// bfloat16, in any mix.
#pragma once

#include <opreg/multi_tensor/kernel.h>

#ifndef __CUDACC__
#include <opreg/multi_tensor/cpu.h>
#include <opreg/multi_tensor/launch.h>
#include <opreg/op.h>

namespace op {

template <class Rule, class... Items>
void multi_tensor_apply(Call& call, const char* kernel, const Rule& rule, List<Items>... lists) {
  using Operands = multi_tensor::OperandsOf<Rule>;
  static_assert(sizeof...(lists) == Operands::count, "the rule takes one value from each list");
  static_assert(
      (Operands::written & ~multi_tensor::mask_of(__is_same(Items, MutableTensor)...)) == 0,
      "a list that the rule writes needs `written = true` in op.toml");

  const int64 lengths[] = {lists.size()...};
  for (const int64 length : lengths) {
    if (length != lengths[0]) return call.fail("the lists differ in length; declare shape_of");
  }
  for (int64 position = 0; position < lengths[0]; ++position) {
    if (!(multi_tensor::takes(lists[position].dtype()) && ...)) {
      return call.fail("the tensors must be float32, float16 or bfloat16; declare dtypes");
    }
  }

  const auto group_at = [&](int64 position) {
    const int64 sizes[] = {lists[position].size()...};
    return multi_tensor::Group<Operands::count>{
        {const_cast<char*>(lists[position].template data<char>())...},
        {lists[position].dtype()...},
        sizes[0]};
  };
  if (call.on_gpu()) {
    multi_tensor::launch_batches(call, kernel, rule, lengths[0], group_at);
  } else {
    multi_tensor::run_on_cpu(call, rule, lengths[0], group_at);
  }
}

}  // namespace op
#endif
