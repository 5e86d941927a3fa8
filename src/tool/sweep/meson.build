tool_sources += files(
  'batches.cpp',
  'catalog.cpp',
  'choice.cpp',
  'event.cpp',
  'present.cpp',
  'runs.cpp',
  'survey.cpp',
)
tool_dependencies += cc.find_library('dl', required: false)
