test('cache entries', executable('entry_test', 'entry_test.cc', dependencies: [cache, gtest]))
