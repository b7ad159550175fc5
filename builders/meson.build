builders = declare_dependency(
  link_with: static_library('builders', 'file_log.cc', dependencies: support),
  dependencies: support,
)

subdir('host')
