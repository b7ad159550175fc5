test('targets', executable('targets_test', 'targets_test.cc',
  objects: libopreg.extract_objects('resolve/targets.cc'),
  dependencies: [images, toolkits, gtest],
))

test('calls and launches', executable('api_test', 'call_test.cc', 'raw_launch_test.cc',
    dependencies: [opreg, gtest],
  ),
  env: {
    'LD_LIBRARY_PATH': test_driver_dir,
    'TEST_DRIVER_DEVICES': '9.0,8.6',
    'CUDA_VISIBLE_DEVICES': '0,1',
    'OPREG_CACHE_DIR': meson.current_build_dir() / 'cache',
    'OPREG_PATH': meson.current_source_dir() / 'ops',
  },
  depends: [prebuilt, test_driver], timeout: 300,
)
