# Part of opreg-llvm.
emu_builder_sources = files('build.cc', 'calls.cc', 'connector.cc', 'entries.cc', 'frontend.cc',
  'guards.cc', 'instrument.cc', 'options.cc', 'program.cc', 'semantics.cc', '../nvrtc/signature.cc',
)
