# Under libdir, since the command already knows its way there.
doctor_helper = executable(
  'papifast-selftest',
  'selftest.c',
  dependencies: cc.find_library('dl', required: false),
  install: true,
  install_dir: get_option('libdir') / 'papifast',
)

tool_sources += files(
  'capture.cpp',
  'dependencies.cpp',
  'diagnosis.cpp',
  'elf_file.cpp',
  'machine.cpp',
  'program.cpp',
  'self_test.cpp',
)
tool_dependencies += dependency('libelf', include_type: 'system')
