# The fuzzer builds these by themselves.
log_parser_sources = files('histogram.cpp', 'parse.cpp')
log_parser_headers = files('histogram.hpp', 'log.hpp', '../../../include/papifast/log.h')
log_parser_headers += files('../../../include/papifast/reason.h')
zlib_dependency = dependency('zlib')

tool_sources += log_parser_sources + files('files.cpp', 'runs.cpp')
tool_dependencies += zlib_dependency
