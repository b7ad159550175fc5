#include "registry/resolve/resolver.h"

#include <unistd.h>

#include "cache/size_limit.h"
#include "registry/resolve/refusal.h"
#include "support/fail.h"
#include "support/messages.h"
#include "support/text.h"

namespace opreg {

Resolver::Resolver(std::size_t jobs, Bundles bundles)
    : cache_(Store::cache()),
      bundles_(bundles == Bundles::used ? open_named_bundles() : std::vector<Bundle>()),
      remote_use_(bundles == Bundles::used ? RemoteLookup::Use::fetch : RemoteLookup::Use::none),
      workers_(jobs),
      toolkits_(cache_, workers_) {}

Search::Places Resolver::places() { return {cache_, bundles_, remote_use_, toolkits_}; }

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
  // Another's failure holds for us only where its headers came from the same places.
  const std::string subject = join(part.roots());
  if (auto failure = lock.failure_of(subject)) throw Error(ErrorKind::failed, *failure);

  trace.note("build", "compiling {}", describe_target(plan.target));
  Code code;
  Label label;
  std::optional<std::string> unfit;
  try {
    BuildOutput output = workers_.build(plan.builder, part.request(plan), [&](const auto& line) {
      trace.note("build", "{}", line);
      if (!trace && ::isatty(STDERR_FILENO) != 0) say(part.op().name + ": " + line);
    });
    label = part.label(plan, std::move(output.inputs));
    code = code_from(std::move(output), part, plan);
    code.inputs = label.inputs;
    unfit = misfit(code, destination);
  } catch (const Error& error) {
    const std::string message =
        fmt::format("{} does not build for {} with {}{}:\n{}{}", title_of(part.op()),
                    part.is_emulated() ? "emu" : plan.target, plan.builder.identity,
                    part.op().has_manifest() ? ", in " + part.op().folder : "", error.what(),
                    advice_on_error(part, error.what()));
    const bool would_recur =
        error.kind() == ErrorKind::failed && dynamic_cast<const WorkerLost*>(&error) == nullptr;
    if (would_recur) lock.leave_failure(subject, message);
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

Code Resolver::for_load(const Part& part, const Destination& destination, const Trace& trace,
                        const OnCompile& on_compile) {
  Search::Result result = Search(places(), part, destination, trace).for_load();
  if (auto* code = std::get_if<Code>(&result)) return std::move(*code);
  if (on_compile) on_compile(std::get<Plan>(result));
  Code code = compile(part, destination, std::get<Plan>(result), trace);
  if (!code.unsaved.empty()) {
    warn_once("cache write", code.unsaved +
                                 "; ops are compiled anew in each process until "
                                 "OPREG_CACHE_DIR names a folder that can be written");
  }
  return code;
}

Code Resolver::for_bundle(const Part& part, const Destination& destination, const Trace& trace,
                          const OnCompile& on_compile) {
  Search::Result result = Search(places(), part, destination, trace).for_build();
  if (auto* code = std::get_if<Code>(&result)) return std::move(*code);
  on_compile(std::get<Plan>(result));
  return compile(part, destination, std::get<Plan>(result), trace);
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
  Search::Places untouched = places();
  untouched.remote = RemoteLookup::Use::rehearse;
  const Search::Result result = Search(untouched, part, destination, trace).for_load();
  if (const auto* plan = std::get_if<Plan>(&result)) {
    trace.note("result", "a load would compile {}", describe_target(plan->target));
  } else {
    const Code& code = std::get<Code>(result);
    trace.note("result", "a load would take the {} that {}", describe_target(code.target),
               code.outcome == Outcome::fetched ? "it can fetch" : "is at hand");
  }
}

Plan Resolver::plan_for(const Part& part, const Destination& destination) {
  const Trace silent;
  auto plan = Search(places(), part, destination, silent).plan();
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
  Search search(places(), part, destination, silent);
  Survey survey{.at_hand = search.best_at_hand()};
  if (survey.at_hand) return survey;
  survey.rejections = search.rejections();
  survey.obstacle = why_load_cannot_compile(part, destination);
  if (survey.obstacle) return survey;
  auto plan = search.plan();
  if (auto* obstacle = std::get_if<Obstacle>(&plan)) survey.obstacle = std::move(*obstacle);
  return survey;
}

}  // namespace opreg
