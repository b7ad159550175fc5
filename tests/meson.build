subdir('driver')
subdir('ops')
subdir('support')
subdir('fuzz')
subdir('image')
subdir('cache')
subdir('registry')

# Never sanitized, so that any program can load it.
shared_module('file-faults', 'e2e/harness/file_faults.cc',
  name_prefix: '',
  dependencies: dependency('dl'),
  cpp_args: '-fvisibility=default',
  override_options: ['b_sanitize=none'],
)
