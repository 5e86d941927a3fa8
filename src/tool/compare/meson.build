tool_sources += files(
  'comparison.cpp',
  'gather.cpp',
  'numbers.cpp',
  'present.cpp',
  'sources.cpp',
  'text_file.cpp',
)
