#pragma once

#include <opreg/inspect.h>

#include <string>
#include <vector>

#include "registry/cuda/probe_protocol.h"
#include "support/codec.h"

// The worker opreg-inspect answers an InspectRequest with a list of InspectedFile.
namespace opreg {

struct InspectRequest {
  std::string path;  // of one file on disk
  std::vector<Gpu> gpus;
};

OPREG_RECORD(Arch, kind, capability, suffix)
OPREG_RECORD(InspectRequest, path, gpus)
OPREG_RECORD(ImageGroup, arch, ptx_isa, count)
OPREG_RECORD(Verdict, gpu, runs, partial, fitting_fatbins, chosen, reason)
OPREG_RECORD(InspectedFile, path, images, fatbins, toolkits, verdicts, error)

}  // namespace opreg
