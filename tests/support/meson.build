test('thread pool', executable('thread_pool_test', 'thread_pool_test.cc', dependencies: [support, gtest]), timeout: 300)
test('processes', executable('processes_test', 'processes_test.cc', dependencies: [support, gtest]))
