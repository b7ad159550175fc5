host_library = shared_module('host_library', 'host_library.cc',
  include_directories: includes,
  override_options: ['b_sanitize=none'],
)

image_tests = executable('image_tests',
  'arch_test.cc', 'fit_test.cc', 'image_test.cc', 'toolkit_test.cc',
  cpp_args: [
    '-DSAMPLES="@0@"'.format(meson.current_source_dir() / 'samples'),
    '-DHOST_LIBRARY="@0@"'.format(host_library.full_path()),
  ],
  dependencies: [images, gtest, gmock],
)

test('image', image_tests, depends: host_library, protocol: 'gtest', timeout: 300)
