selftest_jobs = static_library(
  'selftest',
  'selftest/costs.c',
  'selftest/counting.c',
  'selftest/cpus.c',
  'selftest/jobs.c',
  'selftest/loading.c',
  'selftest/probe.c',
  'selftest/scheduling.c',
  'selftest/sets.c',
  'selftest/sharing.c',
  'selftest/work.c',
  c_args: '-D_GNU_SOURCE',
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
# Under libdir, since the command already knows its way there.
selftest_options = {
  'link_with': selftest_jobs,
  'link_args': '-Wl,-z,now', # Binding a symbol would add to a region's count.
  'dependencies': [cc.find_library('dl', required: false), dependency('threads')],
  'install': true,
  'install_dir': get_option('libdir') / 'papifast',
}
doctor_helper = [
  executable('papifast-selftest', 'selftest/main.c', kwargs: selftest_options),
  shared_library('papifast-selftest', 'selftest/takeover.c', name_prefix: '', kwargs: selftest_options),
]

tool_sources += files(
  'capture.cpp',
  'dependencies.cpp',
  'diagnosis.cpp',
  'elf_file.cpp',
  'machine.cpp',
  'messages.cpp',
  'present.cpp',
  'program.cpp',
  'self_test.cpp',
  'trial.cpp',
)
tool_dependencies += dependency('libelf', include_type: 'system')
