#include "registry/manifest/source_op.h"

#include "registry/home.h"
#include "registry/manifest/code_tables.h"
#include "registry/manifest/include_dir.h"
#include "registry/manifest/read.h"
#include "support/digest.h"
#include "support/fail.h"

namespace opreg {
namespace {

void check(const SourceOp& source) {
  if (!is_op_name(source.name)) fail(ErrorKind::invalid, "its name {}", op_name_rule);
  if (source.kernels.empty()) fail(ErrorKind::invalid, "it names no kernel");
  for (const auto* list :
       {&source.kernels, &source.include_dirs, &source.defines, &source.options}) {
    for (const std::string& item : *list) {
      if (trim(item).empty() || !is_one_line(item)) {
        fail(ErrorKind::invalid, "\"{}\" is empty, or holds a control character", item);
      }
    }
  }
  for (const std::string& option : source.options) {
    if (const char* reason = why_option_is_reserved(option)) {
      fail(ErrorKind::invalid, "{}: {}", option, reason);
    }
  }
  for (const std::string& folder : source.include_dirs) {
    if (parse_include_dir(folder).path == folder && !folder.starts_with('/')) {
      fail(ErrorKind::invalid, "it has no folder, so \"{}\" must be an absolute path", folder);
    }
  }
}

}  // namespace

Manifest manifest_of(const SourceOp& source) {
  CudaSpec cuda;
  try {
    check(source);
    if (!trim(source.archs).empty()) add_archs(cuda.archs, source.archs);
  } catch (const Error& error) {
    fail(ErrorKind::invalid, "the op {}, given as source: {}", source.name, error.what());
  }
  const std::string file = source.name + ".cu";
  cuda.paths = {{.code = {{file}, source.include_dirs, source.defines, source.options},
                 .kernels = source.kernels}};
  // A folder with no header in it, so that quoted includes find nothing by chance.
  return {.folder = home(), .name = source.name, .cuda = cuda, .source_text = source.source};
}

SourceOp source_of(const Manifest& op) {
  const CudaSpec& cuda = op.cuda.value();
  const CudaPath& path = cuda.paths.front();
  return {.name = op.name,
          .source = op.source_text.value(),
          .kernels = path.kernels,
          .archs = cuda.archs.is_any() ? "" : to_string(cuda.archs),
          .include_dirs = path.code.include_dirs,
          .defines = path.code.defines,
          .options = path.code.options};
}

Digest digest_of(const SourceOp& source) {
  Hasher hasher;
  hasher.add(source.name).add(Digest::of(source.source).hex()).add(source.archs);
  for (const auto* list :
       {&source.kernels, &source.include_dirs, &source.defines, &source.options}) {
    hasher.add(std::to_string(list->size()));
    for (const std::string& item : *list) hasher.add(item);
  }
  return hasher.digest();
}

std::string identity_of(const SourceOp& source) {
  return std::string(1, '\0').append(digest_of(source).hex());
}

}  // namespace opreg
