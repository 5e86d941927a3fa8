tool_sources += files(
  'changes.cpp',
  'columns.cpp',
  'comparison.cpp',
  'gather.cpp',
  'numbers.cpp',
  'present.cpp',
  'runner.cpp',
  'sources.cpp',
  'text_file.cpp',
  'totals.cpp',
  'wording.cpp',
)
