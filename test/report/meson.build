report_caller = executable(
  'caller',
  'caller.c',
  dependencies: papi,
  override_options: ['debug=true'],
)

test(
  'report',
  executable(
    'report_test',
    'analysis_test.cpp',
    'command_test.cpp',
    'parts_test.cpp',
    dependencies: [test_support, tool_dependency],
    override_options: test_options,
  ),
  protocol: 'gtest',
  depends: [papifast_tool, papifast_library, report_caller] + rig_targets,
  timeout: 300,
)
