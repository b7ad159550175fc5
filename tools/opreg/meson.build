command_sources = files(
  'arguments.cc', 'build.cc', 'bundle.cc', 'cache.cc', 'compile_commands.cc', 'completion.cc',
  'doctor.cc', 'ds_report.cc', 'dump.cc', 'explain.cc', 'help.cc', 'info.cc', 'inspect.cc', 'load.cc',
  'machine_output.cc', 'main.cc', 'new.cc', 'progress.cc', 'remote.cc', 'report.cc', 'terminal.cc',
  'test.cc', 'test_process.cc',
)
command_libraries = [opreg, base_libraries, dependency('CLI11', include_type: 'system'), dependency('threads')]
