tool_sources += files('json.cpp', 'terminal.cpp', 'text.cpp')
