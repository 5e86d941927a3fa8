tool_sources += files('format.cpp', 'html.cpp', 'svg.cpp', 'terminal.cpp', 'text.cpp')
tool_dependencies += dependency('icu-uc', include_type: 'system')
