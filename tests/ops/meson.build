test('op headers', executable('op_headers_test', 'multi_tensor_test.cc', 'numeric_test.cc',
  # The kernel views floats as words, and an access that a GPU would fault on must trap here.
  cpp_args: ['-fno-strict-aliasing', '-fsanitize=alignment', '-fsanitize-undefined-trap-on-error'],
  include_directories: includes,
  dependencies: gtest,
), timeout: 300)
