image_sources = files(
  '../arch.cc', 'cubin.cc', 'elf_view.cc', 'fatbin.cc', 'fit.cc', 'host.cc', 'image.cc', 'ptx.cc',
)
image_libraries = [dependency('libzstd'), dependency('liblz4')]

images = declare_dependency(
  link_with: static_library('images', image_sources, dependencies: [support, image_libraries]),
  dependencies: [support, image_libraries],
)
