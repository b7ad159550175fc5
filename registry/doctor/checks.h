#pragma once

#include <opreg/doctor.h>

// Each adds its findings. The diagnosis has its machine and toolkits already.
namespace opreg::doctor {

void check_settings(Diagnosis& diagnosis);
void check_driver(Diagnosis& diagnosis);
void check_toolkits(Diagnosis& diagnosis);
void check_cache(Diagnosis& diagnosis);
void check_remote(Diagnosis& diagnosis);
void check_releases(Diagnosis& diagnosis);
void check_kernel(Diagnosis& diagnosis);

// Splits off the "fix" line that opreg's errors end with; `fix` serves where there is none.
Finding problem_from(std::string topic, const std::string& error, std::string fix);

}  // namespace opreg::doctor
