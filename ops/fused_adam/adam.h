#pragma once

#include <opreg/multi_tensor.h>

// One element's step, for the GPU and the CPU. What is the same for all elements is worked out
// beforehand, in double: 1 - 0.999F is off in its fifth digit.
struct Adam {
  float beta1, one_minus_beta1;
  float beta2, one_minus_beta2;
  float eps;
  float l2;         // Adam's weight decay
  float shrink;     // AdamW's: 1 - lr * weight_decay
  float step_size;  // lr / (1 - beta1^step)
  float rms_scale;  // 1 / sqrt(1 - beta2^step)

  OPREG_INLINE void operator()(float& param, float grad, float& exp_avg, float& exp_avg_sq) const {
    grad += l2 * (l2 != 0 ? param : 0);  // zero times an infinite parameter would be NaN
    exp_avg = beta1 * exp_avg + one_minus_beta1 * grad;
    exp_avg_sq = beta2 * exp_avg_sq + one_minus_beta2 * grad * grad;
    param = shrink * param - step_size * (exp_avg / (op::sqrt(exp_avg_sq) * rms_scale + eps));
  }
};
