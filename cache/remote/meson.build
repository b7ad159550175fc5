remote = declare_dependency(
  link_with: static_library('remote', 'connection.cc', 'outage.cc', 'shelves.cc',
    dependencies: cache,
  ),
  dependencies: cache,
)

workers += executable('opreg-remote', 'endpoint.cc', 'http.cc', 'signing.cc', 'worker_main.cc',
  dependencies: [
    support,
    dependency('libcurl', version: '>=7.88', include_type: 'system'),
    dependency('libsodium', include_type: 'system'),
  ],
  install: true, install_dir: home_dir,
)
