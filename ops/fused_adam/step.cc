#include "adam.h"

void step(op::Call& call, const step_args& args) {
  const auto correction = [&](double beta) {
    return args.bias_correction ? 1 - op::pow(beta, static_cast<double>(args.step)) : 1;
  };
  const auto narrow = [](double value) { return static_cast<float>(value); };
  const Adam adam{
      .beta1 = narrow(args.beta1),
      .one_minus_beta1 = narrow(1 - args.beta1),
      .beta2 = narrow(args.beta2),
      .one_minus_beta2 = narrow(1 - args.beta2),
      .eps = narrow(args.eps),
      .l2 = narrow(args.adam_w_mode ? 0 : args.weight_decay),
      .shrink = narrow(args.adam_w_mode ? 1 - args.lr * args.weight_decay : 1),
      .step_size = narrow(args.lr / correction(args.beta1)),
      .rms_scale = narrow(1 / op::sqrt(correction(args.beta2))),
  };
  op::multi_tensor_apply(call, "adam", adam, args.params, args.grads, args.exp_avgs,
                         args.exp_avg_sqs);
}
