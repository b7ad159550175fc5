#include "builders/worker_pool.h"

#include <algorithm>
#include <set>

#include "builders/protocol.h"
#include "support/concurrently.h"
#include "support/processes.h"
#include "support/settings.h"
#include "support/thread_pool.h"

namespace opreg {

std::size_t WorkerPool::size() {
  const std::scoped_lock lock(mutex_);
  if (size_ == 0) size_ = default_jobs(usable_cores(), free_memory());
  return size_;
}

// Reserves a place, and returns an idle worker for the command where there is one.
std::unique_ptr<Worker> WorkerPool::take(const Command& command) {
  const std::size_t limit = size();
  std::unique_lock lock(mutex_);
  while (!freed_.wait_for(lock, interruption_period, [&] { return busy_ < limit; })) {
    lock.unlock();
    stop_if_interrupted();
    lock.lock();
  }
  ++busy_;
  std::unique_ptr<Worker> worker;
  if (const auto idle = std::ranges::find(idle_, command, &Idle::command); idle != idle_.end()) {
    worker = std::move(idle->worker);
    idle_.erase(idle);
  } else if (busy_ + idle_.size() > limit) {
    idle_.pop_front();
  }
  return worker;
}

void WorkerPool::give_back(const Command& command, std::unique_ptr<Worker> worker) {
  const std::scoped_lock lock(mutex_);
  if (worker) idle_.push_back({command, std::move(worker)});
  --busy_;
  freed_.notify_one();
}

std::string WorkerPool::ask(const Command& command, std::string_view request, bool needs_new,
                            const OnProgress& on_progress) {
  const auto time_limit = seconds_setting("OPREG_BUILD_TIMEOUT", std::chrono::minutes(30));
  std::unique_ptr<Worker> worker = take(needs_new ? Command() : command);
  auto deadline = std::chrono::steady_clock::now() + time_limit;
  std::string reply;
  try {
    if (!worker) worker = std::make_unique<Worker>(command);
    reply = worker->ask(request, time_limit, [&](const std::string& line) {
      deadline = std::chrono::steady_clock::now() + time_limit;
      if (on_progress) on_progress(line);
    });
  } catch (...) {
    worker.reset();
    give_back(command, nullptr);
    if (std::chrono::steady_clock::now() < deadline) throw;
    throw WorkerLost("the compiler gave no answer within " + std::to_string(time_limit.count()) +
                     " s\n  fix     set OPREG_BUILD_TIMEOUT to more seconds");
  }
  give_back(command, std::move(worker));
  return reply;
}

void WorkerPool::link(const Builder& builder, BuildRequest request, BuildOutput& output) {
  std::vector<KernelSymbol> kernels;
  for (BuiltImage& object : output.images) {
    request.objects.push_back(std::move(object.bytes));
    std::ranges::move(object.kernels, std::back_inserter(kernels));
  }
  auto linked = decode<BuildOutput>(ask(builder.worker, encode(request)));
  output.images = {{std::move(linked.images.front().bytes), std::move(kernels)}};
  output.log += linked.log;
}

BuildOutput WorkerPool::build(const Builder& builder, const BuildRequest& request,
                              const OnProgress& on_progress) {
  // An extension's build runs as many compilers as the whole pool may.
  std::unique_lock turn(extension_turn_, std::defer_lock);
  while (!request.extension.name.empty() &&
         !turn.try_lock_until(std::chrono::system_clock::now() + interruption_period)) {
    stop_if_interrupted();
  }
  std::vector<BuildOutput> pieces(builder.links ? 1 : request.sources.size());
  concurrently(pieces.size(), size(), [&](std::size_t index) {
    BuildRequest piece = request;
    piece.extension.jobs = size();
    if (!builder.links) piece.sources = {request.sources[index]};
    // NVRTC 12.4 numbers the calls in PTX by a counter that lasts as long as its process.
    const bool needs_new = request.target.starts_with("compute_");
    pieces[index] = decode<BuildOutput>(ask(builder.worker, encode(piece), needs_new, on_progress));
  });

  BuildOutput whole;
  std::set<Input> inputs;
  for (BuildOutput& piece : pieces) {
    std::ranges::move(piece.images, std::back_inserter(whole.images));
    inputs.insert(piece.inputs.begin(), piece.inputs.end());
    whole.log += piece.log;
    whole.refusals += piece.refusals;
  }
  whole.inputs.assign(inputs.begin(), inputs.end());
  if (!request.link.empty()) link(builder, request, whole);
  return whole;
}

}  // namespace opreg
