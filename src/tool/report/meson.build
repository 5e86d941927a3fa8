tool_sources += files(
  'data.cpp',
  'findings.cpp',
  'hlog.cpp',
  'merge.cpp',
  'page.cpp',
  'plain.cpp',
  'scaling.cpp',
  'symbols.cpp',
  'tables.cpp',
  'timeline.cpp',
)
tool_dependencies += dependency('libdw')
