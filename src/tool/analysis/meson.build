# Only Boost.Math's headers are used.
tool_dependencies += dependency('boost', include_type: 'system')
tool_sources += files('inference.cpp', 'phases.cpp', 'trend.cpp')
