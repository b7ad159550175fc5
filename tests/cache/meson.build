test('cache entries', executable('entry_test', 'entry_test.cc', dependencies: [cache, gtest]))
test('bundle files', executable('bundle_test', 'bundle_test.cc', dependencies: [cache, gtest]))
