tool_sources += files('html.cpp', 'json.cpp', 'svg.cpp', 'terminal.cpp', 'text.cpp')
