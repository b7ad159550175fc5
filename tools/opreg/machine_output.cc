#include "tools/opreg/machine_output.h"

#include <fmt/format.h>

#include "tools/opreg/terminal.h"

namespace opreg::cli {
namespace {

void add_devices(Output& output, const Machine& machine) {
  output.json["driver"] = {{"version", machine.driver ? Json(to_string(*machine.driver)) : Json()},
                           {"path", machine.driver_path},
                           {"problem", machine.problem}};
  if (machine.driver) {
    output.text += labelled(
        "driver", fmt::format("for CUDA {}, {}", to_string(*machine.driver), machine.driver_path));
  }
  output.json["devices"] = Json::array();
  for (const GpuDevice& device : machine.gpus) {
    const std::string name = fmt::format("cuda:{}", device.index);
    const std::string arch = to_string(Arch{.capability = device.gpu.capability});
    output.json["devices"].push_back({{"device", name}, {"name", device.name}, {"arch", arch}});
    output.text += labelled(name, fmt::format("{}, {}", device.name, arch));
  }
  if (machine.gpus.empty()) output.text += labelled("no GPU", machine.absence + machine.problem);
  output.json["cpu"] = to_string(machine.cpu);
  output.text += labelled("cpu", to_string(machine.cpu));
}

void add_toolkit(Output& output, const ToolkitInfo& toolkit) {
  std::vector<std::string> archs;
  archs.reserve(toolkit.archs.size());
  for (const Arch& arch : toolkit.archs) archs.push_back(to_string(arch));
  output.json["toolkits"].push_back({{"version", to_string(toolkit.version)},
                                     {"path", toolkit.library},
                                     {"identity", toolkit.identity},
                                     {"archs", archs},
                                     {"include_dirs", toolkit.include_dirs},
                                     {"problem", toolkit.problem}});
  const std::string summary =
      archs.empty() ? "not usable: " + toolkit.problem
                    : fmt::format("NVRTC {}, {} to {}{}", to_string(toolkit.version), archs.front(),
                                  archs.back(), toolkit.include_dirs.empty() ? ", no headers" : "");
  output.text += labelled("toolkit", summary + "\n" + toolkit.library);
}

}  // namespace

void add_machine(Output& output, const Machine& machine, const std::vector<ToolkitInfo>& toolkits) {
  add_devices(output, machine);
  output.json["toolkits"] = Json::array();
  for (const ToolkitInfo& toolkit : toolkits) add_toolkit(output, toolkit);
  if (toolkits.empty()) output.text += labelled("toolkit", "no NVRTC was found");
}

}  // namespace opreg::cli
