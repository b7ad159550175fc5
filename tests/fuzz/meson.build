# The script `run` builds the fuzzers. This only tells editors and clang-tidy how they compile.
static_library('fuzz_targets', 'fuzz_archs.cc', 'fuzz_images.cc',
  dependencies: images,
  build_by_default: false,
)
