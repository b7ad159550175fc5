project('opreg', 'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=2'],
)

cxx = meson.get_compiler('cpp')
add_project_arguments(
  '-DFMT_HEADER_ONLY', '-ffunction-sections', '-fdata-sections', '-fvisibility=hidden',
  '-fvisibility-inlines-hidden', '-Wno-missing-field-initializers',
  language: 'cpp',
)
add_project_link_arguments('-Wl,--gc-sections', language: 'cpp')

# Each shared library adds to the start of every process, so these are taken as headers alone.
header_libraries = []
foreach name : ['fmt', 'nlohmann_json', 'libxxhash']
  header_libraries += dependency(name, include_type: 'system').partial_dependency(includes: true, compile_args: true)
endforeach

includes = include_directories('.', 'support/include', 'registry/include', 'ops/include')

# Workers, op headers and shipped ops live in the folder "opreg" beside libopreg.
home_dir = get_option('libdir') / 'opreg'
workers = []

subdir('support')
subdir('builders')
subdir('registry')

gtest = dependency('gtest_main', required: get_option('tests'))
gmock = dependency('gmock', required: get_option('tests'))
if gtest.found() and gmock.found()
  subdir('tests')
endif
