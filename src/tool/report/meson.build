tool_sources += files(
  'data.cpp',
  'findings.cpp',
  'hlog.cpp',
  'merge.cpp',
  'page.cpp',
  'plain.cpp',
  'region_names.cpp',
  'region_tables.cpp',
  'regions.cpp',
  'scaling.cpp',
  'symbols.cpp',
  'tables.cpp',
  'timeline.cpp',
)
tool_dependencies += dependency('libdw')
