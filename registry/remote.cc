#include <opreg/remote.h>

#include <algorithm>

#include "cache/remote/outage.h"
#include "cache/remote/shelves.h"
#include "registry/build.h"
#include "registry/home.h"
#include "registry/resolve/remote_search.h"
#include "support/fail.h"

namespace opreg {
namespace {

constexpr std::chrono::seconds patience_of_pushes{30};

// Nothing for code that every node has with the op: shipped host code, and listed images.
std::optional<Entry> entry_behind(const Store& cache, const Part& part, const Code& code) {
  if (!code.unsaved.empty()) fail(ErrorKind::failed, "a push needs a cache: {}", code.unsaved);
  for (const Candidate& candidate : cache.candidates(part.key())) {
    if (candidate.target != code.target || !candidate.built_by(code.compiler)) continue;
    auto entry = Store::read(candidate);
    if (entry && entry->label.inputs == code.inputs) return entry;
  }
  if (code.outcome != Outcome::compiled) return std::nullopt;
  fail(ErrorKind::failed, "{} left the cache before it could be pushed", part.op().name);
}

template <class Errand>
auto at_remote(const Errand& errand) {
  try {
    Connection remote(home(), patience_of_pushes);
    return errand(remote);
  } catch (const Error& error) {
    fail(error.kind(), "cannot push to {}: {}", remote_name(), error.what());
  }
}

}  // namespace

std::string make_signing_key(const std::string& file) {
  return Connection(home(), patience_of_pushes).make_key(file);
}

Push push_ops(const BuildOptions& options) {
  Push push{.remote = remote_name()};
  if (push.remote.empty()) {
    fail(ErrorKind::invalid, "there is nowhere to push to: set OPREG_REMOTE to a URL");
  }
  at_remote([&](Connection& remote) {
    push.signer = remote.public_key();
    remote.put_signed(last_push_name, "");
  });
  const Store cache = Store::cache();
  forget_outage(cache);

  std::string outage;  // so that a remote that has gone costs one wait
  push.results = build_for_bundle(options, [&](const Part& part, const Code& code) {
    const auto entry = entry_behind(cache, part, code);
    if (!entry) return;
    if (!outage.empty()) throw Error(ErrorKind::failed, outage);
    try {
      const std::string object = at_remote(
          [&](Connection& remote) { return shelve(remote, *entry, shelf_of(code.target)); });
      push.entries.push_back({part.op().name, entry->label.variant, code.target, object});
    } catch (const Error& error) {
      outage = error.what();
      throw;
    }
  });
  std::ranges::sort(push.entries, {}, &PushedEntry::object);
  return push;
}

}  // namespace opreg
