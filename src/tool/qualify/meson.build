configure_file(
  output: 'version.h',
  configuration: {'PAPIFAST_RELEASE': '"@0@"'.format(meson.project_version())},
)
tool_sources += files('checks.cpp', 'node.cpp', 'program_runs.cpp', 'record.cpp', 'verdict.cpp')
