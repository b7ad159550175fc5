subdir('emu')
subdir('image')
subdir('inspect')

driver = static_library('driver', 'cuda/devices.cc', 'cuda/driver.cc', 'cuda/errors.cc',
  dependencies: support,
)

workers += executable('opreg-probe', 'cuda/probe_main.cc',
  link_with: driver,
  dependencies: [images, support],
  install: true, install_dir: home_dir,
)

toml = dependency('tomlplusplus', include_type: 'system').partial_dependency(includes: true, compile_args: true)

libopreg = shared_library('opreg',
  'artifacts.cc', 'build.cc', 'build_targets.cc', 'cache.cc', 'compile_commands.cc', 'home.cc',
  'host_prelude.cc', 'machine.cc', 'record.cc', 'record_line.cc', 'remote.cc', 'report.cc',
  'bundle/bundled_code.cc', 'bundle/bundled_op.cc', 'bundle/create.cc', 'bundle/destination.cc',
  'bundle/examine.cc', 'bundle/merge.cc',
  'deepspeed/catalog.cc', 'deepspeed/report.cc',
  'doctor/diagnose.cc', 'doctor/kernel.cc', 'doctor/releases.cc', 'doctor/remote.cc',
  'doctor/settings.cc', 'doctor/system.cc',
  'emu/device.cc',
  'extension/arch_options.cc', 'extension/build.cc', 'extension/gpus.cc',
  'extension/library_fit.cc', 'extension/linked_libraries.cc', 'extension/open.cc',
  'extension/part.cc', 'extension/plan.cc', 'extension/replace.cc', 'extension/shell_words.cc',
  'extension/symbol_versions.cc', 'extension/target.cc',
  'inspect/inspect.cc',
  'manifest/backward.cc', 'manifest/catalog.cc', 'manifest/code_tables.cc',
  'manifest/entry_points.cc', 'manifest/field.cc', 'manifest/functions.cc', 'manifest/read.cc',
  'manifest/source_op.cc', 'manifest/spelling.cc', 'manifest/variant_sets.cc',
  'manifest/variants.cc',
  'resolve/changes.cc', 'resolve/code.cc', 'resolve/compiler_log.cc', 'resolve/device_plan.cc',
  'resolve/emulated_part.cc', 'resolve/libraries.cc', 'resolve/listed_images.cc',
  'resolve/lookup.cc', 'resolve/part.cc', 'resolve/planner.cc', 'resolve/refusal.cc',
  'resolve/remote_lookup.cc', 'resolve/remote_search.cc', 'resolve/resolver.cc',
  'resolve/search.cc', 'resolve/targets.cc', 'resolve/toolkit_finder.cc', 'resolve/trace.cc',
  'run/buffer.cc', 'run/call.cc', 'run/host_call.cc', 'run/host_library.cc', 'run/kernel_limits.cc',
  'run/launch.cc', 'run/load.cc', 'run/op.cc', 'run/op_table.cc', 'run/parameters.cc',
  'run/symbols.cc', 'run/tensor.cc', 'run/tensor_map.cc', 'run/tensor_rules.cc',
  'testing/test_op.cc', 'testing/test_run.cc',
  link_with: [driver, survey],
  dependencies: [cache, host_builders, images, ninja_builder, remote, support, toml, toolkits, worker_pool],
  # Loaded ops and the thread pool outlive any dlclose.
  link_args: ['-Wl,-z,nodelete', '-Wl,-Bsymbolic-functions', '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'],
  link_depends: 'exports.map',
  version: meson.project_version(),
  install: not get_option('wheel'),
)
soname = 'libopreg.so.' + meson.project_version().split('.')[0]
if get_option('wheel')
  subdir('wheel')
endif
opreg = declare_dependency(link_with: libopreg, include_directories: includes)

install_subdir('include/opreg', install_dir: include_dir)

subdir('packaging')
