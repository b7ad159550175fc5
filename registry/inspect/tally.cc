#include "registry/inspect/tally.h"

#include <fmt/format.h>

#include <utility>
#include <vector>

#include "registry/image/fit.h"
#include "support/text.h"

namespace opreg {

bool Tally::would_choose(const ImageFacts& label) const {
  return (!best_in_fatbin_ || is_better(label.arch, *best_in_fatbin_)) && !misfit(label, gpu_);
}

void Tally::add_image(const ImageFacts& image) {
  if (auto reason = misfit(image, gpu_)) {
    refused_in_fatbin_.emplace(image.arch, std::move(*reason));
  } else if (!best_in_fatbin_ || is_better(image.arch, *best_in_fatbin_)) {
    best_in_fatbin_ = image.arch;
  }
}

void Tally::end_fatbin() {
  if (best_in_fatbin_ || !refused_in_fatbin_.empty()) ++fatbins_;
  if (best_in_fatbin_) {
    ++fitting_;
    chosen_.insert(*best_in_fatbin_);
  } else {
    refused_.merge(refused_in_fatbin_);
  }
  best_in_fatbin_.reset();
  refused_in_fatbin_.clear();
}

void Tally::add_embedded(const Tally& embedded) {
  embedded_fitting_ += embedded.fitting_;
  chosen_.insert(embedded.chosen_.begin(), embedded.chosen_.end());
}

// "sm_75, sm_80: a cubin runs only within its major version; compute_120: PTX does not ..."
std::string Tally::reasons() const {
  std::vector<std::string> reasons;
  std::map<std::string, std::vector<std::string>> archs_refused_for;
  for (const auto& [arch, reason] : refused_) {
    auto& archs = archs_refused_for[reason];
    if (archs.empty()) reasons.push_back(reason);
    archs.push_back(to_string(arch));
  }
  for (std::string& reason : reasons) {
    reason = fmt::format("{}: {}", join(archs_refused_for[reason]), reason);
  }
  return join(reasons, "; ");
}

Verdict Tally::verdict(bool has_kernels) const {
  Verdict verdict{.gpu = gpu_,
                  .runs = !is_refusal() || embedded_fitting_ > 0 || !has_kernels,
                  .fitting_fatbins = fitting_,
                  .chosen = {chosen_.begin(), chosen_.end()}};
  verdict.partial = verdict.runs && fitting_ < fatbins_;
  if (!verdict.runs) {
    verdict.reason = reasons();
  } else if (verdict.partial && !has_kernels) {
    verdict.reason = "it defines no kernels, but holds " + reasons();
  } else if (verdict.partial) {
    const std::string embedded =
        embedded_fitting_ > 0 ? fmt::format(", and {} more among its data", embedded_fitting_) : "";
    verdict.reason = fmt::format("{} of {} fatbins fit{}; the others hold {}", fitting_, fatbins_,
                                 embedded, reasons());
  }
  return verdict;
}

}  // namespace opreg
