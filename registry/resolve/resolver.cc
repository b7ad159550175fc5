#include "registry/resolve/resolver.h"

#include "cache/size_limit.h"
#include "registry/home.h"
#include "registry/resolve/changes.h"
#include "registry/resolve/libraries.h"
#include "support/fail.h"
#include "support/messages.h"
#include "support/settings.h"

namespace opreg {
namespace {

std::string title_of(const Manifest& op) {
  return op.variants.empty() ? op.name : fmt::format("{} ({})", op.name, variant_name(op));
}

[[noreturn]] void refuse(const Part& part, const Destination& destination,
                         const std::vector<std::string>& found, const std::string& at_remote,
                         const Obstacle& obstacle) {
  std::string text =
      fmt::format("{} cannot {} {}", title_of(part.op()),
                  destination.is_named ? "be built for" : "run on", destination.name);
  for (const std::string& line : found) text += "\n  found   " + line;
  if (found.empty()) text += "\n  found   nothing built from these sources";
  if (!at_remote.empty()) text += "\n  remote  " + at_remote;
  fail(ErrorKind::unfit, "{}\n  build   not possible: {}\n  fix     {}", text, obstacle.reason,
       obstacle.fix);
}

std::string options_for(const Manifest& op, const std::string& arch) {
  std::string line = fmt::format("{} --arch {}", op.found_by_name ? op.name : op.folder, arch);
  for (const VariantParameter& each : op.variants)
    line += fmt::format(" --set {}={}", each.name, each.spelling());
  return line;
}

Obstacle only_bundled(const Manifest& op, const Destination& destination) {
  return {"the op has no folder here, only the bundle " + op.folder,
          "where its folder is, " + build_line(op, destination.spelling())};
}

std::optional<Obstacle> why_op_cannot_compile(const Part& part, const Destination& destination) {
  if (auto obstacle = excluded_by_archs(part, destination)) return obstacle;
  if (part.op().bundled_files) return only_bundled(part.op(), destination);
  if (!part.is_prebuilt()) return std::nullopt;
  return Obstacle{"the op has only prebuilt images",
                  fmt::format("add one for {} to `images` in {}", destination.spelling(),
                              path_in(part.op().folder, "op.toml"))};
}

}  // namespace

std::optional<Obstacle> why_load_cannot_compile(const Part& part, const Destination& destination) {
  if (auto obstacle = why_op_cannot_compile(part, destination)) return obstacle;
  if (switch_setting("OPREG_JIT", true)) return std::nullopt;
  return Obstacle{"OPREG_JIT=off", part.op().source_text
                                       ? "load it once with OPREG_JIT=on, or record that with "
                                         "OPREG_RECORD and use opreg build --from"
                                       : build_line(part.op(), destination.spelling())};
}

std::string build_line(const Manifest& op, const std::string& arch) {
  return (op.bundled_files ? "opreg bundle create FILE " : "opreg build ") + options_for(op, arch);
}

Resolver::Resolver(std::size_t jobs, Bundles bundles)
    : cache_(Store::cache()),
      bundles_(bundles == Bundles::used ? open_named_bundles() : std::vector<Bundle>()),
      remote_use_(bundles == Bundles::used ? RemoteLookup::Use::fetch : RemoteLookup::Use::none),
      workers_(jobs),
      toolkits_(cache_, workers_) {}

// The shipped ops' host code is part of the install, and so counts as cached.
std::optional<Code> Resolver::shipped(const Part& part, Lookup& lookup) const {
  if (!part.is_host()) return std::nullopt;
  const std::string path = path_in(home(), "prebuilt");
  try {
    const Bundle bundle(path);
    auto code = lookup.best({&bundle, 1}, cache_);
    if (code) code->outcome = Outcome::cached;
    return code;
  } catch (const Error& error) {
    // There is none while opreg itself is being built.
    if (stamp_of(path)) warn_of_bundle(path, error.what());
    return std::nullopt;
  }
}

// Then they are asked before a plan is made, which would cost a search for toolkits.
bool Resolver::only_bundles_may_have(const Part& part) const {
  return !bundles_.empty() && cache_.candidates(part.key()).empty();
}

std::optional<Code> Resolver::best_at_hand(const Part& part, Lookup& lookup) const {
  if (part.op().bundled_files) return lookup.best(bundles_, cache_);
  if (part.is_prebuilt()) return lookup.best_listed();
  if (auto code = shipped(part, lookup)) return code;
  auto local = lookup.best(cache_);
  auto better = lookup.best(bundles_, cache_, local ? local->target : "");
  return better ? better : local;
}

std::variant<Plan, Obstacle> Resolver::plan_afresh(const Part& part, const Destination& destination,
                                                   const Trace& trace) {
  if (part.op().bundled_files) return only_bundled(part.op(), destination);
  auto plan = plan_build(part, destination, toolkits_, trace);
  if (std::holds_alternative<Obstacle>(plan)) return plan;
  return with_libraries(std::get<Plan>(std::move(plan)), part, cache_);
}

Resolver::Decision Resolver::decide(const Part& part, const Destination& destination,
                                    const Trace& trace, const std::optional<Obstacle>& forbidden,
                                    RemoteLookup remote) {
  Lookup lookup(part, destination, trace);
  const auto can_build = [&] {
    return !forbidden && std::holds_alternative<Plan>(plan_afresh(part, destination, Trace()));
  };
  const bool bundles_first = !forbidden && only_bundles_may_have(part);
  if (auto code = bundles_first ? lookup.best(bundles_, cache_) : std::nullopt) {
    return std::move(*code);
  }
  // With nothing in the cache no plan can hit, so a fetch need not wait for one.
  if (remote && !forbidden && cache_.candidates(part.key()).empty()) {
    if (auto code = remote.find(can_build)) return std::move(*code);
  }
  const auto plan = forbidden ? *forbidden : plan_afresh(part, destination, trace);
  if (const auto* obstacle = std::get_if<Obstacle>(&plan)) {
    trace.note("build", "not possible, so the best that fits will do: {}", obstacle->reason);
    if (auto code = best_at_hand(part, lookup)) return std::move(*code);
    if (auto code = remote.find(can_build)) return std::move(*code);
    refuse(part, destination, lookup.rejections(), remote.shortfall(), *obstacle);
  }
  if (auto code = lookup.planned(cache_, std::get<Plan>(plan))) return std::move(*code);
  if (auto code = bundles_first ? std::nullopt : lookup.best(bundles_, cache_)) {
    return std::move(*code);
  }
  if (auto code = remote.find(can_build)) return std::move(*code);
  if (trace) {
    for (const auto& change : changes_since_last_build(cache_, part, std::get<Plan>(plan))) {
      trace.note("changed", "{}", change);
    }
  }
  return std::get<Plan>(plan);
}

Resolver::Decision Resolver::decide_load(const Part& part, const Destination& destination,
                                         const Trace& trace, RemoteLookup remote) {
  const auto forbidden = why_load_cannot_compile(part, destination);
  Lookup lookup(part, destination, trace);
  if (auto code = forbidden ? std::nullopt : shipped(part, lookup)) return std::move(*code);
  if (!part.is_host() && !forbidden && !only_bundles_may_have(part)) {
    if (auto recalled = recall_plan(part, destination, toolkits_, trace)) {
      const auto plan = with_libraries(std::move(*recalled), part, cache_);
      const auto* found = std::get_if<Plan>(&plan);
      if (auto code = found ? lookup.planned(cache_, *found) : std::nullopt)
        return std::move(*code);
    }
  }
  if (auto code = forbidden || !bundles_.empty() ? std::nullopt : remote.kept())
    return std::move(*code);
  return decide(part, destination, trace, forbidden, std::move(remote));
}

Code Resolver::compile(const Part& part, const Destination& destination, const Plan& plan,
                       const Trace& trace) {
  size_limit();  // a bad setting is refused before the work, not after it
  std::optional<Code> built;
  const auto is_built = [&] {
    built = Lookup(part, destination, trace).planned(cache_, plan);
    return built.has_value();
  };
  BuildLock lock = cache_.lock(part.key(), plan.target, plan.builder.identity, is_built);
  if (built || is_built()) return std::move(*built);
  if (auto failure = lock.failure_of(part.op().folder)) throw Error(ErrorKind::failed, *failure);

  trace.note("build", "compiling {}", describe_target(plan.target));
  Code code;
  Label label;
  std::optional<std::string> unfit;
  try {
    BuildOutput output = workers_.build(plan.builder, part.request(plan));
    label = part.label(plan, std::move(output.inputs));
    code = code_from(std::move(output), part, plan);
    code.inputs = label.inputs;
    unfit = misfit(code, destination);
  } catch (const Error& error) {
    const std::string message =
        fmt::format("{} does not build for {} with {}{}:\n{}", title_of(part.op()), plan.target,
                    plan.builder.identity, part.op().source_text ? "" : ", in " + part.op().folder,
                    error.what());
    const bool would_recur =
        error.kind() == ErrorKind::failed && dynamic_cast<const WorkerLost*>(&error) == nullptr;
    if (would_recur) lock.leave_failure(part.op().folder, message);
    throw Error(error.kind(), message);
  }
  if (unfit) {
    fail(ErrorKind::unfit, "{} cannot run on {}: {}", part.op().name, destination.name, *unfit);
  }

  try {
    cache_.publish({std::move(label), blobs_of(code)}, &lock);
  } catch (const Error& error) {
    code.unsaved = error.what();
  }
  return code;
}

Code Resolver::for_load(const Part& part, const Destination& destination, const Trace& trace) {
  Decision decision =
      decide_load(part, destination, trace, {cache_, part, destination, trace, remote_use_});
  if (auto* code = std::get_if<Code>(&decision)) return std::move(*code);
  Code code = compile(part, destination, std::get<Plan>(decision), trace);
  if (!code.unsaved.empty()) {
    warn_once("cache write", code.unsaved +
                                 "; ops are compiled anew in each process until "
                                 "OPREG_CACHE_DIR names a folder that can be written");
  }
  return code;
}

Code Resolver::for_bundle(const Part& part, const Destination& destination, const Trace& trace,
                          const OnCompile& on_compile) {
  Lookup lookup(part, destination, trace);
  if (auto code = shipped(part, lookup)) return std::move(*code);
  Decision decision = decide(part, destination, trace, why_op_cannot_compile(part, destination),
                             {cache_, part, destination, trace, remote_use_});
  if (auto* code = std::get_if<Code>(&decision)) return std::move(*code);
  on_compile(std::get<Plan>(decision));
  return compile(part, destination, std::get<Plan>(decision), trace);
}

Code Resolver::for_build(const Part& part, const Destination& destination, const Trace& trace,
                         const OnCompile& on_compile) {
  Code code = for_bundle(part, destination, trace, on_compile);
  // Keeping the result is all that a build is for.
  if (!code.unsaved.empty()) {
    fail(ErrorKind::failed,
         "{} {} for {}, but was not kept: {}\n"
         "  fix     set OPREG_CACHE_DIR to a folder that can be written",
         part.op().name, to_string(code.outcome), code.target, code.unsaved);
  }
  return code;
}

void Resolver::rehearse(const Part& part, const Destination& destination, const Trace& trace) {
  const Decision decision = decide_load(
      part, destination, trace, {cache_, part, destination, trace, RemoteLookup::Use::rehearse});
  if (const auto* plan = std::get_if<Plan>(&decision)) {
    trace.note("result", "a load would compile {}", describe_target(plan->target));
  } else {
    const Code& code = std::get<Code>(decision);
    trace.note("result", "a load would take the {} that {}", describe_target(code.target),
               code.outcome == Outcome::fetched ? "it can fetch" : "is at hand");
  }
}

Plan Resolver::plan_for(const Part& part, const Destination& destination) {
  auto plan = plan_afresh(part, destination, Trace());
  if (const auto* obstacle = std::get_if<Obstacle>(&plan)) {
    fail(ErrorKind::unfit, "nothing can be compiled for {}: {}\n  fix     {}", destination.name,
         obstacle->reason, obstacle->fix);
  }
  return std::get<Plan>(std::move(plan));
}

Code Resolver::uncached(const Part& part, const Destination& destination) {
  const Plan plan = plan_for(part, destination);
  return code_from(workers_.build(plan.builder, part.request(plan)), part, plan);
}

Survey Resolver::survey(const Part& part, const Destination& destination) {
  const Trace silent;
  Lookup lookup(part, destination, silent);
  Survey survey{.at_hand = best_at_hand(part, lookup)};
  if (survey.at_hand) return survey;
  survey.rejections = lookup.rejections();
  survey.obstacle = why_load_cannot_compile(part, destination);
  if (survey.obstacle) return survey;
  auto plan = plan_afresh(part, destination, silent);
  if (auto* obstacle = std::get_if<Obstacle>(&plan)) survey.obstacle = std::move(*obstacle);
  return survey;
}

}  // namespace opreg
