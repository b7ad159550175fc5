#include "registry/extension/library_fit.h"

#include <opreg/abi.h>

#include "builders/ninja/cpu_features.h"
#include "registry/extension/symbol_versions.h"
#include "registry/extension/target.h"
#include "registry/image/elf_view.h"
#include "registry/inspect/survey.h"
#include "support/messages.h"
#include "support/text.h"

namespace opreg {
namespace {

bool cpu_has(std::string_view feature, CpuLevel cpu) {
  __builtin_cpu_init();
#define OPREG_TEST(macro, name, level) \
  if (feature == (name)) return static_cast<int>(cpu) >= (level) && __builtin_cpu_supports(name);
  OPREG_CPU_FEATURES(OPREG_TEST)
#undef OPREG_TEST
  return false;
}

std::optional<std::string> cpu_misfit(const ElfView& elf, CpuLevel cpu) {
  const auto* section = elf.find(".note.opreg.cpu");
  if (section == nullptr) return std::nullopt;
  const auto names = find_note(elf.content(*section), OPREG_NOTE_OWNER, features_note_type);
  std::vector<std::string> lacking;
  for (const std::string_view name : split(names.value_or(""), std::string_view(" \0", 2))) {
    if (!cpu_has(name, cpu)) lacking.emplace_back(name);
  }
  if (lacking.empty()) return std::nullopt;
  return fmt::format("its options allow {}, which this {} CPU lacks", join(lacking),
                     to_string(cpu));
}

}  // namespace

std::optional<std::string> library_misfit(std::string_view bytes, const Destination& destination) {
  const ElfView elf(bytes);
  if (elf.header().e_machine != EM_X86_64) fail(ErrorKind::failed, "it is not x86-64 code");
  // What is built for another machine is checked there.
  if (!destination.is_named) {
    if (auto reason = cpu_misfit(elf, destination.cpu())) return reason;
    // A program has a process of its own.
    const bool is_program = elf.find(".interp") != nullptr;
    if (auto reason = is_program ? std::nullopt : missing_symbol_version(elf)) return reason;
  }
  std::vector<Gpu> gpus;
  for (const Destination& each : gpus_to_serve(destination)) gpus.push_back(each.gpu());
  if (gpus.empty()) return std::nullopt;

  Allowance allowance(bytes.size());
  FileSurvey survey(gpus, allowance, 0);
  survey.add(bytes, [](const char*) {});
  for (const Verdict& verdict : survey.result("").verdicts) {
    if (!verdict.runs) return "it holds " + verdict.reason;
    // NVIDIA's static libraries have a fatbin for each arch, so this alone is no fault.
    if (verdict.partial) {
      warn_once("partial " + verdict.reason,
                "an extension links code that this GPU cannot run: " + verdict.reason);
    }
  }
  return std::nullopt;
}

bool holds_gpu_code(std::string_view library) {
  return ElfView(library).find(".nv_fatbin") != nullptr;
}

}  // namespace opreg
