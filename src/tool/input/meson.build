tool_sources += files('duration.cpp', 'settings.cpp', 'words.cpp')

# The library's own parsers, so that a setting means the same to both.
tool_dependencies += declare_dependency(
  include_directories: include_directories('../../preload'),
  link_with: static_library(
    'papifast-config',
    '../../preload/config/parse.c',
    include_directories: include_directories('../../preload'),
  ),
)
