#pragma once

#include <cstdint>
#include <optional>
#include <string>

// What Linux tells of this process's workers, and of the room for more.
namespace opreg {

// A compiler takes about this much for a source that is heavy in templates.
inline constexpr std::int64_t memory_per_job = std::int64_t{1} << 30;

// Whether a worker, or a program that one started, is on a core or waiting for one. True where the
// system does not tell.
bool workers_are_running();

// The bytes that can still be had, on the machine and in this process's control groups. `root` is
// where proc/ and sys/ are.
std::optional<std::int64_t> free_memory(const std::string& root = "/");

// One for each core, but no more than there is memory for.
int default_jobs(int cores, std::optional<std::int64_t> memory);

}  // namespace opreg
