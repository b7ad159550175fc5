// Fits a network with one hidden layer to a sine wave. The optimizer step runs on the GPU if there
// is one, else on the CPU; the gradients are worked out here, by hand.
//
//   g++ -std=c++20 -O2 train.cc $(pkg-config --cflags --libs opreg) -o train
#include <opreg/opreg.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <random>
#include <span>
#include <vector>

namespace {

struct Neuron {
  float in, bias, out;
};

constexpr int neurons = 32;
using Network = std::array<Neuron, neurons>;

Network random_network() {
  std::mt19937 random(1);  // the same curve on every run
  std::normal_distribution<float> normal;
  Network network;
  for (Neuron& neuron : network)
    neuron = {normal(random), normal(random), normal(random) / neurons};
  return network;
}

// Returns the mean squared error over [-3, 3], and adds its gradient to `gradient`.
float backpropagate(const Network& network, Network& gradient) {
  constexpr int samples = 64;
  float loss = 0;
  for (int sample = 0; sample < samples; ++sample) {
    const float x = 6.0F * static_cast<float>(sample) / (samples - 1) - 3;
    std::array<float, neurons> hidden{};
    float error = -std::sin(x);
    for (int n = 0; n < neurons; ++n) {
      hidden[n] = std::tanh(network[n].in * x + network[n].bias);
      error += network[n].out * hidden[n];
    }
    loss += error * error / samples;

    const float slope = 2 * error / samples;
    for (int n = 0; n < neurons; ++n) {
      const float inner = slope * network[n].out * (1 - hidden[n] * hidden[n]);
      gradient[n].in += inner * x;
      gradient[n].bias += inner;
      gradient[n].out += slope * hidden[n];
    }
  }
  return loss;
}

void train() {
  const opreg::Op adam = opreg::load_op("fused_adam");
  const opreg::Function adam_step = adam.function("step");
  std::printf("fused_adam on %s, built for %s\n", to_string(adam.device()).c_str(),
              adam.target().c_str());

  const auto zeros = [&] {
    return opreg::Buffer(opreg::DType::float32, {neurons, 3}, adam.device());
  };
  opreg::Buffer weights = zeros();
  opreg::Buffer grads = zeros();
  const opreg::Buffer exp_avg = zeros();
  const opreg::Buffer exp_avg_sq = zeros();
  // A larger model would have a tensor for each layer in these lists.
  const auto list = [](const opreg::Buffer& buffer) { return std::vector{buffer.tensor()}; };

  Network network = random_network();
  weights.upload(std::as_bytes(std::span(network)));
  for (int step = 1; step <= 500; ++step) {
    Network gradient{};
    const float loss = backpropagate(network, gradient);
    if (step == 1 || step % 100 == 0) std::printf("step %3d  loss %.6f\n", step, loss);

    grads.upload(std::as_bytes(std::span(gradient)));
    adam_step(list(weights), list(grads), list(exp_avg), list(exp_avg_sq), step,
              opreg::arg("lr", 0.01));
    weights.download(std::as_writable_bytes(std::span(network)));
  }
}

}  // namespace

int main() {
  try {
    train();
  } catch (const opreg::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return static_cast<int>(error.kind());
  }
}
