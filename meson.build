project('opreg', 'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: [
    'cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=2',
  ],
)

cxx = meson.get_compiler('cpp')
add_project_arguments(
  '-ffunction-sections', '-fdata-sections', '-fvisibility=hidden',
  '-fvisibility-inlines-hidden', '-Wno-missing-field-initializers',
  language: 'cpp',
)
add_project_link_arguments('-Wl,--gc-sections', language: 'cpp')

# Each shared library adds to the start of every process, so most are taken as headers alone.
# Not {fmt}: as a header it would double the time to build opreg.
base_libraries = [dependency('fmt', include_type: 'system')]
foreach name : ['nlohmann_json', 'libxxhash']
  base_libraries += dependency(name, include_type: 'system').partial_dependency(includes: true, compile_args: true)
endforeach

includes = include_directories('.', 'support/include', 'registry/include', 'ops/include')

# Workers, op headers and shipped ops live in the folder "opreg" beside libopreg.
home_dir = get_option('libdir') / 'opreg'
workers = []

to_prefix = '.'
foreach level : get_option('bindir').split('/')
  to_prefix = to_prefix / '..'
endforeach

subdir('support')
subdir('cache')
subdir('builders')
subdir('registry')
subdir('tools/opreg')

# Declared here, so that it is build/opreg.
command = executable('opreg', command_sources,
  cpp_args: '-DOPREG_VERSION="@0@"'.format(meson.project_version()),
  dependencies: command_libraries,
  install: true,
  install_rpath: '$ORIGIN' / to_prefix / get_option('libdir'),
)

subdir('ops')
subdir('examples')
alias_target('product', command, prebuilt)

gtest = dependency('gtest_main', required: get_option('tests'))
gmock = dependency('gmock', required: get_option('tests'))
if gtest.found() and gmock.found()
  subdir('tests')
endif

if get_option('bench')
  subdir('bench')
  executable('print-prelude', 'tools/print_prelude.cc', 'registry/host_prelude.cc',
    'registry/manifest/variants.cc',
    dependencies: [opreg, support],
    build_by_default: false,
  )
endif
