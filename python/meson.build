python = import('python').find_installation(
  required: get_option('python'), modules: 'nanobind', pure: false,
)
if not python.found()
  subdir_done()
endif
python_headers = python.dependency(required: get_option('python'), include_type: 'system')
if not python_headers.found()
  subdir_done()
endif

# nanobind is linked in, under a domain of its own, so it shares nothing with JAX's or another's.
nanobind_dir = run_command(python, '-c', 'import nanobind; print(nanobind.__path__[0])', check: true).stdout().strip()
nanobind_headers = declare_dependency(
  compile_args: [
    '-isystem' + nanobind_dir / 'include', '-isystem' + nanobind_dir / 'ext/robin_map/include',
    '-DNB_DOMAIN=opreg', '-DNDEBUG',
  ],
  dependencies: python_headers,
)
nanobind = static_library('nanobind', 'src/nanobind.cc',
  cpp_args: ['-isystem' + nanobind_dir / 'src', '-DNB_COMPACT_ASSERTIONS', '-fno-strict-aliasing'],
  dependencies: nanobind_headers,
  build_by_default: false,
)

core = python.extension_module('_core',
  'src/binding.cc', 'src/extension.cc', 'src/frameworks.cc', 'src/function.cc', 'src/kernel.cc', 'src/manifest.cc',
  'src/module.cc', 'src/op.cc', 'src/scalars.cc', 'src/tensors.cc', 'src/torch_shortcuts.cc',
  'src/builds.cc', 'src/cache.cc', 'src/devices.cc', 'src/gpu.cc', 'src/questions.cc',
  cpp_args: '-DOPREG_VERSION="@0@"'.format(meson.project_version()),
  link_with: nanobind,
  # In the wheel, or else from its link in the staged package.
  build_rpath: get_option('wheel') ? '$ORIGIN/native/lib' : '$ORIGIN/../../registry',
  install_rpath: '$ORIGIN/native/lib',
  dependencies: [opreg, base_libraries, nanobind_headers, dependency('dl')],
  install: get_option('wheel'), subdir: 'opreg',
)
if get_option('wheel')
  # One by one, since before Meson 1.1 a wheel gets a folder's bytecode too.
  found = run_command('find', 'opreg', '-name', '__pycache__', '-prune', '-o', '-type', 'f', '-print', check: true)
  foreach file : found.stdout().split()
    python.install_sources(file, subdir: import('fs').parent(file))
  endforeach
  python.install_sources('startup/_opreg_startup.py', 'startup/opreg_deepspeed.pth')
endif

staged_package = custom_target('staged-package',
  output: 'staged',
  depfile: 'staged.d',
  command: [find_program('stage.sh'), '@OUTPUT@', '@DEPFILE@', meson.current_source_dir() / 'opreg', core],
  depends: prebuilt,
  build_by_default: true,
)
alias_target('python', staged_package)
