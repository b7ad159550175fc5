cache_libraries = [support, dependency('sqlite3', include_type: 'system')]

cache = declare_dependency(
  link_with: static_library('cache',
    'build_lock.cc', 'bundle.cc', 'database.cc', 'entry.cc', 'freshness.cc', 'index.cc', 'store.cc',
    'eviction.cc', 'folder.cc', 'inventory.cc', 'size_limit.cc',
    dependencies: cache_libraries,
  ),
  dependencies: cache_libraries,
)

subdir('remote')
