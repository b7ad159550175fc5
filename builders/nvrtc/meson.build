toolkits = declare_dependency(
  link_with: static_library('toolkits', 'search.cc', 'toolkit.cc', dependencies: support),
  dependencies: support,
)

workers += executable('opreg-nvrtc',
  'compiler.cc', 'describe.cc', 'diagnostics.cc', 'file_hook.cc', 'library.cc', 'linker.cc',
  'main.cc', 'options.cc', 'shared_library.cc', 'signature.cc',
  dependencies: [builders, toolkits],
  link_args: ['-Wl,--export-dynamic-symbol=fopen', '-Wl,--export-dynamic-symbol=fopen64'],
  install: true,
  install_dir: home_dir,
)
