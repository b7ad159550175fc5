#pragma once

#include <opreg/build.h>

#include <string>
#include <vector>

// Filling the remote cache that OPREG_REMOTE names. docs/remote.md is the reference.
namespace opreg {

// Writes a new signing key to a private file, and gives its public half for OPREG_REMOTE_TRUST.
OPREG_API std::string make_signing_key(const std::string& file);

struct PushedEntry {
  std::string op;
  std::string variant;
  std::string target;
  std::string object;
};

struct Push {
  std::string remote;  // with no credentials
  std::string signer;
  std::vector<BuildResult> results;  // one that was built and not stored has failed
  std::vector<PushedEntry> entries;
};

// Builds as create_bundle does, signs with OPREG_REMOTE_KEY and uploads. Throws, before it builds
// anything, where the key or the remote cannot be used.
OPREG_API Push push_ops(const BuildOptions& options);

}  // namespace opreg
